//! Sliding and fixed windows.

use super::{Scenario, cost, days, hours, mins, ms, secs};

const TRILLION: u64 = 1_000_000_000_000;

pub const ROWS: &[Scenario] = &[
    ("a unit comes back exactly one period after it was spent", "3/min", |s| {
        s.take("a", 1).at(secs(10)).take("a", 2).exceeded("a", secs(50)).exceeded(cost(2), secs(60));
        s.at(ms(59_999)).exceeded("a", ms(1));
        s.at(secs(60)).admits("a", 1, 3).stands("a", 0, 3, secs(60));
        s.at(secs(70)).admits("a", 2, 3);
    }),
    ("a hundred units spent at a hundred times each come back on time", "100/min", |s| {
        for call in 0..100 {
            s.at(ms(call * 7)).take("a", 1);
        }
        for call in 0..100 {
            s.at(ms(59_999 + call * 7)).exceeded("a", ms(1)).after(ms(1)).take("a", 1);
        }
    }),
    ("no minute holds more than the count when called flat out", "1200/min", |s| {
        let mut passes = Vec::new();
        for tick in 0..720 {
            s.at(ms(tick * 250));
            while s.limiter.check(cost(10)).is_ok() {
                passes.push(tick * 250);
            }
        }
        assert_eq!(passes.len(), 360);
        assert!(passes.windows(121).all(|run| run[120] - run[0] >= 60_000));
    }),
    ("a large window returns a unit at most a hundredth late", "1000/100s", |s| {
        for call in 0..250 {
            s.at(ms(call * 130)).take(cost(4), 1);
        }
        s.at(ms(99_999)).left("a", 0);
        s.at(ms(101_000 + 249 * 130)).left("a", 1000);
    }),
    ("live history outlasts the first call's period", "5/min", |s| {
        s.at(secs(1)).take("a", 1).at(secs(179)).take("a", 4).at(secs(183)).admits("a", 1, 4);
    }),
    ("calls at one instant each count", "100/min", |s| {
        s.admits("a", 100, 500);
    }),
    ("a permit reports what is left", "10/min", |s| {
        s.stands("a", 10, 10, secs(0));
        let permit = s.pass(cost(3));
        assert_eq!((permit.remaining(), permit.limit(), permit.reset_after()), (7, 10, mins(1)));
        assert!(!permit.degraded());
        s.at(secs(20)).stands("a", 7, 10, secs(40)).stands("a", 7, 10, secs(40));
    }),
    ("the shortest window", "2/ms", |s| {
        s.admits("a", 2, 3).exceeded("a", ms(1)).at(ms(1)).admits("a", 2, 3);
    }),
    ("the largest sliding window counts every unit", "1000000000000/366day", |s| {
        s.take(cost(TRILLION - 1), 1).left("a", 1).admits("a", 1, 2);
        s.at(days(366) - ms(1)).left("a", 0).at(days(370)).take(cost(TRILLION), 1);
    }),
    ("a fixed window's retry time is what is left of it", "1/min fixed", |s| {
        s.take("a", 1).at(secs(50)).exceeded("a", secs(10));
        s.at(ms(59_999)).exceeded("a", ms(1)).at(secs(60)).admits("a", 1, 2);
    }),
    ("a fixed window follows the wall clock, not the first call", "5/15min fixed", |s| {
        s.at(mins(14)).admits("a", 5, 6).stands("a", 0, 5, mins(1)).at(mins(15)).admits("a", 5, 6);
    }),
    ("a day ends at midnight UTC", "2/day fixed", |s| {
        s.at(hours(23)).take("a", 2).exceeded("a", hours(1)).at(days(1)).admits("a", 2, 3);
    }),
    ("a week starts on Monday", "1/week fixed", |s| {
        s.take("a", 1).exceeded("a", days(2)).at(days(2)).take("a", 1).exceeded("a", days(7));
    }),
    ("months follow the calendar through a leap year and a common one", "1/month fixed", |s| {
        for february in [29, 28] {
            for length in [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31] {
                s.take("a", 1).exceeded("a", days(length));
                s.after(days(length) - ms(1)).exceeded("a", ms(1)).after(ms(1));
            }
        }
    }),
    ("February 2100 has 28 days", "1/month fixed", |s| {
        s.at(days(36_525 + 31)).take("a", 1).exceeded("a", days(28));
    }),
    ("the largest fixed window counts every unit", "1000000000000/month fixed", |s| {
        s.take(cost(TRILLION - 1), 1).admits("a", 1, 2).exceeded("a", days(31));
    }),
];
