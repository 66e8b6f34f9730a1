//! What an operator sees: the hook, the metrics and the log.

mod floods;
mod hook;
#[cfg(feature = "metrics")]
mod metrics;

use ratelimit_core::{Limiter, LimiterBuilder, RateLimited, key, rate_limit};

#[rate_limit(key = "r:{subject}", limiter = limiter)]
fn bare(limiter: &Limiter, subject: &str) -> Result<(), RateLimited> {
    Ok(())
}

#[rate_limit(key = "r:{subject}", limiter = limiter, count_if = |_| true)]
async fn with_permit(limiter: &Limiter, subject: &str) -> Result<(), RateLimited> {
    Ok(())
}

#[rate_limit(key = "roomy:{subject}", limiter = limiter)]
#[rate_limit(key = "r:{subject}")]
fn stacked(limiter: &Limiter, subject: &str) -> Result<(), RateLimited> {
    Ok(())
}

type Call = fn(&Limiter) -> bool;

/// Each way of calling on `r:alice`. They take different routes through the library.
const WAYS: [(&str, Call); 6] = [
    ("the attribute", |limiter| bare(limiter, "alice").is_ok()),
    ("an async attribute", |limiter| pollster::block_on(with_permit(limiter, "alice")).is_ok()),
    ("stacked attributes", |limiter| stacked(limiter, "alice").is_ok()),
    ("text", |limiter| limiter.check("r:alice").is_ok()),
    ("key!", |limiter| limiter.check(key!("r:{\"alice\"}")).is_ok()),
    ("a short wait", |limiter| {
        limiter.check(key!("r:alice").wait(std::time::Duration::from_secs(1))).is_ok()
    }),
];

/// Policies that admit two calls.
const POLICIES: [&str; 4] = ["2/h", "2/h burst 2", "2/h; 9/day", "2/h lockout 2h"];

fn builder(policy: &str) -> LimiterBuilder {
    Limiter::builder().policy("r", policy).policy("roomy", "1000/h")
}

fn passes(calls: usize, call: impl Fn() -> bool) -> usize {
    (0..calls).filter(|_| call()).count()
}

#[cfg(feature = "redis")]
fn patient(server: &ratelimit_workspace::RedisServer) -> ratelimit_core::RedisOptions {
    ratelimit_core::RedisOptions::new(server.url()).deadline(std::time::Duration::from_secs(10))
}
