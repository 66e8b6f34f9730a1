//! What generated code calls. Nothing here is part of the public interface.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

pub use ratelimit_macros::key;

pub use crate::__register as register;
use crate::call::ticket::{self, InLane};
use crate::call::{self, Attempt, Grant};
pub use crate::call::{Entered, Permits, Slots};
pub use crate::handler::{Adapter, AnyResponse, adapter, into_response, responder};
use crate::key::{AsKey, Fingerprint};
pub use crate::key::{Head, Probe, Request, Role, Site, cost};
use crate::permit::Slot;
use crate::rules::Lane;
use crate::{Key, Limiter, Permit, RateLimitCallback, RateLimited, current, watch};

/// Starts the call of an annotated function that keeps no permits.
///
/// Only this much is repeated in each function, and only in optimised builds.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn enter_bare<const N: usize>(
    limiter: Option<&Limiter>,
    requests: &[Option<Request<'_>>; N],
) -> Entered<Option<[Option<Slot>; N]>> {
    let is_usual = (limiter.is_some() || !current::is_overridden()) && !watch::is_on();
    let keys = if is_usual { ticket::lanes(limiter, requests) } else { None };
    // `go_on` lets go of any key, so dropping this would only add code to every function.
    let mut attempt = ManuallyDrop::new(Attempt::NotMade);
    let passes = keys.is_some_and(
        #[inline(always)]
        |keys| match keys[..] {
            [Some(InLane { lane, print, cost })] => passes_alone(lane, print, cost, &mut attempt),
            _ => passes(&keys, &mut attempt),
        },
    );
    if passes {
        return Entered::bare();
    }
    // Copied, so that a call that passes never has to write them to memory.
    go_on(limiter, &requests.map(|request| request), &mut attempt)
}

#[inline(never)]
fn passes<'a, const N: usize>(keys: &[Option<InLane<'a>>; N], attempt: &mut Attempt<'a, N>) -> bool {
    call::passes(keys, attempt)
}

/// The same for one key, which then comes in registers.
#[inline(never)]
fn passes_alone<'a, const N: usize>(
    lane: &'a Lane,
    print: Fingerprint,
    cost: u64,
    attempt: &mut Attempt<'a, N>,
) -> bool {
    call::passes(&[Some(InLane { lane, print, cost }); N], attempt)
}

#[inline(never)]
fn go_on<'a, const N: usize>(
    limiter: Option<&'a Limiter>,
    requests: &[Option<Request<'_>>; N],
    attempt: &mut Attempt<'a, N>,
) -> Entered<Option<[Option<Slot>; N]>> {
    // An attempt is made only on the process's default, or on a limiter that was named.
    let attempted = || limiter.unwrap_or_else(|| current::installed());
    match attempt {
        Attempt::NotMade => enter::<Slots, _, N>(limiter, requests),
        Attempt::Charged(tickets, held) => {
            call::grant::<Slots, N, _>(attempted(), tickets, held, Entered::new)
        }
        Attempt::Uncharged(tickets, held) => {
            Entered::new(call::conclude::<Slots, N>(attempted(), requests, tickets, held))
        }
    }
}

/// Starts the call of an annotated function with no code in line: one that keeps its permits, or
/// that is not the usual kind.
#[inline(never)]
pub fn enter<G, T, const N: usize>(
    limiter: Option<&Limiter>,
    requests: &[Option<Request<'_>>; N],
) -> Entered<T>
where
    G: for<'a> Grant<'a, N, Output = T>,
{
    match lasting(limiter) {
        Some(limiter) => call::begin::<G, N, _>(limiter, requests, Entered::new),
        None => on_thread_default(|limiter| enter::<G, T, N>(Some(limiter), requests)),
    }
}

/// The limiter that a call uses, unless that is a default of the thread's own.
#[inline(always)]
fn lasting(limiter: Option<&Limiter>) -> Option<&Limiter> {
    match limiter {
        None if !current::is_overridden() => Some(current::installed()),
        _ => limiter,
    }
}

#[cold]
fn on_thread_default<T>(enter: impl Fn(&Limiter) -> T) -> T {
    current::with_override(&enter).unwrap_or_else(|| enter(current::installed()))
}

#[inline(always)]
pub fn limiter(limiter: &Limiter) -> Option<&Limiter> {
    Some(limiter)
}

#[inline(always)]
pub fn unless_skipped(key: &Option<Key>) -> Option<Request<'_>> {
    key.as_ref().map(Key::request)
}

