//! The store that keeps counts in this process.

mod directory;
mod page;
mod record;
mod shapes;
mod slot;
mod table;

use ratelimit_policy::Limit;

use self::record::Record;
use self::slot::Guard;
pub(crate) use self::table::Table;
use super::decision::{self, Usage};
use super::entry::Entry;
use super::{Adjustment, Claim, Outcome, Verdict};
use crate::algorithm::{Mark, Reading};
use crate::clock::{Clock, Now};
use crate::key::Fingerprint;

/// A claim's hold on its key during a decision.
#[derive(Default)]
pub(crate) enum Seat<'a> {
    /// The claim has no state, or is not yet seated.
    #[default]
    Empty,
    /// The table is full of keys that must be kept.
    Denied,
    Held(Guard<'a, Record>),
}

/// Decides `claims`, whose keys must differ. See [`decision::decide`].
///
/// `seats` is scratch space of the same length.
#[inline(always)]
pub(crate) fn decide<'a>(
    claims: &[Option<Claim<'a>>],
    seats: &mut [Seat<'a>],
    outcomes: &mut [Outcome],
    clock: &Clock,
    receipts: bool,
    vetoed: bool,
) -> bool {
    if !try_seat(claims, seats) {
        seat(claims, seats, clock);
    }
    // Read with the keys held, so that no charge is dated before one that it follows.
    let admitted = decision::decide(claims, seats, outcomes, clock.now(), receipts, vetoed);
    seats.fill_with(Seat::default);
    admitted
}

/// [`decide`] for one claim, as yes or no.
#[inline(always)]
pub(crate) fn admits(claim: Claim<'_>, clock: &Clock) -> bool {
    decide(&[Some(claim)], &mut [Seat::Empty], &mut [Outcome::Untouched], clock, false, false)
}

/// [`decide`] for any number of claims, with receipts.
pub(crate) fn verdict(claims: &[Option<Claim<'_>>], clock: &Clock, vetoed: bool) -> Verdict {
    let mut seats: Vec<_> = claims.iter().map(|_| Seat::Empty).collect();
    let mut outcomes = vec![Outcome::Untouched; claims.len()];
    let admitted = decide(claims, &mut seats, &mut outcomes, clock, true, vetoed);
    Verdict { admitted, outcomes }
}

/// Takes every remaining seat without waiting long, or says that it could not.
#[inline(always)]
fn try_seat<'a>(claims: &[Option<Claim<'a>>], seats: &mut [Seat<'a>]) -> bool {
    for (claim, seat) in claims.iter().zip(seats) {
        if let (Some(claim), Seat::Empty) = (claim, &seat)
            && claim.is_counted()
        {
            let Some(guard) = claim.ledger.table.try_lock(claim.print) else {
                return false;
            };
            *seat = Seat::Held(guard);
        }
    }
    true
}

/// Takes every seat. It waits for a key, or inserts one, only while holding no other, so
/// threads that name the same keys in opposite orders cannot deadlock.
#[inline(never)]
fn seat<'a>(claims: &[Option<Claim<'a>>], seats: &mut [Seat<'a>], clock: &Clock) {
    let is_own =
        |print: &dyn Fn(Fingerprint) -> bool| claims.iter().flatten().any(|claim| print(claim.print));
    for attempt in 0.. {
        let missing = claims
            .iter()
            .zip(&*seats)
            .position(|pair| matches!(pair, (Some(claim), Seat::Empty) if claim.is_counted()));
        let Some((position, Some(claim))) = missing.map(|position| (position, &claims[position])) else {
            return;
        };
        for seat in seats.iter_mut().filter(|seat| matches!(seat, Seat::Held(_))) {
            *seat = Seat::Empty;
        }
        if attempt > 2 * claims.len() {
            std::thread::yield_now();
        }
        let guard = claim.ledger.table.lock_or_insert(claim.print, clock, claim.policy, &is_own);
        seats[position] = guard.map_or(Seat::Denied, Seat::Held);
        try_seat(claims, seats);
    }
}

/// A copy of a key's state.
pub(crate) fn peek(table: &Table, print: Fingerprint) -> Entry {
    table.lock(print).map_or_else(Entry::default, |record| record.inspect(Entry::clone))
}

/// Applies `adjustment`, and says whether the key had counts or a lock; `None` if the key is new
/// and the table has no room for it.
pub(crate) fn adjust(
    table: &Table,
    print: Fingerprint,
    adjustment: &Adjustment,
    clock: &Clock,
) -> Option<bool> {
    let insert = |policy| table.lock_or_insert(print, clock, policy, &|_| false);
    let mut record = match adjustment {
        Adjustment::Debt { policy, .. } => insert(policy)?,
        Adjustment::Lock { .. } => insert(&ratelimit_policy::Policy::UNLIMITED)?,
        _ => match table.lock(print) {
            Some(record) => record,
            None => return Some(false),
        },
    };
    Some(record.update(|entry| entry.adjust(adjustment, clock.now(), entry.stamp + 1)))
}

impl Seat<'_> {
    #[inline(always)]
    fn or<T>(&self, absent: T, held: impl FnOnce(&Record) -> T) -> T {
        match self {
            Self::Held(record) => held(record),
            Self::Empty | Self::Denied => absent,
        }
    }
}

impl Usage for Seat<'_> {
    #[inline(always)]
    fn is_available(&self) -> bool {
        !matches!(self, Self::Denied)
    }

    #[inline(always)]
    fn stamp(&self) -> u64 {
        self.or(0, Record::stamp)
    }

    #[inline(always)]
    fn banned_until_us(&self) -> u64 {
        self.or(0, Record::banned_until_us)
    }

    #[inline(always)]
    fn locked_until_us(&self) -> u64 {
        self.or(0, Record::locked_until_us)
    }

    #[inline(always)]
    fn fits(&self, limit: &Limit, now: Now, units: u64) -> bool {
        matches!(self, Self::Held(record) if record.fits(limit, now, units))
    }

    #[inline(always)]
    fn read(&self, limit: &Limit, now: Now, room: i64) -> Reading {
        if let Self::Held(record) = self { record.read(limit, now, room) } else { Reading::default() }
    }

    #[inline(always)]
    fn charge(&mut self, limit: &Limit, now: Now, units: u64) {
        if let Self::Held(record) = self {
            record.charge(limit, now, units);
        }
    }

    #[inline(always)]
    fn mark(&self, limit: &Limit) -> Mark {
        if let Self::Held(record) = self { record.mark(limit) } else { Mark::default() }
    }

    fn start_lock(&mut self, limit: &Limit, now: Now) {
        if let Self::Held(record) = self {
            record.start_lock(limit, now);
        }
    }
}
