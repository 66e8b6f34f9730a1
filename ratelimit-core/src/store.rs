//! Where counts are kept, and what a store is asked and answers.

mod backend;
pub(crate) mod decision;
pub(crate) mod entry;
pub(crate) mod memory;
#[cfg(feature = "redis")]
pub(crate) mod redis;
pub(crate) mod usage;

use std::borrow::Cow;

use ratelimit_policy::{Algorithm, Limit, Policy};
use smallvec::{SmallVec, smallvec};

pub(crate) use self::backend::Store;
use self::decision::Demand;
use crate::algorithm::{Mark, Refund};
use crate::clock::Now;
use crate::key::Fingerprint;
use crate::rules::{ActiveRule, Ledger};
use crate::{Reason, Status};

/// A store's answer to one call, with an outcome and a place for each claim.
pub(crate) struct Verdict {
    pub(crate) admitted: bool,
    pub(crate) outcomes: SmallVec<[Outcome; 1]>,
    pub(crate) places: SmallVec<[Place; 1]>,
}

impl Verdict {
    /// The verdict before any claim has objected.
    pub(crate) fn pending(claims: usize) -> Self {
        Self {
            admitted: true,
            outcomes: smallvec![Outcome::Untouched; claims],
            places: smallvec![Place::Memory; claims],
        }
    }

    /// Records a claim's objection, which refuses the call unless its rule is in shadow mode.
    #[cfg(feature = "redis")]
    pub(crate) fn deny(&mut self, position: usize, claim: &Claim<'_>, denial: Denial) {
        self.admitted &= claim.rule.is_shadow();
        self.outcomes[position] = Outcome::Denied(denial);
    }

    /// Drops what shadow rules had against a call that other keys have refused.
    #[cfg(feature = "redis")]
    pub(crate) fn without_shadows(mut self, claims: &[Option<Claim<'_>>]) -> Self {
        for (claim, outcome) in claims.iter().zip(&mut self.outcomes) {
            if !self.admitted && claim.is_some_and(|claim| claim.rule.is_shadow()) {
                *outcome = Outcome::Untouched;
            }
        }
        self
    }
}

/// Where a claim was decided.
#[derive(Clone)]
pub(crate) enum Place {
    Memory,
    #[cfg(feature = "redis")]
    Redis(redis::Account),
    /// Redis had failed. If the claim was counted, it was in memory under this share of its policy.
    #[cfg(feature = "redis")]
    Fallback(Option<Box<Policy>>),
}

impl Place {
    /// The policy that a claim under `policy` was charged under.
    #[inline]
    pub(crate) fn policy<'a>(&'a self, policy: &'a Policy) -> &'a Policy {
        #[cfg(feature = "redis")]
        if let Self::Fallback(Some(share)) = self {
            return share;
        }
        policy
    }

    #[inline]
    pub(crate) fn is_degraded(&self) -> bool {
        #[cfg(feature = "redis")]
        if let Self::Fallback(_) = self {
            return true;
        }
        false
    }
}

/// The cost that stands for a negative one.
pub(crate) const NEGATIVE_COST: u64 = u64::MAX;

#[inline(always)]
pub(crate) fn is_positive(cost: u64) -> bool {
    (1..NEGATIVE_COST).contains(&cost)
}

/// What one call asks of one key.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    pub(crate) rule: &'a ActiveRule,
    pub(crate) ledger: &'a Ledger,
    pub(crate) print: Fingerprint,
    pub(crate) policy: &'a Policy,
    pub(crate) cost: u64,
}

impl<'a> Claim<'a> {
    #[inline]
    pub(crate) fn demand(&self) -> Demand<'a> {
        Demand { policy: self.policy, cost: self.cost, is_shadow: self.rule.is_shadow() }
    }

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

pub(crate) fn denials(outcomes: &[Outcome]) -> impl Iterator<Item = (usize, &Denial)> {
    outcomes.iter().enumerate().filter_map(|(position, outcome)| match outcome {
        Outcome::Denied(denial) => Some((position, denial)),
        _ => None,
    })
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

/// A [`Receipt`], or all that is needed to write one if it is ever asked for.
pub(crate) enum Proof {
    Receipt(Receipt),
    Packed(memory::PackedState, Now),
}

impl Proof {
    pub(crate) fn receipt(&self) -> Cow<'_, Receipt> {
        match self {
            Self::Receipt(receipt) => Cow::Borrowed(receipt),
            Self::Packed(state, now) => Cow::Owned(state.receipt(*now)),
        }
    }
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
    /// Until the key's lock ends; 0 if it has none.
    pub(crate) closed_us: u64,
    pub(crate) worth_waiting: bool,
    /// Whether the key would have been locked, had no other refused the call.
    pub(crate) trips_lockout: bool,
    pub(crate) started_lock: bool,
}

impl Denial {
    /// The key has room for the call, but also earlier waiters that have yet to take theirs.
    pub(crate) const fn in_line(status: Status) -> Self {
        Self { wait_us: 0, status, worth_waiting: true, ..Self::outright(Reason::Exceeded) }
    }

    /// A refusal that no limit's state lies behind.
    pub(crate) const fn outright(reason: Reason) -> Self {
        let wait_us = crate::algorithm::NEVER;
        Self {
            reason,
            wait_us,
            status: Status::NOTHING,
            closed_us: 0,
            worth_waiting: false,
            trips_lockout: false,
            started_lock: false,
        }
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

impl Adjustment {
    /// Hands back `units` of a charge of `cost` and, if `call` is true, the call itself.
    pub(crate) fn refund(
        policy: &Policy,
        stamp: u64,
        marks: &[Mark],
        cost: u64,
        units: u64,
        call: bool,
    ) -> Self {
        let refunds = policy.limits().iter().zip(marks).filter_map(|(&limit, &mark)| {
            let units = if limit.counts_calls() { u64::from(call) } else { units };
            (units > 0 && !is_slot(&limit)).then_some(Refund {
                limit,
                mark,
                charged: limit.units(cost),
                units,
            })
        });
        Self::Refund { stamp, refunds: refunds.collect() }
    }
}
