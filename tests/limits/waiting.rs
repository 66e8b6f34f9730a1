//! Waiting on threads and executors, and what it costs in wake-ups.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::task::{Context, Waker};
use std::thread;
use std::time::Instant;

use ratelimit_core::Reason::Exceeded;
use ratelimit_core::{Key, Limiter, ManualClock, RateLimited, rate_limit};
use ratelimit_workspace::scenarios::{self, Line, Stage, cost, days, mins, ms};
use ratelimit_workspace::{Store, eventually, on_each_store};

on_each_store!(
    every_waiting_scenario_holds,
    a_waiter_cancelled_at_any_await_point_spends_nothing_and_holds_nobody_up,
    no_call_waits_if_max_waiters_is_zero,
    blocked_threads_follow_the_manual_clock,
    the_system_clock_wakes_waiters_on_any_executor_and_never_early,
    a_panic_frees_its_slot_and_stays_charged,
    a_dropped_future_frees_its_slot_and_stays_charged,
);
on_each_store!(async: no_wake_up_is_lost_while_slots_change_hands_and_waiters_are_cancelled);

fn every_waiting_scenario_holds(store: Store<'_>) {
    scenarios::run_waiting(store);
}

/// Polls a call `before` times ahead of its turn and `after` times once it has come, then drops it
/// with its store's last answer read or not. Returns false if it passed before it could be dropped.
fn cancels(store: Store<'_>, before: usize, after: usize, is_answered: bool) -> bool {
    let stage = Stage::new(store().policy("b", "1 concurrent; 5/day"), "2/min");
    let (mut line, patient) = (Line::new(stage.take("a", 2)), cost(1).wait(days(1)));
    let mut call = Box::pin(stage.limiter.check_all_async([patient.clone(), Key::from("b")]));
    let mut is_pending = || call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending();

    line.join(patient.clone());
    for _ in 0..before {
        assert!(is_pending());
        line.passes(&[]);
    }
    line.join(patient);
    for _ in 0..after {
        line.at(mins(1));
        if !is_pending() {
            return false;
        }
    }
    if is_answered {
        stage.limiter.peek("a").unwrap();
    }
    drop(call);

    // On Redis, the first waiter finds a charge that was handed back at its next look.
    line.at(mins(1)).at(mins(1) + ms(50)).passes(&[0, 1]);
    stage.left("a", 0).take(Key::from("b").cost(5), 1);
    true
}

fn a_waiter_cancelled_at_any_await_point_spends_nothing_and_holds_nobody_up(store: Store<'_>) {
    for is_answered in [false, true] {
        for before in 0..8 {
            let cancelled = (0..5).take_while(|&after| cancels(store, before, after, is_answered)).count();
            assert!(cancelled > 0);
            assert!(before < 7 || cancelled < 5, "the call has await points that were not reached");
        }
    }
}

#[test]
fn each_waiter_is_woken_once() {
    for policy in ["1/ms burst 1", "1/ms", "1/ms fixed", "1/ms burst 1 stepped"] {
        let stage = Stage::new(Limiter::builder(), policy);
        let mut line = Line::new(stage.take("a", 1));
        (0..200).for_each(|_| _ = line.join(cost(1).wait(days(1))));
        (0..200).for_each(|call| _ = line.at(ms(call as u64 + 1)).passes(&[call]));
        assert_eq!(line.wakes(), [1; 200], "under `{policy}`");
    }
}

fn no_call_waits_if_max_waiters_is_zero(store: Store<'_>) {
    let stage = Stage::new(store().max_waiters(0), "1/min");
    stage.take("a", 1).refuses(cost(1).wait(days(1)), Exceeded, Some(mins(1)));
}

#[rate_limit(key = "a", wait = "1day", limiter = limiter)]
fn blocking(limiter: &Limiter) -> Result<(), RateLimited> {
    Ok(())
}

