use std::cell::Cell;
use std::time::Duration;

use ratelimit_core::{AsKey, Key, Limiter, LimiterBuilder, ManualClock, Permit, RateLimited, Reason, Rule};

/// A limiter on a manual clock, with assertions about its answers.
///
/// The clock starts at midnight UTC on Saturday, 1 January 2000.
pub struct Stage {
    /// The limiter under test.
    pub limiter: Limiter,
    clock: ManualClock,
    elapsed: Cell<Duration>,
}

impl Stage {
    /// A stage whose rule `a` has `policy`.
    pub fn new(builder: LimiterBuilder, policy: &str) -> Self {
        let clock = ManualClock::new();
        let limiter = builder.policy("a", policy).clock(clock.clone()).build().unwrap();
        Self { limiter, clock, elapsed: Cell::default() }
    }

    /// Moves the clock to this long after the start.
    pub fn at(&self, elapsed: Duration) -> &Self {
        self.clock.advance(elapsed - self.elapsed.replace(elapsed));
        self
    }

    /// Moves the clock forward.
    pub fn after(&self, span: Duration) -> &Self {
        self.at(self.elapsed.get() + span)
    }

    /// Sets a rule's policy.
    pub fn set(&self, rule: &str, policy: &str) -> &Self {
        self.limiter.set_policy(rule, policy).unwrap();
        self
    }

    /// Sets the policy of one of `a`'s tiers.
    pub fn tier(&self, tier: &str, policy: &str) -> &Self {
        self.limiter.set_rule("a", Rule::new().tier(tier, policy)).unwrap();
        self
    }

    /// Locks a key by hand.
    pub fn lock(&self, key: &str, span: Duration) -> &Self {
        self.limiter.lock(key, span).unwrap();
        self
    }

    /// Asserts whether a reset finds anything to clear.
    #[track_caller]
    pub fn reset(&self, key: &str, finds: bool) -> &Self {
        assert_eq!(self.limiter.reset(key).unwrap(), finds, "whether the reset cleared anything");
        self
    }

    /// Asserts that a call passes.
    #[track_caller]
    pub fn pass(&self, key: impl AsKey) -> Permit<'_> {
        self.limiter.check(key).unwrap()
    }

    /// Asserts how many of `tries` calls at this instant pass.
    #[track_caller]
    pub fn admits(&self, key: impl AsKey, passes: usize, tries: usize) -> &Self {
        let passed = (0..tries).filter(|_| self.limiter.check(&key).is_ok()).count();
        assert_eq!(passed, passes, "passes in {tries} tries");
        self
    }

    /// Asserts that `calls` calls all pass.
    #[track_caller]
    pub fn take(&self, key: impl AsKey, calls: usize) -> &Self {
        self.admits(key, calls, calls)
    }

    /// Asserts why a call is refused, and its retry time.
    #[track_caller]
    pub fn refuses(&self, key: impl AsKey, reason: Reason, retry: Option<Duration>) -> &Self {
        self.refuses_all([key], reason, retry);
        self
    }

    /// Asserts why a call on several keys is refused, and its retry time.
    #[track_caller]
    pub fn refuses_all<const N: usize>(
        &self,
        keys: [impl AsKey; N],
        reason: Reason,
        retry: Option<Duration>,
    ) -> RateLimited {
        let limited = self.limiter.check_all(keys).unwrap_err();
        assert_eq!((limited.reason(), limited.retry_after()), (reason, retry));
        limited
    }

    /// Asserts that a call is over the limit for another `retry`.
    #[track_caller]
    pub fn exceeded(&self, key: impl AsKey, retry: Duration) -> &Self {
        self.refuses(key, Reason::Exceeded, Some(retry))
    }

    /// Asserts that a call is locked out for another `retry`.
    #[track_caller]
    pub fn locked_out(&self, key: impl AsKey, retry: Duration) -> &Self {
        self.refuses(key, Reason::LockedOut, Some(retry))
    }

    /// Asserts the units that a key has left.
    #[track_caller]
    pub fn left(&self, key: impl AsKey, remaining: u64) -> &Self {
        assert_eq!(self.limiter.peek(key).unwrap().remaining(), remaining, "units left");
        self
    }

    /// Asserts a key's units left, its limit and the time until it is fresh.
    #[track_caller]
    pub fn stands(&self, key: impl AsKey, remaining: u64, limit: u64, reset: Duration) -> &Self {
        let status = self.limiter.peek(key).unwrap();
        assert_eq!((status.remaining(), status.limit(), status.reset_after()), (remaining, limit, reset));
        self
    }
}

/// A call on the key `a` that costs `units`.
pub fn cost(units: u64) -> Key {
    Key::from("a").cost(units)
}

/// Milliseconds.
pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Seconds.
pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Minutes.
pub const fn mins(count: u64) -> Duration {
    secs(count * 60)
}

/// Hours.
pub const fn hours(count: u64) -> Duration {
    mins(count * 60)
}

/// Days.
pub const fn days(count: u64) -> Duration {
    hours(count * 24)
}
