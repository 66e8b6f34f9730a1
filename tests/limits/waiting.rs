//! Waiting on threads and executors, and what it costs in wake-ups.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::task::{Context, Waker};
use std::thread;
use std::time::Instant;

use ratelimit_core::Reason::Exceeded;
use ratelimit_core::{Key, Limiter, ManualClock, RateLimited, rate_limit};
use ratelimit_workspace::eventually;
use ratelimit_workspace::scenarios::{self, Line, Stage, cost, days, mins, ms};

#[test]
fn the_memory_store_answers_every_waiting_scenario() {
    scenarios::run_waiting(Limiter::builder);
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

#[test]
fn no_call_waits_if_max_waiters_is_zero() {
    let stage = Stage::new(Limiter::builder().max_waiters(0), "1/min");
    stage.take("a", 1).refuses(cost(1).wait(days(1)), Exceeded, Some(mins(1)));
}

#[rate_limit(key = "a", wait = "1day", limiter = limiter)]
fn blocking(limiter: &Limiter) -> Result<(), RateLimited> {
    Ok(())
}

#[test]
fn blocked_threads_follow_the_manual_clock() {
    let stage = Stage::new(Limiter::builder(), "1/min");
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

#[test]
fn the_system_clock_wakes_waiters_on_any_executor_and_never_early() {
    let limiter = Limiter::builder().policy("a", "1/20ms").build().unwrap();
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

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn no_wake_up_is_lost_while_slots_change_hands_and_waiters_are_cancelled() {
    let stage = Stage::new(Limiter::builder().policy("b", "3 concurrent"), "2 concurrent");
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

#[test]
fn a_panic_frees_its_slot_and_stays_charged() {
    let stage = Stage::new(Limiter::builder(), "1 concurrent; 3/min");
    assert!(catch_unwind(AssertUnwindSafe(|| panicking(&stage.limiter))).is_err());
    stage.admits("a", 2, 3);
}

#[test]
fn a_dropped_future_frees_its_slot_and_stays_charged() {
    let stage = Stage::new(Limiter::builder(), "1 concurrent; 3/min");
    let mut running = Box::pin(endless(&stage.limiter));
    assert!(running.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    stage.refuses("a", Exceeded, None);
    drop(running);
    stage.admits("a", 2, 3);
}
