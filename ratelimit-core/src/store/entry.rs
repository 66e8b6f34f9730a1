//! Everything that is kept about one key, in its general form.

use ratelimit_policy::Limit;
use smallvec::SmallVec;

use super::usage::Usage;
use super::{Adjustment, is_slot};
use crate::algorithm::concurrent::Concurrent;
use crate::algorithm::fixed_window::FixedWindow;
use crate::algorithm::lockout::Lockout;
use crate::algorithm::sliding_window::SlidingWindow;
use crate::algorithm::stepped_bucket::SteppedBucket;
use crate::algorithm::token_bucket::TokenBucket;
use crate::algorithm::{Counter, MAX_USED, Mark, Packed, Reading, Refund, with_counter};
use crate::clock::Now;

macro_rules! states {
    ($($name:ident),*) => {
        /// The state of any algorithm.
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) enum State {
            $($name($name),)*
        }

        $(impl From<$name> for State {
            fn from(state: $name) -> Self {
                Self::$name(state)
            }
        })*

        /// Evaluates `$body` with `$counter` bound to the state inside `$state`.
        macro_rules! with_state {
            ($state:expr, $counter:ident => $body:expr) => {
                match $state {
                    $(State::$name($counter) => $body,)*
                }
            };
        }
    };
}
states!(TokenBucket, SteppedBucket, SlidingWindow, FixedWindow, Lockout, Concurrent);

/// One limit's state, with the limit that last charged it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cell {
    pub(crate) limit: Limit,
    pub(crate) state: State,
}

impl Cell {
    fn fresh(limit: &Limit) -> Self {
        Self { limit: *limit, state: with_counter!(limit, Fresh => Fresh::default().into()) }
    }

    pub(crate) fn unpack(limit: &Limit, words: Packed) -> Self {
        Self { limit: *limit, state: with_counter!(limit, Stored => Stored::unpack(words).into()) }
    }

    pub(crate) fn pack(&self) -> Option<Packed> {
        with_state!(&self.state, counter => counter.pack())
    }

    /// The state in the terms of `limit`, if it is a bucket that was last charged at another rate.
    #[inline(always)]
    fn adopted(&self, limit: &Limit, now: Now) -> Option<State> {
        match &self.state {
            _ if (self.limit.count(), self.limit.period_us()) == (limit.count(), limit.period_us()) => None,
            State::TokenBucket(bucket) => Some(bucket.adopt(&self.limit, limit, now).into()),
            State::SteppedBucket(bucket) => Some(bucket.adopt(&self.limit, limit, now).into()),
            _ => None,
        }
    }

    #[inline(always)]
    fn admits(&self, cost: u64, now: Now) -> bool {
        with_state!(&self.state, counter => counter.admits(&self.limit, now, self.limit.units(cost)))
    }

    /// Units in use according to the limit that last charged this cell.
    pub(crate) fn used(&self, now: Now) -> u64 {
        with_state!(&self.state, counter => counter.used(&self.limit, now))
    }

    #[inline(always)]
    fn locked_until_us(&self) -> u64 {
        with_state!(&self.state, counter => counter.locked_until_us())
    }

