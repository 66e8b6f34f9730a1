use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use super::{Alarms, Bell, Now};

const YEAR_2000_US: u64 = 946_684_800_000_000;

/// Over 30,000 years on, and far enough below `u64::MAX` for any period or lock to be added.
const LATEST_US: u64 = 1 << 60;

/// A clock that moves only when told to, for tests. Clones share one time.
///
/// ```
/// use std::time::Duration;
/// use ratelimit_core::{Limiter, ManualClock};
///
/// let clock = ManualClock::new();
/// let limiter = Limiter::builder().policy("mail", "1/min").clock(clock.clone()).build()?;
/// assert!(limiter.check("mail").is_ok());
/// assert!(limiter.check("mail").is_err());
/// clock.advance(Duration::from_secs(60));
/// assert!(limiter.check("mail").is_ok());
/// # Ok::<(), ratelimit_core::Error>(())
/// ```
#[derive(Clone)]
pub struct ManualClock(Arc<Shared>);

struct Shared {
    us: AtomicU64,
    /// What advances of under a microsecond have added up to. Guards changes to `us`.
    spare_ns: parking_lot::Mutex<u128>,
    alarms: Alarms,
}

impl ManualClock {
    /// A clock stopped at 2000-01-01T00:00:00Z.
    pub fn new() -> Self {
        Self::starting_at(SystemTime::UNIX_EPOCH + Duration::from_micros(YEAR_2000_US))
    }

    /// A clock stopped at `time`, or at the Unix epoch if `time` is before it.
    pub fn starting_at(time: SystemTime) -> Self {
        let clock =
            Self(Arc::new(Shared { us: AtomicU64::new(0), spare_ns: 0.into(), alarms: Alarms::default() }));
        clock.advance(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default());
        clock
    }

    /// Moves the clock forward, and wakes the waiters whose turn or deadline has come.
    pub fn advance(&self, by: Duration) {
        let mut spare_ns = self.0.spare_ns.lock();
        let ns = *spare_ns + by.as_nanos();
        let us = (u128::from(self.now().us) + ns / 1_000).min(u128::from(LATEST_US)) as u64;
        *spare_ns = ns % 1_000;
        self.0.us.store(us, Ordering::Release);
        drop(spare_ns);
        self.0.alarms.ring_until(us);
    }

    #[inline]
    pub(super) fn now(&self) -> Now {
        Now::at(self.0.us.load(Ordering::Acquire))
    }

    pub(super) fn alarms(&self) -> &Alarms {
        &self.0.alarms
    }

    pub(super) fn set_alarm(&self, bell: &Arc<Bell>, at_us: u64) {
        self.0.alarms.set(bell, at_us);
        self.0.alarms.ring_until(self.now().us);
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManualClock").field("unix_us", &self.now().us).finish()
    }
}
