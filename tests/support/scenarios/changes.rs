//! Changes of policy and of tier.

use ratelimit_core::Reason::Exceeded;

use super::{Scenario, Stage, cost, days, hours, mins, secs};

/// `a` has a policy of ten, which `sized` spells for other counts.
fn used_stays_used(s: &Stage, sized: fn(u64) -> String) {
    s.take("a", 10).set("a", &sized(20)).left("a", 10).set("a", &sized(5)).left("a", 0);
    s.set("a", &sized(10)).left("a", 0).set("a", &sized(20)).admits("a", 10, 11);
}

pub const ROWS: &[Scenario] = &[
    ("a sliding window keeps what was used", "10/h", |s| used_stays_used(s, |n| format!("{n}/h"))),
    ("a fixed window keeps it", "10/h fixed", |s| used_stays_used(s, |n| format!("{n}/h fixed"))),
    ("a bucket keeps it", "10/h burst 10", |s| used_stays_used(s, |n| format!("{n}/h burst {n}"))),
    ("a lockout keeps it", "10/h lockout", |s| used_stays_used(s, |n| format!("{n}/h lockout"))),
    ("a stepped bucket keeps it", "10/h burst 10 stepped", |s| {
        used_stays_used(s, |n| format!("{n}/h burst {n} stepped"));
    }),
    ("a reload hands out no new burst", "5/min", |s| {
        s.take("a", 5).set("a", "5/min").exceeded("a", mins(1));
    }),
    ("a lowered limit reaches existing keys", "100/min", |s| {
        s.take("a", 1).set("a", "10/min").admits("a", 9, 50);
    }),
    ("refusals do not count against a raised limit", "10/h", |s| {
        s.admits("a", 10, 50).set("a", "20/h").admits("a", 10, 11);
    }),
    ("a lowered window waits until enough has come back", "10/min", |s| {
        s.take("a", 4).at(secs(10)).take("a", 4).at(secs(20)).take("a", 2);
        s.set("a", "5/min").exceeded("a", secs(50)).take(cost(0), 1).at(secs(70)).admits("a", 3, 4);
    }),
    ("a window keeps its count across the size at which it groups calls", "100/min", |s| {
        s.take(cost(60), 1).set("a", "5000/min").take(cost(30), 1).left("a", 4_910);
        s.set("a", "100/min").admits("a", 10, 11);
    }),
    ("a slowed bucket refills at the old rate until its next charge", "1/s burst 10", |s| {
        s.take("a", 10).set("a", "1/min burst 10").exceeded("a", secs(1));
        s.at(secs(2)).admits("a", 2, 3).exceeded("a", mins(1));
    }),
    ("a quickened bucket refills at the new rate", "1/min burst 10", |s| {
        s.take("a", 10).set("a", "1/s burst 10").exceeded("a", secs(1)).at(secs(3)).admits("a", 3, 4);
    }),
    ("buckets pair by order", "1/h burst 5; 1/day burst 9", |s| {
        s.take("a", 5).at(hours(5)).set("a", "2/h burst 6; 1/2day burst 7").admits("a", 2, 3);
    }),
    ("a token bucket and a leaky one share their state", "1/h burst 5", |s| {
        s.take("a", 4).set("a", "1/h leaky 5").admits("a", 1, 2);
    }),
    ("another period or algorithm counts afresh, and leaves the old count alone", "2/h", |s| {
        for policy in ["2/h", "2/min", "2/h fixed", "2/h burst 2"] {
            s.set("a", policy).admits("a", 2, 3);
        }
        s.at(mins(5)).set("a", "2/h").exceeded("a", mins(55));
    }),
    ("unlimited and blocked leave counts alone", "2/h", |s| {
        s.take("a", 1).set("a", "unlimited").take("a", 5).set("a", "blocked").admits("a", 0, 5);
        s.set("a", "2/h").admits("a", 1, 2);
    }),
    ("a limit added to a policy leaves the others' counts", "3/h", |s| {
        s.take("a", 2).set("a", "5/s; 3/h").admits("a", 1, 2).set("a", "3/h").left("a", 0);
    }),
    ("a lock outlasts its policy", "1/min lockout 15min", |s| {
        s.admits("a", 1, 2).set("a", "100/min lockout 1min").locked_out("a", mins(15));
        s.set("a", "100/s").locked_out("a", mins(15)).at(mins(15)).take("a", 1);
    }),
    ("calls in flight count under a changed cap", "2 concurrent", |s| {
        let (first, second) = (s.pass("a"), s.pass("a"));
        s.set("a", "3 concurrent").left("a", 1).set("a", "1 concurrent");
        drop(first);
        s.refuses("a", Exceeded, None).set("a", "5/s");
        drop(second);
        s.set("a", "1 concurrent").left("a", 1);
    }),
    ("an upgrade applies at once and keeps usage", "3/month fixed", |s| {
        s.tier("pro", "10/month fixed").admits("a", 3, 4).admits(cost(1).tier("pro"), 7, 8);
        s.exceeded("a", days(31));
    }),
    ("an unknown tier gets the base policy", "2/min", |s| {
        s.tier("pro", "unlimited").admits(cost(1).tier("gold"), 2, 3).take(cost(1).tier("pro"), 3);
    }),
    ("two tiers that disagree cannot reset each other", "3/h", |s| {
        s.tier("pro", "2/s burst 2");
        for second in 0..6 {
            s.at(secs(second)).admits("a", usize::from(second < 3), 1).admits(cost(1).tier("pro"), 2, 3);
        }
        s.at(mins(30)).take(cost(1).tier("pro"), 1).exceeded("a", mins(30));
    }),
];
