//! Time, in microseconds.

mod alarms;
mod manual;
mod system;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use alarms::{Alarms, Bell};
pub use manual::ManualClock;

/// One reading of a clock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    /// Never steps, whatever happens to the wall clock.
    pub(crate) us: u64,
    /// Since the Unix epoch. Only fixed windows use it.
    pub(crate) wall_us: u64,
}

impl Now {
    /// A reading from a clock that serves as both.
    pub(crate) const fn at(us: u64) -> Self {
        Self { us, wall_us: us }
    }
}

/// The clock that a limiter runs on.
#[derive(Clone)]
pub(crate) enum Clock {
    System(Arc<Alarms>),
    Manual(ManualClock),
}

impl Clock {
    pub(crate) fn system() -> Self {
        Self::System(Arc::default())
    }

    #[inline(always)]
    pub(crate) fn now(&self) -> Now {
        match self {
            Self::System(_) => system::now(),
            Self::Manual(clock) => clock.now(),
        }
    }

    /// Rings `bell` at `at_us`, unless it is set to ring sooner.
    pub(crate) fn set_alarm(&self, bell: &Arc<Bell>, at_us: u64) {
        match self {
            Self::System(alarms) => alarms.set_on_system_clock(bell, at_us),
            Self::Manual(clock) => clock.set_alarm(bell, at_us),
        }
    }

    pub(crate) fn cancel_alarm(&self, bell: &Bell) {
        match self {
            Self::System(alarms) => alarms.cancel(bell),
            Self::Manual(clock) => clock.alarms().cancel(bell),
        }
    }
}

/// `duration` in microseconds, rounded up, and at most the 100 years that locks and waits go to.
pub(crate) fn span_us(duration: Duration) -> u64 {
    let us = u64::try_from(duration.as_nanos().div_ceil(1_000)).unwrap_or(u64::MAX);
    us.min(ratelimit_policy::MAX_SPAN_US)
}

/// The system's monotonic clock, for what must keep real time under a [`ManualClock`].
pub(crate) fn system_us() -> u64 {
    system::now().us
}
