#![expect(missing_docs, reason = "only generated code uses these")]

use std::pin::Pin;
use std::task::{Context, Poll, ready};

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

/// What generated code uses. It finishes a step where it lies, since moving one costs about as
/// much as deciding a call, and through one shared copy of the code.
impl<T> Step<T> {
    #[inline(always)]
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Pending(..))
    }

    #[inline(never)]
    pub fn finish_blocking(&mut self) {
        pollster::block_on(self.finish());
    }

    #[inline(always)]
    pub fn finish(&mut self) -> Finishing<'_, T> {
        Finishing(self)
    }
}

impl<T> Step<Option<T>> {
    /// Whether the call has passed, with nothing to hold.
    #[inline(always)]
    pub fn is_bare(&self) -> bool {
        matches!(self, Self::Done(Ok(None)))
    }
}

/// Leaves its [`Step`] done.
pub struct Finishing<'a, T>(&'a mut Step<T>);

impl<T> Future for Finishing<'_, T> {
    type Output = ();

    #[inline(never)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if let Step::Pending(future, grant) = &mut *self.0 {
            *self.0 = Step::Done(ready!(future.as_mut().poll(context)).map(grant));
        }
        Poll::Ready(())
    }
}
