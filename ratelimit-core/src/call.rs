//! One call, from its keys to its answer: key, rule and policy, store, then permit or refusal.
//!
//! A call that needs no waiting, for a turn or for a shared store, is decided here with nothing
//! allocated. Any other goes on in [`pending`].

mod entered;
mod grant;
mod pending;
mod step;
pub(crate) mod ticket;

use std::sync::atomic::Ordering;

use ratelimit_policy::Policy;

pub use self::entered::Entered;
pub(crate) use self::grant::{Borrowed, One};
pub use self::grant::{Grant, Permits, Slots};
pub(crate) use self::step::{Rest, Step};
use self::ticket::{InLane, Tickets};
use crate::key::{KeyText, Request};
use crate::limiter::Inner;
use crate::rules::{ActiveRule, Ledger, Snapshot, explain_missing};
use crate::store::memory::{self, Held, Ticket};
use crate::store::{Claim, Denial, Outcome, Place, Proof, denials};
use crate::{Limiter, Permit, RateLimited, Reason, Status, observe, watch};

/// Decides a call if that can be done at once. A request of `None` is a key that was skipped.
///
/// Each branch calls `then`, so that a permit is written once, where it is to stay.
#[inline(always)]
pub(crate) fn begin<'a, G: Grant<'a, N>, const N: usize, T>(
    limiter: &'a Limiter,
    requests: &[Option<Request<'_>>; N],
    then: impl FnOnce(Step<G::Output>) -> T,
) -> T {
    let tickets = ticket::lanes(Some(limiter), requests).and_then(|keys| ticket::from_lanes(&keys));
    let Some(tickets) = tickets.or_else(|| ticket::from_rules(limiter, requests)) else {
        return then(decide_in_full::<G, N>(limiter, requests));
    };
    match memory::express(&tickets) {
        Ok(mut held) => grant::<G, N, T>(limiter, &tickets, &mut held, then),
        Err(mut held) => then(conclude::<G, N>(limiter, requests, &{ tickets }, &mut held)),
    }
}

/// Where [`passes`] has left a call that it did not finish.
pub(crate) enum Attempt<'a, const N: usize> {
    /// A key has no open lane or has waiters to go behind, the thread has a default limiter of its
    /// own, or a layer is watching for headers.
    NotMade,
    /// It has slots to be given.
    Charged(Tickets<'a, N>, Held<'a, N>),
    Uncharged(Tickets<'a, N>, Held<'a, N>),
}

/// The start of [`begin`], which is all that most calls of an annotated function run: whether
/// the call passes by its sites' lanes, with nothing to hold.
#[inline(always)]
pub(crate) fn passes<'a, const N: usize>(
    keys: &[Option<InLane<'a>>; N],
    attempt: &mut Attempt<'a, N>,
) -> bool {
    let Some(tickets) = ticket::from_lanes(keys) else { return false };
    let unfinished = match memory::express(&tickets) {
        Ok(held) if tickets.iter().flatten().any(|ticket| ticket.shape.has_slots()) => {
            Attempt::Charged(tickets, held)
        }
        Ok(held) => {
            drop(held);
            observe::admitted(&tickets);
            return true;
        }
        Err(held) => Attempt::Uncharged(tickets, held),
    };
    std::mem::forget(std::mem::replace(attempt, unfinished));
    false
}

/// Answers a call that has tickets, but was not charged at once.
#[inline(never)]
pub(crate) fn conclude<'a, 'b, G: Grant<'a, N>, const N: usize>(
    limiter: &'a Limiter,
    requests: &[Option<Request<'_>>; N],
    tickets: &Tickets<'b, N>,
    held: &mut Held<'b, N>,
) -> Step<G::Output> {
    let mut denial = None;
    if held.conclude(tickets, &mut denial) {
        return grant::<G, N, _>(limiter, tickets, held, |step| step);
    }
    let (Some(denial), [Some(ticket)], [Some(request @ Request { wait_us: 0, .. })]) =
        (&denial, &tickets[..], &requests[..])
    else {
        return decide_in_full::<G, N>(limiter, requests);
    };
    observe::refused(&limiter.inner, ticket.ledger, request.key, denial);
    refused_by(ticket.ledger, ticket.shape.policy(), request, 0, denial, |limited| Step::Done(Err(limited)))
}

/// Lets go of the keys of a call that has been charged, and gives `then` what it is handed.
#[inline(always)]
pub(crate) fn grant<'a, G: Grant<'a, N>, const N: usize, T>(
    limiter: &'a Limiter,
    tickets: &Tickets<'_, N>,
    held: &mut Held<'_, N>,
    then: impl FnOnce(Step<G::Output>) -> T,
) -> T {
    #[inline(never)]
    fn note(ticket: Ticket<'_>, proof: Proof) {
        watch::note(ticket.ledger, ticket.shape.policy(), proof.receipt().status);
    }

    for position in (0..N).filter(|_| watch::is_on()) {
        if let Some(ticket) = tickets[position]
            && let Some(proof) = held.proof(position, ticket.shape)
        {
            note(ticket, proof);
        }
    }
    // Nothing below unwinds, but with a destructor to run if it did, this would be built apart and copied.
    let granted = std::mem::ManuallyDrop::new(then(Step::Done(Ok(G::from_held(limiter, tickets, held)))));
    held.release();
    observe::admitted(tickets);
    std::mem::ManuallyDrop::into_inner(granted)
}

