//! The short way through [`decide`](super::decide), for the calls that make up most traffic:
//! those whose keys all have room, and those whose only key is new or plainly has none.

use super::Shape;
use super::record::{Record, Staged};
use super::slot::Guard;
use crate::Reason;
use crate::clock::Now;
use crate::key::Fingerprint;
use crate::rules::Ledger;
use crate::store::decision::{self, Backlog};
use crate::store::{Denial, Proof};

/// A claim under an enforced policy that has limits, for a cost that is neither 0 nor negative.
#[derive(Clone, Copy)]
pub(crate) struct Ticket<'a> {
    pub(crate) ledger: &'a Ledger,
    pub(crate) print: Fingerprint,
    pub(crate) shape: Shape,
    pub(crate) cost: u64,
}

/// Those of a call's keys that it holds, and the time at which it is decided.
pub(crate) struct Held<'a, const N: usize> {
    records: [Option<Guard<'a, Record>>; N],
    now: Now,
}

/// Charges every ticket, if each key is known and has room in the form that it has. Otherwise
/// it changes nothing, and [`Held::conclude`] goes on.
///
/// The clock is read while the keys are on their way from memory, before they are locked. That is
/// safe because a key never lets its time run backwards, and a new key gets a fresh reading.
#[inline(always)]
pub(crate) fn express<'a, const N: usize>(
    tickets: &[Option<Ticket<'a>>; N],
) -> Result<Held<'a, N>, Held<'a, N>> {
    let mut spots = [None; N];
    for position in 0..N {
        if let Some(ticket) = &tickets[position] {
            spots[position] = ticket.ledger.table.locate(ticket.print);
        }
    }
    let now = tickets.iter().flatten().next().map_or(Now::at(0), |ticket| ticket.ledger.clock.now());
    let mut held = Held { records: [const { None }; N], now };
    let mut staged = [Staged::Spilled; N];
    for position in 0..N {
        let Some(Ticket { shape, cost, .. }) = tickets[position] else { continue };
        let Some(spot) = spots[position] else { return Err(held) };
        // Waiting for a second key while holding the first could deadlock.
        let Some(record) = (if position == 0 { spot.lock() } else { spot.try_lock() }) else {
            return Err(held);
        };
        let record = held.records[position].insert(record);
        let passes = if position + 1 == N {
            record.try_charge(shape, cost, held.now)
        } else {
            record.stage(shape, cost, held.now).map(|charge| staged[position] = charge).is_some()
        };
        if !passes {
            return Err(held);
        }
    }
    for position in 0..N.saturating_sub(1) {
        if let (Some(ticket), Some(record)) = (&tickets[position], &mut held.records[position]) {
            record.commit(staged[position], ticket.cost, held.now);
        }
    }
    Ok(held)
}

impl<'a, const N: usize> Held<'a, N> {
    /// What shows the charge just made to one of the keys.
    #[inline(always)]
    pub(crate) fn proof(&self, position: usize, shape: Shape) -> Option<Proof> {
        let (record, now) = (self.records[position].as_ref()?, self.now);
        Some(match record.packed_under(shape) {
            Some(state) => Proof::Packed(state, now),
            None => {
                Proof::Receipt(record.inspect(move |entry| decision::receipt(shape.policy(), entry, now)))
            }
        })
    }

    #[inline(always)]
    pub(crate) fn release(&mut self) {
        self.records.iter_mut().for_each(|record| *record = None);
    }

    /// Says whether a call that has one key is charged after all, and otherwise lets go of its keys.
    ///
    /// If it sets `denial`, the call is refused. Any other needs the full decision: it has more
    /// keys, or finds no room for a new one, or may have a lock to start.
    #[inline(always)]
    pub(crate) fn conclude(
        &mut self,
        tickets: &[Option<Ticket<'a>>; N],
        denial: &mut Option<Denial>,
    ) -> bool {
        let is_charged = match (&tickets[..], &mut self.records[..]) {
            ([Some(ticket)], [record]) => conclude(ticket, record, &mut self.now, denial),
            _ => false,
        };
        if !is_charged {
            self.release();
        }
        is_charged
    }
}

#[inline(always)]
fn conclude<'a>(
    &Ticket { ledger, print, shape, cost }: &Ticket<'a>,
    record: &mut Option<Guard<'a, Record>>,
    now: &mut Now,
    denial: &mut Option<Denial>,
) -> bool {
    let (policy, is_new) = (shape.policy(), record.is_none());
    if is_new {
        *record = ledger.table.lock_or_insert(print, &ledger.clock, policy, &|_| false);
        *now = ledger.clock.now();
    }
    let (Some(record), now) = (record, *now) else { return false };
    if is_new && charge_first(record, shape, cost, now) {
        return true;
    }
    match record.packed_under(shape) {
        Some(state) => *denial = state.denial(cost, now),
        None => {
            record.inspect(|entry| *denial = decision::forecast(policy, cost, entry, now, Backlog::default()))
        }
    }
    match denial {
        None => return charge_any(record, shape, cost, now),
        Some(Denial { reason: Reason::Exceeded, .. }) if shape.0.has_lockout => *denial = None,
        Some(_) => {}
    }
    false
}

#[inline(never)]
fn charge_first(record: &mut Record, shape: Shape, cost: u64, now: Now) -> bool {
    record.begin(shape);
    record.try_charge(shape, cost, now)
}

/// Charges a call that passes, whatever form that leaves the state in.
#[inline(never)]
fn charge_any(record: &mut Record, shape: Shape, cost: u64, now: Now) -> bool {
    let passes = decision::passes(shape.policy(), cost, record, now);
    if passes {
        decision::charge(shape.policy(), cost, record, now);
    }
    passes
}
