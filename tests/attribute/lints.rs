//! Generated code raises no lint and allows none. `cargo clippy` checks the clippy half.

#![forbid(unsafe_code, unused_variables, unused_mut, unused_parens, unused_braces, unreachable_code)]
#![forbid(nonstandard_style, unused_qualifications, unused_results, trivial_casts, let_underscore_drop)]
#![deny(warnings, rust_2018_idioms, unfulfilled_lint_expectations)]
#![deny(clippy::pedantic, clippy::nursery, clippy::allow_attributes, clippy::unwrap_used)]

use std::future::Future;
use std::pin::Pin;

use pollster::block_on;
use ratelimit_core::{Key, Limiter, key, rate_limit};

use crate::{Fixture, Limited, passes_once};

#[rate_limit(key = "lint_a:{user}:{id + 1}", limit = "1/min", cost = 1, tier = user, skip_if = id == 0)]
#[rate_limit(key = "lint_b", limit = "9/min", limiter = &Limiter::current(), callback = Err)]
#[rate_limit(limit = "9/min", wait = "1s", callback = |limited| Err(limited).map(|()| id))]
fn every_option(user: &str, id: u8) -> Limited<u8> {
    Ok(id)
}

#[rate_limit(key = "lint_c:{id}", limit = "1/min", count_if = Result::is_ok)]
#[rate_limit(key = "lint_d", limit = "9/min", permit = permit)]
async fn wrapped(id: u8, _unused: String) -> Limited<u64> {
    const BONUS: u64 = 1;
    Ok(std::future::ready(permit.limit()).await + BONUS)
}

#[rate_limit(limit = "1/min", count_if = |()| true, callback = drop)]
fn unit(calls: &mut u8) {
    *calls += 1;
}

#[rate_limit(limit = "1/min")]
fn boxed(id: u8) -> Pin<Box<dyn Future<Output = Limited<u8>> + Send>> {
    assert_ne!(id, 0);
    Box::pin(async move { Ok(id) })
}

#[rate_limit(limit = "blocked", count_if = |_| true)]
async fn unfinished() -> Limited {
    todo!()
}

#[rate_limit(limit = "1/min")]
fn with_inner_attribute() -> Limited {
    #![expect(dead_code)]
    struct Unused;
    Ok(())
}

#[rate_limit(limit = "1/min")]
#[expect(dead_code, reason = "the attribute must not make a function look used")]
fn never_called() -> Limited {
    Ok(())
}

fn direct(user: &str, id: u8) -> Key {
    key!("lint_a:{user}:{id + 1}")
}

#[test]
fn functions_under_strict_lints_are_limited() {
    assert_eq!(passes_once(1, || every_option("a", 1)).rule(), "lint_a");
    assert_eq!(passes_once(10, || block_on(wrapped(1, String::new()))).rule(), "lint_c");
    assert_eq!(passes_once(1, || block_on(boxed(1))).limit(), 1);
    assert_eq!(passes_once((), with_inner_attribute).limit(), 1);

    let (fixture, mut calls) = (Fixture::new(), 0);
    unit(&mut calls);
    unit(&mut calls);
    assert_eq!(calls, 1);
    assert!(block_on(unfinished()).is_err());
    assert!(fixture.limiter.check(direct("a", 1)).is_ok());
}
