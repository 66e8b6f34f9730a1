//! The default limiter: the one that an attribute uses unless it names another.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::pin::pin;
use std::sync::{Arc, OnceLock};

use crate::{Error, ErrorKind, Limiter};

static INSTALLED: OnceLock<Limiter> = OnceLock::new();

thread_local! {
    /// This thread's defaults, innermost last, each with a number by which it is removed.
    static OVERRIDES: RefCell<Vec<(u64, Limiter)>> = const { RefCell::new(Vec::new()) };
    /// The length of `OVERRIDES`, which is cheaper to read because it has no destructor.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

#[inline(always)]
pub(crate) fn is_overridden() -> bool {
    DEPTH.get() > 0
}

/// Calls `work` with this thread's default, if it has its own.
#[inline(always)]
pub(crate) fn with_override<T>(work: impl FnOnce(&Limiter) -> T) -> Option<T> {
    OVERRIDES.try_with(|overrides| overrides.borrow().last().map(|(_, limiter)| work(limiter))).ok()?
}

/// The process's default, which is made on first use if none was installed.
#[inline(always)]
pub(crate) fn installed() -> &'static Limiter {
    INSTALLED.get_or_init(Limiter::default)
}

/// `limiter`, if it is the process's default.
#[inline(always)]
pub(crate) fn if_installed(limiter: &Limiter) -> Option<&'static Limiter> {
    INSTALLED.get().filter(|installed| Arc::ptr_eq(&installed.inner, &limiter.inner))
}

/// `limiter` for as long as need be. Threads share no reference count to keep the process's default.
#[inline(always)]
pub(crate) fn keep(limiter: &Limiter) -> Cow<'static, Limiter> {
    if_installed(limiter).map_or_else(|| Cow::Owned(limiter.clone()), Cow::Borrowed)
}

/// Keeps a limiter as this thread's default until it is dropped. See [`Limiter::set_default`].
#[derive(Debug)]
#[must_use = "the limiter stops being the default when the guard is dropped; bind it, as in `let _guard = ..`"]
pub struct DefaultGuard {
    number: u64,
    on_this_thread: PhantomData<*const ()>,
}

impl Drop for DefaultGuard {
    fn drop(&mut self) {
        // The limiter is dropped after the borrow ends, since that may run the application's code.
        let _limiter = OVERRIDES.try_with(|overrides| {
            let mut overrides = overrides.try_borrow_mut().ok()?;
            let position = overrides.iter().rposition(|(number, _)| *number == self.number)?;
            DEPTH.set(overrides.len() - 1);
            Some(overrides.remove(position))
        });
    }
}

impl Limiter {
    /// Makes this limiter the default for the whole process. Call it once, early in `main`.
    ///
    /// # Errors
    ///
    /// If an attribute that uses the default limiter has no policy, or two disagree and no policy
    /// above them settles it: the error lists each, with its file and line. Also if a default is
    /// already in use, whether installed or made for a limited function that has been called.
    pub fn install(&self) -> Result<(), Error> {
        self.inner.rules.check_attributes()?;
        INSTALLED.set(self.clone()).map_err(|_| {
            let message = "a default limiter is already in use; call `install()` once, before any limited function runs (in tests, use `set_default()`)";
            Error::new(ErrorKind::AlreadyInstalled, message)
        })
    }

    /// Makes this limiter the default on this thread until the guard is dropped, which isolates a test.
    ///
    /// ```
    /// use ratelimit_core::{Limiter, RateLimited, rate_limit};
    ///
    /// #[rate_limit(limit = "1/day")]
    /// fn backup() -> Result<(), RateLimited> {
    ///     Ok(())
    /// }
    ///
    /// for _test in 0..2 {
    ///     let _guard = Limiter::default().set_default();
    ///     assert!(backup().is_ok());
    ///     assert!(backup().is_err());
    /// }
    /// ```
    pub fn set_default(&self) -> DefaultGuard {
        let push = |overrides: &RefCell<Vec<(u64, Self)>>| {
            // Only a log subscriber, called from within a decision, finds the list in use.
            let Ok(mut overrides) = overrides.try_borrow_mut() else { return 0 };
            let number = overrides.last().map_or(1, |(last, _)| last + 1);
            overrides.push((number, self.clone()));
            DEPTH.set(overrides.len());
            number
        };
        DefaultGuard { number: OVERRIDES.try_with(push).unwrap_or(0), on_this_thread: PhantomData }
    }

    /// Makes this limiter the default while `future` runs, on whichever thread that is.
    ///
    /// Tasks that the future spawns are not covered; give each a scope of its own.
    pub fn scope<F: IntoFuture>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        let (limiter, future) = (self.clone(), future.into_future());
        async move {
            let mut future = pin!(future);
            std::future::poll_fn(|context| {
                let _guard = limiter.set_default();
                future.as_mut().poll(context)
            })
            .await
        }
    }

    /// The limiter that an attribute would use here.
    pub fn current() -> Self {
        with_override(Self::clone).unwrap_or_else(|| installed().clone())
    }
}
