//! Costs, slots, and calls on several limits or keys.

use ratelimit_core::Key;
use ratelimit_core::Reason::{Blocked, CostTooHigh, Exceeded, Misconfigured};

use super::{Scenario, Stage, cost, hours, mins, secs};

fn takes_ten_at_most(s: &Stage) {
    s.refuses(cost(11), CostTooHigh, None).refuses(cost(u64::MAX), CostTooHigh, None);
    s.refuses(cost(100).wait(hours(1)), CostTooHigh, None).take(cost(0), 2).reset("a", false);
    s.take(cost(10), 1).take(cost(0), 2).refuses(cost(11), CostTooHigh, None).left("a", 0);
}

pub const ROWS: &[Scenario] = &[
    ("a sliding window's costs", "10/min", takes_ten_at_most),
    ("a fixed window's costs", "10/min fixed", takes_ten_at_most),
    ("a token bucket's costs", "99/min burst 10", takes_ten_at_most),
    ("a stepped bucket's costs", "5/min burst 10 stepped", takes_ten_at_most),
    ("a lockout's costs", "10/min lockout", takes_ten_at_most),
    ("unlimited always passes", "unlimited", |s| {
        s.take(cost(1 << 60), 3).stands("a", u64::MAX, u64::MAX, secs(0));
    }),
    ("blocked always refuses", "blocked", |s| {
        s.refuses("a", Blocked, None).refuses(cost(0).wait(hours(1)), Blocked, None).left("a", 0);
    }),
    ("a key with no policy is refused", "unlimited", |s| {
        s.refuses("nothing:x", Misconfigured, None);
    }),
    ("a calls limit counts one whatever the cost", "3 calls/min; 1000/h", |s| {
        s.take(cost(400), 2).exceeded(cost(400), hours(1)).take(cost(0), 1).exceeded("a", mins(1));
        s.at(mins(1)).take(cost(200), 1);
    }),
    ("a refusal by one limit spends nothing on another", "2/s; 5/min", |s| {
        s.admits("a", 2, 20).at(secs(1)).admits("a", 2, 20).at(secs(2)).admits("a", 1, 20);
    }),
    ("the limit that is spent is the one described", "60/min; 100/h", |s| {
        s.take(cost(60), 1).at(mins(1));
        let permit = s.pass(cost(40));
        assert_eq!((permit.remaining(), permit.limit(), permit.reset_after()), (0, 100, hours(1)));
        s.at(mins(3)).exceeded("a", mins(57)).stands("a", 0, 100, mins(58));
    }),
    ("the retry time is when every limit allows the call", "1/min; 1/h fixed; 1/10min burst 1", |s| {
        s.take("a", 1).exceeded("a", hours(1));
    }),
    ("two buckets on one key count apart", "10/s burst 2; 1/min burst 3", |s| {
        s.admits("a", 2, 3).at(secs(1)).admits("a", 1, 3).exceeded("a", secs(59));
    }),
    ("calls and units over one period count apart", "2 calls/min; 10/min", |s| {
        s.take(cost(4), 2).exceeded("a", mins(1)).set("a", "3 calls/min; 10/min").admits(cost(3), 0, 1);
        s.take(cost(2), 1);
    }),
    ("one key's refusals do not drain another", "10/min", |s| {
        s.set("member", "5/min");
        let passes =
            |member, tries| (0..tries).filter(|_| s.limiter.check_all(["a", member]).is_ok()).count();
        assert_eq!([passes("member:A", 8), passes("member:B", 5), passes("member:C", 5)], [5, 5, 0]);
        s.left("member:C", 5);
    }),
    ("the first refusing key answers, with the whole call's retry time", "1/min", |s| {
        s.set("b", "1/h").take("a:x", 1).take("b:x", 1);
        let limited = s.refuses_all(["a:free", "a:x", "b:x"], Exceeded, Some(hours(1)));
        assert_eq!((limited.rule(), limited.key()), ("a", "a:x"));
        s.left("a:free", 1);
    }),
    ("a key that can never pass leaves the call no retry time", "1/min", |s| {
        s.set("b", "blocked").set("c", "1/min").take("a", 1);
        s.refuses_all(["a", "b"], Exceeded, None);
        s.refuses_all(["c", "b"], Blocked, None);
        s.refuses_all(["c", "nothing"], Misconfigured, None);
        s.refuses_all([Key::from("c"), cost(2)], CostTooHigh, None);
        s.left("c", 1);
    }),
    ("a key repeated in one call sums its costs", "10/min", |s| {
        s.refuses_all([cost(6), cost(5)], CostTooHigh, None);
        s.limiter.check_all([cost(3), cost(4)]).unwrap();
        s.left("a", 3).refuses_all([cost(2), cost(2)], Exceeded, Some(mins(1)));
        s.left("a", 3).refuses_all([cost(u64::MAX), cost(u64::MAX), cost(5)], CostTooHigh, None);
    }),
    ("a repeated key is one call and one slot", "2 calls/min; 1 concurrent", |s| {
        drop(s.limiter.check_all(["a", "a", "a"]).unwrap());
        s.admits("a", 1, 2);
    }),
    ("subjects with braces, and long ones, count apart", "1/min", |s| {
        let long = format!("a:{}", "x".repeat(5_000));
        let keys = ["a:{x}1", "a:{x}2", "a:{", "a:", "a:007", "a:7", &long, &long[..5_001]];
        s.limiter.check_all(keys).unwrap();
        for key in keys {
            s.exceeded(key, mins(1));
        }
    }),
    ("a slot is held until its permit is dropped, whatever the cost", "2 concurrent", |s| {
        let (first, second) = (s.pass(cost(500)), s.pass(cost(0)).into_owned());
        s.refuses("a", Exceeded, None).left("a", 0).take("a:other", 3);
        drop(first);
        s.left("a", 1).take("a", 3);
        second.settle(9);
        s.left("a", 2);
    }),
    ("a refused call holds no slot, and a freed slot keeps its charge", "1 concurrent; 2/min", |s| {
        let held = s.pass("a");
        s.admits("a", 0, 3);
        drop(held);
        s.take("a", 1).exceeded("a", mins(1)).at(mins(1)).take("a", 2);
    }),
    ("a refusal by another key holds no slot", "1 concurrent", |s| {
        s.set("b", "1/min").take("b", 1).refuses_all(["a", "b"], Exceeded, Some(mins(1)));
        s.left("a", 1);
    }),
    ("a reset leaves calls in flight", "1 concurrent; 5/min", |s| {
        let held = s.pass("a");
        s.reset("a", true).refuses("a", Exceeded, None);
        drop(held);
        s.admits("a", 5, 6);
    }),
];
