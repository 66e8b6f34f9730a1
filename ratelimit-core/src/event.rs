//! The hook that hears of each refusal and each new lock.

use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crate::algorithm::NEVER;
use crate::key::{KeyRef, KeyText};
use crate::limiter::Inner;
use crate::{LimiterBuilder, Reason};

pub(crate) type Hook = Box<dyn Fn(&Event<'_>) + Send + Sync>;

/// What an [`Event`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventKind {
    /// A call was refused. If several of its keys refused, the event is of the topmost.
    Refused,
    /// A call passed that a rule in shadow mode would have refused.
    ShadowRefused,
    /// A call tripped a `lockout` limit, and its refusal follows; or
    /// [`Limiter::lock`](crate::Limiter::lock) was called.
    Locked,
}

/// A refusal or a new lock, as the [`on_event`](LimiterBuilder::on_event) hook receives it.
///
/// `Debug` names the rule but never the subject.
pub struct Event<'a> {
    pub(crate) kind: EventKind,
    pub(crate) rule: &'a str,
    pub(crate) key: KeyRef<'a>,
    pub(crate) reason: Reason,
    pub(crate) wait_us: u64,
    pub(crate) degraded: bool,
}

impl Event<'_> {
    /// What happened.
    pub const fn kind(&self) -> EventKind {
        self.kind
    }

    /// The key's rule; `:consume_token` for [`consume_token`](crate::Limiter::consume_token).
    pub const fn rule(&self) -> &str {
        self.rule
    }

    /// The whole key. Its subject may be a secret, and holds whatever a client sent.
    pub fn key(&self) -> String {
        KeyText::new(self.key).to_text()
    }

    /// Why the call was refused, or would have been. For a lock it is [`Reason::LockedOut`].
    pub const fn reason(&self) -> Reason {
        self.reason
    }

    /// As [`RateLimited::retry_after`](crate::RateLimited::retry_after). For a lock, how long it lasts.
    pub const fn retry_after(&self) -> Option<Duration> {
        if self.wait_us == NEVER { None } else { Some(Duration::from_micros(self.wait_us)) }
    }

    /// Whether it was decided without the shared store, because that was not answering.
    pub const fn degraded(&self) -> bool {
        self.degraded
    }

    /// Calls the limiter's hook, if it has one. The caller must hold no key.
    pub(crate) fn deliver(&self, inner: &Inner) {
        thread_local! {
            /// A hook that limits its own output would otherwise recurse on the refusal.
            static IS_IN_HOOK: Cell<bool> = const { Cell::new(false) };
        }
        if let Some(hook) = &inner.hook
            && !IS_IN_HOOK.replace(true)
        {
            // Unwinding from here would lose the slots of a call that has been admitted.
            let ran = catch_unwind(AssertUnwindSafe(|| hook(self)));
            IS_IN_HOOK.set(false);
            if ran.is_err() {
                inner.reporter.hook_panicked();
            }
        }
    }
}

impl fmt::Debug for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("kind", &self.kind)
            .field("rule", &self.rule)
            .field("reason", &self.reason)
            .field("retry_after", &self.retry_after())
            .field("degraded", &self.degraded)
            .finish_non_exhaustive()
    }
}

impl LimiterBuilder {
    /// Has `hook` receive each refusal and each new lock, for an audit log. It replaces any earlier hook.
    ///
    /// It runs on the caller's thread before the call returns, so keep it short. It may use a
    /// limiter, but is not told of the events that it causes itself. A panic in it is logged, and
    /// changes no answer.
    ///
    /// ```
    /// use ratelimit_core::{EventKind, Limiter};
    ///
    /// let (audit, locked) = std::sync::mpsc::sync_channel(1_000);
    /// let limiter = Limiter::builder()
    ///     .policy("login", "1/min lockout 15min")
    ///     .on_event(move |event| {
    ///         if event.kind() == EventKind::Locked {
    ///             let _ = audit.try_send(event.key());
    ///         }
    ///     })
    ///     .build()?;
    /// (0..5).for_each(|_| drop(limiter.check("login:mallory")));
    /// assert_eq!(Vec::from_iter(locked.try_iter()), ["login:mallory"]);
    /// # Ok::<(), ratelimit_core::Error>(())
    /// ```
    pub fn on_event(mut self, hook: impl Fn(&Event<'_>) + Send + Sync + 'static) -> Self {
        self.hook = Some(Box::new(hook));
        self
    }
}
