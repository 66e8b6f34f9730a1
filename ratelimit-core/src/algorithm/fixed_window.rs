//! The fixed window, aligned to the UTC wall clock.

use ratelimit_policy::Limit;

use super::{Counter, Mark, Packed, Refund, until_windows_us};
use crate::clock::Now;

const DAY_US: u64 = 86_400_000_000;
const WEEK_US: u64 = 7 * DAY_US;

/// The Unix epoch fell this long after a Monday began.
const EPOCH_AFTER_MONDAY_US: u64 = 3 * DAY_US;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct FixedWindow {
    /// On the wall clock. If that steps back, the window lasts until it gets here again.
    pub(crate) end_us: u64,
    pub(crate) used: u64,
}

impl FixedWindow {
    #[inline(always)]
    fn current(&self, limit: &Limit, now: Now) -> Self {
        if now.wall_us < self.end_us {
            *self
        } else {
            Self { end_us: window_end_us(limit, now.wall_us), used: 0 }
        }
    }
}

fn window_end_us(limit: &Limit, wall_us: u64) -> u64 {
    match limit.period_us() {
        0 => next_month_day(wall_us / DAY_US) * DAY_US,
        period_us => {
            let shift_us = if period_us.is_multiple_of(WEEK_US) { EPOCH_AFTER_MONDAY_US } else { 0 };
            wall_us + period_us - (wall_us + shift_us) % period_us
        }
    }
}

/// The first day of the month after that of `day`, both counted from the Unix epoch.
fn next_month_day(day: u64) -> u64 {
    let leap_days_before = |year: u64| (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
    let new_year = |year: u64| (year - 1970) * 365 + leap_days_before(year) - leap_days_before(1970);
    let mut year = 1970 + day / 366;
    while new_year(year + 1) <= day {
        year += 1;
    }
    let february = new_year(year + 1) - new_year(year) - 337;
    let mut first = new_year(year);
    for days in [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31] {
        if first <= day {
            first += days;
        }
    }
    first
}

impl Counter for FixedWindow {
    #[inline(always)]
    fn used(&self, _: &Limit, now: Now) -> u64 {
        if now.wall_us < self.end_us { self.used } else { 0 }
    }

    #[inline(always)]
    fn until_us(&self, limit: &Limit, now: Now, room: i64) -> u64 {
        let window = self.current(limit, now);
        let shortest_us = if limit.period_us() == 0 { 28 * DAY_US } else { limit.period_us() };
        until_windows_us(limit, window.used, room, window.end_us - now.wall_us, shortest_us)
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

    fn refund(&mut self, _: &Limit, _: Now, refund: &Refund) {
        if refund.mark.at_us == self.end_us {
            self.used = self.used.saturating_sub(refund.units);
        }
    }

    #[inline(always)]
    fn pack(&self) -> Option<Packed> {
        Some([self.end_us, self.used])
    }

    #[inline(always)]
    fn unpack([end_us, used]: Packed) -> Self {
        Self { end_us, used }
    }
}
