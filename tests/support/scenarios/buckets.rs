//! Token, leaky and stepped buckets.

use std::time::Duration;

use super::{Scenario, Stage, cost, days, hours, mins, ms, secs};

const TRILLION: u64 = 1_000_000_000_000;

fn holds_240_and_gains_two_a_second(s: &Stage) {
    s.take(cost(240), 1).exceeded("a", ms(500)).stands("a", 0, 240, mins(2));
    s.at(ms(1_499)).admits("a", 2, 3).exceeded("a", ms(1));
}

pub const ROWS: &[Scenario] = &[
    ("a bucket in words", "120/min burst 240", holds_240_and_gains_two_a_second),
    ("a bucket in three numbers", "120,60,240", holds_240_and_gains_two_a_second),
    ("a bucket in larger numbers", "600,300,240", holds_240_and_gains_two_a_second),
    ("a bucket in its lowest terms", "2,1,240", holds_240_and_gains_two_a_second),
    ("a leaky bucket mirrors it", "2/s leaky 240", holds_240_and_gains_two_a_second),
    ("idling earns no extra unit", "20/s burst 5", |s| {
        s.take("a", 5).at(ms(500)).admits("a", 5, 6);
    }),
    ("a long idle does not overflow", "1000000/s burst 1000000", |s| {
        s.take("a", 1).at(hours(12));
        assert_eq!(s.pass("a").remaining(), 999_999);
    }),
    ("fractions of a token are kept", "1/s burst 4", |s| {
        s.take("a", 4).at(ms(1_500)).take("a", 1).at(secs(2)).admits("a", 1, 2);
    }),
    ("thirds of a second add up", "3/s burst 3", |s| {
        s.take("a", 3).exceeded("a", Duration::from_micros(333_334));
        for second in 0..30 {
            s.at(ms(second * 1000 + 334)).take("a", 1).after(ms(333)).take("a", 1);
            s.after(ms(332)).exceeded("a", ms(1)).after(ms(1)).take("a", 1);
        }
    }),
    ("rounding does not admit early", "6/min burst 6", |s| {
        s.take("a", 6).at(ms(5_100)).exceeded("a", ms(4_900));
    }),
    ("a rate finer than a millisecond still limits", "6000/s burst 10", |s| {
        s.admits("a", 10, 11).at(ms(1)).admits("a", 6, 7);
    }),
    ("a retry time under a second is not zero", "5/s burst 1", |s| {
        s.take("a", 1).exceeded("a", ms(200));
    }),
    ("the fastest bucket", "1000000000000/ms burst 1000000000000", |s| {
        s.take(cost(TRILLION), 1).exceeded(cost(TRILLION), ms(1));
        s.at(Duration::from_micros(1)).left("a", 1_000_000_000).at(days(36_500)).left("a", TRILLION);
    }),
    ("the slowest bucket", "1/365day burst 100", |s| {
        s.take(cost(100), 1).exceeded(cost(100), days(36_500));
        s.at(days(365) - ms(1)).exceeded("a", ms(1)).after(ms(1)).admits("a", 1, 2);
    }),
    ("a huge rate with no common factor loses no fraction", "999999999989/366day burst 999999999989", |s| {
        s.take(cost(999_999_999_989), 1).at(days(183)).left("a", 499_999_999_994);
        s.take(cost(499_999_999_994), 1).exceeded(cost(499_999_999_995), days(183));
        s.at(days(366)).take(cost(499_999_999_995), 1).left("a", 0);
    }),
    ("a stepped bucket gains nothing until its period ends", "120/min burst 240 stepped", |s| {
        s.at(secs(10)).take(cost(240), 1).exceeded("a", mins(1)).exceeded(cost(121), mins(2));
        s.at(ms(69_999)).left("a", 0).at(secs(70)).stands("a", 120, 240, mins(1));
    }),
    ("a stepped bucket never overfills", "120/min burst 240 stepped", |s| {
        s.take("a", 1).at(mins(10)).left("a", 240).take(cost(240), 1).admits("a", 0, 1);
    }),
    ("steps keep their beat while the bucket is not full", "2/min burst 6 stepped", |s| {
        s.take("a", 6).at(secs(150)).admits("a", 4, 5).exceeded("a", secs(30));
    }),
    ("steps are counted afresh from a full bucket", "2/min burst 2 stepped", |s| {
        s.take("a", 1).at(secs(100)).take("a", 2).exceeded("a", secs(60));
    }),
    ("the largest stepped bucket", "10000000000/365day burst 1000000000000 stepped", |s| {
        s.take(cost(TRILLION), 1).exceeded(cost(TRILLION), days(36_500));
        s.at(days(365)).left("a", 10_000_000_000);
    }),
    ("consume_token needs no rule", "blocked", |s| {
        let consume = |key| s.limiter.consume_token(key, 1, 1, 2);
        assert_eq!(["qr:1", "qr:1", "qr:1", "qr:2"].map(consume), [true, true, false, true]);
        s.at(ms(999));
        assert!(!consume("qr:1"));
        s.at(secs(1));
        assert_eq!(["qr:1", "qr:1"].map(consume), [true, false]);
    }),
    ("consume_token's buckets live apart, and a reset clears both kinds", "1,60,1", |s| {
        let consume = || s.limiter.consume_token("a:x", 1, 60, 1);
        s.take("a:x", 1);
        assert_eq!([consume(), consume()], [true, false]);
        s.reset("a:x", true).take("a:x", 1);
        assert!(consume());
    }),
    ("consume_token keeps what was used when its numbers change", "blocked", |s| {
        let consume = |capacity| s.limiter.consume_token("qr", 1, 60, capacity);
        assert_eq!([2, 2, 2, 3, 3, 1].map(consume), [true, true, false, true, false, false]);
    }),
    ("consume_token refuses invalid numbers", "unlimited", |s| {
        let max = u64::MAX;
        for (fillrate, seconds, capacity) in [(0, 1, 1), (1, 0, 1), (1, 1, 0), (1, max, 1), (max, 1, max)] {
            assert!(!s.limiter.consume_token("a", fillrate, seconds, capacity));
        }
    }),
];
