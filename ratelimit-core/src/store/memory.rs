//! The store that keeps counts in this process.

mod arena;
mod directory;
mod express;
mod page;
mod record;
mod shapes;
mod slot;
mod table;

use ratelimit_policy::Limit;
use smallvec::SmallVec;

pub(crate) use self::express::{Held, Refusal, Ticket, express};
use self::record::Record;
pub(crate) use self::shapes::Shape;
use self::slot::Guard;
use self::table::Spot;
pub(crate) use self::table::Table;
use super::decision::{self, Usage};
use super::entry::Entry;
use super::{Adjustment, Claim, Outcome, Verdict};
use crate::algorithm::{Mark, Reading};
use crate::clock::{Clock, Now};
use crate::key::Fingerprint;

/// A claim's hold on its key during a decision.
enum Seat<'a> {
    /// The claim has no state, or is not yet seated.
    Empty,
    /// The table is full of keys that must be kept.
    Denied,
    Held(Guard<'a, Record>),
}

/// Decides `claims`, whose keys must differ. See [`decision::decide`].
pub(crate) fn decide(
    claims: &[Option<Claim<'_>>],
    outcomes: &mut [Outcome],
    clock: &Clock,
    vetoed: bool,
) -> bool {
    let mut seats: SmallVec<[Seat<'_>; 4]> = claims.iter().map(|_| Seat::Empty).collect();
    try_seat(claims, &mut seats);
    seat(claims, &mut seats, clock);
    // Read with the keys held, so that no key is dated before it was last forgotten.
    decision::decide(claims, &mut seats, outcomes, clock.now(), vetoed)
}

/// [`decide`] for a caller with nowhere to put the outcomes.
pub(crate) fn verdict(claims: &[Option<Claim<'_>>], clock: &Clock, vetoed: bool) -> Verdict {
    let mut outcomes = vec![Outcome::Untouched; claims.len()];
    Verdict { admitted: decide(claims, &mut outcomes, clock, vetoed), outcomes }
}

/// Takes the remaining seats, up to the first that would mean waiting.
fn try_seat<'a>(claims: &[Option<Claim<'a>>], seats: &mut [Seat<'a>]) {
    for (claim, seat) in claims.iter().zip(seats) {
        if let (Some(claim), Seat::Empty) = (claim, &seat)
            && claim.is_counted()
        {
            let Some(guard) = claim.ledger.table.locate(claim.print).and_then(Spot::try_lock) else { return };
            *seat = Seat::Held(guard);
        }
    }
}

/// Takes every seat. It waits for a key, or inserts one, only while holding no other, so
/// threads that name the same keys in opposite orders cannot deadlock.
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
    fn or<T>(&self, absent: T, held: impl FnOnce(&Record) -> T) -> T {
        match self {
            Self::Held(record) => held(record),
            Self::Empty | Self::Denied => absent,
        }
    }
}

impl Usage for Seat<'_> {
    fn is_available(&self) -> bool {
        !matches!(self, Self::Denied)
    }

    fn stamp(&self) -> u64 {
        self.or(0, Record::stamp)
    }

    fn banned_until_us(&self) -> u64 {
        self.or(0, Record::banned_until_us)
    }

    fn locked_until_us(&self) -> u64 {
        self.or(0, Record::locked_until_us)
    }

    fn fits(&self, limit: &Limit, now: Now, units: u64) -> bool {
        matches!(self, Self::Held(record) if record.fits(limit, now, units))
    }

    fn read(&self, limit: &Limit, now: Now, room: i64) -> Reading {
        if let Self::Held(record) = self { record.read(limit, now, room) } else { Reading::default() }
    }

    fn charge(&mut self, limit: &Limit, now: Now, units: u64) {
        if let Self::Held(record) = self {
            record.charge(limit, now, units);
        }
    }

    fn mark(&self, limit: &Limit) -> Mark {
        if let Self::Held(record) = self { record.mark(limit) } else { Mark::default() }
    }

    fn start_lock(&mut self, limit: &Limit, now: Now) {
        if let Self::Held(record) = self {
            record.start_lock(limit, now);
        }
    }
}
