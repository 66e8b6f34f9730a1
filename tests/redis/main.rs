//! The Redis store, against real servers that each test starts for itself.

mod cluster;
mod differential;
mod failure;
mod load;
mod processes;
mod proxy;
mod sentinel;
mod setup;
mod sharing;
mod stored;
#[cfg(feature = "redis-tls")]
mod tls;

use std::time::Duration;

use ratelimit_core::{Limiter, LimiterBuilder, RedisOptions};

/// Options under which no load on the test machine passes for a failure of Redis.
fn patient(url: impl Into<String>) -> RedisOptions {
    RedisOptions::new(url).deadline(Duration::from_secs(10))
}

fn on(options: RedisOptions, policy: &str) -> LimiterBuilder {
    Limiter::builder().redis(options).policy("r", policy)
}

/// How many of `calls` calls on `key` Redis admits.
fn admitted(limiter: &Limiter, key: &str, calls: usize) -> usize {
    (0..calls).filter_map(|_| limiter.check(key).ok()).inspect(|permit| assert!(!permit.degraded())).count()
}

/// Whether Redis decides a call, on a key of its own.
fn is_shared(limiter: &Limiter) -> bool {
    limiter.check(format!("r:probe-{}", fastrand::u64(..))).is_ok_and(|permit| !permit.degraded())
}
