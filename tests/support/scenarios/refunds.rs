//! Settling, refunds and debts.

use super::{Scenario, Stage, cost, hours, mins, ms, secs};

/// `a` allows ten at once, and has recovered from ten after a minute.
fn settles(s: &Stage) {
    s.pass(cost(8)).settle(3);
    s.left("a", 7).pass(cost(2)).settle(2);
    s.left("a", 5).pass(cost(1)).settle(4);
    s.left("a", 1).pass("a").refund();
    s.left("a", 1).pass(cost(0)).settle(1);
    s.left("a", 0);

    let expired = s.at(mins(10)).pass(cost(10));
    s.at(mins(11)).take(cost(10), 1);
    expired.refund();
    s.left("a", 0);

    let before_reset = s.at(mins(20)).pass(cost(10));
    s.reset("a", true).take(cost(10), 1);
    before_reset.refund();
    s.left("a", 0);

    s.at(mins(30)).pass("a").settle(u64::MAX);
    s.left("a", 0).admits("a", 0, 1);
}

pub const ROWS: &[Scenario] = &[
    ("a sliding window settles", "10/min", settles),
    ("a fixed window settles", "10/min fixed", settles),
    ("a token bucket settles", "10/min burst 10", settles),
    ("a stepped bucket settles", "10/min burst 10 stepped", settles),
    ("a lockout settles", "10/min lockout", settles),
    ("a refund does not land in the next window", "5/min fixed", |s| {
        let permit = s.at(secs(59)).pass("a");
        s.at(secs(61)).take("a", 1);
        permit.refund();
        s.admits("a", 4, 6);
    }),
    ("a refund that comes before the next window's first call is void too", "5/min fixed", |s| {
        let permit = s.at(secs(59)).pass("a");
        s.at(secs(61));
        permit.refund();
        s.admits("a", 5, 6);
    }),
    ("a refund takes out its own charge, not a later one", "2/min", |s| {
        let first = s.pass("a");
        s.at(secs(30)).take("a", 1);
        first.refund();
        s.take("a", 1).exceeded("a", mins(1));
    }),
    ("a refund finds its charge in a large window", "1000/min", |s| {
        let first = s.at(ms(10)).pass(cost(600));
        s.at(ms(20)).take(cost(100), 1).at(secs(30)).take(cost(300), 1);
        first.settle(50);
        s.left("a", 550).at(secs(62)).left("a", 700);
    }),
    ("a bucket's refund does not overfill it", "1/s burst 10", |s| {
        let permit = s.pass(cost(6));
        s.at(secs(4));
        permit.refund();
        s.admits("a", 10, 11);
    }),
    ("a refund is void where it has expired and good where it has not", "2/s; 3/h", |s| {
        let first = s.pass("a");
        s.at(secs(5)).take("a", 2);
        first.refund();
        s.exceeded("a", secs(1)).at(secs(6)).admits("a", 1, 2);
    }),
    ("a refund returns the call, and settling at 0 does not", "2 calls/min; 10/min", |s| {
        s.pass(cost(10)).refund();
        s.pass(cost(10)).settle(0);
        s.pass(cost(10)).settle(0);
        s.exceeded("a", mins(1));
    }),
    ("a refund goes to the window that was charged, whatever the policy is now", "5/h", |s| {
        let permit = s.pass(cost(5));
        s.set("a", "5/min").take(cost(5), 1);
        permit.refund();
        s.left("a", 0).set("a", "6/h").left("a", 6);
    }),
    ("each permit of a repeated key refunds its own share", "10/min", |s| {
        let [three, four] = s.limiter.check_all([cost(3), cost(4)]).unwrap();
        four.refund();
        s.left("a", 7);
        three.settle(1);
        s.left("a", 9);
    }),
    ("a debt is charged when it is settled", "10/min", |s| {
        let permit = s.pass(cost(2));
        s.at(secs(30));
        permit.settle(14);
        s.exceeded("a", mins(1)).take(cost(0), 1).at(secs(90)).left("a", 10);
    }),
    ("a bucket works off its debt", "1/s burst 10", |s| {
        s.pass(cost(10)).settle(25);
        s.exceeded("a", secs(16)).stands("a", 0, 10, secs(25));
    }),
    ("a debt outlives the charge it corrects", "10/min fixed", |s| {
        let permit = s.pass(cost(2));
        s.at(hours(1));
        permit.settle(6);
        s.left("a", 6);
    }),
    ("a debt starts no lock", "5/min lockout 15min", |s| {
        s.pass("a").settle(9);
        s.at(mins(1)).take("a", 5);
    }),
    ("refunding a charge made before a lock lifts it", "2/min lockout 15min", |s| {
        let (first, _second) = (s.pass("a"), s.pass("a"));
        s.locked_out("a", mins(15));
        first.refund();
        s.take("a", 1).locked_out("a", mins(15));
    }),
    ("a lock is lifted even after the window would have closed", "2/min lockout 15min", |s| {
        let permits = [s.pass("a"), s.pass("a")];
        s.at(secs(59)).locked_out("a", mins(15)).at(secs(61));
        permits.into_iter().for_each(|permit| permit.refund());
        s.take("a", 2);
    }),
    ("a refund that leaves the count full leaves the lock", "5/min lockout 15min", |s| {
        let (first, second) = (s.pass("a"), s.pass("a"));
        second.settle(6);
        s.locked_out("a", mins(15));
        first.refund();
        s.locked_out("a", mins(15));
    }),
    ("a charge from an earlier window lifts no lock", "1/min lockout 15min", |s| {
        let earlier = s.pass("a");
        s.at(mins(1)).admits("a", 1, 2);
        earlier.refund();
        s.locked_out("a", mins(15));
    }),
    ("a refund does not lift a lock set by hand", "2/min lockout 15min", |s| {
        let permit = s.pass("a");
        s.lock("a", mins(5));
        permit.refund();
        s.locked_out("a", mins(5));
    }),
    ("five of a hundred guesses at once are let in", "5/min lockout 15min", |s| {
        let guesses: Vec<_> = (0..100).filter_map(|_| s.limiter.check("a").ok()).collect();
        assert_eq!(guesses.len(), 5);
        guesses.into_iter().for_each(|correct| correct.refund());
        s.left("a", 5);
    }),
];
