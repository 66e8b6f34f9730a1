//! A table on its way to a million keys: time, memory and the slowest call.

use std::hash::Hash;
use std::time::Instant;

use ratelimit_core::{Limiter, RateLimited, rate_limit};
use ratelimit_workspace::Counting;
use ratelimit_workspace::report::{median, thread_cpu_time};

use crate::harness::{Load, figures, heading};
use crate::peers;

const KEYS: usize = 1_000_000;

#[rate_limit(key = "grow:{id}", limiter = limiter)]
fn by_integer(limiter: &Limiter, id: &u64) -> Result<(), RateLimited> {
    Ok(())
}

#[rate_limit(key = "grow:{email}", limiter = limiter)]
fn by_email(limiter: &Limiter, email: &str) -> Result<(), RateLimited> {
    Ok(())
}

/// Nanoseconds and bytes for each new key, the slowest call in microseconds, and allocations for each known key.
fn grow<K, F: Fn(&K) -> bool>(keys: &[K], fresh: impl Fn() -> F) -> [f64; 4] {
    let per_key = |total: f64| total / keys.len() as f64;
    let runs = [(); 3].map(|()| {
        let (call, began) = (fresh(), Instant::now());
        let first = Counting::measure(|| keys.iter().for_each(|key| assert!(call(key))));
        let first_ns = began.elapsed().as_nanos() as f64;
        let again = Counting::measure(|| keys.iter().for_each(|key| _ = call(key)));

        let (call, mut last) = (fresh(), thread_cpu_time());
        let slowest = keys.iter().map(|key| {
            call(key);
            let before = std::mem::replace(&mut last, thread_cpu_time());
            last - before
        });
        let slowest_us = slowest.max().unwrap().as_secs_f64() * 1e6;
        [per_key(first_ns), per_key(first.bytes as f64), slowest_us, per_key(again.allocations as f64)]
    });
    std::array::from_fn(|figure| median(runs.map(|run| run[figure]).into()))
}

fn rows<K: Hash + Eq + Clone + Sync>(
    name: &str,
    key: fn(u64) -> K,
    policy: &str,
    ours: fn(&Limiter, &K) -> bool,
) {
    let keys = Load::uniform(KEYS, key).known;
    let fresh = || {
        let limiter = Limiter::builder().policy("grow", policy).build().unwrap();
        move |key: &K| ours(&limiter, key)
    };
    let all = [
        grow(&keys, fresh),
        grow(&keys, || peers::shipped(peers::deep())),
        grow(&keys, || peers::with_foldhash(peers::deep())),
    ];
    let measures = [
        ("first call on a key", "ns"),
        ("memory per key", "bytes"),
        ("slowest call", "us CPU"),
        ("allocations on a second call", ""),
    ];
    for (figure, (measure, unit)) in measures.into_iter().enumerate() {
        figures(&format!("{name}: {measure}"), unit, &all.map(|peer| peer[figure]));
    }
}

pub fn run() {
    heading("Growing to a million keys");
    rows("integer", peers::integer, "1/min burst 50000000", |limiter, id| by_integer(limiter, id).is_ok());
    rows("text", peers::email, "1/min burst 50000000", |limiter, email| by_email(limiter, email).is_ok());
    rows("sliding window", peers::integer, "100/h", |limiter, id| by_integer(limiter, id).is_ok());
}
