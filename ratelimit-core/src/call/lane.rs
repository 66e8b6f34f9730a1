//! Remembers each site's rule and policy, so that most calls need not consult the rules at all.

use std::num::NonZeroU16;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::resolve;
use crate::key::{Fingerprint, KeyRef, Request, Site};
use crate::limiter::Inner;
use crate::rules::Ledger;
use crate::store::memory::{Shape, Ticket};
use crate::store::{Claim, NEGATIVE_COST};

/// What [`resolve`] last said of one site's keys that have no tier or policy of their own.
#[derive(Default)]
pub(crate) struct Lane {
    /// The version of the rules that said it, above the 16 bits of the policy's [`Shape`].
    word: AtomicU64,
    /// If the site later takes another rule, its lane stays shut.
    ledger: OnceLock<Arc<Ledger>>,
    /// A Bloom filter of the subjects that have, or once had, a policy of their own.
    overridden: OnceLock<Box<[AtomicU64; FILTER_WORDS]>>,
}

const FILTER_WORDS: usize = 4096;

/// Lanes for sites that are made at run time, as a layer's are. Any more do without.
const LATE_SITES: usize = 128;

/// One lane for each site.
pub(crate) fn lanes() -> Box<[Lane]> {
    (0..Site::all().len() + LATE_SITES).map(|_| Lane::default()).collect()
}

/// A word of the filter, and two bits in it.
#[inline(always)]
fn filter_bits(print: Fingerprint) -> (usize, u64) {
    ((print.high >> 12) as usize % FILTER_WORDS, 1 << (print.high % 64) | 1 << (print.high / 64 % 64))
}

impl Lane {
    #[inline(always)]
    fn get(&self, version: u64, print: Fingerprint) -> Option<(&Ledger, Shape)> {
        let word = self.word.load(Ordering::Acquire);
        let shape = NonZeroU16::new(word as u16).filter(|_| word >> 16 == version)?;
        if let Some(filter) = self.overridden.get()
            && let (index, bits) = filter_bits(print)
            && filter[index].load(Ordering::Relaxed) & bits == bits
        {
            return None;
        }
        Some((self.ledger.get()?, Shape(shape)))
    }

    fn open(&self, inner: &Inner, version: u64, claim: &Claim<'_>, shape: Shape) {
        let ledger = inner.rules.ledgers.get(claim.rule.ledger);
        if self.word.load(Ordering::Relaxed) >> 16 >= version
            || !Arc::ptr_eq(self.ledger.get_or_init(|| Arc::clone(ledger)), ledger)
        {
            return;
        }
        for (index, bits) in claim.rule.overridden_subjects().map(filter_bits) {
            let filter =
                self.overridden.get_or_init(|| Box::new([const { AtomicU64::new(0) }; FILTER_WORDS]));
            filter[index].fetch_or(bits, Ordering::Relaxed);
        }
        self.word.fetch_max(version << 16 | u64::from(shape.0.get()), Ordering::Release);
    }
}

/// A request as a lane takes it. Made in the annotated function, where its form is a constant.
#[derive(Clone, Copy)]
pub(crate) struct Hashed {
    site: usize,
    print: Fingerprint,
    cost: u64,
}

impl Hashed {
    /// `None` for plain text, a tier, or a cost that is 0 or negative.
    #[inline(always)]
    pub(crate) fn new(request: &Request<'_>) -> Option<Self> {
        let site = request.key.site().filter(|_| request.tier.is_none() && is_positive(request.cost))?;
        let prepared = site.if_prepared()?;
        let print = match request.key {
            KeyRef::Values(_, values) => prepared.fingerprint(site, values),
            key => key.fingerprint("", Fingerprint::default()),
        };
        Some(Self { site: prepared.index, print, cost: request.cost })
    }

    /// The ticket under `version` of the rules, if the site's lane is open.
    #[inline(always)]
    pub(super) fn ticket(self, inner: &Inner, version: u64) -> Option<Ticket<'_>> {
        let (ledger, shape) = inner.lanes.get(self.site)?.get(version, self.print)?;
        unless_queued(Ticket { ledger, print: self.print, shape, cost: self.cost })
    }
}

#[inline(always)]
fn is_positive(cost: u64) -> bool {
    (1..NEGATIVE_COST).contains(&cost)
}

#[inline(always)]
fn unless_queued(ticket: Ticket<'_>) -> Option<Ticket<'_>> {
    (ticket.ledger.waiters.load(Ordering::Relaxed) == 0).then_some(ticket)
}

/// The request's ticket under `version` of the rules, if it can take the express way.
#[inline(always)]
pub(super) fn ticket<'a>(inner: &'a Inner, version: u64, request: &Request<'_>) -> Option<Ticket<'a>> {
    match Hashed::new(request).and_then(|hashed| hashed.ticket(inner, version)) {
        Some(ticket) => Some(ticket),
        None => look_up(inner, version, request),
    }
}

/// Asks the rules, and opens the site's lane if the answer holds for its other keys.
#[inline(never)]
fn look_up<'a>(inner: &'a Inner, version: u64, request: &Request<'_>) -> Option<Ticket<'a>> {
    if !inner.store.is_local() || !is_positive(request.cost) {
        return None;
    }
    inner.rules.if_cached(version, |snapshot| {
        let claim = resolve(inner, snapshot, request).ok()?;
        let is_plain = claim.policy.slots() == 0 && !claim.rule.is_shadow();
        let shape = Shape::of(claim.policy.sole_limit().filter(|_| is_plain)?)?;
        if claim.rule.policy.as_ref().is_some_and(|base| std::ptr::eq(base, claim.policy))
            && let Some(lane) = request.key.site().and_then(|site| inner.lanes.get(site.prepared().index))
        {
            lane.open(inner, version, &claim, shape);
        }
        unless_queued(Ticket {
            ledger: inner.rules.ledgers.get(claim.rule.ledger),
            print: claim.print,
            shape,
            cost: claim.cost,
        })
    })
}