    fn is_recovered(&self, now: Now) -> bool {
        self.used(now) == 0 && self.locked_until_us() <= now.us
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Entry {
    /// See [`Receipt::stamp`](super::Receipt::stamp).
    pub(crate) stamp: u64,
    /// The end of a lock that the application asked for.
    pub(crate) banned_until_us: u64,
    pub(crate) cells: SmallVec<[Cell; 1]>,
}

impl Entry {
    #[inline(always)]
    fn position(&self, limit: &Limit) -> Option<usize> {
        self.cells.iter().position(|cell| cell.limit.shares_state_with(limit))
    }

    #[inline(always)]
    fn cell(&self, limit: &Limit) -> Option<&Cell> {
        self.cells.iter().find(|cell| cell.limit.shares_state_with(limit))
    }

    /// Adds a cell, and drops the recovered windows that earlier policies may have left.
    ///
    /// Buckets stay, because their running totals keep old refunds honest.
    #[cold]
    fn add(&mut self, limit: &Limit, now: Now) -> usize {
        if self.cells.len() >= ratelimit_policy::MAX_LIMITS {
            self.cells.retain(|cell| cell.limit.is_bucket() || !cell.is_recovered(now));
        }
        self.cells.reserve_exact(1);
        self.cells.push(Cell::fresh(limit));
        self.cells.len() - 1
    }

    fn refund(&mut self, now: Now, refund: &Refund) {
        if let Some(position) = self.position(&refund.limit) {
            let Cell { limit, state } = &mut self.cells[position];
            with_state!(state, counter => counter.refund(limit, now, refund));
        }
    }

    /// Whether a call of positive cost passes, and the key's cells are those of `limits` in turn.
    #[inline]
    pub(crate) fn plainly_admits(&self, limits: &[Limit], cost: u64, now: Now) -> bool {
        let (cells, is_open) = (&self.cells[..], self.banned_until_us <= now.us);
        is_open
            && cells.len() == limits.len()
            && cells.iter().zip(limits).all(|(cell, limit)| cell.limit == *limit && cell.admits(cost, now))
    }

    /// Charges a call that the key [plainly admits](Self::plainly_admits).
    #[inline]
    pub(crate) fn charge_plainly(&mut self, cost: u64, now: Now) {
        for Cell { limit, state } in &mut self.cells {
            with_state!(state, counter => counter.charge(limit, now, limit.units(cost)));
        }
    }

    /// Whether forgetting the key would change no answer.
    pub(crate) fn is_recovered(&self, now: Now) -> bool {
        self.banned_until_us <= now.us && self.cells.iter().all(|cell| cell.is_recovered(now))
    }

    /// Applies `adjustment`, and says whether the key had counts or a lock beforehand.
    ///
    /// After a reset the key has `next_stamp`.
    pub(crate) fn adjust(&mut self, adjustment: &Adjustment, now: Now, next_stamp: u64) -> bool {
        let is_counting = |cell: &Cell| !is_slot(&cell.limit) && !cell.is_recovered(now);
        let had_counts = now.us < self.banned_until_us || self.cells.iter().any(is_counting);
        match adjustment {
            Adjustment::Refund { stamp, refunds } if *stamp == self.stamp => {
                refunds.iter().for_each(|refund| self.refund(now, refund));
            }
            Adjustment::Refund { .. } => {}
            Adjustment::Debt { policy, units } => {
                for limit in policy.limits().iter().filter(|limit| !limit.counts_calls()) {
                    let headroom = MAX_USED.saturating_sub(self.read(limit, now, 0).used);
                    self.charge(limit, now, headroom.min(*units));
                }
            }
            Adjustment::Release { slots } => {
                for cell in self.cells.iter_mut().filter(|cell| cell.limit.ordinal() < *slots) {
                    if let State::Concurrent(in_flight) = &mut cell.state {
                        in_flight.release();
                    }
                }
            }
            Adjustment::Lock { for_us } => self.banned_until_us = self.banned_until_us.max(now.us + for_us),
            Adjustment::Reset => {
                self.cells.retain(|cell| is_slot(&cell.limit));
                (self.stamp, self.banned_until_us) = (next_stamp, 0);
            }
        }
        had_counts
    }
}

impl Usage for Entry {
    fn stamp(&self) -> u64 {
        self.stamp
    }

    #[inline]
    fn banned_until_us(&self) -> u64 {
        self.banned_until_us
    }

    #[inline]
    fn locked_until_us(&self) -> u64 {
        self.cells.iter().map(Cell::locked_until_us).max().unwrap_or(0)
    }

    #[inline]
    fn fits(&self, limit: &Limit, now: Now, units: u64) -> bool {
        let Some(cell) = self.cell(limit) else {
            return units <= limit.capacity();
        };
        match cell.adopted(limit, now) {
            None => with_state!(&cell.state, counter => counter.fits(limit, now, units)),
            Some(state) => with_state!(state, counter => counter.fits(limit, now, units)),
        }
    }

    fn read(&self, limit: &Limit, now: Now, room: i64) -> Reading {
        let read = |state: &State, limit| with_state!(state, counter => counter.read(limit, now, room));
        let Some(cell) = self.cell(limit) else {
            return read(&Cell::fresh(limit).state, limit);
        };
        let Some(adopted) = cell.adopted(limit, now) else {
            return read(&cell.state, limit);
        };
        // Until its next charge the bucket goes on refilling at whichever rate is faster.
        let (old, new) = (read(&cell.state, &cell.limit), read(&adopted, limit));
        let unadopted = match &cell.state {
            State::SteppedBucket(bucket) => bucket.read(limit, now, room),
            _ => new,
        };
        Reading {
            used: new.used,
            wait_us: old.wait_us.min(unadopted.wait_us),
            recovery_us: old.recovery_us.min(unadopted.recovery_us),
        }
    }

    #[inline]
    fn charge(&mut self, limit: &Limit, now: Now, units: u64) {
        let position = self.position(limit).unwrap_or_else(|| self.add(limit, now));
        let cell = &mut self.cells[position];
        if cell.limit != *limit {
            if let Some(adopted) = cell.adopted(limit, now) {
                cell.state = adopted;
            }
            cell.limit = *limit;
        }
        with_state!(&mut cell.state, counter => counter.charge(limit, now, units));
    }

    fn mark(&self, limit: &Limit) -> Mark {
        self.cell(limit)
            .map_or_else(Mark::default, |cell| with_state!(&cell.state, counter => counter.mark(limit)))
    }

    fn start_lock(&mut self, limit: &Limit, now: Now) {
        if let Some(position) = self.position(limit) {
            let cell = &mut self.cells[position];
            cell.limit = *limit;
            with_state!(&mut cell.state, counter => counter.start_lock(limit, now));
        }
    }
}