/// The keys of a function that returns a future: evaluated at the call, checked at the first poll.
pub struct Deferred<const N: usize>(Option<Limiter>, [Option<Key>; N]);

pub fn defer<const N: usize>(limiter: Option<&Limiter>, requests: &[Option<Request<'_>>; N]) -> Deferred<N> {
    Deferred(limiter.cloned(), requests.map(|request| request.map(Request::to_key)))
}

impl<const N: usize> Deferred<N> {
    pub fn enter<G: for<'a> Grant<'a, N, Output = T>, T>(self) -> Entered<T> {
        enter::<G, T, N>(self.0.as_ref(), &self.1.each_ref().map(unless_skipped))
    }
}

/// A return type that can carry a refusal with no callback.
#[diagnostic::on_unimplemented(
    message = "a function that returns `{Self}` has no way to report a refused call",
    label = "this cannot be made from a `RateLimited`",
    note = "return `Result<T, E>` where `E: From<RateLimited>`, or add `callback = |limited| ..` to make the return value"
)]
pub trait FromRefusal {
    fn from_refusal(limited: RateLimited) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T, E: From<RateLimited>> FromRefusal for Result<T, E> {
    #[inline]
    fn from_refusal(limited: RateLimited) -> Self {
        Err(limited.into())
    }
}

#[inline(never)]
pub fn refuse<T: FromRefusal>(limited: RateLimited) -> T {
    T::from_refusal(limited)
}

#[inline]
pub fn call_back<T>(_: Witness<T>, callback: impl RateLimitCallback<T>, limited: RateLimited) -> T {
    callback.on_limited(limited)
}

/// Tells a closure that is written in place what its argument is.
#[inline]
pub fn call_closure<T>(callback: impl FnOnce(RateLimited) -> T, limited: RateLimited) -> T {
    callback(limited)
}

pub async fn call_async<T>(callback: impl AsyncFnOnce(RateLimited) -> T, limited: RateLimited) -> T {
    callback(limited).await
}

#[inline]
pub fn count_if<T>(permit: &Permit<'static>, output: &T, counts: impl FnOnce(&T) -> bool) {
    if !counts(output) {
        permit.hand_back();
    }
}

/// Makes an `async move` block capture an argument. Nothing is allocated.
#[inline(always)]
pub fn mention<T>(_: &T) -> &'static mut () {
    Box::leak(Box::new(()))
}

/// Gives `permit = name` a type in a function whose attribute has an error.
pub const fn stand_in() -> Permit<'static> {
    Permit::free(crate::Status::UNLIMITED)
}

/// The future that has the check in it. The name is what a `return` of any other is told to do.
pub struct MoveThisReturnIntoTheAsyncBlock<T>(T);

/// Carries a function's return type, which may have no name, to the code that wraps its body.
pub struct Witness<T>(PhantomData<fn() -> T>);

impl<T> Clone for Witness<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Witness<T> {}

impl<T> Witness<T> {
    #[inline(always)]
    #[expect(clippy::new_without_default)]
    pub fn new() -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    pub fn none(self) -> Option<T> {
        None
    }

    #[inline(always)]
    pub fn call(self, body: impl FnOnce() -> T) -> T {
        body()
    }

    #[inline(always)]
    pub fn to_the_end(self, body: impl FnOnce() -> MoveThisReturnIntoTheAsyncBlock<T>) -> T {
        body().0
    }

    #[inline(always)]
    pub fn end(self, future: T) -> MoveThisReturnIntoTheAsyncBlock<T> {
        MoveThisReturnIntoTheAsyncBlock(future)
    }

    #[inline(always)]
    pub fn of_future<F: Future<Output = T>>(self, body: F) -> F {
        body
    }
}
