//! Why a key is or is not refused, for operators.

use std::time::Duration;

use crate::algorithm::NEVER;
use crate::limiter::no_policy;
use crate::store::decision::{self, Backlog};
use crate::store::entry::Cell;
use crate::store::usage::Usage;
use crate::{AsKey, Error, Limiter, Mode, Policy, Reason, Status, call};

/// How a key stands under each of its limits, as [`Limiter::explain`] reports it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The key's rule.
    pub rule: String,
    /// Whether the rule refuses calls. In shadow mode, `refusal` is what would happen if it did.
    pub mode: Mode,
    /// The policy of the key's subject or tier, or else the rule's base policy.
    pub policy: Policy,
    /// The count under each of [`Policy::limits`], whether or not the key is locked.
    pub limits: Vec<Status>,
    /// Why a call would be refused now; `None` if it would pass.
    pub refusal: Option<Reason>,
    /// How long until a refused call would pass, if waiting helps.
    pub retry_after: Option<Duration>,
    /// Whether the key also has counts under limits that this policy lacks, such as another tier's.
    pub has_other_counts: bool,
}

impl Limiter {
    /// Says whether a call on a key would pass, and why not. It spends nothing and starts no lock.
    ///
    /// ```
    /// use ratelimit_core::{Limiter, Reason};
    ///
    /// let limiter = Limiter::builder().policy("mail", "10/min; 1/day").build()?;
    /// limiter.check("mail:alice")?;
    /// let why = limiter.explain("mail:alice")?;
    /// assert_eq!(why.refusal, Some(Reason::Exceeded));
    /// assert_eq!([why.limits[0].remaining(), why.limits[1].remaining()], [9, 0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`peek`](Self::peek).
    pub fn explain(&self, key: impl AsKey) -> Result<Explanation, Error> {
        pollster::block_on(self.explain_async(key))
    }

    /// [`explain`](Self::explain) without blocking.
    ///
    /// # Errors
    ///
    /// As for [`peek`](Self::peek).
    pub async fn explain_async(&self, key: impl AsKey) -> Result<Explanation, Error> {
        let (snapshot, request) = (self.inner.rules.current(), key.request());
        let claim =
            call::resolve(&self.inner, &snapshot, &request).map_err(|rule| no_policy(rule, request.key))?;
        let (entry, now) = self.inner.peek(&claim, request.key).await?;
        let denial = decision::forecast(claim.policy, claim.cost, &entry, now, Backlog::default())
            .filter(|_| claim.is_counted() || claim.policy.is_blocked());
        let wait_us = denial.map(|denial| denial.wait_us).filter(|&us| us != NEVER);
        let limits = claim.policy.limits();
        let is_foreign = |cell: &Cell| !limits.iter().any(|limit| limit.shares_state_with(&cell.limit));
        Ok(Explanation {
            rule: String::clone(&claim.rule.name),
            mode: if claim.rule.is_shadow() { Mode::Shadow } else { Mode::Enforce },
            policy: claim.policy.clone(),
            limits: limits.iter().map(|limit| Status::of(limit, entry.read(limit, now, 0))).collect(),
            refusal: denial.map(|denial| denial.reason),
            retry_after: wait_us.map(Duration::from_micros),
            has_other_counts: entry.cells.iter().any(|cell| is_foreign(cell) && cell.used(now) > 0),
        })
    }
}
