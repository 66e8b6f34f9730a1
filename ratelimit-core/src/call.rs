//! One call, from its keys to its answer: key, rule and policy, store, then permit or refusal.
//!
//! A call that needs no waiting, for a turn or for a shared store, is decided here with nothing
//! allocated. Any other goes on in [`pending`].

mod grant;
mod pending;
mod step;

use std::sync::atomic::Ordering;

pub(crate) use self::grant::{Borrowed, One, Receipted};
pub use self::grant::{Grant, Permits, Slots};
pub use self::step::Step;
use crate::key::{KeyText, Request};
use crate::limiter::Inner;
use crate::rules::{ActiveRule, Snapshot, explain_missing};
use crate::store::memory::{self, Seat};
use crate::store::{Claim, Denial, Outcome};
use crate::{Limiter, RateLimited, Reason, watch};

/// Decides a call if that can be done at once. A request of `None` is a key that was skipped.
#[inline(always)]
pub(crate) fn begin<'a, G: Grant<'a, N>, const N: usize>(
    limiter: &'a Limiter,
    requests: &[Option<Request<'_>>; N],
) -> Step<G::Output> {
    let inner = &*limiter.inner;
    inner.rules.with(
        #[inline(always)]
        |snapshot| {
            let mut claims = [None; N];
            let mut is_immediate = inner.store.is_local();
            for position in 0..N {
                let Some(request) = &requests[position] else { continue };
                let claim = match resolve(inner, snapshot, request) {
                    Ok(claim) => claim,
                    Err(rule) => return Step::Done(Err(misconfigured(inner, rule, request, position))),
                };
                is_immediate &= claim.ledger.waiters.load(Ordering::Relaxed) == 0
                    && first_naming(&claims[..position], &claim).is_none();
                claims[position] = Some(claim);
            }
            if is_immediate {
                let mut seats = [const { Seat::Empty }; N];
                let mut outcomes = [const { Outcome::Untouched }; N];
                if memory::decide(&claims, &mut seats, &mut outcomes, &inner.clock, G::RECEIPTS, false) {
                    report_admitted(inner, &claims, &outcomes);
                    return Step::Done(Ok(G::grant(limiter, &claims, &mut outcomes)));
                }
                if patience_us(requests, &outcomes).is_none() {
                    return Step::Done(Err(refusal(&claims, requests, &outcomes)));
                }
            }
            pending::start(limiter, requests, G::from_permits)
        },
    )
}

/// Finds a key's rule and policy. The error holds the rule if it exists but has no single policy.
#[inline(always)]
pub(crate) fn resolve<'a>(
    inner: &'a Inner,
    snapshot: &'a Snapshot,
    request: &Request<'_>,
) -> Result<Claim<'a>, Option<&'a ActiveRule>> {
    let rule = snapshot.rule_of(request.key, &inner.rules.ledgers).ok_or(None)?;
    let print = request.key.fingerprint(&rule.name, rule.print);
    let policy = rule.policy_for(print, request.tier, &inner.reporter).ok_or(Some(rule))?;
    Ok(Claim { rule, ledger: inner.rules.ledgers.get(rule.ledger), print, policy, cost: request.cost })
}

/// The position of the claim that is on the same key as `claim`.
#[inline(always)]
fn first_naming(claims: &[Option<Claim<'_>>], claim: &Claim<'_>) -> Option<usize> {
    claims.iter().position(|other| {
        other
            .as_ref()
            .is_some_and(|other| other.print == claim.print && other.rule.ledger == claim.rule.ledger)
    })
}

#[inline(always)]
fn denials(outcomes: &[Outcome]) -> impl Iterator<Item = (usize, &Denial)> {
    outcomes.iter().enumerate().filter_map(|(position, outcome)| match outcome {
        Outcome::Denied(denial) => Some((position, denial)),
        _ => None,
    })
}

/// How long a refused call may wait: the least that any refusing key allows, if all of them do.
#[inline(always)]
fn patience_us(requests: &[Option<Request<'_>>], outcomes: &[Outcome]) -> Option<u64> {
    let allowed_us = |(position, denial): (usize, &Denial)| match &requests[position] {
        Some(request) if denial.worth_waiting => request.wait_us,
        _ => 0,
    };
    denials(outcomes).map(allowed_us).min().filter(|&us| us > 0)
}

#[inline(always)]
fn report_admitted(inner: &Inner, claims: &[Option<Claim<'_>>], outcomes: &[Outcome]) {
    for (claim, outcome) in claims.iter().zip(outcomes) {
        match (claim, outcome) {
            (Some(claim), Outcome::Denied(denial)) => inner.reporter.shadow_refusal(&claim.rule.name, denial),
            (Some(claim), Outcome::Receipted(receipt)) if watch::is_on() => {
                watch::note(claim, receipt.status)
            }
            _ => {}
        }
    }
}

/// The topmost refusing key's answer, with the time at which every key would pass.
#[inline(always)]
fn refusal(
    claims: &[Option<Claim<'_>>],
    requests: &[Option<Request<'_>>],
    outcomes: &[Outcome],
) -> RateLimited {
    let wait_us = denials(outcomes).map(|(_, denial)| denial.wait_us).max().unwrap_or(0);
    let topmost = denials(outcomes).find_map(|(position, denial)| {
        Some((position, denial, claims[position].as_ref()?, requests[position].as_ref()?))
    });
    let Some((position, denial, claim, request)) = topmost else {
        unreachable!("a store refuses a call only by denying one of its claims");
    };
    let rule = &claim.rule.name;
    let denial = Denial { wait_us, ..*denial };
    if watch::is_on() {
        watch::note_refusal(claim, denial);
    }
    RateLimited::new(KeyText::under_rule(request.key, rule), rule.len(), position, &denial)
}

#[cold]
fn misconfigured(
    inner: &Inner,
    rule: Option<&ActiveRule>,
    request: &Request<'_>,
    position: usize,
) -> RateLimited {
    let name = rule.map_or_else(|| request.key.fallback_rule(), |rule| rule.name.as_str().into());
    inner.reporter.misconfigured(&name, || explain_missing(&name, request.key.site()));
    RateLimited::new(
        KeyText::new(request.key),
        name.len(),
        position,
        &Denial::outright(Reason::Misconfigured),
    )
}
