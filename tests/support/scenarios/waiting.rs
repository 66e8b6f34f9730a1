//! Calls that wait for a turn.

use ratelimit_core::Key;
use ratelimit_core::Reason::{Blocked, CostTooHigh, Exceeded, LockedOut};

use super::{Line, Scenario, Stage, cost, days, hours, mins, ms, secs};

pub const MAX_WAITERS: usize = 20;

fn patient(units: u64) -> Key {
    cost(units).wait(days(1))
}

/// Spends `spent` of `a`, then queues a patient call for each of `costs`.
fn queue<'a>(s: &'a Stage, spent: u64, costs: &[u64]) -> Line<'a> {
    let mut line = Line::new(s.take(cost(spent), 1));
    for &units in costs {
        line.join(patient(units)).passes(&[]);
    }
    line
}

/// `a` allows two at once, and two more after each minute.
fn serves_two_a_minute(s: &Stage) {
    let mut line = queue(s, 2, &[2, 1, 1, 2]);
    line.join(cost(1).wait(mins(2))).at(mins(1) - ms(1)).passes(&[]);
    line.at(mins(1))
        .passes(&[0])
        .at(mins(2))
        .passes(&[1, 2])
        .at(mins(3))
        .passes(&[3])
        .at(mins(9))
        .passes(&[]);
}

pub const ROWS: &[Scenario] = &[
    ("a sliding window serves waiters in order", "2/min", serves_two_a_minute),
    ("a fixed window serves waiters in order", "2/min fixed", serves_two_a_minute),
    ("a token bucket serves waiters in order", "2/min burst 2", serves_two_a_minute),
    ("a stepped bucket serves waiters in order", "2/min burst 2 stepped", serves_two_a_minute),
    ("an expensive waiter is served in its turn among cheap ones", "10/s burst 10", |s| {
        let mut line = queue(s, 10, &[5]);
        for call in 1..=5 {
            line.at(ms(call * 83)).join(patient(1)).passes(&[]);
        }
        line.at(ms(500)).passes(&[0]).at(ms(1_000)).passes(&[1, 2, 3, 4, 5]);
    }),
    ("calls that do not wait cannot starve one that does", "10/s burst 10", |s| {
        let mut line = queue(s, 10, &[5]);
        for call in 1..=6 {
            s.at(ms(call * 83)).exceeded("a", ms(600 - call * 83));
        }
        line.at(ms(500)).passes(&[0]);
    }),
    ("a newcomer does not take the turn of a waiter that has yet to run", "1/min", |s| {
        let mut line = queue(s, 1, &[1]);
        s.at(mins(1)).admits("a", 0, 1).take("a:other", 1);
        line.join(patient(1)).passes(&[0]).at(mins(2)).passes(&[1]);
    }),
    ("a call whose turn cannot come in time is refused at once", "1/min", |s| {
        let mut line = queue(s, 1, &[]);
        line.join(cost(1).wait(secs(59))).refused(0, Exceeded, Some(mins(1)));
        line.join(cost(1).wait(mins(1))).join(cost(1).wait(secs(119))).refused(2, Exceeded, Some(mins(2)));
        line.join(cost(1).wait(mins(2))).at(mins(1)).passes(&[1]).at(mins(2)).passes(&[3]);
    }),
    ("a call waits only if every refusing key allows it", "1/min", |s| {
        let mut line = queue(s.set("b", "1/s").take("b", 1), 1, &[]);
        line.join_all([patient(1), Key::from("b")]).refused(0, Exceeded, Some(mins(1)));
        line.join_all([patient(1), Key::from("b").wait(secs(5))]).refused(1, Exceeded, Some(mins(1)));
        line.join_all([patient(1), Key::from("b:free")]).at(mins(1)).passes(&[2]);
    }),
    ("a waiter holds no charge on its other keys, and moves to whichever refuses", "1/min", |s| {
        let mut line = queue(s.set("b", "1/h"), 1, &[]);
        line.join_all([patient(1), Key::from("b").wait(days(1))]).join(patient(1));
        s.take("b", 1);
        line.at(mins(1)).passes(&[1]).at(hours(1)).passes(&[0]);
    }),
    ("a cancelled waiter spends nothing and holds nobody up", "5/min burst 5", |s| {
        let mut line = queue(s, 5, &[5, 1, 5, 1]);
        line.at(secs(24)).passes(&[]).end(2).passes(&[]).end(0).passes(&[1, 3]);
        s.left("a", 0).at(secs(36)).take("a", 1);
    }),
    ("a waiter cancelled after it was woken hands its turn on", "1/min", |s| {
        let mut line = queue(s, 1, &[1, 1, 1]);
        s.at(mins(1));
        line.end(0).end(1).passes(&[2]);
    }),
    ("waiters notice a refund", "10/h", |s| {
        let permit = s.pass(cost(9));
        let mut line = queue(s, 1, &[3, 3, 3]);
        permit.settle(2);
        line.passes(&[0, 1]).waits(2);
    }),
    ("waiters notice a reset", "2/h", |s| {
        let mut line = queue(s, 2, &[1, 1, 1]);
        s.reset("a", true);
        line.passes(&[0, 1]).waits(2);
    }),
    ("every waiter notices a raised limit", "1/h", |s| {
        let mut line = queue(s, 1, &[1, 1, 1, 1]);
        s.set("a", "4/h");
        line.passes(&[0, 1, 2]).waits(3);
    }),
    ("every waiter notices a quickened bucket", "1/h burst 1", |s| {
        let mut line = queue(s, 1, &[1, 1]);
        s.set("a", "1/s burst 1");
        line.at(secs(1)).passes(&[0]).at(secs(2)).passes(&[1]);
    }),
    ("every waiter notices that the rule is unlimited", "1/h", |s| {
        let mut line = queue(s, 1, &[1, 1]);
        s.set("a", "unlimited");
        line.passes(&[0, 1]);
    }),
    ("every waiter notices that it can no longer pass", "5/h", |s| {
        let mut line = queue(s, 5, &[5, 5, 1, 1]);
        s.set("a", "4/h");
        line.refused(0, CostTooHigh, None).refused(1, CostTooHigh, None).waits(2);
        s.set("a", "blocked");
        line.refused(2, Blocked, None).refused(3, Blocked, None);
    }),
    ("waiters wait out a lock set by hand", "5/s", |s| {
        let mut line = queue(s, 5, &[1]);
        line.join(cost(1).wait(secs(10)));
        s.lock("a", secs(30));
        line.join(patient(1)).at(secs(10)).refused(1, LockedOut, Some(secs(20)));
        line.at(ms(29_999)).passes(&[]).at(secs(30)).passes(&[0, 2]);
    }),
    ("waiters take freed slots in order, until their deadline", "1 concurrent", |s| {
        let mut line = Line::new(s);
        line.join(patient(1)).join(patient(1)).join(cost(1).wait(secs(5))).join(patient(1)).passes(&[0]);
        line.end(0).passes(&[1]).at(ms(4_999)).waits(2).at(secs(5)).refused(2, Exceeded, None);
        line.end(1).passes(&[3]);
    }),
    ("a full queue refuses, and takes calls again when it shortens", "1/s", |s| {
        let mut line = queue(s, 1, &[1; MAX_WAITERS]);
        line.join(patient(1)).refused(MAX_WAITERS, Exceeded, Some(secs(MAX_WAITERS as u64 + 1)));
        line.end(3).join(patient(1)).waits(MAX_WAITERS + 1);
    }),
];