fn blocked_threads_follow_the_manual_clock(store: Store<'_>) {
    let stage = Stage::new(store(), "1/min");
    let (limiter, passed) = (&stage.take("a", 1).limiter, AtomicU64::new(0));
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| blocking(limiter).map(|()| passed.fetch_add(1, SeqCst)).unwrap());
        }
        eventually(|| limiter.check("a").unwrap_err().retry_after() == Some(mins(4)));
        for minute in 1..=3 {
            stage.at(mins(minute));
            eventually(|| passed.load(SeqCst) == minute);
        }
    });
}

#[test]
fn a_clock_that_moves_while_a_call_is_queueing_still_wakes_it() {
    const ROUNDS: u64 = 20_000;
    let clock = ManualClock::new();
    let limiter = Limiter::builder().policy("a", "1/min").clock(clock.clone()).build().unwrap();
    let waiter = limiter.clone();
    let calls = thread::spawn(move || (0..=ROUNDS).try_for_each(|_| blocking(&waiter)));
    for round in 0..ROUNDS {
        let start = Instant::now();
        while limiter.peek("a").unwrap().remaining() > 0 {
            assert!(start.elapsed().as_secs() < 30, "the waiter slept through turn {round}");
            thread::yield_now();
        }
        (0..round % 512).for_each(|_| std::hint::spin_loop());
        clock.advance(mins(1));
    }
    eventually(|| calls.is_finished());
    calls.join().unwrap().unwrap();
}

fn the_system_clock_wakes_waiters_on_any_executor_and_never_early(store: Store<'_>) {
    let limiter = store().policy("a", "1/20ms").build().unwrap();
    let call = || async { drop(limiter.check_async(cost(1).wait(mins(1))).await.unwrap()) };
    let without_timers = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let start = Instant::now();
    blocking(&limiter).unwrap();
    blocking(&limiter).unwrap();
    pollster::block_on(call());
    without_timers.block_on(async { tokio::join!(call(), call()) });
    without_timers.block_on(async { blocking(&limiter) }).unwrap();
    assert!(start.elapsed() >= ms(99));
}

async fn no_wake_up_is_lost_while_slots_change_hands_and_waiters_are_cancelled(store: Store<'_>) {
    let stage = Stage::new(store().policy("b", "3 concurrent"), "2 concurrent");
    let mut tasks = tokio::task::JoinSet::new();
    for task in 0..30 {
        let limiter = stage.limiter.clone();
        tasks.spawn(async move {
            let mut keys = ["a", "b"].map(|key| Key::from(key).wait(days(1)));
            keys.rotate_left(task % 2);
            for round in 0..150 {
                let call = limiter.check_all_async(keys.clone());
                tokio::select! {
                    permits = call => {
                        let _held = permits.unwrap();
                        tokio::task::yield_now().await;
                    }
                    () = tokio::task::yield_now(), if (round + task) % 3 == 0 => {}
                }
            }
        });
    }
    tokio::time::timeout(mins(1), tasks.join_all()).await.expect("a waiter was never woken");
    stage.left("a", 2).left("b", 3);
}

#[rate_limit(key = "a", count_if = |_| false, limiter = limiter)]
fn panicking(limiter: &Limiter) -> Result<(), RateLimited> {
    panic!("the body fails")
}

#[rate_limit(key = "a", count_if = |_| false, limiter = limiter)]
async fn endless(limiter: &Limiter) -> Result<(), RateLimited> {
    std::future::pending().await
}

fn a_panic_frees_its_slot_and_stays_charged(store: Store<'_>) {
    let stage = Stage::new(store(), "1 concurrent; 3/min");
    assert!(catch_unwind(AssertUnwindSafe(|| panicking(&stage.limiter))).is_err());
    stage.admits("a", 2, 3);
}

fn a_dropped_future_frees_its_slot_and_stays_charged(store: Store<'_>) {
    let stage = Stage::new(store(), "1 concurrent; 3/min");
    let mut running = Box::pin(endless(&stage.limiter));
    // On Redis, the second poll reads the answer and starts the body.
    for _ in 0..2 {
        assert!(running.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        stage.refuses("a", Exceeded, None);
    }
    drop(running);
    stage.admits("a", 2, 3);
}