/// Fills in `claims`, unless the call is misconfigured, repeats a key, or has a queue to wait for.
fn claim_at_once<'a>(
    inner: &'a Inner,
    snapshot: &'a Snapshot,
    requests: &[Option<Request<'_>>],
    claims: &mut [Option<Claim<'a>>],
) -> bool {
    for (position, request) in requests.iter().enumerate() {
        match request.as_ref().map(|request| resolve(inner, snapshot, request)) {
            None => {}
            Some(Ok(claim))
                if claim.ledger.waiters.load(Ordering::Relaxed) == 0
                    && first_naming(&claims[..position], &claim).is_none() =>
            {
                claims[position] = Some(claim)
            }
            Some(_) => return false,
        }
    }
    true
}

#[inline(never)]
fn decide_in_full<'a, G: Grant<'a, N>, const N: usize>(
    limiter: &'a Limiter,
    requests: &[Option<Request<'_>>; N],
) -> Step<G::Output> {
    let inner = &*limiter.inner;
    inner.rules.with(|snapshot| {
        let (mut claims, mut outcomes) = ([None; N], [const { Outcome::Untouched }; N]);
        if claim_at_once(inner, snapshot, requests, &mut claims)
            && let Some(admitted) = inner.decide_at_once(&claims, &mut outcomes)
        {
            if admitted {
                observe::decided(inner, true, &claims, requests, &outcomes);
                report_admitted(inner, &claims, &outcomes);
                return Step::Done(Ok(G::from_permits(std::array::from_fn(|position| {
                    match &claims[position] {
                        Some(claim) => Permit::new(
                            limiter,
                            claim,
                            (std::mem::take(&mut outcomes[position]), Place::Memory),
                            claim.cost,
                            true,
                        ),
                        None => Permit::free(Status::UNLIMITED),
                    }
                }))));
            }
            if patience_us(requests, &outcomes).is_none() {
                observe::decided(inner, false, &claims, requests, &outcomes);
                return Step::Done(Err(refusal(&claims, requests, &outcomes)));
            }
        }
        pending::start(limiter, requests, G::KEEPS_PERMITS, G::from_list)
    })
}

/// Finds a key's rule and policy. The error holds the rule if it exists but has no single policy.
#[inline(always)]
pub(crate) fn resolve<'a>(
    inner: &'a Inner,
    snapshot: &'a Snapshot,
    request: &Request<'_>,
) -> Result<Claim<'a>, Option<&'a ActiveRule>> {
    let rule = snapshot.rule_of(request.key, &inner.rules.ledgers).ok_or(None)?;
    let print = request.fingerprint(&rule.name, rule.print);
    let policy = rule.policy_for(print, request.tier, &inner.reporter).ok_or(Some(rule))?;
    Ok(Claim { rule, ledger: inner.rules.ledgers.get(rule.ledger), print, policy, cost: request.cost })
}

/// The position of the claim that is on the same key as `claim`.
fn first_naming(claims: &[Option<Claim<'_>>], claim: &Claim<'_>) -> Option<usize> {
    claims.iter().position(|other| {
        other
            .as_ref()
            .is_some_and(|other| other.print == claim.print && other.rule.ledger == claim.rule.ledger)
    })
}

/// How long a refused call may wait: the least that any refusing key allows, if all of them do.
fn patience_us(requests: &[Option<Request<'_>>], outcomes: &[Outcome]) -> Option<u64> {
    let allowed_us = |(position, denial): (usize, &Denial)| match &requests[position] {
        Some(request) if denial.worth_waiting => request.wait_us,
        _ => 0,
    };
    denials(outcomes).map(allowed_us).min().filter(|&us| us > 0)
}

fn report_admitted(inner: &Inner, claims: &[Option<Claim<'_>>], outcomes: &[Outcome]) {
    for (claim, outcome) in claims.iter().zip(outcomes) {
        match (claim, outcome) {
            (Some(claim), Outcome::Denied(denial)) => inner.reporter.shadow_refusal(&claim.rule.name, denial),
            (Some(claim), Outcome::Charged(receipt))
                if watch::is_on() && claim.is_counted() && !claim.rule.is_shadow() =>
            {
                watch::note(claim.ledger, claim.policy, receipt.status)
            }
            _ => {}
        }
    }
}

/// The topmost refusing key's answer, with the time at which every key would pass.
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
    refused_by(claim.ledger, claim.policy, request, position, &Denial { wait_us, ..*denial }, |limited| {
        limited
    })
}

/// Gives the refusal to `then`, which can so have it written in place.
#[inline(always)]
fn refused_by<T>(
    ledger: &Ledger,
    policy: &Policy,
    request: &Request<'_>,
    position: usize,
    denial: &Denial,
    then: impl FnOnce(RateLimited) -> T,
) -> T {
    if watch::is_on() {
        watch::note_refusal(ledger, policy, *denial);
    }
    let rule = &ledger.rule;
    KeyText::under_rule(
        request.key,
        rule,
        #[inline(always)]
        |key| then(RateLimited::new(key, rule.len(), position, denial)),
    )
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
    let denial = Denial::outright(Reason::Misconfigured);
    let ledger = rule.map(|rule| &**inner.rules.ledgers.get(rule.ledger));
    observe::refused_under(inner, ledger, &name, request.key, &denial);
    RateLimited::new(KeyText::new(request.key), name.len(), position, &denial)
}
