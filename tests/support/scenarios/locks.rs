//! Lockouts, locks set by hand, and resets.

use std::time::Duration;

use ratelimit_core::Reason::{CostTooHigh, Exceeded, LockedOut};

use super::{Scenario, cost, days, hours, mins, ms, secs};

pub const ROWS: &[Scenario] = &[
    ("the first call over the count locks, and refusals do not extend it", "5/min lockout 15min", |s| {
        s.take("a", 5).at(secs(10)).locked_out("a", mins(15));
        s.after(mins(5)).locked_out("a", mins(10)).stands("a", 0, 5, mins(10));
        s.after(mins(10) - ms(1)).locked_out("a", ms(1)).after(ms(1)).admits("a", 5, 6);
    }),
    ("the window opens at the first call, and a full count alone does not lock", "2/min lockout 1h", |s| {
        s.at(secs(30)).take("a", 1).at(secs(89)).take("a", 1).stands("a", 0, 2, secs(1));
        s.at(secs(90)).take("a", 2);
    }),
    ("a lock lasts one period by default", "1/min lockout", |s| {
        s.take("a", 1).at(secs(20)).locked_out("a", mins(1));
    }),
    ("a lock never ends before the window would", "1/h lockout 1min", |s| {
        s.take("a", 1).at(mins(10)).locked_out("a", mins(50));
    }),
    ("a long lock does not vanish", "10/5s lockout 10000day", |s| {
        s.admits("a", 10, 11).at(days(365)).locked_out("a", days(9_635));
    }),
    ("the longest lock and the largest count", "1000000000000/366day lockout 36500day", |s| {
        s.take(cost(999_999_999_999), 1).take("a", 1).locked_out("a", days(36_500));
        s.at(days(36_500)).left("a", 1_000_000_000_000);
    }),
    ("a cost that does not fit what is left locks", "5/min lockout 15min", |s| {
        s.take(cost(3), 1).locked_out(cost(3), mins(15)).locked_out("a", mins(15));
    }),
    ("a cost that could never fit starts no lock", "5/min lockout 15min", |s| {
        s.take("a", 1).refuses(cost(6), CostTooHigh, None).take("a", 4);
    }),
    ("cost 0 passes a full count but not a lock", "1/min lockout 15min", |s| {
        s.take("a", 1).take(cost(0), 3).locked_out("a", mins(15)).locked_out(cost(0), mins(15));
    }),
    ("cost 0 opens no window", "1/min lockout 1s", |s| {
        s.take(cost(0), 1).at(secs(30)).take("a", 1).stands("a", 0, 1, mins(1));
    }),
    ("no lock starts while another limit refuses", "2/min lockout 15min; 2/2min", |s| {
        s.admits("a", 2, 4).at(mins(2)).take("a", 2);
    }),
    ("no lock starts while another key refuses", "1/min lockout 15min", |s| {
        s.set("b", "1/2min").take("a", 1).take("b", 1);
        s.refuses_all(["b", "a"], Exceeded, Some(mins(2)));
        s.at(mins(1)).take("a", 1);
    }),
    ("two full lockouts on one call both lock", "1/min lockout 5min", |s| {
        s.set("b", "1/min lockout 9min").take("a", 1).take("b", 1);
        assert_eq!(s.refuses_all(["a", "b"], LockedOut, Some(mins(9))).rule(), "a");
        s.at(mins(2)).locked_out("a", mins(3)).locked_out("b", mins(7));
    }),
    ("only the limit that locked is fresh afterwards", "2/min lockout 5min; 3/h", |s| {
        s.take("a", 2).locked_out("a", mins(5)).at(mins(5)).take("a", 1).exceeded("a", mins(55));
    }),
    ("a key locked out by its own count does not wait", "1/min lockout 2min", |s| {
        s.take("a", 1).locked_out(cost(1).wait(hours(1)), mins(2));
        s.locked_out(cost(1).wait(hours(1)), mins(2));
    }),
    ("a lock set by hand refuses one key, and keeps its counts", "5/h", |s| {
        s.take("a", 2).lock("a", secs(30)).locked_out("a", secs(30)).locked_out(cost(0), secs(30));
        s.left("a", 0).take("a:other", 1).at(secs(30)).admits("a", 3, 4);
    }),
    ("a lock set by hand is lengthened and never shortened", "5/s", |s| {
        s.lock("a", mins(2)).lock("a", mins(1)).locked_out("a", mins(2)).stands("a", 0, 5, mins(2));
        s.lock("a", mins(3)).locked_out("a", mins(3));
    }),
    ("a locked key's retry time covers its limits too", "1/h", |s| {
        s.take("a", 1).lock("a", mins(1)).locked_out("a", hours(1));
    }),
    ("a lock of no time and one for ever", "1/s", |s| {
        s.lock("a", Duration::ZERO).take("a", 1).lock("a", Duration::MAX);
        s.at(days(36_000)).admits("a", 0, 1).reset("a", true).take("a", 1);
    }),
    ("unlimited ignores a lock, which stays", "1/s", |s| {
        s.lock("a", mins(1)).set("a", "unlimited").take("a", 3).set("a", "1/s").locked_out("a", mins(1));
    }),
    ("a reset clears every limit of one key", "2/min; 2/h fixed; 2/h burst 2; 2/h burst 2 stepped", |s| {
        s.take("a:x", 2).take("a:y", 2).admits("a:x", 0, 1).reset("a:x", true).reset("a:x", false);
        s.admits("a:x", 2, 3).admits("a:y", 0, 1);
    }),
    ("a reset lifts a lockout", "1/min lockout 15min", |s| {
        s.admits("a", 1, 2).at(mins(5)).reset("a", true).admits("a", 1, 2);
    }),
    ("a reset finds nothing on a new, recovered or ruleless key", "1/min", |s| {
        s.reset("a", false).take("a", 1).at(mins(1)).reset("a", false).reset("nothing:x", false);
    }),
];
