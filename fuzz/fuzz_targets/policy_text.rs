//! A policy is rejected in plain text, or reads back as it is shown and can be enforced.

#![no_main]

use ratelimit_core::{Key, Limiter, ManualClock, Policy};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(error) = ratelimit_policy::parse_duration(text) {
        assert!(!error.to_string().contains(char::is_control), "{error:?}");
    }
    match text.parse::<Policy>() {
        Ok(policy) => {
            assert_eq!(policy.to_string().parse().as_ref(), Ok(&policy));
            enforce(text, &policy);
        }
        Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
    }
});

/// The largest cost passes on a fresh key, and again at `retry_after()`.
fn enforce(text: &str, policy: &Policy) {
    let Some(cost) = policy.limits().iter().map(|limit| limit.capacity()).min() else { return };
    let clock = ManualClock::new();
    let limiter = Limiter::builder().policy("r", text).clock(clock.clone()).build().unwrap();
    let call = || limiter.check(Key::from("r").cost(cost)).map(drop);
    call().unwrap();
    if let Err(limited) = call() {
        clock.advance(limited.retry_after().unwrap());
        call().unwrap();
    }
}
