//! The all-or-nothing decision over every limit of every key, whichever store holds them.

use ratelimit_policy::{Algorithm, Limit, Policy};

use super::usage::Usage;
use super::{Denial, Marks, NEGATIVE_COST, Outcome, Receipt};
use crate::algorithm::{Mark, NEVER};
use crate::clock::Now;
use crate::{Reason, Status};

/// A policy, or the limit that is all of one. Code that is given a limit compiles with no loops.
pub(crate) trait Terms {
    fn limits(&self) -> &[Limit];

    fn is_blocked(&self) -> bool;
}

impl Terms for Policy {
    #[inline(always)]
    fn limits(&self) -> &[Limit] {
        self.limits()
    }

    #[inline(always)]
    fn is_blocked(&self) -> bool {
        self.is_blocked()
    }
}

impl Terms for Limit {
    #[inline(always)]
    fn limits(&self) -> &[Limit] {
        std::slice::from_ref(self)
    }

    #[inline(always)]
    fn is_blocked(&self) -> bool {
        false
    }
}

/// What the waiters ahead of a call will take.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Backlog {
    pub(crate) calls: u64,
    pub(crate) cost: u64,
}

/// What a decision needs to know of a claim.
#[derive(Clone, Copy)]
pub(crate) struct Demand<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) cost: u64,
    pub(crate) is_shadow: bool,
}

/// What a decision may do, given the call's keys that are decided elsewhere.
#[derive(Clone, Copy)]
pub(crate) struct Powers {
    pub(crate) may_charge: bool,
    pub(crate) may_lock: bool,
}

impl Powers {
    pub(crate) const fn all_if(is_unopposed: bool) -> Self {
        Self { may_charge: is_unopposed, may_lock: is_unopposed }
    }
}

/// Charges every demand or none, writes what became of each, and says whether the call passed.
///
/// The three run in parallel, and a demand of `None` is left out.
pub(crate) fn decide<'a, U: Usage>(
    demands: impl Iterator<Item = Option<Demand<'a>>> + Clone,
    usages: &mut [U],
    outcomes: &mut [Outcome],
    now: Now,
    powers: Powers,
) -> bool {
    let enforced = || {
        demands
            .clone()
            .zip(&*usages)
            .filter_map(|(demand, usage)| Some((demand.filter(|demand| !demand.is_shadow)?, usage)))
    };
    let admitted =
        powers.may_charge && enforced().all(|(demand, usage)| passes(demand.policy, demand.cost, usage, now));
    let may_lock = powers.may_lock
        && (admitted || enforced().all(|(demand, usage)| only_lockouts_object(&demand, usage, now)));

    for ((demand, usage), outcome) in demands.zip(usages).zip(outcomes) {
        let Some(demand @ Demand { policy, cost, is_shadow }) = demand else { continue };
        if admitted && (!is_shadow || passes(policy, cost, usage, now)) {
            charge(policy, cost, usage, now);
            *outcome = Outcome::Charged(receipt(policy, usage, now));
        } else if is_shadow == admitted {
            *outcome = deny(&demand, usage, now, may_lock);
        }
    }
    admitted
}

#[inline]
fn is_open(cost: u64, usage: &impl Usage, now: Now) -> bool {
    usage.is_available()
        && cost != NEGATIVE_COST
        && usage.locked_until_us().max(usage.banned_until_us()) <= now.us
}

#[inline]
fn has_room(limit: &Limit, cost: u64, usage: &impl Usage, now: Now) -> bool {
    let units = limit.units(cost);
    units == 0 || usage.fits(limit, now, units)
}

/// Whether one key would admit a call.
#[inline]
pub(crate) fn passes(policy: &Policy, cost: u64, usage: &impl Usage, now: Now) -> bool {
    is_open(cost, usage, now)
        && !policy.is_blocked()
        && policy.limits().iter().all(|limit| has_room(limit, cost, usage, now))
}

#[inline]
pub(crate) fn charge(policy: &Policy, cost: u64, usage: &mut impl Usage, now: Now) {
    for limit in policy.limits().iter().filter(|limit| limit.units(cost) > 0) {
        usage.charge(limit, now, limit.units(cost));
    }
}

/// The receipt for the charge just made.
#[inline(always)]
pub(crate) fn receipt(policy: &impl Terms, usage: &impl Usage, now: Now) -> Receipt {
    let marks = match policy.limits() {
        [limit] => Marks::from_buf_and_len([usage.mark(limit), Mark::default(), Mark::default()], 1),
        limits => limits.iter().map(|limit| usage.mark(limit)).collect(),
    };
    Receipt { status: tightest(policy, usage, now), stamp: usage.stamp(), marks }
}

/// Whether the claim would pass, or be stopped only by `lockout` limits that it can trip.
fn only_lockouts_object(claim: &Demand<'_>, usage: &impl Usage, now: Now) -> bool {
    let can_trip = |limit: &Limit| {
        limit.algorithm() == Algorithm::Lockout && limit.units(claim.cost) <= limit.capacity()
    };
    is_open(claim.cost, usage, now)
        && !claim.policy.is_blocked()
        && claim
            .policy
            .limits()
            .iter()
            .all(|limit| can_trip(limit) || has_room(limit, claim.cost, usage, now))
}

/// The outcome of a claim that is not charged. If `may_lock`, it trips the lockouts that are full.
fn deny(claim: &Demand<'_>, usage: &mut impl Usage, now: Now, may_lock: bool) -> Outcome {
    let trips_lockout = only_lockouts_object(claim, usage, now);
    let started_lock = may_lock && trips_lockout && trip_lockouts(claim, usage, now);
    let denial = forecast(claim.policy, claim.cost, usage, now, Backlog::default());
    denial.map_or(Outcome::Untouched, |denial| {
        Outcome::Denied(Denial { trips_lockout, started_lock, ..denial })
    })
}

/// Locks the key under each limit that has no room, and says whether there was one.
fn trip_lockouts(claim: &Demand<'_>, usage: &mut impl Usage, now: Now) -> bool {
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
pub(crate) fn hopeless(policy: &impl Terms, cost: u64) -> Option<Reason> {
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
    policy: &impl Terms,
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
        wait_us: wait_us.max(closed_us),
        status,
        closed_us,
        worth_waiting: locked_us == 0,
        ..Denial::outright(reason)
    })
}

#[inline(always)]
fn statuses(policy: &impl Terms, usage: &impl Usage, now: Now) -> impl Iterator<Item = Status> {
    policy.limits().iter().map(move |limit| Status::of(limit, usage.read(limit, now, 0)))
}

/// The status of the limit with the least left.
#[inline(always)]
fn tightest(policy: &impl Terms, usage: &impl Usage, now: Now) -> Status {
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
