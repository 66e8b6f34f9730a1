//! The counter whose window opens at the first call, and which locks a key that goes over it.

use ratelimit_policy::Limit;

use super::{Counter, Mark, Packed, Refund, until_windows_us};
use crate::clock::Now;

/// In the first packed word, says that the second holds the lock above [`USED_BITS`] of count.
const LOCKED: u64 = 1 << 62;
const USED_BITS: u32 = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Lockout {
    pub(crate) end_us: u64,
    pub(crate) used: u64,
    /// 0, or no earlier than `end_us`.
    pub(crate) locked_until_us: u64,
}

impl Lockout {
    #[inline(always)]
    fn current(&self, limit: &Limit, now: Now) -> Self {
        if now.us < self.locked_until_us || (now.us < self.end_us && self.used > 0) {
            *self
        } else {
            Self { end_us: now.us + limit.period_us(), used: 0, locked_until_us: 0 }
        }
    }
}

impl Counter for Lockout {
    #[inline(always)]
    fn used(&self, limit: &Limit, now: Now) -> u64 {
        self.current(limit, now).used
    }

    #[inline(always)]
    fn until_us(&self, limit: &Limit, now: Now, room: i64) -> u64 {
        let window = self.current(limit, now);
        let left_us = window.end_us.max(window.locked_until_us) - now.us;
        until_windows_us(limit, window.used, room, left_us, limit.period_us())
    }

    #[inline(always)]
    fn charge(&mut self, limit: &Limit, now: Now, units: u64) {
        *self = self.current(limit, now);
        self.used += units;
    }

    #[inline(always)]
    fn mark(&self, _: &Limit) -> Mark {
        Mark { at_us: self.end_us, ..Mark::default() }
    }

    fn refund(&mut self, limit: &Limit, _: Now, refund: &Refund) {
        if refund.mark.at_us == self.end_us {
            self.used = self.used.saturating_sub(refund.units);
            if self.used < limit.count() {
                self.locked_until_us = 0;
            }
        }
    }

    #[inline(always)]
    fn pack(&self) -> Option<Packed> {
        if self.locked_until_us == 0 {
            return Some([self.end_us, self.used]);
        }
        let beyond_us = self.locked_until_us - self.end_us;
        (self.used >> USED_BITS == 0 && beyond_us.leading_zeros() >= USED_BITS)
            .then_some([self.end_us | LOCKED, beyond_us << USED_BITS | self.used])
    }

    #[inline(always)]
    fn unpack([first, second]: Packed) -> Self {
        let end_us = first & !LOCKED;
        if first == end_us {
            return Self { end_us, used: second, locked_until_us: 0 };
        }
        Self { end_us, used: second % (1 << USED_BITS), locked_until_us: end_us + (second >> USED_BITS) }
    }

    #[inline(always)]
    fn locked_until_us(&self) -> u64 {
        self.locked_until_us
    }

    fn start_lock(&mut self, limit: &Limit, now: Now) {
        self.locked_until_us = self.end_us.max(now.us + limit.lock_us());
    }
}
