//! A key's state as a decision sees it, in whichever form its store has it.

use ratelimit_policy::Limit;

use crate::algorithm::{Counter, Mark, Reading};
use crate::clock::Now;

/// One key's state, held exclusively for the length of a decision.
pub(crate) trait Usage {
    /// False if the store could not provide the state.
    #[inline(always)]
    fn is_available(&self) -> bool {
        true
    }

    fn stamp(&self) -> u64;

    /// The end of a lock that the application asked for.
    fn banned_until_us(&self) -> u64;

    /// The end of a lock that a `lockout` limit started, under this policy or an earlier one.
    fn locked_until_us(&self) -> u64;

    fn fits(&self, limit: &Limit, now: Now, units: u64) -> bool;

    fn read(&self, limit: &Limit, now: Now, room: i64) -> Reading;

    fn charge(&mut self, limit: &Limit, now: Now, units: u64);

    fn mark(&self, limit: &Limit) -> Mark;

    fn start_lock(&mut self, limit: &Limit, now: Now);
}

/// The state of a key that has one limit and no ban.
pub(crate) struct Sole<C> {
    pub(crate) counter: C,
    pub(crate) stamp: u64,
}

impl<C: Counter> Usage for Sole<C> {
    #[inline(always)]
    fn stamp(&self) -> u64 {
        self.stamp
    }

    #[inline(always)]
    fn banned_until_us(&self) -> u64 {
        0
    }

    #[inline(always)]
    fn locked_until_us(&self) -> u64 {
        self.counter.locked_until_us()
    }

    #[inline(always)]
    fn fits(&self, limit: &Limit, now: Now, units: u64) -> bool {
        self.counter.fits(limit, now, units)
    }

    #[inline(always)]
    fn read(&self, limit: &Limit, now: Now, room: i64) -> Reading {
        self.counter.read(limit, now, room)
    }

    fn charge(&mut self, limit: &Limit, now: Now, units: u64) {
        self.counter.charge(limit, now, units);
    }

    #[inline(always)]
    fn mark(&self, limit: &Limit) -> Mark {
        self.counter.mark(limit)
    }

    fn start_lock(&mut self, limit: &Limit, now: Now) {
        self.counter.start_lock(limit, now);
    }
}

/// What may hold a key's state. With none, it reads as fresh and nothing fits.
pub(crate) trait Holder {
    type Held: Usage;

    fn held(&self) -> Option<&Self::Held>;

    fn held_mut(&mut self) -> Option<&mut Self::Held>;

    /// Whether it should have state but the store could not provide it.
    fn is_missing(&self) -> bool;
}

impl<U: Usage> Holder for Option<U> {
    type Held = U;

    fn held(&self) -> Option<&U> {
        self.as_ref()
    }

    fn held_mut(&mut self) -> Option<&mut U> {
        self.as_mut()
    }

    fn is_missing(&self) -> bool {
        self.is_none()
    }
}

impl<H: Holder> Usage for H {
    fn is_available(&self) -> bool {
        !self.is_missing()
    }

    fn stamp(&self) -> u64 {
        self.held().map_or(0, Usage::stamp)
    }

    fn banned_until_us(&self) -> u64 {
        self.held().map_or(0, Usage::banned_until_us)
    }

    fn locked_until_us(&self) -> u64 {
        self.held().map_or(0, Usage::locked_until_us)
    }

    fn fits(&self, limit: &Limit, now: Now, units: u64) -> bool {
        self.held().is_some_and(|usage| usage.fits(limit, now, units))
    }

    fn read(&self, limit: &Limit, now: Now, room: i64) -> Reading {
        self.held().map_or_else(Reading::default, |usage| usage.read(limit, now, room))
    }

    fn charge(&mut self, limit: &Limit, now: Now, units: u64) {
        if let Some(usage) = self.held_mut() {
            usage.charge(limit, now, units);
        }
    }

    fn mark(&self, limit: &Limit) -> Mark {
        self.held().map_or_else(Mark::default, |usage| usage.mark(limit))
    }

    fn start_lock(&mut self, limit: &Limit, now: Now) {
        if let Some(usage) = self.held_mut() {
            usage.start_lock(limit, now);
        }
    }
}
