//! The sliding window: a log of charges, each of which comes back one period later.

use std::collections::VecDeque;

use ratelimit_policy::Limit;

use super::{Counter, Mark, Packed, Refund, excess};
use crate::clock::Now;

/// Up to this count every instant has a run of its own. Above it, the charges in each hundredth
/// of the period share one, which comes back a period after the last of them.
const EXACT_RUNS: u64 = 100;

/// Units that come back together, one period after `at_us`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Run {
    pub(crate) at_us: u64,
    pub(crate) units: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SlidingWindow {
    /// Apart from the rest, so that a key with one run needs no allocation.
    newest: Run,
    older: VecDeque<Run>,
    /// Of all the runs, expired or not.
    total: u64,
}

impl Run {
    #[inline(always)]
    fn left_us(&self, limit: &Limit, now: Now) -> u64 {
        (self.at_us + limit.period_us()).saturating_sub(now.us)
    }
}

impl SlidingWindow {
    /// Oldest first.
    #[inline(always)]
    pub(crate) fn runs(&self) -> impl DoubleEndedIterator<Item = &Run> {
        self.older.iter().chain([&self.newest])
    }

    /// Whether a charge at `at_us`, which is not before the newest run, joins that run.
    #[inline(always)]
    fn shares_run(&self, limit: &Limit, at_us: u64) -> bool {
        at_us == self.newest.at_us
            || ((limit.count() > EXACT_RUNS || self.total >= EXACT_RUNS)
                && at_us - self.newest.at_us <= at_us % (limit.period_us() / EXACT_RUNS))
    }

    /// Adds a run that is no older than the others.
    #[inline(always)]
    pub(crate) fn push(&mut self, run: Run) {
        if self.newest.units > 0 {
            self.older.push_back(self.newest);
        }
        self.newest = run;
        self.total += run.units;
    }
}

impl Counter for SlidingWindow {
    #[inline(always)]
    fn used(&self, limit: &Limit, now: Now) -> u64 {
        if self.newest.left_us(limit, now) == 0 {
            return 0;
        }
        let expired = self.older.iter().take_while(|run| run.left_us(limit, now) == 0);
        self.total - expired.map(|run| run.units).sum::<u64>()
    }

    #[inline(always)]
    fn until_us(&self, limit: &Limit, now: Now, room: i64) -> u64 {
        if room == 0 {
            return self.runs().rfind(|run| run.units > 0).map_or(0, |run| run.left_us(limit, now));
        }
        // A queue takes whole periods first, and what is left of it waits as one call would.
        let periods = if room < 0 { room.unsigned_abs().div_ceil(limit.count()) } else { 0 };
        let room = room.saturating_add_unsigned(periods * limit.count());
        let wait_us = excess(self.total, room).map_or(0, |mut excess| {
            let frees_enough = |run: &&Run| {
                excess = excess.saturating_sub(run.units);
                excess == 0
            };
            self.runs().find(frees_enough).map_or(0, |run| run.left_us(limit, now))
        });
        periods.saturating_mul(limit.period_us()).saturating_add(wait_us)
    }

    #[inline(always)]
    fn charge(&mut self, limit: &Limit, now: Now, units: u64) {
        while let Some(run) = self.older.front().filter(|run| run.left_us(limit, now) == 0) {
            self.total -= run.units;
            self.older.pop_front();
        }
        if self.newest.left_us(limit, now) == 0 {
            (self.total, self.newest.units) = (0, 0);
        }
        let run = Run { at_us: now.us.max(self.newest.at_us), units };
        if self.shares_run(limit, run.at_us) {
            self.newest = Run { units: self.newest.units + run.units, ..run };
            self.total += run.units;
        } else {
            self.push(run);
        }
    }

    #[inline(always)]
    fn mark(&self, _: &Limit) -> Mark {
        Mark { at_us: self.newest.at_us, ..Mark::default() }
    }

    fn refund(&mut self, limit: &Limit, now: Now, refund: &Refund) {
        if refund.mark.at_us + limit.period_us() <= now.us {
            return;
        }
        let position = self.older.partition_point(|run| run.at_us < refund.mark.at_us);
        let run = self.older.get_mut(position).unwrap_or(&mut self.newest);
        let units = refund.units.min(run.units);
        run.units -= units;
        self.total -= units;
        if run.units == 0 {
            self.older.remove(position);
        }
    }

    #[inline(always)]
    fn stays_packed(&self, limit: &Limit, now: Now) -> bool {
        self.used(limit, now) == 0 || self.shares_run(limit, now.us.max(self.newest.at_us))
    }

    #[inline(always)]
    fn pack(&self) -> Option<Packed> {
        self.older.is_empty().then_some([self.newest.at_us, self.newest.units])
    }

    #[inline(always)]
    fn unpack([at_us, units]: Packed) -> Self {
        Self { newest: Run { at_us, units }, older: VecDeque::new(), total: units }
    }
}
