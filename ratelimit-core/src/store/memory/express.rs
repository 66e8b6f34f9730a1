//! The short way through [`decide`](super::decide), for the calls that make up most traffic:
//! those whose keys each have one enforced limit, and either all have room or plainly do not.

use super::Shape;
use super::record::{Record, Staged};
use super::slot::Guard;
use crate::Reason;
use crate::clock::{Clock, Now};
use crate::key::Fingerprint;
use crate::rules::Ledger;
use crate::store::decision::{self, Backlog};
use crate::store::{Denial, Receipt};

/// A claim under one limit that is not `concurrent`, for a cost that is neither 0 nor negative.
#[derive(Clone, Copy)]
pub(crate) struct Ticket<'a> {
    pub(crate) ledger: &'a Ledger,
    pub(crate) print: Fingerprint,
    pub(crate) shape: Shape,
    pub(crate) cost: u64,
}

/// What stands against a call's only key, after the key's ledger and limit.
pub(crate) type Refusal<'a> = Option<(&'a Ledger, Shape, Denial)>;

/// The keys of an admitted call, still held.
pub(crate) struct Held<'a, 'b> {
    records: &'b [Option<Guard<'a, Record>>],
    now: Now,
}

impl Held<'_, '_> {
    #[inline(always)]
    pub(crate) fn receipt(&self, position: usize, shape: Shape) -> Option<Receipt> {
        Some(decision::receipt(shape.policy(), &**self.records.get(position)?.as_ref()?, self.now))
    }
}

/// Charges every ticket and calls `admitted`, or changes nothing and calls `otherwise`. The call
/// then needs a full decision, unless it has one key and `refusal` has been set.
///
/// The clock is read while the keys are on their way from memory, before they are locked. That is safe because
/// a key never lets its time run backwards, and one with no state gets a fresh reading.
#[inline(always)]
pub(crate) fn express<'a, T, const N: usize>(
    tickets: &[Option<Ticket<'a>>; N],
    clock: &Clock,
    refusal: &mut Refusal<'a>,
    admitted: impl FnOnce(Held<'a, '_>) -> T,
    otherwise: impl FnOnce(&Refusal<'a>) -> T,
) -> T {
    let mut spots = [None; N];
    for position in 0..N {
        if let Some(ticket) = &tickets[position] {
            spots[position] = ticket.ledger.table.locate(ticket.print);
        }
    }
    let mut now = clock.now();
    let mut records = [const { None }; N];
    let mut staged = [Staged::Done; N];
    for position in 0..N {
        let Some(Ticket { ledger, print, shape, cost }) = tickets[position] else { continue };
        let mut found = match spots[position] {
            // Waiting for a second key while holding the first could deadlock.
            Some(spot) if position == 0 => spot.lock(),
            Some(spot) => spot.try_lock(),
            None => None,
        };
        if N == 1 && found.is_none() {
            found = insert(ledger, print, shape, clock);
            now = clock.now();
        }
        let charge = match &mut found {
            Some(record) => record.stage(shape, cost, now, position + 1 == N),
            None => None,
        };
        let Some(charge) = charge else {
            match found {
                Some(record) if N == 1 => plain_refusal(ledger, shape, cost, record, now, refusal),
                other => drop((other, records)),
            }
            return otherwise(refusal);
        };
        (records[position], staged[position]) = (found, charge);
    }
    for position in 0..N {
        if let (Some(ticket), Some(record)) = (&tickets[position], &mut records[position]) {
            record.commit(ticket.shape, ticket.cost, now, staged[position]);
        }
    }
    let answer = admitted(Held { records: &records, now });
    drop(records);
    crate::observe::admitted(tickets);
    answer
}

#[cold]
fn insert<'a>(
    ledger: &'a Ledger,
    print: Fingerprint,
    shape: Shape,
    clock: &Clock,
) -> Option<Guard<'a, Record>> {
    let mut record = ledger.table.lock_or_insert(print, clock, shape.policy(), &|_| false)?;
    record.begin(shape);
    Some(record)
}

/// Finds the refusal of a call's only key, unless that would start a lock.
#[cold]
fn plain_refusal<'a>(
    ledger: &'a Ledger,
    shape: Shape,
    cost: u64,
    record: Guard<'_, Record>,
    now: Now,
    refusal: &mut Refusal<'a>,
) {
    let policy = shape.policy();
    let Some(limit) = policy.sole_limit() else { return };
    if let Some(denial) = decision::forecast(policy, cost, &*record, now, Backlog::default())
        && (denial.reason != Reason::Exceeded || limit.lock_us() == 0)
    {
        *refusal = Some((ledger, shape, denial));
    }
}
