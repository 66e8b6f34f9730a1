use std::fmt;

use crate::duration::{DAY_US, MILLISECOND_US, SECOND_US};
use crate::error::reject;
use crate::{ParseError, Span};

/// The largest count or capacity: 10^12.
pub const MAX_COUNT: u64 = 1_000_000_000_000;

/// The longest lock, wait or time to fill a bucket: 100 years, in microseconds.
pub const MAX_SPAN_US: u64 = 36_525 * DAY_US;

const MAX_PERIOD_US: u64 = 366 * DAY_US;

/// How a [`Limit`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Algorithm {
    /// `100/min`
    SlidingWindow,
    /// `120/min burst 240`, `120,60,240`, and its mirror image `10/s leaky 20`
    TokenBucket,
    /// `120/min burst 240 stepped`
    SteppedBucket,
    /// `100/min fixed`
    FixedWindow,
    /// `5/min lockout 15min`
    Lockout,
    /// `20 concurrent`
    Concurrent,
}

/// One limit of a [`Policy`](crate::Policy), with every number in its supported range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limit {
    pub(crate) count: u64,
    pub(crate) period_us: u64,
    pub(crate) capacity: u64,
    pub(crate) lock_us: u64,
    pub(crate) algorithm: Algorithm,
    pub(crate) counts_calls: bool,
    pub(crate) leaky: bool,
    pub(crate) ordinal: u8,
}

impl Limit {
    pub(crate) const fn new(algorithm: Algorithm, count: u64, period_us: u64) -> Self {
        Self {
            count,
            period_us,
            capacity: count,
            lock_us: 0,
            algorithm,
            counts_calls: false,
            leaky: false,
            ordinal: 0,
        }
    }

    /// A token bucket that gains `fillrate` tokens every `seconds` and holds `capacity`.
    ///
    /// # Errors
    ///
    /// If a number is zero or out of range.
    #[inline]
    pub fn token_bucket(fillrate: u64, seconds: u64, capacity: u64) -> Result<Self, ParseError> {
        let refill = Self::new(Algorithm::TokenBucket, fillrate, seconds.saturating_mul(SECOND_US));
        let limit = Self { capacity, ..refill };
        limit.check_counts()?;
        limit.check_times()?;
        Ok(limit)
    }

    /// The limit that last charged a stored state, as far as a store records it: enough to pair the
    /// state with a limit, and to refill it. `None` if the numbers are ones that no limit has.
    pub fn stored(
        algorithm: Algorithm,
        counts_calls: bool,
        ordinal: u8,
        count: u64,
        period_us: u64,
    ) -> Option<Self> {
        let needs_period = !matches!(algorithm, Algorithm::FixedWindow | Algorithm::Concurrent);
        (count > 0 && (period_us >= MILLISECOND_US || !needs_period)).then_some(Self {
            counts_calls,
            ordinal,
            ..Self::new(algorithm, count, period_us)
        })
    }

    /// How this limit counts.
    #[inline]
    pub const fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// Units per period, or calls in flight.
    #[inline]
    pub const fn count(&self) -> u64 {
        self.count
    }

    /// The period in microseconds; 0 for a calendar month and for `concurrent`.
    #[inline]
    pub const fn period_us(&self) -> u64 {
        self.period_us
    }

    /// The most that a fresh key can take at once: a bucket's size, otherwise the count.
    #[inline]
    pub const fn capacity(&self) -> u64 {
        self.capacity
    }

    /// How long a lockout lasts, in microseconds; 0 for the other algorithms.
    #[inline]
    pub const fn lock_us(&self) -> u64 {
        self.lock_us
    }

    /// Whether a call counts 1 whatever its cost.
    #[inline]
    pub const fn counts_calls(&self) -> bool {
        self.counts_calls
    }

    /// What a call of this cost takes from this limit.
    #[inline]
    pub const fn units(&self, cost: u64) -> u64 {
        if self.counts_calls { 1 } else { cost }
    }

    /// How many earlier limits of the same policy count the same thing in the same way.
    #[inline]
    pub const fn ordinal(&self) -> u8 {
        self.ordinal
    }

    /// Whether usage counted under `other` carries over to this limit when a policy changes.
    ///
    /// Windows pair by algorithm and period, buckets by algorithm and order.
    #[inline]
    pub fn shares_state_with(&self, other: &Self) -> bool {
        self.algorithm == other.algorithm
            && self.counts_calls == other.counts_calls
            && self.ordinal == other.ordinal
            && (self.is_bucket() || self.period_us == other.period_us)
    }

    /// Whether this is a token, leaky or stepped bucket.
    #[inline]
    pub const fn is_bucket(&self) -> bool {
        matches!(self.algorithm, Algorithm::TokenBucket | Algorithm::SteppedBucket)
    }

    /// Whether the two give the same answers, however they are spelled.
    pub(crate) fn is_equivalent(&self, other: &Self) -> bool {
        if self.algorithm != Algorithm::TokenBucket {
            return self == other;
        }
        self.shares_state_with(other)
            && self.capacity == other.capacity
            && u128::from(self.count) * u128::from(other.period_us)
                == u128::from(other.count) * u128::from(self.period_us)
    }

    #[inline]
    pub(crate) fn check_counts(&self) -> Result<(), ParseError> {
        if self.count == 0 {
            reject!(
                "a count of 0 is ambiguous; write `blocked` to refuse every call or `unlimited` to pass every call"
            );
        }
        if self.capacity == 0 {
            reject!("a bucket of size 0 would pass nothing; size 1 spaces calls evenly");
        }
        if self.count > MAX_COUNT || self.capacity > MAX_COUNT {
            reject!("a count is at most 1_000_000_000_000; write `unlimited` for no limit");
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn check_times(&self) -> Result<(), ParseError> {
        if !(MILLISECOND_US..=MAX_PERIOD_US).contains(&self.period_us) {
            reject!("a period is from 1 ms to 366 days");
        }
        if self.lock_us > MAX_SPAN_US {
            reject!("a lockout is at most 100 years");
        }
        let to_fill = u128::from(self.capacity) * u128::from(self.period_us);
        if to_fill > u128::from(MAX_SPAN_US) * u128::from(self.count) {
            reject!("the bucket would take over 100 years to fill; make it smaller or its rate higher");
        }
        Ok(())
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { count, capacity, .. } = self;
        if self.algorithm == Algorithm::Concurrent {
            return write!(f, "{count} concurrent");
        }
        write!(f, "{count}{}/", if self.counts_calls { " calls" } else { "" })?;
        match self.period_us {
            0 => f.write_str("month")?,
            us => write!(f, "{:#}", Span(us))?,
        }
        match self.algorithm {
            Algorithm::TokenBucket if self.leaky => write!(f, " leaky {capacity}"),
            Algorithm::TokenBucket => write!(f, " burst {capacity}"),
            Algorithm::SteppedBucket => write!(f, " burst {capacity} stepped"),
            Algorithm::FixedWindow => f.write_str(" fixed"),
            Algorithm::Lockout => write!(f, " lockout {}", Span(self.lock_us)),
            Algorithm::SlidingWindow | Algorithm::Concurrent => Ok(()),
        }
    }
}
