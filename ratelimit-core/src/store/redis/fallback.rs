//! Decides the keys that Redis could not, as each rule's `on_store_failure` says.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use dashmap::DashMap;

use crate::clock::Clock;
use crate::key::Fingerprint;
use crate::store::decision::Powers;
use crate::store::{Claim, Denial, Outcome, Place, Verdict, memory};
use crate::{OnStoreFailure, Reason, Status};

/// Past this many live locks, more are not remembered.
const MAX_LOCKS: usize = 1 << 17;

pub(super) struct Fallback {
    replicas: NonZeroU32,
    /// When each lock that this process has seen in Redis ends.
    locks: DashMap<Fingerprint, u64, foldhash::fast::RandomState>,
    has_locks: AtomicBool,
    /// Locks seen since those that had ended were last dropped.
    unswept: AtomicUsize,
}

impl Fallback {
    pub(super) fn new(replicas: NonZeroU32) -> Self {
        Self { replicas, locks: DashMap::default(), has_locks: false.into(), unswept: 0.into() }
    }

    pub(super) fn saw_lock(&self, print: Fingerprint, for_us: u64, clock: &Clock) {
        let now_us = clock.now().us;
        if self.unswept.fetch_add(1, Ordering::Relaxed).is_multiple_of(MAX_LOCKS / 8) {
            self.locks.retain(|_, until_us| *until_us > now_us);
        }
        if self.locks.len() < MAX_LOCKS {
            let mut until_us = self.locks.entry(print).or_default();
            *until_us = (*until_us).max(now_us + for_us);
            self.has_locks.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn saw_no_lock(&self, print: Fingerprint) {
        if self.has_locks.load(Ordering::Relaxed) {
            self.locks.remove(&print);
        }
    }

    fn denial(&self, claim: &Claim<'_>, clock: &Clock) -> Option<Denial> {
        match claim.rule.on_store_failure {
            OnStoreFailure::Allow => None,
            OnStoreFailure::Refuse => Some(Denial::outright(Reason::StoreUnavailable)),
            OnStoreFailure::Local => {
                let wait_us =
                    self.locks.get(&claim.print)?.checked_sub(clock.now().us).filter(|&us| us > 0)?;
                let status = Status {
                    limit: claim.policy.limits().first()?.capacity(),
                    remaining: 0,
                    reset_us: wait_us,
                };
                Some(Denial { wait_us, status, ..Denial::outright(Reason::LockedOut) })
            }
        }
    }

    /// Adds the claims at `positions` to `verdict`, which says whether the other keys have passed.
    pub(super) fn decide(
        &self,
        claims: &[Option<Claim<'_>>],
        positions: &[usize],
        clock: &Clock,
        verdict: &mut Verdict,
    ) {
        let mut shares = vec![None; claims.len()];
        for (position, claim) in
            positions.iter().filter_map(|&position| Some((position, claims[position].as_ref()?)))
        {
            verdict.places[position] = Place::Fallback(None);
            match self.denial(claim, clock) {
                Some(denial) => verdict.deny(position, claim, denial),
                None if claim.rule.on_store_failure == OnStoreFailure::Local => {
                    shares[position] = Some(claim.policy.share(self.replicas, claim.cost))
                }
                None => {}
            }
        }
        let local: Vec<_> = claims
            .iter()
            .zip(&shares)
            .map(|(claim, share)| Some(Claim { policy: share.as_ref()?, ..(*claim)? }))
            .collect();
        let mut outcomes = vec![Outcome::Untouched; claims.len()];
        verdict.admitted = memory::decide(&local, &mut outcomes, clock, Powers::all_if(verdict.admitted));
        for (position, (share, outcome)) in shares.into_iter().zip(outcomes).enumerate() {
            if let Some(share) = share {
                (verdict.places[position], verdict.outcomes[position]) =
                    (Place::Fallback(Some(share.into())), outcome);
            }
        }
    }
}
