//! The all-or-nothing decision over every limit of every key, whichever store holds them.

use ratelimit_policy::{Algorithm, Limit, Policy};

use super::{Claim, Denial, NEGATIVE_COST, Outcome, Receipt};
use crate::algorithm::{Mark, NEVER, Reading};
use crate::clock::Now;
use crate::{Reason, Status};

/// One key's state, held exclusively for the length of a decision.
pub(crate) trait Usage {
    /// False if the store could not provide the state.
    #[inline(always)]
    fn is_available(&self) -> bool {
        true
    }

    fn stamp(&self) -> u64;

    /// The end of a lock that the application asked for.
    fn banned_until_us(&self) -> u64;

    /// The end of a lock that a `lockout` limit started, under this policy or an earlier one.
    fn locked_until_us(&self) -> u64;

    fn fits(&self, limit: &Limit, now: Now, units: u64) -> bool;

    fn read(&self, limit: &Limit, now: Now, room: i64) -> Reading;

    fn charge(&mut self, limit: &Limit, now: Now, units: u64);

    fn mark(&self, limit: &Limit) -> Mark;

    fn start_lock(&mut self, limit: &Limit, now: Now);
}

/// What the waiters ahead of a call will take.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Backlog {
    pub(crate) calls: u64,
    pub(crate) cost: u64,
}

