//! Reads the value that the script keeps for a key. docs/redis.md gives the format.

use ratelimit_policy::{Algorithm, Limit};

use crate::algorithm::concurrent::Concurrent;
use crate::algorithm::fixed_window::FixedWindow;
use crate::algorithm::lockout::Lockout;
use crate::algorithm::sliding_window::{Run, SlidingWindow};
use crate::algorithm::stepped_bucket::SteppedBucket;
use crate::algorithm::token_bucket::{TokenBucket, ticks};
use crate::store::entry::{Cell, Entry, State};
use crate::store::is_slot;

const VERSION: u64 = 1;
const BAN: u8 = 0;
const CALLS: u8 = 8;

/// In the order of their numbers, which start at 1.
const ALGORITHMS: [Algorithm; 6] = [
    Algorithm::TokenBucket,
    Algorithm::SteppedBucket,
    Algorithm::SlidingWindow,
    Algorithm::FixedWindow,
    Algorithm::Lockout,
    Algorithm::Concurrent,
];

/// The byte that starts a limit's record: its algorithm, whether it counts calls, and its ordinal.
pub(super) fn kind(limit: &Limit) -> u8 {
    let number = ALGORITHMS.iter().take_while(|&&algorithm| algorithm != limit.algorithm()).count() as u8 + 1;
    number | if limit.counts_calls() { CALLS } else { 0 } | limit.ordinal() << 4
}

/// A key's state as the script sees it.
#[derive(Default)]
pub(super) struct Stored {
    pub(super) entry: Entry,
    /// Each call in flight, and how many `concurrent` limits it holds a slot of.
    leases: Vec<(u64, u8)>,
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn number(&mut self, bytes: usize) -> Option<u64> {
        let mut word = [0; 8];
        word[..bytes].copy_from_slice(self.0.split_off(..bytes)?);
        Some(u64::from_le_bytes(word))
    }

    /// A time or a count.
    fn wide(&mut self) -> Option<u64> {
        self.number(7)
    }

    fn state(&mut self, limit: &Limit) -> Option<State> {
        Some(match limit.algorithm() {
            Algorithm::TokenBucket => {
                let (at_us, whole, fraction) = (self.wide()?, self.wide()?, self.number(6)?);
                TokenBucket {
                    at_us,
                    ticks: ticks(limit, whole) + u128::from(fraction),
                    returned: self.wide()?,
                }
                .into()
            }
            Algorithm::SteppedBucket => {
                SteppedBucket { step_us: self.wide()?, used: self.wide()?, returned: self.wide()? }.into()
            }
            Algorithm::FixedWindow => FixedWindow { end_us: self.wide()?, used: self.wide()? }.into(),
            Algorithm::Lockout => {
                Lockout { end_us: self.wide()?, used: self.wide()?, locked_until_us: self.wide()? }.into()
            }
            Algorithm::SlidingWindow => {
                let mut unaccounted = self.wide()?;
                let newest = Run { at_us: self.wide()?, units: self.wide()? };
                let mut window = SlidingWindow::default();
                for _ in 0..self.number(2)? {
                    let run = Run { at_us: self.wide()?, units: self.wide()? };
                    unaccounted = unaccounted.checked_sub(run.units)?;
                    window.push(run);
                }
                window.push(newest);
                (unaccounted == newest.units).then_some(window)?.into()
            }
            Algorithm::Concurrent => return None,
        })
    }
}

impl Stored {
    pub(super) fn absent(stamp: u64) -> Self {
        Self { entry: Entry { stamp, ..Entry::default() }, leases: Vec::new() }
    }

    /// `None` if the value is not one that the script wrote. Leases that have ended are left out.
    pub(super) fn decode(value: &[u8], real_ms: u64) -> Option<Self> {
        let mut reader = Reader(value);
        reader.number(1).filter(|&version| version == VERSION)?;
        let mut stored = Self::absent(reader.number(6)?);
        let _expires_ms = reader.number(6)?;
        while let Some(&kind) = reader.0.split_off_first() {
            if kind == BAN {
                stored.entry.banned_until_us = reader.wide()?;
                continue;
            }
            let algorithm = *ALGORITHMS.get(usize::from(kind % CALLS).checked_sub(1)?)?;
            if algorithm == Algorithm::Concurrent {
                let (lease, ends_ms) = (reader.number(6)?, reader.number(6)?);
                stored.leases.extend((ends_ms > real_ms).then_some((lease, (kind >> 4) + 1)));
            } else {
                let limit = Limit::stored(
                    algorithm,
                    kind & CALLS != 0,
                    kind >> 4,
                    reader.number(5)?,
                    reader.number(5)? * 1_000,
                )?;
                stored.entry.cells.push(Cell { state: reader.state(&limit)?, limit });
            }
        }
        if !stored.leases.is_empty() {
            stored.count_slots();
        }
        Some(stored)
    }

    /// Has `lease` hold `slots`, or with 0 ends it.
    pub(super) fn set_lease(&mut self, lease: u64, slots: u8) {
        self.leases.retain(|(other, _)| *other != lease);
        self.leases.push((lease, slots));
        self.count_slots();
    }

    fn count_slots(&mut self) {
        self.entry.cells.retain(|cell| !is_slot(&cell.limit));
        for ordinal in 0..self.leases.iter().map(|(_, slots)| *slots).max().unwrap_or(0) {
            let held = self.leases.iter().filter(|(_, slots)| *slots > ordinal).count() as u64;
            let limit = Limit::stored(Algorithm::Concurrent, true, ordinal, 1, 0);
            self.entry.cells.extend(limit.map(|limit| Cell { limit, state: Concurrent { held }.into() }));
        }
    }
}
