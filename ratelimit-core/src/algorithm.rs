//! The algorithms: pure functions of a limit, a state, the time and a number of units.

pub(crate) mod concurrent;
pub(crate) mod fixed_window;
pub(crate) mod lockout;
pub(crate) mod sliding_window;
pub(crate) mod stepped_bucket;
pub(crate) mod token_bucket;

use ratelimit_policy::Limit;

use crate::clock::Now;

/// The most that debts can raise a count to. Sums of two stay exact in Lua's doubles.
pub(crate) const MAX_USED: u64 = 1_000_000_000_000_000;

/// Running totals of refunds wrap here, for the same reason.
const RETURNED_MODULUS: u64 = 1 << 52;

/// A wait that no passing of time ends.
pub(crate) const NEVER: u64 = u64::MAX;

/// A state in two words, the first below 2^63.
pub(crate) type Packed = [u64; 2];

/// What one key has used of one limit. The default is a fresh key.
pub(crate) trait Counter: Default {
    /// Units in use, rounded up.
    fn used(&self, limit: &Limit, now: Now) -> u64;

    #[inline(always)]
    fn fits(&self, limit: &Limit, now: Now, units: u64) -> bool {
        self.used(limit, now).saturating_add(units) <= limit.capacity()
    }

    /// Microseconds until at most `room` units are in use.
    ///
    /// A negative `room` stands for a queue that takes each unit as it comes back: the answer is
    /// the earliest time by which `capacity - room` units can have been taken.
    fn until_us(&self, limit: &Limit, now: Now, room: i64) -> u64;

    /// Takes `units` whether or not they fit. The total must stay within [`MAX_USED`].
    fn charge(&mut self, limit: &Limit, now: Now, units: u64);

    /// What a refund will need to know of the charge just made.
    fn mark(&self, limit: &Limit) -> Mark;

    /// Hands back as much of the refund as is still held against the key.
    fn refund(&mut self, limit: &Limit, now: Now, refund: &Refund);

    /// This state in two words, if it fits.
    fn pack(&self) -> Option<Packed>;

    fn unpack(words: Packed) -> Self;

    /// False if a charge now would give a packed state something to allocate.
    #[inline(always)]
    fn stays_packed(&self, _limit: &Limit, _now: Now) -> bool {
        true
    }

    /// When the lock that this limit started ends; 0 if there is none.
    #[inline(always)]
    fn locked_until_us(&self) -> u64 {
        0
    }

    /// Starts a lock, if this algorithm has them.
    fn start_lock(&mut self, _limit: &Limit, _now: Now) {}

    /// Whether `units` fit and the key is not locked.
    #[inline(always)]
    fn admits(&self, limit: &Limit, now: Now, units: u64) -> bool {
        self.locked_until_us() <= now.us && self.fits(limit, now, units)
    }

    /// The packed state after a charge, if that is admitted and the state still packs.
    #[inline(always)]
    fn charge_packed(words: Packed, limit: &Limit, now: Now, units: u64) -> Option<Packed> {
        let mut state = Self::unpack(words);
        if !(state.stays_packed(limit, now) && state.admits(limit, now, units)) {
            return None;
        }
        state.charge(limit, now, units);
        state.pack()
    }

    /// How this limit stands for a call that needs `room` or less to be in use.
    #[inline(always)]
    fn read(&self, limit: &Limit, now: Now, room: i64) -> Reading {
        Reading {
            used: self.used(limit, now),
            wait_us: self.until_us(limit, now, room),
            recovery_us: self.until_us(limit, now, 0),
        }
    }
}

/// Evaluates `$body` with `$state` naming the [`Counter`] of `$limit`.
macro_rules! with_counter {
    ($limit:expr, $state:ident => $body:expr) => {
        with_counter!(@ $limit, $state, $body,
            TokenBucket token_bucket, SlidingWindow sliding_window, FixedWindow fixed_window,
            Lockout lockout, SteppedBucket stepped_bucket, Concurrent concurrent)
    };
    (@ $limit:expr, $state:ident, $body:expr, $($name:ident $module:ident),*) => {
        match $limit.algorithm() {
            $(ratelimit_policy::Algorithm::$name => {
                type $state = $crate::algorithm::$module::$name;
                $body
            })*
        }
    };
}
pub(crate) use with_counter;

/// How one limit stands for one key.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    pub(crate) used: u64,
    /// Until the call in question fits.
    pub(crate) wait_us: u64,
    /// Until nothing is in use.
    pub(crate) recovery_us: u64,
}

/// Where a charge went. Windows use only `at_us`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Mark {
    pub(crate) at_us: u64,
    /// A bucket's level just after the charge: whole units, and parts in one period's microseconds.
    pub(crate) used: u64,
    pub(crate) fraction: u64,
    /// The bucket's running total of refunds at the time.
    pub(crate) returned: u64,
}

/// A request to hand back `units` of the `charged` that were taken under `limit`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Refund {
    pub(crate) limit: Limit,
    pub(crate) mark: Mark,
    pub(crate) charged: u64,
    pub(crate) units: u64,
}

impl Refund {
    /// The least that a bucket would have held since the charge, had it not refilled at all.
    ///
    /// Only this much, less what has refilled since, is still held against the key. The rest of
    /// the charge would have spilled over the top, so handing it back would create allowance.
    /// Returns whole units and a fraction.
    fn held_at_least(&self, returned_now: u64) -> (u64, u64) {
        let returned_since = returned_now.wrapping_sub(self.mark.returned) % RETURNED_MODULUS;
        match self.mark.used.checked_sub(returned_since) {
            Some(left) if left >= self.charged => (left, self.mark.fraction),
            _ => (self.charged, 0),
        }
    }

    /// A bucket's running total of refunds after this one.
    fn add_to(&self, returned: u64) -> u64 {
        (returned + self.units) % RETURNED_MODULUS
    }
}

/// How far `used` is above `room`, if it is.
#[inline(always)]
fn excess(used: u64, room: i64) -> Option<u64> {
    Some(used.saturating_add_signed(-room)).filter(|&excess| excess > 0)
}

/// [`Counter::until_us`] for a window that frees everything at once, `left_us` from now.
#[inline(always)]
fn until_windows_us(limit: &Limit, used: u64, room: i64, left_us: u64, period_us: u64) -> u64 {
    match excess(used, room) {
        None => 0,
        Some(_) if room >= 0 => left_us,
        Some(_) => {
            let later_windows = (used.min(limit.capacity()) + room.unsigned_abs() - 1) / limit.capacity();
            later_windows.saturating_mul(period_us).saturating_add(left_us)
        }
    }
}
