//! A crate that forbids whole groups of lints, so that generated code may not even allow one.

#![forbid(warnings, unused, unsafe_code, missing_docs, nonstandard_style, non_upper_case_globals)]
#![forbid(rust_2018_idioms, rust_2021_compatibility, rust_2024_compatibility, future_incompatible)]

use ratelimit_core::{Limiter, RateLimited, key, rate_limit};

#[rate_limit(key = "search:{user}", limit = "1/min", count_if = |output| output.is_ok())]
#[rate_limit(limit = "9/min", cost = 2, skip_if = user.is_empty())]
async fn search(user: &str) -> Result<(), RateLimited> {
    Ok(())
}

fn main() {
    let user = "alice";
    assert!(pollster::block_on(search(user)).is_ok());
    assert!(Limiter::current().check(key!("search:{user}")).is_err());
}
