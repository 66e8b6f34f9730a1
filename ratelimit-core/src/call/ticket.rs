//! Finds what a call needs to take the express way: from its sites' lanes, or else from the rules.

use std::sync::atomic::Ordering;

use super::resolve;
use crate::key::{Fingerprint, Request};
use crate::rules::Lane;
use crate::store::is_positive;
use crate::store::memory::{Shape, Ticket};
use crate::{Limiter, current};

/// One for each key that was not skipped, all under one version of the rules.
pub(crate) type Tickets<'a, const N: usize> = [Option<Ticket<'a>>; N];

/// A key in its site's lane.
#[derive(Clone, Copy)]
pub(crate) struct InLane<'a> {
    pub(crate) lane: &'a Lane,
    pub(crate) print: Fingerprint,
    pub(crate) cost: u64,
}

/// Applies `find` to each item that is there, unless it fails for one.
#[inline(always)]
fn each<T, U: Copy, const N: usize>(
    items: &[Option<T>; N],
    find: impl Fn(&T) -> Option<U>,
) -> Option<[Option<U>; N]> {
    let mut found = [None; N];
    for position in 0..N {
        if let Some(item) = &items[position] {
            found[position] = Some(find(item)?);
        }
    }
    Some(found)
}

/// The lanes of `limiter`, or with none, those of the process's default.
#[inline(always)]
pub(crate) fn lanes<'a, const N: usize>(
    limiter: Option<&'a Limiter>,
    requests: &[Option<Request<'_>>; N],
) -> Option<[Option<InLane<'a>>; N]> {
    each(
        requests,
        #[inline(always)]
        |request| {
            let site = request.lane?;
            let lane = match limiter {
                Some(limiter) => limiter.inner.rules.lanes.get(site),
                None => site.default_lane.get(),
            };
            Some(InLane { lane: lane?, print: request.print, cost: request.cost })
        },
    )
}

#[inline(always)]
fn unless_queued(ticket: Ticket<'_>) -> Option<Ticket<'_>> {
    (ticket.ledger.waiters.load(Ordering::Relaxed) == 0).then_some(ticket)
}

#[inline(always)]
pub(super) fn from_lanes<'a, const N: usize>(keys: &[Option<InLane<'a>>; N]) -> Option<Tickets<'a, N>> {
    let tickets = each(
        keys,
        #[inline(always)]
        |&InLane { lane, print, cost }| {
            unless_queued(Ticket { ledger: &lane.ledger, print, shape: lane.shape_for(print)?, cost })
        },
    )?;
    // The rules may have changed, and the later lanes reopened, since the earlier ones were read.
    for position in 0..N.saturating_sub(1) {
        if let (Some(key), Some(ticket)) = (&keys[position], &tickets[position])
            && key.lane.shape_for(key.print) != Some(ticket.shape)
        {
            return None;
        }
    }
    Some(tickets)
}

/// Also opens each site's lane, if the answer holds for its other keys.
#[inline(always)]
pub(super) fn from_rules<'a, const N: usize>(
    limiter: &'a Limiter,
    requests: &[Option<Request<'_>>; N],
) -> Option<Tickets<'a, N>> {
    let inner = Some(&*limiter.inner).filter(|inner| inner.store.is_local())?;
    let version = inner.rules.version();
    inner.rules.if_cached(version, |snapshot| {
        each(requests, |request| {
            let claim = resolve(inner, snapshot, request).ok()?;
            if claim.rule.is_shadow() || !is_positive(claim.cost) {
                return None;
            }
            let ledger = inner.rules.ledgers.get(claim.rule.ledger);
            let is_base = claim.rule.policy.as_ref().is_some_and(|base| std::ptr::eq(base, claim.policy));
            let shape = if is_base { claim.rule.shape() } else { Shape::of(claim.policy) }?;
            if is_base && let Some(site) = request.lane {
                inner.rules.lanes.open(site, version, claim.rule, ledger);
                if let Some(lane) =
                    current::if_installed(limiter).and_then(|own| own.inner.rules.lanes.get(site))
                {
                    site.default_lane.get_or_init(|| lane);
                }
            }
            unless_queued(Ticket { ledger, print: claim.print, shape, cost: claim.cost })
        })
    })
}
