//! The store that keeps counts in this process.

mod arena;
mod directory;
mod express;
mod packed;
mod page;
mod record;
mod shapes;
mod slot;
mod table;

use smallvec::SmallVec;

pub(crate) use self::express::{Held, Ticket, express};
pub(crate) use self::packed::PackedState;
use self::record::Record;
pub(crate) use self::shapes::Shape;
use self::slot::Guard;
use self::table::Spot;
pub(crate) use self::table::Table;
use super::decision::{self, Powers};
use super::entry::Entry;
use super::usage::Holder;
use super::{Adjustment, Claim, Outcome};
use crate::clock::Clock;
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
    powers: Powers,
) -> bool {
    let mut seats: SmallVec<[Seat<'_>; 4]> = claims.iter().map(|_| Seat::Empty).collect();
    try_seat(claims, &mut seats);
    seat(claims, &mut seats, clock);
    // Read with the keys held, so that no key is dated before it was last forgotten.
    decision::decide(
        claims.iter().map(|claim| claim.as_ref().map(Claim::demand)),
        &mut seats,
        outcomes,
        clock.now(),
        powers,
    )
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

/// Applies `adjustment`; `None` if the key is new and the table has no room for it. For a reset,
/// it says whether the key had counts or a lock.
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
    Some(record.adjust(adjustment, clock))
}

impl Holder for Seat<'_> {
    type Held = Record;

    fn held(&self) -> Option<&Record> {
        if let Self::Held(record) = self { Some(record) } else { None }
    }

    fn held_mut(&mut self) -> Option<&mut Record> {
        if let Self::Held(record) = self { Some(record) } else { None }
    }

    fn is_missing(&self) -> bool {
        matches!(self, Self::Denied)
    }
}
