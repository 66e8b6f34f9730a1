use std::fmt;
use std::time::Duration;

use ratelimit_policy::Limit;

use crate::algorithm::Reading;
use crate::store::is_slot;

/// How a key stands, as [`Limiter::peek`](crate::Limiter::peek) reports it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Status {
    pub(crate) limit: u64,
    pub(crate) remaining: u64,
    pub(crate) reset_us: u64,
}

impl Status {
    pub(crate) const UNLIMITED: Self = Self { limit: u64::MAX, remaining: u64::MAX, reset_us: 0 };
    pub(crate) const NOTHING: Self = Self { limit: 0, remaining: 0, reset_us: 0 };

    #[inline(always)]
    pub(crate) fn of(limit: &Limit, reading: Reading) -> Self {
        Self {
            limit: limit.capacity(),
            remaining: limit.capacity().saturating_sub(reading.used),
            reset_us: if is_slot(limit) { 0 } else { reading.recovery_us },
        }
    }

    #[inline(always)]
    pub(crate) fn locked_for(self, us: u64) -> Self {
        Self { remaining: 0, reset_us: self.reset_us.max(us), ..self }
    }

    /// Whichever has less left or, if they have the same, takes longer to recover.
    pub(crate) fn tighter(self, other: Self) -> Self {
        if (other.remaining, self.reset_us) < (self.remaining, other.reset_us) { other } else { self }
    }

    /// The most that a fresh key can take at once, under its tightest limit.
    ///
    /// It is `u64::MAX` under `unlimited` and 0 under `blocked`.
    pub const fn limit(&self) -> u64 {
        self.limit
    }

    /// The whole units that can be taken now; 0 while the key is locked.
    pub const fn remaining(&self) -> u64 {
        self.remaining
    }

    /// How long until the key is fresh again, if no more calls come. Calls in flight are left out.
    pub const fn reset_after(&self) -> Duration {
        Duration::from_micros(self.reset_us)
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Status")
            .field("limit", &self.limit)
            .field("remaining", &self.remaining)
            .field("reset_after", &self.reset_after())
            .finish()
    }
}
