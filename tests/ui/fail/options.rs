use ratelimit_core::{RateLimited, rate_limit};

type Limited = Result<(), RateLimited>;

#[rate_limit(limt = "10/s")]
fn misspelled() -> Limited { Ok(()) }

#[rate_limit(burst = 5)]
fn unknown() -> Limited { Ok(()) }

#[rate_limit(limit = "10/s", limit = "1000/h")]
fn repeated() -> Limited { Ok(()) }

#[rate_limit("10/s")]
fn unnamed() -> Limited { Ok(()) }

#[rate_limit(limit = 10)]
fn not_text() -> Limited { Ok(()) }

#[rate_limit(limit = 10/s)]
fn unquoted() -> Limited { Ok(()) }

#[rate_limit(limit = "10/s", permit)]
fn no_value() -> Limited { Ok(()) }

#[rate_limit(key = "a" limit = "10/s")]
fn no_comma() -> Limited { Ok(()) }

#[rate_limit(key = "a:{user}", limit = "10/fortnight", permit = permit)]
fn bad_policy(user: &str) -> Limited {
    permit.settle(1);
    Ok(())
}

#[rate_limit(limit = "0/s")]
fn zero() -> Limited { Ok(()) }

#[rate_limit(limit = "10/s", wait = "2")]
fn bad_wait() -> Limited { Ok(()) }

#[rate_limit(limit = "10/s", permit = permit, count_if = |_| true)]
fn settled_twice() -> Limited { Ok(()) }

#[rate_limit(limit = "10/s", callback = async |limited| Err(limited))]
fn not_async() -> Limited { Ok(()) }

// The functions still exist, so their callers compile.
fn main() {
    let _ = (misspelled(), no_comma(), bad_policy("alice"));
}
