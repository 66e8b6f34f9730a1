//! Ten thousand async waiters on one key, beside governor's `until_ready`.

use std::num::NonZeroU32;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use governor::{Quota, RateLimiter};
use ratelimit_core::{RateLimited, rate_limit};
use ratelimit_workspace::report::process_cpu_time;

use crate::harness::{figures, heading, line};

const WAITERS: u32 = 10_000;
const RATE: u32 = 2_000;
const BURST: u32 = 20;

#[rate_limit(limit = "2000/s burst 20", wait = "1min")]
async fn in_turn() -> Result<(), RateLimited> {
    Ok(())
}

/// The percentage of the rate that is reached, wake-ups for each waiter, and CPU milliseconds.
fn drain<F: Future<Output = ()> + Send + 'static>(wait: impl Fn() -> F) -> [f64; 3] {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let counting_wakes = |waiter: F| async move {
        let (mut waiter, mut wakes) = (pin!(waiter), 0_u32);
        std::future::poll_fn(|context| {
            let poll = waiter.as_mut().poll(context);
            wakes += u32::from(poll.is_pending());
            poll
        })
        .await;
        wakes
    };
    let (began, cpu) = (Instant::now(), process_cpu_time());
    let tasks: Vec<_> = (0..WAITERS).map(|_| runtime.spawn(counting_wakes(wait()))).collect();
    let wakes: u32 = tasks.into_iter().rev().map(|task| runtime.block_on(task).unwrap()).sum();
    let rate = f64::from(WAITERS - BURST) / began.elapsed().as_secs_f64();
    [
        100.0 * rate / f64::from(RATE),
        f64::from(wakes) / f64::from(WAITERS),
        (process_cpu_time() - cpu).as_secs_f64() * 1e3,
    ]
}

pub fn run() {
    heading("10000 waiters on one key, 2000 a second");
    let ours = drain(|| async { in_turn().await.unwrap() });
    let quota =
        Quota::per_second(NonZeroU32::new(RATE).unwrap()).allow_burst(NonZeroU32::new(BURST).unwrap());
    let limiter = Arc::new(RateLimiter::direct(quota));
    let theirs = drain(|| {
        let limiter = Arc::clone(&limiter);
        async move { limiter.until_ready().await }
    });
    line("share of the rate reached", "%", &format!("{:.1}", ours[0]), &format!("{:.1}", theirs[0]), "");
    figures("wake-ups for each waiter", "", &[ours[1], theirs[1]]);
    figures("CPU time", "ms", &[ours[2], theirs[2]]);
}
