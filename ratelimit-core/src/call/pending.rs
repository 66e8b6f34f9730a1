//! A call that may have to wait: for its turn, or for a shared store.

use std::borrow::Cow;

use smallvec::{SmallVec, smallvec};

use super::{Rest, Step, first_naming, misconfigured, patience_us, refusal, report_admitted, resolve};
use crate::algorithm::NEVER;
use crate::key::{AsKey, Request};
use crate::limiter::Inner;
use crate::queue::Waiter;
use crate::rules::Snapshot;
use crate::store::decision::Backlog;
use crate::store::{Claim, Denial, NEGATIVE_COST, Outcome, Place, Verdict, decision, denials};
use crate::{Key, Limiter, Permit, RateLimited, Status, current, observe};

#[inline(never)]
pub(super) fn start<T>(
    limiter: &Limiter,
    requests: &[Option<Request<'_>>],
    keeps_permits: bool,
    grant: fn(Vec<Permit<'static>>) -> T,
) -> Step<T> {
    let keys = requests.iter().map(|request| request.map(Request::to_key)).collect();
    Step::Pending(Rest { future: Box::pin(run(current::keep(limiter), keys, keeps_permits)), grant })
}

/// What the earlier waiters on a claim's key will take, if there are any and the claim is counted.
fn backlog(waiter: &Waiter<'_>, claim: &Claim<'_>) -> Option<Backlog> {
    claim.is_counted().then(|| waiter.ahead(claim))?
}

/// A call's claims under one snapshot of the rules.
struct Plan<'a> {
    requests: &'a [Option<Request<'a>>],
    /// A key that is named again is claimed once, at its first position, for the sum of its costs.
    claims: SmallVec<[Option<Claim<'a>>; 2]>,
    /// For each request, the position of its claim.
    owners: SmallVec<[usize; 2]>,
}

impl<'a> Plan<'a> {
    fn new(
        inner: &'a Inner,
        snapshot: &'a Snapshot,
        requests: &'a [Option<Request<'a>>],
    ) -> Result<Self, RateLimited> {
        let mut plan =
            Self { requests, claims: smallvec![None; requests.len()], owners: (0..requests.len()).collect() };
        for (position, request) in requests.iter().enumerate() {
            let Some(request) = request else { continue };
            let claim = resolve(inner, snapshot, request)
                .map_err(|rule| misconfigured(inner, rule, request, position))?;
            let owner = first_naming(&plan.claims, &claim).unwrap_or(position);
            plan.owners[position] = owner;
            match &mut plan.claims[owner] {
                Some(first) if first.cost.max(claim.cost) == NEGATIVE_COST => first.cost = NEGATIVE_COST,
                Some(first) => first.cost = first.cost.saturating_add(claim.cost).min(NEGATIVE_COST - 1),
                vacant => *vacant = Some(claim),
            }
        }
        Ok(plan)
    }

    fn enforced(&self) -> impl Iterator<Item = (usize, &Claim<'a>, &Request<'a>)> {
        let pairs = self.claims.iter().zip(self.requests).enumerate();
        pairs.filter_map(|(position, (claim, request))| {
            Some((position, claim.as_ref().filter(|claim| !claim.rule.is_shadow())?, request.as_ref()?))
        })
    }

    fn has_waiters_ahead(&self, waiter: &Waiter<'_>) -> bool {
        self.enforced().any(|(_, claim, _)| backlog(waiter, claim).is_some())
    }

    /// How the call stands behind the waiters that came before it; `None` if it may be decided now.
    ///
    /// A call that the store has room for even after them keeps its place only while it may wait.
    async fn forecast(&self, inner: &Inner, waiter: &Waiter<'_>) -> Option<Verdict> {
        let mut verdict = Verdict { admitted: false, ..Verdict::pending(self.claims.len()) };
        let outcomes = &mut verdict.outcomes;
        for (position, claim, request) in self.enforced() {
            let ahead = backlog(waiter, claim);
            // Without an answer from the store, the queue alone is reason enough to hold back.
            let (entry, now) = inner
                .peek(claim, request.key)
                .await
                .unwrap_or_else(|_| (Default::default(), inner.clock.now()));
            let in_line = (ahead.is_some() && waiter.waited_us() < request.wait_us)
                .then(|| Denial::in_line(decision::status(claim.policy, &entry, now)));
            if let Some(denial) =
                decision::forecast(claim.policy, claim.cost, &entry, now, ahead.unwrap_or_default())
                    .or(in_line)
            {
                outcomes[position] = Outcome::Denied(denial);
            }
        }
        let is_held_back = self.enforced().any(|(position, claim, _)| {
            outcomes[position] != Outcome::Untouched && backlog(waiter, claim).is_some()
        });
        is_held_back.then_some(verdict)
    }

    fn permits(&self, limiter: &Limiter, verdict: &mut Verdict) -> Vec<Permit<'static>> {
        let permit = |(position, request): (usize, &Option<Request<'_>>)| {
            let owner = self.owners[position];
            let (Some(request), Some(claim)) = (request, &self.claims[owner]) else {
                return Permit::free(Status::UNLIMITED);
            };
            let is_first = owner == position;
            let (outcome, place) = (&mut verdict.outcomes[owner], &mut verdict.places[owner]);
            let outcome = if is_first {
                (std::mem::take(outcome), std::mem::replace(place, Place::Memory))
            } else {
                (outcome.clone(), place.clone())
            };
            Permit::new(limiter, claim, outcome, request.cost, is_first).into_owned()
        };
        let mut permits: Vec<_> = self.requests.iter().enumerate().rev().map(permit).collect();
        permits.reverse();
        permits
    }
}

