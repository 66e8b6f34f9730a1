use std::pin::Pin;
use std::task::{Context, Poll};

use crate::{Permit, RateLimited};

type Permits = Vec<Permit<'static>>;

/// A call that has been decided, or that has to wait. It borrows none of the call's keys.
#[must_use]
pub enum Step<T> {
    Done(Result<T, RateLimited>),
    /// With what turns the permits into the caller's kind of answer.
    Pending(Pin<Box<dyn Future<Output = Result<Permits, RateLimited>> + Send>>, fn(Permits) -> T),
}

impl<T> Step<T> {
    /// Blocks the thread until the call is decided.
    #[inline(always)]
    pub fn block(self) -> Result<T, RateLimited> {
        match self {
            Self::Done(result) => result,
            Self::Pending(future, grant) => pollster::block_on(future).map(grant),
        }
    }
}

impl<T: Unpin> IntoFuture for Step<T> {
    type Output = Result<T, RateLimited>;
    type IntoFuture = Finish<T>;

    #[inline(always)]
    fn into_future(self) -> Finish<T> {
        Finish(Some(self))
    }
}

/// A [`Step`] being awaited.
pub struct Finish<T>(Option<Step<T>>);

impl<T: Unpin> Future for Finish<T> {
    type Output = Result<T, RateLimited>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(Step::Pending(future, grant)) = &mut self.0 {
            return future.as_mut().poll(context).map_ok(grant);
        }
        match self.0.take() {
            Some(Step::Done(result)) => Poll::Ready(result),
            _ => Poll::Pending,
        }
    }
}

/// A [`Step`] that is finished by one shared copy of the code, to keep annotated functions small.
pub struct Outlined<T>(Finish<T>);

impl<T> Step<T> {
    #[inline(never)]
    pub fn block_outlined(self) -> Result<T, RateLimited> {
        self.block()
    }

    #[inline(always)]
    pub fn outlined(self) -> Outlined<T> {
        Outlined(Finish(Some(self)))
    }
}

impl<T: Unpin> Future for Outlined<T> {
    type Output = Result<T, RateLimited>;

    #[inline(never)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context)
    }
}
