//! Where a call says how it ended, to the metrics and to the hook. No key may be held meanwhile.

use crate::key::{KeyRef, Request};
use crate::limiter::Inner;
use crate::meters::{self, Decision};
use crate::rules::Ledger;
use crate::store::memory::Ticket;
use crate::store::{Claim, Denial, Outcome, Place, Verdict, denials};
use crate::{Event, EventKind, Reason};

#[inline(always)]
fn is_observed(inner: &Inner) -> bool {
    inner.hook.is_some() || meters::may_record()
}

/// A call has been admitted the express way.
#[inline(always)]
pub(crate) fn admitted<const N: usize>(tickets: &[Option<Ticket<'_>>; N]) {
    #[cold]
    #[inline(never)]
    fn count(ledger: &Ledger) {
        meters::decided(Some(ledger), Decision::Admitted, false);
    }
    if meters::may_record() {
        tickets.iter().flatten().for_each(|ticket| count(ticket.ledger));
    }
}

/// A call's only key has refused it in memory, and started no lock.
#[inline(always)]
pub(crate) fn refused(inner: &Inner, ledger: &Ledger, key: KeyRef<'_>, denial: &Denial) {
    if is_observed(inner) {
        refused_under(inner, Some(ledger), &ledger.rule, key, denial);
    }
}

/// [`refused`] for a key whose `rule` may be no more than the start of its text, with no ledger.
#[cold]
pub(crate) fn refused_under(
    inner: &Inner,
    ledger: Option<&Ledger>,
    rule: &str,
    key: KeyRef<'_>,
    denial: &Denial,
) {
    let Denial { reason, wait_us, .. } = *denial;
    meters::decided(ledger, Decision::Refused(reason), false);
    Event { kind: EventKind::Refused, rule, key, reason, wait_us, degraded: false }.deliver(inner);
}

/// A call has been decided without waiting. The slices run in parallel.
#[inline(always)]
pub(crate) fn decided(
    inner: &Inner,
    admitted: bool,
    claims: &[Option<Claim<'_>>],
    requests: &[Option<Request<'_>>],
    outcomes: &[Outcome],
) {
    if is_observed(inner) {
        tell_of_each_key(inner, admitted, claims, requests, outcomes, &[]);
    }
}

/// A call that may have waited has had its last verdict.
pub(crate) fn verdict(
    inner: &Inner,
    claims: &[Option<Claim<'_>>],
    requests: &[Option<Request<'_>>],
    verdict: &Verdict,
) {
    if is_observed(inner) {
        tell_of_each_key(inner, verdict.admitted, claims, requests, &verdict.outcomes, &verdict.places);
    }
}

#[cold]
fn tell_of_each_key(
    inner: &Inner,
    admitted: bool,
    claims: &[Option<Claim<'_>>],
    requests: &[Option<Request<'_>>],
    outcomes: &[Outcome],
    places: &[Place],
) {
    let mut topmost = None;
    for (position, ((claim, request), outcome)) in claims.iter().zip(requests).zip(outcomes).enumerate() {
        let (Some(Claim { ledger, .. }), Some(Request { key, .. })) = (*claim, *request) else { continue };
        let degraded = places.get(position).is_some_and(Place::is_degraded);
        let Outcome::Denied(Denial { reason, wait_us, closed_us, started_lock, .. }) = *outcome else {
            if admitted {
                meters::decided(Some(ledger), Decision::Admitted, degraded);
            }
            continue;
        };
        let event = |kind| Event { kind, rule: &ledger.rule, key, reason, wait_us, degraded };
        if admitted {
            meters::decided(Some(ledger), Decision::ShadowRefused, degraded);
            event(EventKind::ShadowRefused).deliver(inner);
        } else {
            meters::decided(Some(ledger), Decision::Refused(reason), degraded);
            if started_lock {
                locked(inner, ledger, key, closed_us, degraded);
            }
            topmost.get_or_insert(event(EventKind::Refused));
        }
    }
    if let Some((event, wait_us)) = topmost.zip(denials(outcomes).map(|(_, denial)| denial.wait_us).max()) {
        Event { wait_us, ..event }.deliver(inner);
    }
}

/// A key has been locked for `wait_us`.
pub(crate) fn locked(inner: &Inner, ledger: &Ledger, key: KeyRef<'_>, wait_us: u64, degraded: bool) {
    meters::locked(ledger);
    let (kind, reason) = (EventKind::Locked, Reason::LockedOut);
    Event { kind, rule: &ledger.rule, key, reason, wait_us, degraded }.deliver(inner);
}
