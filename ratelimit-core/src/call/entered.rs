//! A call as an annotated function keeps it.
//!
//! It is finished where it lies, since moving it costs about as much as deciding it, and by code
//! that all functions share.

#![expect(missing_docs, reason = "only generated code uses these")]

use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::Step;
use crate::RateLimited;

/// Holds what the call was granted, if anything, until it is dropped.
#[must_use]
pub struct Entered<T>(ManuallyDrop<Option<Step<T>>>);

impl<T> Entered<T> {
    /// A call that has passed, with nothing to hold.
    #[inline(always)]
    pub(crate) const fn bare() -> Self {
        Self(ManuallyDrop::new(None))
    }

    #[inline(always)]
    pub(crate) const fn new(step: Step<T>) -> Self {
        Self(ManuallyDrop::new(Some(step)))
    }

    #[inline(always)]
    pub fn is_bare(&self) -> bool {
        self.0.is_none()
    }

    /// `None` for a call that is bare. The call is bare afterwards.
    #[inline(always)]
    pub(crate) fn take(&mut self) -> Option<Step<T>> {
        self.0.take()
    }

    #[inline(never)]
    pub fn is_refused_blocking(&mut self) -> bool {
        match *self.0 {
            Some(Step::Pending(_)) => pollster::block_on(self.is_refused()),
            _ => matches!(*self.0, Some(Step::Done(Err(_)))),
        }
    }

    #[inline(always)]
    pub fn is_refused(&mut self) -> IsRefused<'_, T> {
        IsRefused(self)
    }

    #[inline(never)]
    pub fn refusal(&mut self) -> RateLimited {
        let Some(Step::Done(Err(limited))) = self.take() else { out_of_order() };
        limited
    }

    #[inline(always)]
    pub fn granted(&mut self) -> T {
        let Some(Step::Done(Ok(granted))) = self.take() else { out_of_order() };
        granted
    }

    #[inline(never)]
    fn clear(&mut self) {
        *self.0 = None;
    }
}

#[cold]
fn out_of_order() -> ! {
    unreachable!("generated code asks whether a call is refused before it takes the answer")
}

impl<T> Drop for Entered<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.is_bare() {
            self.clear();
        }
    }
}

/// Waits until the call is decided.
pub struct IsRefused<'a, T>(&'a mut Entered<T>);

impl<T> Future for IsRefused<'_, T> {
    type Output = bool;

    #[inline(never)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<bool> {
        let Some(step) = &mut *self.0.0 else { return Poll::Ready(false) };
        if let Step::Pending(rest) = step {
            *step = Step::Done(ready!(Pin::new(rest).poll(context)));
        }
        Poll::Ready(matches!(step, Step::Done(Err(_))))
    }
}