/// Charges every claim or none, writes what became of each, and says whether the call passed.
///
/// The slices run in parallel; a claim of `None` is left out. If `vetoed`, something else has
/// already refused the call.
#[inline(always)]
pub(crate) fn decide(
    claims: &[Option<Claim<'_>>],
    usages: &mut [impl Usage],
    outcomes: &mut [Outcome],
    now: Now,
    receipts: bool,
    vetoed: bool,
) -> bool {
    let mut admitted = !vetoed;
    for (claim, usage) in claims.iter().zip(&*usages) {
        if let Some(claim) = claim {
            admitted &= claim.rule.is_shadow() || passes(claim, usage, now);
        }
    }
    if !admitted {
        refuse(claims, usages, outcomes, now, vetoed);
        return false;
    }
    for ((claim, usage), outcome) in claims.iter().zip(usages).zip(outcomes) {
        match claim {
            Some(claim) if claim.rule.is_shadow() && !passes(claim, usage, now) => {
                *outcome = Outcome::Denied(deny_in_shadow(claim, usage, now));
            }
            Some(claim) => charge(claim, usage, now, receipts, outcome),
            None => {}
        }
    }
    true
}

#[inline(always)]
fn is_open(claim: &Claim<'_>, usage: &impl Usage, now: Now) -> bool {
    usage.is_available()
        && claim.cost != NEGATIVE_COST
        && usage.locked_until_us() <= now.us
        && usage.banned_until_us() <= now.us
}

#[inline(always)]
fn has_room(limit: &Limit, cost: u64, usage: &impl Usage, now: Now) -> bool {
    let units = limit.units(cost);
    units == 0 || usage.fits(limit, now, units)
}

#[inline(always)]
fn passes(claim: &Claim<'_>, usage: &impl Usage, now: Now) -> bool {
    is_open(claim, usage, now)
        && match claim.policy.limits() {
            [limit] => has_room(limit, claim.cost, usage, now),
            [] => !claim.policy.is_blocked(),
            limits => limits.iter().all(|limit| has_room(limit, claim.cost, usage, now)),
        }
}

#[inline(always)]
fn charge(claim: &Claim<'_>, usage: &mut impl Usage, now: Now, receipts: bool, outcome: &mut Outcome) {
    let limits = claim.policy.limits();
    for limit in limits {
        let units = limit.units(claim.cost);
        if units > 0 {
            usage.charge(limit, now, units);
        }
    }
    *outcome = if receipts {
        let mut marks = super::Marks::new();
        for limit in limits {
            marks.push(usage.mark(limit));
        }
        Outcome::Receipted(Receipt {
            status: tightest(claim.policy, usage, now),
            stamp: usage.stamp(),
            marks,
        })
    } else {
        Outcome::Charged
    };
}

/// Whether the claim would pass, or be stopped only by `lockout` limits that it can trip.
#[inline(always)]
fn only_lockouts_object(claim: &Claim<'_>, usage: &impl Usage, now: Now) -> bool {
    let can_trip = |limit: &Limit| {
        limit.algorithm() == Algorithm::Lockout && limit.units(claim.cost) <= limit.capacity()
    };
    is_open(claim, usage, now)
        && !claim.policy.is_blocked()
        && claim
            .policy
            .limits()
            .iter()
            .all(|limit| can_trip(limit) || has_room(limit, claim.cost, usage, now))
}

#[inline(always)]
fn refuse(
    claims: &[Option<Claim<'_>>],
    usages: &mut [impl Usage],
    outcomes: &mut [Outcome],
    now: Now,
    vetoed: bool,
) {
    let mut may_lock = !vetoed;
    for (claim, usage) in claims.iter().zip(&*usages) {
        if let Some(claim) = claim {
            may_lock &= claim.rule.is_shadow() || only_lockouts_object(claim, usage, now);
        }
    }
    for ((claim, usage), outcome) in claims.iter().zip(usages).zip(outcomes) {
        if let Some(claim) = claim.as_ref().filter(|claim| !claim.rule.is_shadow())
            && let started_lock = (may_lock && trip_lockouts(claim, usage, now))
            && let Some(denial) = forecast(claim.policy, claim.cost, usage, now, Backlog::default())
        {
            *outcome = Outcome::Denied(Denial { started_lock, ..denial });
        }
    }
}

#[cold]
fn deny_in_shadow(claim: &Claim<'_>, usage: &mut impl Usage, now: Now) -> Denial {
    let started_lock = only_lockouts_object(claim, usage, now) && trip_lockouts(claim, usage, now);
    let denial = forecast(claim.policy, claim.cost, usage, now, Backlog::default());
    Denial { started_lock, ..denial.unwrap_or(Denial::outright(Reason::Exceeded)) }
}

/// Locks the key under each limit that has no room, and says whether there was one.
#[cold]
fn trip_lockouts(claim: &Claim<'_>, usage: &mut impl Usage, now: Now) -> bool {
    let mut tripped = false;
    for limit in claim.policy.limits() {
        if !has_room(limit, claim.cost, usage, now) {
            usage.start_lock(limit, now);
            tripped = true;
        }
    }
    tripped
}

/// The refusal that a claim meets whatever its key has used, if any.
#[inline(always)]
pub(crate) fn hopeless(policy: &Policy, cost: u64) -> Option<Reason> {
    let is_too_high = |limit: &Limit| limit.units(cost) > limit.capacity();
    if policy.is_blocked() {
        Some(Reason::Blocked)
    } else if cost == NEGATIVE_COST || policy.limits().iter().any(is_too_high) {
        Some(Reason::CostTooHigh)
    } else {
        None
    }
}

/// Why the claim cannot pass now, after `ahead` has been served; `None` if it can.
#[inline(always)]
pub(crate) fn forecast(
    policy: &Policy,
    cost: u64,
    usage: &impl Usage,
    now: Now,
    ahead: Backlog,
) -> Option<Denial> {
    let hopeless = hopeless(policy, cost);
    if !usage.is_available() {
        return Some(Denial::outright(hopeless.unwrap_or(Reason::StoreUnavailable)));
    }
    let mut worst: Option<(u64, Status)> = None;
    for limit in policy.limits() {
        let (own, queued) = if limit.counts_calls() { (1, ahead.calls) } else { (cost, ahead.cost) };
        let room =
            (limit.capacity() as i64).saturating_sub_unsigned(own.saturating_add(queued)).max(-(1 << 62));
        let reading = usage.read(limit, now, room);
        let wait_us = match own {
            0 => 0,
            _ if own > limit.capacity() => NEVER,
            _ => reading.wait_us,
        };
        if worst.is_none_or(|(longest_us, _)| wait_us > longest_us) {
            worst = Some((wait_us, Status::of(limit, reading)));
        }
    }
    let (wait_us, status) = worst.unwrap_or((0, Status::NOTHING));
    if let Some(reason) = hopeless {
        return Some(Denial { status, ..Denial::outright(reason) });
    }
    let locked_us = usage.locked_until_us().saturating_sub(now.us);
    let closed_us = locked_us.max(usage.banned_until_us().saturating_sub(now.us));
    let (reason, status) = match closed_us {
        0 if wait_us == 0 => return None,
        0 => (Reason::Exceeded, status),
        _ => (Reason::LockedOut, status.locked_for(closed_us)),
    };
    Some(Denial {
        reason,
        wait_us: wait_us.max(closed_us),
        status,
        worth_waiting: locked_us == 0,
        started_lock: false,
    })
}

#[inline(always)]
fn statuses(policy: &Policy, usage: &impl Usage, now: Now) -> impl Iterator<Item = Status> {
    policy.limits().iter().map(move |limit| Status::of(limit, usage.read(limit, now, 0)))
}

/// The status of the limit with the least left.
#[inline(always)]
fn tightest(policy: &Policy, usage: &impl Usage, now: Now) -> Status {
    match policy.limits() {
        [limit] => Status::of(limit, usage.read(limit, now, 0)),
        _ => statuses(policy, usage, now).fold(Status::UNLIMITED, Status::tighter),
    }
}

/// The tightest limit's figures, and the time until the whole key is fresh.
pub(crate) fn status(policy: &Policy, usage: &impl Usage, now: Now) -> Status {
    if policy.limits().is_empty() {
        return if policy.is_blocked() { Status::NOTHING } else { Status::UNLIMITED };
    }
    let reset_us = statuses(policy, usage, now).map(|status| status.reset_us).max().unwrap_or(0);
    let status = Status { reset_us, ..tightest(policy, usage, now) };
    match usage.locked_until_us().max(usage.banned_until_us()).saturating_sub(now.us) {
        0 => status,
        closed_us => status.locked_for(closed_us),
    }
}
