use std::pin::Pin;
use std::task::{Context, Poll};

use crate::{Permit, RateLimited};

type Permits = Vec<Permit<'static>>;

/// A call that has been decided, or that has to wait. It borrows none of the call's keys.
#[must_use]
pub(crate) enum Step<T> {
    Done(Result<T, RateLimited>),
    Pending(Rest<T>),
}

impl<T> Step<T> {
    /// Blocks the thread until the call is decided.
    #[inline(always)]
    pub(crate) fn block(self) -> Result<T, RateLimited> {
        match self {
            Self::Done(result) => result,
            Self::Pending(rest) => pollster::block_on(rest),
        }
    }
}

/// The rest of a call that has to wait.
pub(crate) struct Rest<T> {
    pub(super) future: Pin<Box<dyn Future<Output = Result<Permits, RateLimited>> + Send>>,
    /// Turns the permits into the caller's kind of answer.
    pub(super) grant: fn(Permits) -> T,
}

impl<T> Future for Rest<T> {
    type Output = Result<T, RateLimited>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.future.as_mut().poll(context).map_ok(self.grant)
    }
}
