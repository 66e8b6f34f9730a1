//! Where counts are kept, and what a store is asked and answers.

pub(crate) mod decision;
pub(crate) mod entry;
pub(crate) mod memory;

use ratelimit_policy::{Algorithm, Limit, Policy};
use smallvec::SmallVec;

use crate::algorithm::{Mark, Refund};
use crate::clock::Now;
use crate::key::{Fingerprint, KeyRef, Request};
use crate::limiter::Inner;
use crate::rules::{ActiveRule, Ledger};
use crate::{Error, ErrorKind, Reason, Status};

/// Where a limiter keeps its counts.
pub(crate) enum Store {
    Memory,
}

/// A store's answer to one call.
pub(crate) struct Verdict {
    pub(crate) admitted: bool,
    /// One for each claim.
    pub(crate) outcomes: Vec<Outcome>,
}

impl Store {
    /// Whether decisions are made in this process, and so at once.
    #[inline(always)]
    pub(crate) fn is_local(&self) -> bool {
        matches!(self, Self::Memory)
    }

    /// How long a key's first waiter may sleep, given that its turn is `turn_us` away.
    pub(crate) fn next_look_us(&self, turn_us: u64) -> u64 {
        turn_us
    }

    /// Charges every claim or none. `requests` runs in parallel with `claims`, whose keys differ.
    pub(crate) async fn decide(
        &self,
        inner: &Inner,
        claims: &[Option<Claim<'_>>],
        _requests: &[Option<Request<'_>>],
    ) -> Verdict {
        memory::verdict(claims, &inner.clock, false)
    }

    /// A copy of a key's state, and the time on the store's clock.
    pub(crate) async fn peek(
        &self,
        inner: &Inner,
        claim: &Claim<'_>,
        _key: KeyRef<'_>,
    ) -> Result<(entry::Entry, Now), Error> {
        Ok((memory::peek(&claim.ledger.table, claim.print), inner.clock.now()))
    }

    /// Changes a key, and says whether it had counts or a lock.
    pub(crate) async fn adjust(
        &self,
        inner: &Inner,
        claim: &Claim<'_>,
        _key: KeyRef<'_>,
        adjustment: Adjustment,
    ) -> Result<bool, Error> {
        inner.adjust_in_memory(claim.ledger, claim.print, &adjustment).ok_or_else(|| {
            Error::new(
                ErrorKind::Store,
                format!("rule `{}` holds `max_keys` keys, all in heavy use", claim.rule.name),
            )
        })
    }
}

impl Inner {
    /// See [`memory::adjust`]. The key's first waiter then looks again.
    pub(crate) fn adjust_in_memory(
        &self,
        ledger: &Ledger,
        print: Fingerprint,
        adjustment: &Adjustment,
    ) -> Option<bool> {
        let had_counts = memory::adjust(&ledger.table, print, adjustment, &self.clock);
        self.queues.nudge(ledger, print);
        had_counts
    }
}

/// The cost that stands for a negative one.
pub(crate) const NEGATIVE_COST: u64 = u64::MAX;

/// What one call asks of one key.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    pub(crate) rule: &'a ActiveRule,
    pub(crate) ledger: &'a Ledger,
    pub(crate) print: Fingerprint,
    pub(crate) policy: &'a Policy,
    pub(crate) cost: u64,
}

impl Claim<'_> {
    /// Whether deciding this claim involves stored state.
    #[inline(always)]
    pub(crate) fn is_counted(&self) -> bool {
        !self.policy.limits().is_empty()
    }
}

#[inline(always)]
pub(crate) fn is_slot(limit: &Limit) -> bool {
    limit.algorithm() == Algorithm::Concurrent
}

/// What became of one claim.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Outcome {
    /// Neither charged nor the cause of a refusal.
    #[default]
    Untouched,
    Charged(Receipt),
    Denied(Denial),
}

/// What an admitted call needs to report on, or to adjust, one key's charge.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Receipt {
    pub(crate) status: Status,
    /// Changes when the key is reset or forgotten, which voids refunds.
    pub(crate) stamp: u64,
    /// One for each limit of the policy.
    pub(crate) marks: Marks,
}

pub(crate) type Marks = SmallVec<[Mark; 3]>;

/// Why one key refused.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Denial {
    pub(crate) reason: Reason,
    /// Until the key would pass; [`NEVER`](crate::algorithm::NEVER) if time alone will not do it.
    pub(crate) wait_us: u64,
    /// Of the limit that refused.
    pub(crate) status: Status,
    pub(crate) worth_waiting: bool,
    pub(crate) started_lock: bool,
}

impl Denial {
    /// The key has room for the call, but also earlier waiters that have yet to take theirs.
    pub(crate) const fn in_line(status: Status) -> Self {
        Self { reason: Reason::Exceeded, wait_us: 0, status, worth_waiting: true, started_lock: false }
    }

    /// A refusal that no limit's state lies behind.
    pub(crate) const fn outright(reason: Reason) -> Self {
        let wait_us = crate::algorithm::NEVER;
        Self { reason, wait_us, status: Status::NOTHING, worth_waiting: false, started_lock: false }
    }
}

/// A change to one key other than a decision.
#[derive(Clone, Debug)]
pub(crate) enum Adjustment {
    /// Hands back parts of a charge, unless the key's stamp has changed.
    Refund { stamp: u64, refunds: SmallVec<[Refund; 2]> },
    /// Charges this many more units to each limit that counts cost, whether or not they fit.
    Debt { policy: Policy, units: u64 },
    /// Frees one slot of each of the first `slots` limits that are `concurrent`.
    Release { slots: u8 },
    /// Refuses every call for this long.
    Lock { for_us: u64 },
    /// Clears counts and locks. Calls in flight keep their slots.
    Reset,
}