/// Tries the call until it passes, or can no longer pass in time.
///
/// A caller that does not keep permits gets none, unless it has slots to hold.
async fn run(
    limiter: Cow<'static, Limiter>,
    keys: Vec<Option<Key>>,
    keeps_permits: bool,
) -> Result<Vec<Permit<'static>>, RateLimited> {
    let inner = &*limiter.inner;
    let requests: Vec<_> = keys.iter().map(|key| key.as_ref().map(Key::request)).collect();
    let mut waiter = Waiter::new(inner);
    loop {
        let snapshot = inner.rules.current();
        let plan = Plan::new(inner, &snapshot, &requests)?;
        // Boxed, as is waiting, to keep small the future of a call that only asks Redis.
        let forecast = match plan.has_waiters_ahead(&waiter) {
            true => Box::pin(plan.forecast(inner, &waiter)).await,
            false => None,
        };
        let is_behind = forecast.is_some();
        let mut verdict = match forecast {
            Some(verdict) => verdict,
            None => inner.decide(&plan.claims, &requests).await,
        };
        if verdict.admitted {
            observe::verdict(inner, &plan.claims, &requests, &verdict);
            report_admitted(inner, &plan.claims, &verdict.outcomes);
            let has_slots = || plan.claims.iter().flatten().any(|claim| claim.policy.slots() > 0);
            return Ok(if keeps_permits || has_slots() {
                plan.permits(&limiter, &mut verdict)
            } else {
                Vec::new()
            });
        }

        let outcomes = &verdict.outcomes;
        let left_us = patience_us(&requests, outcomes).map(|us| us.saturating_sub(waiter.waited_us()));
        // Only another call's end frees a slot, so that wait is worth whatever time is left.
        let timed_us = |denial: &Denial| Some(denial.wait_us).filter(|&us| us != NEVER);
        let turn_us = denials(outcomes).filter_map(|(_, denial)| timed_us(denial)).max().unwrap_or(0);
        let slowest = denials(outcomes)
            .filter_map(|(position, denial)| Some((plan.claims[position].as_ref()?, denial)))
            .max_by_key(|(claim, denial)| (is_behind && waiter.ahead(claim).is_some(), denial.wait_us));
        if let (Some(left_us), Some((claim, denial))) = (left_us, slowest)
            && left_us > 0
            && turn_us <= left_us
            && Box::pin(waiter.wait(claim, denial.wait_us, left_us, is_behind)).await
        {
            continue;
        }
        observe::verdict(inner, &plan.claims, &requests, &verdict);
        return Err(refusal(&plan.claims, &requests, outcomes));
    }
}
