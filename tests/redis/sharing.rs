//! Calls while Redis is well.

use std::pin::pin;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use ratelimit_core::{Key, Limiter, ManualClock, RateLimited, Reason, rate_limit};
use ratelimit_workspace::{RedisServer, eventually};

use crate::{admitted, on, patient};

#[rate_limit(key = "r:{user}", limiter = limiter)]
fn blocking(limiter: &Limiter, user: u64) -> Result<(), RateLimited> {
    Ok(())
}

#[rate_limit(key = "r:{user}", limiter = limiter)]
async fn awaiting(limiter: &Limiter, user: u64) -> Result<(), RateLimited> {
    Ok(())
}

fn script_runs(server: &RedisServer) -> u64 {
    server.figure("cmdstat_evalsha")
}

#[test]
fn sync_and_async_functions_share_a_limit_on_any_executor_or_none() {
    let server = RedisServer::start();
    let runtime = || tokio::runtime::Builder::new_current_thread().build().unwrap();
    let limiter = runtime().block_on(async { on(patient(server.url()), "5/h").build().unwrap() });
    blocking(&limiter, 7).unwrap();
    pollster::block_on(awaiting(&limiter, 7)).unwrap();
    runtime().block_on(awaiting(&limiter, 7)).unwrap();
    runtime().block_on(async { blocking(&limiter, 7) }).unwrap();
    assert_eq!(admitted(&on(patient(server.url()), "5/h").build().unwrap(), "r:7", 3), 1);
    assert_eq!(admitted(&on(patient(server.url()).prefix("other"), "5/h").build().unwrap(), "r:7", 9), 5);
}

#[test]
fn one_task_can_make_any_number_of_sync_calls_without_yielding() {
    let server = RedisServer::start();
    let limiter = on(patient(server.url()), "1/h").build().unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let task = runtime.spawn(async move {
        (0..300).all(|user| {
            let key = format!("r:{user}");
            blocking(&limiter, user).is_ok() && limiter.peek(&key).is_ok() && limiter.reset(&key) == Ok(true)
        })
    });
    // Dropping it would wait for a task that hangs.
    let runtime = std::mem::ManuallyDrop::new(runtime);
    eventually(|| task.is_finished());
    assert!(runtime.block_on(task).unwrap());
}

#[test]
fn time_is_redis_s_own() {
    let server = RedisServer::start();
    let limiter = on(patient(server.url()), "1/300ms").build().unwrap();
    let began = Instant::now();
    limiter.check("r").unwrap();
    limiter.check(Key::from("r").wait(Duration::from_secs(20))).unwrap();
    assert!(began.elapsed() >= Duration::from_millis(300));
}

#[test]
fn a_replica_with_a_slow_clock_does_not_refill_a_bucket() {
    let (server, clocks) = (RedisServer::start(), [ManualClock::new(), ManualClock::new()]);
    clocks[0].advance(Duration::from_secs(10));
    let replicas = clocks.map(|clock| on(patient(server.url()), "2/s burst 4").clock(clock).build().unwrap());
    assert_eq!((0..11).map(|call| admitted(&replicas[call % 2], "r", 1)).sum::<usize>(), 4);
}

#[test]
fn calls_that_arrive_together_share_a_run_and_count_one_each() {
    let server = RedisServer::start();
    let limiter = on(patient(server.url()), "100/min")
        .policy("b", "900/min")
        .clock(ManualClock::new())
        .build()
        .unwrap();
    limiter.check_all(["r:first", "b:first"]).unwrap();
    let before = script_runs(&server);
    server.signal("STOP");
    let mut calls: Vec<_> = (0..500).map(|_| Box::pin(limiter.check_all_async(["r", "b"]))).collect();
    calls
        .iter_mut()
        .for_each(|call| assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending()));
    server.signal("CONT");
    assert_eq!(calls.into_iter().filter_map(|call| pollster::block_on(call).ok()).count(), 100);
    // Two runs leave at once, and the rest have up to 64 calls each.
    assert!(script_runs(&server) - before <= 2 + 8);
}

#[test]
fn a_flood_of_refusals_stops_in_the_process_until_something_changes() {
    let (server, clock) = (RedisServer::start(), ManualClock::new());
    let limiter = on(patient(server.url()), "2/min").clock(clock.clone()).build().unwrap();
    let permit = limiter.check(Key::from("r").cost(2)).unwrap();
    let (before, began) = (script_runs(&server), Instant::now());
    assert_eq!(admitted(&limiter, "r", 20_000), 0);
    assert!(script_runs(&server) - before <= 2 + began.elapsed().as_millis() as u64 / 100);

    clock.advance(Duration::from_millis(40));
    assert_eq!(limiter.check("r").unwrap_err().retry_after(), Some(Duration::from_millis(59_960)));
    permit.settle(1);
    assert_eq!(admitted(&limiter, "r", 3), 1);
    limiter.set_policy("r", "3/min").unwrap();
    assert_eq!(admitted(&limiter, "r", 3), 1);
    limiter.reset("r").unwrap();
    assert_eq!(admitted(&limiter, "r", 5), 3);

    assert_eq!(
        Limiter::builder().redis(patient(server.url())).clock(clock).build().unwrap().reset("r"),
        Ok(true)
    );
    eventually(|| limiter.check("r").is_ok());
}

#[test]
fn a_call_that_is_cancelled_after_it_was_sent_spends_nothing() {
    let server = RedisServer::start();
    let limiter = on(patient(server.url()), "5/h; 1 concurrent").build().unwrap();
    for is_answered in [false, true] {
        {
            server.signal("STOP");
            let mut call = pin!(limiter.check_async("r"));
            assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
            server.signal("CONT");
            if is_answered {
                assert_eq!(limiter.peek("r").unwrap().remaining(), 0);
            }
        }
        limiter.peek("r").unwrap();
        eventually(|| {
            limiter.peek("r").is_ok_and(|status| status.remaining() == 1 && status.reset_after().is_zero())
        });
    }
    assert!(limiter.check(Key::from("r").cost(5)).is_ok());
}

#[test]
fn a_waiter_notices_a_slot_that_another_replica_frees() {
    let server = RedisServer::start();
    let [holder, waiter] = [(); 2].map(|()| on(patient(server.url()), "1 concurrent").build().unwrap());
    let slot = holder.check("r").unwrap();
    assert_eq!(waiter.check("r").unwrap_err().reason(), Reason::Exceeded);
    let before = script_runs(&server);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| waiter.check(Key::from("r").wait(Duration::from_secs(600))).is_ok());
        eventually(|| script_runs(&server) > before + 2);
        drop(slot);
        eventually(|| waiting.is_finished());
        assert!(waiting.join().unwrap());
    });
}
