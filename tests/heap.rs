//! What calls do to the heap.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ratelimit_core::{Limiter, RateLimited, key, rate_limit};
use ratelimit_workspace::Counting;
use ratelimit_workspace::scenarios::{Stage, mins, ms};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Bytes are counted over every thread, so the tests take turns.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[rate_limit(key = "a:{subject}", limiter = limiter)]
fn one(limiter: &Limiter, subject: &str) -> Result<(), RateLimited> {
    Ok(())
}

#[rate_limit(key = "a:{subject}", limiter = limiter)]
#[rate_limit(key = "b:{subject}")]
fn stacked(limiter: &Limiter, subject: &str) -> Result<(), RateLimited> {
    Ok(())
}

#[test]
fn a_call_on_a_known_key_allocates_nothing_admitted_or_refused() {
    let _turn = alone();
    type Call = fn(&Limiter, &str) -> bool;
    let ways: [(&str, Call); 5] = [
        ("the attribute", |limiter, key| one(limiter, &key[2..]).is_ok()),
        ("stacked attributes", |limiter, key| stacked(limiter, &key[2..]).is_ok()),
        ("text", |limiter, key| limiter.check(key).is_ok()),
        ("key!", |limiter, key| limiter.check(key!("a:{key[2..]}")).is_ok()),
        ("consume_token", |limiter, key| limiter.consume_token(key, 5, 1, 5)),
    ];
    let policies = [
        "5/s burst 5",
        "5/s burst 5 stepped",
        "5/s fixed",
        "5/s lockout",
        "5/s",
        "5/s; 9/s fixed; 2 concurrent",
    ];
    for policy in policies {
        for ((way, call), length) in ways.into_iter().flat_map(|way| [(way, 1), (way, 64)]) {
            let stage = Stage::new(Limiter::builder().policy("b", "99/s burst 99"), policy);
            let key = format!("a:{}", "x".repeat(length));
            let passes = || (0..200).filter(|_| call(&stage.after(ms(20)).limiter, &key)).count();
            // A sliding window's log grows to its working size.
            passes();
            let heap = Counting::measure(|| assert!((5..50).contains(&passes())));
            assert_eq!(heap.allocations, 0, "{way} under `{policy}` with {length} bytes");
        }
    }
}

#[test]
fn a_megabyte_subject_costs_no_more_to_keep_than_a_short_one() {
    let _turn = alone();
    let (stage, long) = (Stage::new(Limiter::builder(), "1/min"), "x".repeat(1 << 20));
    stage.take("a:short", 1);
    let heap = Counting::measure(|| {
        for last in 0..8 {
            stage.admits(key!("a:{long}:{last}"), 1, 2).admits(format!("a:{long}:{last}"), 0, 1);
        }
    });
    assert!(heap.bytes < 16 << 10, "{heap:?}");
}

#[test]
fn recovered_keys_make_room_for_new_ones() {
    let _turn = alone();
    let stage = Stage::new(Limiter::builder(), "5/min");
    let mut waves = (0..4).map(|wave| {
        stage.after(mins(10));
        Counting::measure(|| (0..50_000).for_each(|id| drop(stage.pass(key!("a:{wave}:{id}"))))).bytes
    });
    let (first, later) = (waves.next().unwrap(), waves.sum::<i64>());
    assert!(later < first / 2, "{first} bytes for the first wave, and {later} for three more");
}

#[test]
fn a_flood_past_max_keys_takes_no_more_memory() {
    let _turn = alone();
    let stage = Stage::new(Limiter::builder().max_keys(2_000), "5/min; 100/h");
    let flood = |ids: std::ops::Range<u32>| {
        Counting::measure(|| ids.for_each(|id| drop(stage.pass(key!("a:{id}"))))).bytes
    };
    let (filling, flooding) = (flood(0..2_000), flood(2_000..20_000));
    assert!(flooding < filling / 2, "{filling} bytes to fill it, and {flooding} more");
}

#[test]
fn a_large_windows_log_stays_bounded() {
    let _turn = alone();
    let stage = Stage::new(Limiter::builder(), "1000000/min");
    stage.take("a", 1);
    let heap = Counting::measure(|| (0..50_000).for_each(|_| drop(stage.after(ms(3)).pass("a"))));
    assert!(heap.bytes < 16 << 10, "{heap:?}");
}
