//! The buckets of `consume_token`, whose callers bring their own numbers in place of a rule.

use ratelimit_policy::{Limit, Policy};

use crate::key::{AsKey, Fingerprint, KeyRef, Request};
use crate::limiter::Inner;
use crate::store::memory::{self, Shape, Ticket};
use crate::store::{Claim, Denial, Outcome, is_positive};
use crate::{Limiter, Reason, observe};

impl Limiter {
    /// Takes a token from a bucket that gains `fillrate` every `seconds` and holds `capacity`.
    ///
    /// It needs no rule: these buckets live apart from the rules', under one `max_keys`. Numbers
    /// that are zero or out of range give `false`, and an error is logged.
    ///
    /// ```
    /// let limiter = ratelimit_core::Limiter::default();
    /// let answers = [(); 3].map(|()| limiter.consume_token("qr:42", 1, 60, 2));
    /// assert_eq!(answers, [true, true, false]);
    /// ```
    #[must_use]
    pub fn consume_token(&self, key: impl AsKey, fillrate: u64, seconds: u64, capacity: u64) -> bool {
        let inner = &*self.inner;
        if !inner.store.is_local() {
            return pollster::block_on(self.consume_token_async(key, fillrate, seconds, capacity));
        }
        let request = key.request();
        let Some(policy) = inner.loose_policy(request.key, fillrate, seconds, capacity) else {
            return false;
        };
        let claim @ Claim { ledger, print, cost, .. } = inner.loose_claim(&request, &policy);
        if let Some(shape) = Shape::of(&policy).filter(|_| is_positive(cost)) {
            let tickets = [Some(Ticket { ledger, print, shape, cost })];
            let mut denial = None;
            if memory::express(&tickets).err().is_none_or(|mut held| held.conclude(&tickets, &mut denial)) {
                observe::admitted(&tickets);
                return true;
            }
            if let Some(denial) = &denial {
                observe::refused(inner, ledger, request.key, denial);
                return false;
            }
        }
        inner.decide_loose_at_once(claim, request) == Some(true)
    }

    /// [`consume_token`](Self::consume_token) without blocking.
    #[must_use]
    pub async fn consume_token_async(
        &self,
        key: impl AsKey,
        fillrate: u64,
        seconds: u64,
        capacity: u64,
    ) -> bool {
        if self.inner.store.is_local() {
            return self.consume_token(key, fillrate, seconds, capacity);
        }
        let request = key.request();
        let Some(policy) = self.inner.loose_policy(request.key, fillrate, seconds, capacity) else {
            return false;
        };
        let claim = self.inner.loose_claim(&request, &policy);
        if let Some(admitted) = self.inner.decide_loose_at_once(claim, request) {
            return admitted;
        }
        let (claims, requests) = ([Some(claim)], [Some(request)]);
        let verdict = self.inner.decide(&claims, &requests).await;
        observe::verdict(&self.inner, &claims, &requests, &verdict);
        verdict.admitted
    }
}

impl Inner {
    #[inline(always)]
    fn loose_policy(&self, key: KeyRef<'_>, fillrate: u64, seconds: u64, capacity: u64) -> Option<Policy> {
        let limit = Limit::token_bucket(fillrate, seconds, capacity);
        limit
            .inspect_err(|_| self.report_invalid_bucket(key, [fillrate, seconds, capacity]))
            .ok()
            .map(Policy::from)
    }

    #[cold]
    fn report_invalid_bucket(&self, key: KeyRef<'_>, numbers: [u64; 3]) {
        self.reporter.invalid_bucket(numbers);
        let ledger = self.rules.ledgers.get(self.loose_buckets.ledger);
        observe::refused(self, ledger, key, &Denial::outright(Reason::Misconfigured));
    }

    fn decide_loose_at_once(&self, claim: Claim<'_>, request: Request<'_>) -> Option<bool> {
        let (claims, mut outcomes) = ([Some(claim)], [Outcome::Untouched]);
        let admitted = self.decide_at_once(&claims, &mut outcomes)?;
        observe::decided(self, admitted, &claims, &[Some(request)], &outcomes);
        Some(admitted)
    }

    /// A claim on one of `consume_token`'s buckets.
    #[inline(always)]
    pub(crate) fn loose_claim<'a>(&'a self, request: &Request<'_>, policy: &'a Policy) -> Claim<'a> {
        let print = match request.key {
            KeyRef::Plain(text) => Fingerprint::of_text(text),
            _ => request.print,
        };
        let rule = &self.loose_buckets;
        Claim { rule, ledger: self.rules.ledgers.get(rule.ledger), print, policy, cost: request.cost }
    }
}
