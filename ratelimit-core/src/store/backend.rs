//! The choice of store, and what is done the same way for each.

use super::decision::Powers;
use super::entry::Entry;
#[cfg(feature = "redis")]
use super::redis::Redis;
use super::{Adjustment, Claim, Outcome, Place, Verdict, memory};
use crate::clock::Now;
use crate::key::{Fingerprint, KeyRef, Request};
use crate::limiter::Inner;
use crate::rules::Ledger;
use crate::{Error, ErrorKind};

/// Where a limiter keeps its counts.
pub(crate) enum Store {
    Memory,
    /// The rules' tables then hold what was counted while Redis was failing.
    #[cfg(feature = "redis")]
    Redis(Box<Redis>),
}

impl Store {
    /// Whether decisions are made in this process, and so at once.
    #[inline(always)]
    pub(crate) fn is_local(&self) -> bool {
        matches!(self, Self::Memory)
    }

    /// How long a key's first waiter may sleep, given that its turn is `turn_us` away.
    ///
    /// Another replica's refund or freed slot rings no bell here, so on Redis it looks often.
    pub(crate) fn next_look_us(&self, turn_us: u64) -> u64 {
        if self.is_local() { turn_us } else { turn_us.min(50_000) }
    }
}

#[cfg_attr(not(feature = "redis"), expect(unused_variables))]
impl Inner {
    /// [`Self::decide`], if that takes no waiting: always in memory, and on Redis for a repeated refusal.
    pub(crate) fn decide_at_once(
        &self,
        claims: &[Option<Claim<'_>>],
        outcomes: &mut [Outcome],
    ) -> Option<bool> {
        match &self.store {
            Store::Memory => Some(memory::decide(claims, outcomes, &self.clock, Powers::all_if(true))),
            #[cfg(feature = "redis")]
            Store::Redis(redis) => redis.recall(claims, outcomes).then_some(false),
        }
    }

    /// Charges every claim or none. `requests` runs in parallel with `claims`, whose keys differ.
    pub(crate) async fn decide(
        &self,
        claims: &[Option<Claim<'_>>],
        requests: &[Option<Request<'_>>],
    ) -> Verdict {
        #[cfg(feature = "redis")]
        if let Store::Redis(redis) = &self.store {
            return redis.decide(claims, requests).await;
        }
        let mut verdict = Verdict::pending(claims.len());
        verdict.admitted = memory::decide(claims, &mut verdict.outcomes, &self.clock, Powers::all_if(true));
        verdict
    }

    /// A copy of a key's state, and the time on the store's clock.
    pub(crate) async fn peek(&self, claim: &Claim<'_>, key: KeyRef<'_>) -> Result<(Entry, Now), Error> {
        #[cfg(feature = "redis")]
        if let Store::Redis(redis) = &self.store {
            return redis.peek(claim, key).await;
        }
        Ok((memory::peek(&claim.ledger.table, claim.print), self.clock.now()))
    }

    /// Locks or resets a key, and says whether it had counts or a lock.
    pub(crate) async fn adjust(
        &self,
        claim: &Claim<'_>,
        key: KeyRef<'_>,
        adjustment: Adjustment,
    ) -> Result<bool, Error> {
        #[cfg(feature = "redis")]
        if let Store::Redis(redis) = &self.store {
            if let Adjustment::Reset = adjustment {
                memory::adjust(&claim.ledger.table, claim.print, &adjustment, &self.clock);
            }
            let had_counts = redis.adjust(key, claim.print, claim.rule.is_loose(), adjustment).await;
            self.queues.nudge(claim.ledger, claim.print);
            return had_counts;
        }
        let had_counts = memory::adjust(&claim.ledger.table, claim.print, &adjustment, &self.clock);
        self.queues.nudge(claim.ledger, claim.print);
        let full = || format!("rule `{}` holds `max_keys` keys, all in heavy use", claim.rule.name);
        had_counts.ok_or_else(|| Error::new(ErrorKind::Store, full()))
    }

    /// Resets a key that has no rule here. Other processes that share the store may have one.
    pub(crate) async fn reset_unruled(&self, key: KeyRef<'_>, print: Fingerprint) -> Result<bool, Error> {
        #[cfg(feature = "redis")]
        if let Store::Redis(redis) = &self.store {
            return redis.adjust(key, print, false, Adjustment::Reset).await;
        }
        Ok(false)
    }

    /// Changes a charge where it was made, without waiting. The key's first waiter then looks again.
    pub(crate) fn adjust_charge(
        &self,
        ledger: &Ledger,
        print: Fingerprint,
        place: &Place,
        adjustment: Adjustment,
    ) {
        match (&self.store, place) {
            #[cfg(feature = "redis")]
            (Store::Redis(redis), Place::Redis(account)) => redis.adjust_account(account, adjustment),
            _ => _ = memory::adjust(&ledger.table, print, &adjustment, &self.clock),
        }
        self.queues.nudge(ledger, print);
    }
}
