use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::time::Duration;

use ratelimit_policy::Policy;

use crate::key::Fingerprint;
use crate::store::memory::Ticket;
use crate::store::{Adjustment, Claim, Marks, Outcome, Place, Receipt};
use crate::{Limiter, Status};

/// An admitted call's charge on one key.
///
/// Dropping it keeps the charge and frees the call's `concurrent` slot, if it has one.
pub struct Permit<'a> {
    status: Status,
    degraded: bool,
    charge: Option<Charge<'a>>,
    pub(crate) slot: Option<Slot>,
}

/// A key as its store knows it.
struct Account {
    ledger: usize,
    print: Fingerprint,
    place: Place,
}

impl Account {
    fn adjust(&self, limiter: &Limiter, adjustment: Adjustment) {
        let inner = &limiter.inner;
        inner.adjust_charge(inner.rules.ledgers.get(self.ledger), self.print, &self.place, adjustment);
    }
}

struct Charge<'a> {
    limiter: Cow<'a, Limiter>,
    account: Account,
    policy: Policy,
    cost: u64,
    /// False for the later of a key's permits when one call names it twice, since a call counts once.
    counts_call: bool,
    stamp: u64,
    marks: Marks,
}

impl Charge<'_> {
    /// Hands back `units` of the cost and, if `call` is true, the call itself.
    fn refund(&self, units: u64, call: bool) {
        let Self { policy, stamp, marks, cost, counts_call, .. } = self;
        self.account.adjust(
            &self.limiter,
            Adjustment::refund(policy, *stamp, marks, *cost, units, call && *counts_call),
        );
    }
}

/// A call's place among those in flight on one key, until it is dropped.
pub struct Slot {
    limiter: Limiter,
    account: Account,
    /// One for each `concurrent` limit of the policy.
    slots: u8,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.account.adjust(&self.limiter, Adjustment::Release { slots: self.slots });
    }
}

impl<'a> Permit<'a> {
    /// The permit for a key that was skipped, or that nothing was charged to.
    #[inline(always)]
    pub(crate) const fn free(status: Status) -> Self {
        Self { status, degraded: false, charge: None, slot: None }
    }

    /// The permit of an admitted call for one of its claims, or for `cost` of it.
    #[inline(always)]
    pub(crate) fn new(
        limiter: &'a Limiter,
        claim: &Claim<'_>,
        (outcome, place): (Outcome, Place),
        cost: u64,
        counts_call: bool,
    ) -> Self {
        let degraded = place.is_degraded();
        match outcome {
            Outcome::Charged(Receipt { status, stamp, marks }) => {
                let (policy, slots) = (place.policy(claim.policy).clone(), claim.policy.slots());
                let account = |place| Account { ledger: claim.rule.ledger, print: claim.print, place };
                let slot = (counts_call && slots > 0).then(|| Slot {
                    limiter: limiter.clone(),
                    account: account(place.clone()),
                    slots,
                });
                let (limiter, account) = (Cow::Borrowed(limiter), account(place));
                let charge = Charge { limiter, account, policy, cost, counts_call, stamp, marks };
                Self { status, degraded, charge: Some(charge), slot }
            }
            Outcome::Denied(in_shadow) => Self { degraded, ..Self::free(in_shadow.status) },
            Outcome::Untouched => Self { degraded, ..Self::free(Status::UNLIMITED) },
        }
    }

    /// The permit of a call that took the express way.
    #[inline(always)]
    pub(crate) fn of_ticket(limiter: &'a Limiter, ticket: &Ticket<'_>, receipt: Receipt) -> Self {
        let Receipt { status, stamp, marks } = receipt;
        let (account, policy) = (
            Account { ledger: ticket.ledger.number, print: ticket.print, place: Place::Memory },
            ticket.shape.policy().clone(),
        );
        let charge = Charge {
            limiter: Cow::Borrowed(limiter),
            account,
            policy,
            cost: ticket.cost,
            counts_call: true,
            stamp,
            marks,
        };
        Self { status, degraded: false, charge: Some(charge), slot: None }
    }

    /// The units left after this call, under the tightest limit.
    pub const fn remaining(&self) -> u64 {
        self.status.remaining()
    }

    /// The most that a fresh key can take at once under the tightest limit; `u64::MAX` if there is none.
    pub const fn limit(&self) -> u64 {
        self.status.limit()
    }

    /// How long after this call the tightest limit is fresh again.
    pub const fn reset_after(&self) -> Duration {
        self.status.reset_after()
    }

    /// Whether the call was decided without the shared store, because that was not answering.
    pub const fn degraded(&self) -> bool {
        self.degraded
    }

    /// Replaces the cost that was charged with the true one, and frees the slot. It never blocks.
    ///
    /// A lower cost is refunded to the window that was charged, unless the charge has expired or
    /// the key was reset. A higher one is charged now, even past the limit, and starts no lock.
    ///
    /// ```
    /// use ratelimit_core::{Key, Limiter};
    ///
    /// let limiter = Limiter::builder().policy("tokens", "5000/min").build()?;
    /// let permit = limiter.check(Key::from("tokens").cost(4000))?;
    /// permit.settle(812);
    /// assert_eq!(limiter.peek("tokens")?.remaining(), 4188);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn settle(self, cost: u64) {
        let Some(charge) = &self.charge else {
            return;
        };
        match cost.cmp(&charge.cost) {
            Ordering::Less => charge.refund(charge.cost - cost, false),
            Ordering::Equal => {}
            Ordering::Greater => {
                let debt = Adjustment::Debt { policy: charge.policy.clone(), units: cost - charge.cost };
                charge.account.adjust(&charge.limiter, debt);
            }
        }
    }

    /// Hands the whole charge back, as if the call had not been made. It never blocks.
    ///
    /// Unlike `settle(0)`, it also refunds the limits that count `calls`.
    pub fn refund(self) {
        if let Some(charge) = &self.charge {
            charge.refund(charge.cost, true);
        }
    }

    /// This permit with no borrow of the limiter, to move into a task or a response stream.
    #[inline]
    pub fn into_owned(self) -> Permit<'static> {
        let charge = self.charge.map(|charge| {
            let Charge { limiter, account, policy, cost, counts_call, stamp, marks } = charge;
            Charge {
                limiter: Cow::Owned(limiter.into_owned()),
                account,
                policy,
                cost,
                counts_call,
                stamp,
                marks,
            }
        });
        Permit { status: self.status, degraded: self.degraded, charge, slot: self.slot }
    }
}

impl fmt::Debug for Permit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit")
            .field("status", &self.status)
            .field("degraded", &self.degraded)
            .finish_non_exhaustive()
    }
}
