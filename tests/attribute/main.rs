//! `#[rate_limit]` and `key!`, used as an application would use them.

mod async_trait;
mod callbacks;
mod drop_order;
mod futures;
mod hygiene;
mod key_agreement;
mod keyless;
mod keys;
mod lints;
mod options;
mod return_types;
mod send;
mod signatures;
mod stacking;

use std::fmt::Debug;
use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use ratelimit_core::{DefaultGuard, Limiter, LimiterBuilder, ManualClock, RateLimited};

type Limited<T = ()> = Result<T, RateLimited>;

/// A limiter on a stopped clock, which is this thread's default until it is dropped.
struct Fixture {
    limiter: Limiter,
    clock: ManualClock,
    _guard: DefaultGuard,
}

impl Fixture {
    fn new() -> Self {
        Self::with(Limiter::builder())
    }

    fn with(builder: LimiterBuilder) -> Self {
        let clock = ManualClock::new();
        let limiter = builder.clock(clock.clone()).build().unwrap();
        Self { _guard: limiter.set_default(), limiter, clock }
    }

    fn remaining(&self, key: &str) -> u64 {
        self.limiter.peek(key).unwrap().remaining()
    }
}

/// Asserts that on a fresh limiter `call` gives `expected` and is then refused; returns the refusal.
#[track_caller]
fn passes_once<T: PartialEq + Debug>(expected: T, mut call: impl FnMut() -> Limited<T>) -> RateLimited {
    let _fixture = Fixture::new();
    assert_eq!(call().unwrap(), expected);
    let refusal = call().unwrap_err();
    assert_eq!(refusal.reason(), ratelimit_core::Reason::Exceeded);
    refusal
}

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}
