//! The token bucket that gains a whole period's tokens at the end of each period.

use ratelimit_policy::Limit;

use super::{Counter, Mark, Packed, Refund, excess};
use crate::clock::Now;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct SteppedBucket {
    /// When the step of the last charge began.
    pub(crate) step_us: u64,
    pub(crate) used: u64,
    pub(crate) returned: u64,
}

impl SteppedBucket {
    /// This bucket after the steps that have ended. A full one starts its next step now.
    #[inline(always)]
    fn refilled(&self, limit: &Limit, now: Now) -> Self {
        let elapsed_us = now.us.saturating_sub(self.step_us);
        let steps = if elapsed_us < limit.period_us() { 0 } else { elapsed_us / limit.period_us() };
        let used = self.used.saturating_sub(steps.saturating_mul(limit.count()));
        let passed_us = if used == 0 { elapsed_us } else { steps * limit.period_us() };
        Self { step_us: self.step_us + passed_us, used, ..*self }
    }

    /// This bucket, last charged under `old`, as one of `new`: refilled by the more generous.
    pub(crate) fn adopt(&self, old: &Limit, new: &Limit, now: Now) -> Self {
        let (by_old, by_new) = (self.refilled(old, now), self.refilled(new, now));
        Self { used: by_old.used.min(by_new.used), ..by_new }
    }
}

impl Counter for SteppedBucket {
    #[inline(always)]
    fn used(&self, limit: &Limit, now: Now) -> u64 {
        self.refilled(limit, now).used
    }

    #[inline(always)]
    fn until_us(&self, limit: &Limit, now: Now, room: i64) -> u64 {
        let bucket = self.refilled(limit, now);
        excess(bucket.used, room).map_or(0, |excess| {
            let steps = excess.div_ceil(limit.count());
            steps.saturating_mul(limit.period_us()).saturating_add(bucket.step_us) - now.us
        })
    }

    #[inline(always)]
    fn charge(&mut self, limit: &Limit, now: Now, units: u64) {
        *self = self.refilled(limit, now);
        self.used += units;
    }

    #[inline(always)]
    fn mark(&self, _: &Limit) -> Mark {
        Mark { at_us: self.step_us, used: self.used, fraction: 0, returned: self.returned }
    }

    fn refund(&mut self, limit: &Limit, now: Now, refund: &Refund) {
        let then =
            Self { step_us: refund.mark.at_us, used: refund.held_at_least(self.returned).0, returned: 0 };
        let held = then.adopt(&refund.limit, limit, now).used;
        if held > 0 {
            *self = self.refilled(limit, now);
            self.used = self.used.saturating_sub(held.min(refund.units));
            self.returned = refund.add_to(self.returned);
        }
    }

    #[inline(always)]
    fn pack(&self) -> Option<Packed> {
        (self.returned == 0).then_some([self.step_us, self.used])
    }

    #[inline(always)]
    fn unpack([step_us, used]: Packed) -> Self {
        Self { step_us, used, returned: 0 }
    }
}
