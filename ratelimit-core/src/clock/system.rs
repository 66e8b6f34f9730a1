//! The operating system's clocks, read about once a millisecond per thread.
//!
//! Between readings the CPU's counter supplies the time, at a third of the cost. It is never
//! trusted for longer than that, so it needs no calibration at start-up and cannot drift, and a
//! counter that jumps only causes an early reading.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Instant, SystemTime};

use super::Now;

/// How far the counter may run from a reading: under a millisecond at 2.1 GHz or more.
const TRUSTED_TICKS: u64 = 1 << 21;

/// A reading that took longer than this was interrupted, and says little about the counter.
const PROMPT_TICKS: u64 = 2_000;

const FRACTION_BITS: u32 = 32;

/// A reading of the system's clocks, paired with the counter.
#[derive(Clone, Copy)]
struct Anchor {
    ticks: u64,
    /// [`TRUSTED_TICKS`] once the counter's rate is known, else 0.
    trusted_ticks: u64,
    us: u64,
    /// Of a microsecond, as are the rates, with [`FRACTION_BITS`] bits.
    fraction: u64,
    us_per_tick: u64,
    wall_us: u64,
    /// The rate since the thread's previous anchor.
    measured: u64,
}

thread_local! {
    static ANCHOR: Cell<Anchor> = const { Cell::new(Anchor::NONE) };
}

impl Anchor {
    const NONE: Self =
        Self { ticks: 0, trusted_ticks: 0, us: 0, fraction: 0, us_per_tick: 0, wall_us: 0, measured: 0 };

    #[inline(always)]
    fn extrapolate(&self, ticks: u64) -> Option<Now> {
        let elapsed = ticks.wrapping_sub(self.ticks);
        (elapsed < self.trusted_ticks).then(|| {
            let us = (elapsed * self.us_per_tick + self.fraction) >> FRACTION_BITS;
            Now { us: self.us + us, wall_us: self.wall_us + us }
        })
    }

    /// The anchor that follows this one. A rate becomes `known` when two measurements in a row
    /// agree, and is trusted while the counter keeps close to it.
    fn next(&self, ticks: u64, ns: u64, wall_us: u64, known: &AtomicU64) -> Self {
        let elapsed_ticks = ticks.wrapping_sub(self.ticks);
        if elapsed_ticks < TRUSTED_TICKS {
            return *self;
        }
        let (us, fraction) = (ns / 1_000, ((ns % 1_000) << FRACTION_BITS) / 1_000);
        let fixed_point = |us: u64, fraction: u64| (u128::from(us) << FRACTION_BITS) + u128::from(fraction);
        let elapsed = fixed_point(us, fraction).saturating_sub(fixed_point(self.us, self.fraction));
        let measured = u32::try_from(elapsed / u128::from(elapsed_ticks)).map_or(0, u64::from);
        let is_within = |parts: u64, other: u64| measured.abs_diff(other) < measured / parts;
        if is_within(1_000, self.measured) && !is_within(1_000, known.load(Ordering::Relaxed)) {
            known.store(measured, Ordering::Relaxed);
        }
        let us_per_tick = known.load(Ordering::Relaxed);
        let is_trusted = us_per_tick > 0 && (self.ticks == 0 || is_within(100, us_per_tick));
        let trusted_ticks = if is_trusted { TRUSTED_TICKS } else { 0 };
        Self { ticks, trusted_ticks, us, fraction, us_per_tick, wall_us, measured }
    }
}

#[inline(always)]
pub(super) fn now() -> Now {
    let ticks = counter();
    ANCHOR.get().extrapolate(ticks).unwrap_or_else(read_system)
}

#[cold]
fn read_system() -> Now {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    /// Shared, so that a new thread need not measure it again.
    static US_PER_TICK: AtomicU64 = AtomicU64::new(0);
    static COUNTER_IS_CLOCK_SOURCE: LazyLock<bool> = LazyLock::new(|| {
        let source = std::fs::read("/sys/devices/system/clocksource/clocksource0/current_clocksource");
        cfg!(target_arch = "x86_64") && source.is_ok_and(|name| name.trim_ascii() == b"tsc")
    });

    let start = *START;
    let before = counter();
    let ns = start.elapsed().as_nanos() as u64;
    let after = counter();
    let wall_us = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u64);
    if after.wrapping_sub(before) < PROMPT_TICKS && *COUNTER_IS_CLOCK_SOURCE {
        ANCHOR.set(ANCHOR.get().next(after, ns, wall_us, &US_PER_TICK));
    }
    Now { us: ns / 1_000, wall_us }
}

#[inline(always)]
fn counter() -> u64 {
    #[cfg(target_arch = "x86_64")]
    #[expect(unsafe_code)]
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    return 0;
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A 2 GHz counter, read every 2 ms.
    fn steady(known: &AtomicU64) -> Anchor {
        (1..=4).fold(Anchor::NONE, |anchor, n| anchor.next(n * 4_000_000, n * 2_000_000, 7_000_000, known))
    }

    #[test]
    fn a_steady_counter_supplies_the_time_between_readings() {
        let now = steady(&AtomicU64::new(0)).extrapolate(16_000_000 + 1_001_000).unwrap();
        assert_eq!((now.us, now.wall_us), (8_500, 7_000_500));
    }

    #[test]
    fn a_counter_that_jumps_is_not_believed() {
        for ticks in [15_999_999, 5_000_000_000] {
            let known = &AtomicU64::new(0);
            assert!(steady(known).extrapolate(ticks).is_none());
            assert!(steady(known).next(ticks, 10_000_000, 0, known).extrapolate(ticks + 1).is_none());
        }
    }

    #[test]
    fn a_new_thread_uses_the_counter_once_any_thread_knows_its_rate() {
        let known = &AtomicU64::new(0);
        let on_new_thread = || Anchor::NONE.next(90_000_000, 45_000_000, 0, known).extrapolate(90_201_000);
        assert!(on_new_thread().is_none());
        steady(known);
        assert_eq!(on_new_thread().unwrap().us, 45_100);
    }

    #[test]
    fn readings_keep_to_the_system_clock() {
        let start = Instant::now();
        while start.elapsed().as_millis() < 20 {
            let (before, between, after) = (read_system().us, now().us, read_system().us);
            assert!((before.saturating_sub(5)..=after + 5).contains(&between), "{before} {between} {after}");
        }
    }
}
