//! The smoothly refilled token bucket. Read as a level that drains, it is also the leaky bucket.

use ratelimit_policy::Limit;

use super::{Counter, Mark, NEVER, Packed, Refund};
use crate::clock::Now;

/// The level is kept in ticks: a unit is `period_us` of them, and `count` drain each microsecond.
/// No rate then loses a fraction.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct TokenBucket {
    pub(crate) at_us: u64,
    pub(crate) ticks: u128,
    pub(crate) returned: u64,
}

#[inline(always)]
pub(crate) fn ticks(limit: &Limit, units: u64) -> u128 {
    u128::from(units) * u128::from(limit.period_us())
}

#[inline(always)]
fn drain(level: u128, limit: &Limit, since_us: u64, now: Now) -> u128 {
    level.saturating_sub(u128::from(now.us.saturating_sub(since_us)) * u128::from(limit.count()))
}

#[inline(always)]
fn div_ceil(ticks: u128, divisor: u64) -> u64 {
    match u64::try_from(ticks) {
        Ok(ticks) => ticks.div_ceil(divisor),
        Err(_) => u64::try_from(ticks.div_ceil(u128::from(divisor))).unwrap_or(NEVER),
    }
}

/// Ticks of one limit as ticks of another, rounded up.
fn rescale(level: u128, from: &Limit, to: &Limit) -> u128 {
    let (from, to) = (u128::from(from.period_us()), u128::from(to.period_us()));
    level / from * to + (level % from * to).div_ceil(from)
}

/// A bucket's numbers in ticks, for charging a packed state in 64 bits.
pub(crate) struct Rate {
    per_us: u64,
    per_unit: u64,
    most: u64,
}

impl Rate {
    pub(crate) fn of(limit: &Limit) -> Self {
        let most = limit.capacity().saturating_mul(limit.period_us());
        Self { per_us: limit.count(), per_unit: limit.period_us(), most }
    }

    /// The same as [`Counter::charge_packed`].
    #[inline(always)]
    pub(crate) fn charge(&self, [at_us, ticks]: Packed, now: Now, units: u64) -> Option<Packed> {
        let now_us = now.us.max(at_us);
        let level = ticks.saturating_sub((now_us - at_us).saturating_mul(self.per_us));
        let level = level.checked_add(units.checked_mul(self.per_unit)?)?;
        (level <= self.most).then_some([now_us, level])
    }
}

impl TokenBucket {
    #[inline(always)]
    fn level(&self, limit: &Limit, now: Now) -> u128 {
        drain(self.ticks, limit, self.at_us, now)
    }

    /// This bucket, last charged under `old`, as one of `new`: refilled at the faster of the two.
    pub(crate) fn adopt(&self, old: &Limit, new: &Limit, now: Now) -> Self {
        let at_old_rate = rescale(self.level(old, now), old, new);
        let at_new_rate = drain(rescale(self.ticks, old, new), new, self.at_us, now);
        Self { at_us: self.at_us.max(now.us), ticks: at_old_rate.min(at_new_rate), ..*self }
    }
}

impl Counter for TokenBucket {
    #[inline(always)]
    fn used(&self, limit: &Limit, now: Now) -> u64 {
        div_ceil(self.level(limit, now), limit.period_us())
    }

    #[inline(always)]
    fn fits(&self, limit: &Limit, now: Now, units: u64) -> bool {
        self.level(limit, now) + ticks(limit, units) <= ticks(limit, limit.capacity())
    }

    #[inline(always)]
    fn until_us(&self, limit: &Limit, now: Now, room: i64) -> u64 {
        let allowed = i128::from(room) * i128::from(limit.period_us());
        match self.level(limit, now).saturating_add_signed(-allowed) {
            0 => 0,
            excess => div_ceil(excess, limit.count()).saturating_add(self.at_us.saturating_sub(now.us)),
        }
    }

    #[inline(always)]
    fn charge(&mut self, limit: &Limit, now: Now, units: u64) {
        self.ticks = self.level(limit, now) + ticks(limit, units);
        self.at_us = self.at_us.max(now.us);
    }

    #[inline(always)]
    fn mark(&self, limit: &Limit) -> Mark {
        let used = div_ceil(self.ticks + 1, limit.period_us()) - 1;
        let fraction = (self.ticks - ticks(limit, used)) as u64;
        Mark { at_us: self.at_us, used, fraction, returned: self.returned }
    }

    fn refund(&mut self, limit: &Limit, now: Now, refund: &Refund) {
        let (whole, fraction) = refund.held_at_least(self.returned);
        let then = Self {
            at_us: refund.mark.at_us,
            ticks: ticks(&refund.limit, whole) + u128::from(fraction),
            returned: 0,
        };
        let held = then.adopt(&refund.limit, limit, now).ticks;
        if held > 0 {
            self.ticks = self.level(limit, now).saturating_sub(held.min(ticks(limit, refund.units)));
            self.at_us = self.at_us.max(now.us);
            self.returned = refund.add_to(self.returned);
        }
    }

    #[inline(always)]
    fn pack(&self) -> Option<Packed> {
        let ticks = u64::try_from(self.ticks).ok()?;
        (self.returned == 0).then_some([self.at_us, ticks])
    }

    #[inline(always)]
    fn unpack([at_us, ticks]: Packed) -> Self {
        Self { at_us, ticks: ticks.into(), returned: 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_charge_in_64_bits_is_the_general_one() {
        let edges = [0, 1, 7, 1_000_000, 1 << 39, u64::MAX / 3, u64::MAX - 1];
        let all = |most: u64| edges.map(|number| number.min(most));
        let numbers = [(1, 1, 5), (7, 60, 1 << 28), (1 << 39, 31_000_000, 1 << 39), (1 << 39, 1, 1)];
        for limit in numbers.map(|(count, seconds, size)| Limit::token_bucket(count, seconds, size).unwrap())
        {
            for (ticks, units) in edges.into_iter().flat_map(|ticks| edges.map(|units| (ticks, units))) {
                for now in all(1 << 52).map(Now::at) {
                    let general = TokenBucket::charge_packed([7, ticks], &limit, now, units);
                    assert_eq!(Rate::of(&limit).charge([7, ticks], now, units), general);
                }
            }
        }
    }

    #[test]
    fn a_stale_clock_reading_is_not_credited_twice() {
        let limit = Limit::token_bucket(1, 1, 5).unwrap();
        let mut bucket = TokenBucket::default();
        bucket.charge(&limit, Now::at(10_000_000), 4);
        assert!(bucket.fits(&limit, Now::at(9_000_000), 1));
        bucket.charge(&limit, Now::at(9_000_000), 1);
        assert_eq!(bucket.at_us, 10_000_000);
        assert!(!bucket.fits(&limit, Now::at(10_999_999), 1));
    }
}
