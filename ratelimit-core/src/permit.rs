use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::time::Duration;

use ratelimit_policy::Policy;

use crate::key::Fingerprint;
use crate::store::memory::Ticket;
use crate::store::{Adjustment, Claim, Outcome, Place, Proof};
use crate::{Limiter, Status, current};

/// An admitted call's charge on one key.
///
/// Dropping it keeps the charge and frees the call's `concurrent` slot, if it has one.
pub struct Permit<'a> {
    standing: Standing<'a>,
    degraded: bool,
    pub(crate) slot: Option<Slot>,
}

#[expect(clippy::large_enum_variant, reason = "a call allocates nothing")]
enum Standing<'a> {
    Free(Status),
    Charged(Charge<'a>),
}

/// A key as its store knows it.
struct Account {
    ledger: usize,
    print: Fingerprint,
    place: Place,
}

impl Account {
    #[inline(always)]
    fn of_ticket(ticket: &Ticket<'_>) -> Self {
        Self { ledger: ticket.ledger.number, print: ticket.print, place: Place::Memory }
    }

    fn adjust(&self, limiter: &Limiter, adjustment: Adjustment) {
        let inner = &limiter.inner;
        inner.adjust_charge(inner.rules.ledgers.get(self.ledger), self.print, &self.place, adjustment);
    }
}

struct Charge<'a> {
    limiter: Cow<'a, Limiter>,
    account: Account,
    policy: Cow<'static, Policy>,
    cost: u64,
    /// False for the later of a key's permits when one call names it twice, since a call counts once.
    counts_call: bool,
    proof: Proof,
}

impl Charge<'_> {
    /// Hands back `units` of the cost and, if `call` is true, the call itself.
    fn refund(&self, units: u64, call: bool) {
        let (receipt, call) = (self.proof.receipt(), call && self.counts_call);
        let refund = Adjustment::refund(&self.policy, receipt.stamp, &receipt.marks, self.cost, units, call);
        self.account.adjust(&self.limiter, refund);
    }
}

/// A call's place among those in flight on one key, until it is dropped.
pub struct Slot {
    limiter: Cow<'static, Limiter>,
    account: Account,
    /// One for each `concurrent` limit of the policy.
    slots: u8,
}

impl Slot {
    /// The slot of a call that took the express way, if its policy has any.
    #[inline(always)]
    pub(crate) fn of_ticket(limiter: &Limiter, ticket: &Ticket<'_>) -> Option<Self> {
        ticket.shape.has_slots().then(|| Self {
            limiter: current::keep(limiter),
            account: Account::of_ticket(ticket),
            slots: ticket.shape.policy().slots(),
        })
    }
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
        Self { standing: Standing::Free(status), degraded: false, slot: None }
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
            Outcome::Charged(receipt) => {
                let (policy, slots) = (Cow::Owned(place.policy(claim.policy).clone()), claim.policy.slots());
                let account = |place| Account { ledger: claim.rule.ledger, print: claim.print, place };
                let slot = (counts_call && slots > 0).then(|| Slot {
                    limiter: current::keep(limiter),
                    account: account(place.clone()),
                    slots,
                });
                let (limiter, account, proof) =
                    (Cow::Borrowed(limiter), account(place), Proof::Receipt(receipt));
                let charge = Charge { limiter, account, policy, cost, counts_call, proof };
                Self { standing: Standing::Charged(charge), degraded, slot }
            }
            Outcome::Denied(in_shadow) => Self { degraded, ..Self::free(in_shadow.status) },
            Outcome::Untouched => Self { degraded, ..Self::free(Status::UNLIMITED) },
        }
    }

    /// The permit of a call that took the express way.
    #[inline(always)]
    pub(crate) fn of_ticket(limiter: Cow<'a, Limiter>, ticket: &Ticket<'_>, proof: Proof) -> Self {
        let slot = Slot::of_ticket(&limiter, ticket);
        let (account, policy) = (Account::of_ticket(ticket), Cow::Borrowed(ticket.shape.policy()));
        let charge = Charge { limiter, account, policy, cost: ticket.cost, counts_call: true, proof };
        Self { standing: Standing::Charged(charge), degraded: false, slot }
    }

    fn status(&self) -> Status {
        match &self.standing {
            Standing::Free(status) => *status,
            Standing::Charged(charge) => charge.proof.receipt().status,
        }
    }

    /// The units left after this call, under the tightest limit.
    pub fn remaining(&self) -> u64 {
        self.status().remaining()
    }

    /// The most that a fresh key can take at once under the tightest limit; `u64::MAX` if there is none.
    pub fn limit(&self) -> u64 {
        self.status().limit()
    }

    /// How long after this call the tightest limit is fresh again.
    pub fn reset_after(&self) -> Duration {
        self.status().reset_after()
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
        let Standing::Charged(charge) = &self.standing else {
            return;
        };
        match cost.cmp(&charge.cost) {
            Ordering::Less => charge.refund(charge.cost - cost, false),
            Ordering::Equal => {}
            Ordering::Greater => {
                let debt =
                    Adjustment::Debt { policy: Policy::clone(&charge.policy), units: cost - charge.cost };
                charge.account.adjust(&charge.limiter, debt);
            }
        }
    }

    /// Hands the whole charge back, as if the call had not been made. It never blocks.
    ///
    /// Unlike `settle(0)`, it also refunds the limits that count `calls`.
    pub fn refund(self) {
        self.hand_back();
    }

    pub(crate) fn hand_back(&self) {
        if let Standing::Charged(charge) = &self.standing {
            charge.refund(charge.cost, true);
        }
    }

    /// This permit with no borrow of the limiter, to move into a task or a response stream.
    #[inline]
    pub fn into_owned(self) -> Permit<'static> {
        let standing = match self.standing {
            Standing::Free(status) => Standing::Free(status),
            Standing::Charged(Charge { limiter, account, policy, cost, counts_call, proof }) => {
                let limiter = current::keep(&limiter);
                Standing::Charged(Charge { limiter, account, policy, cost, counts_call, proof })
            }
        };
        Permit { standing, degraded: self.degraded, slot: self.slot }
    }
}

impl fmt::Debug for Permit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit")
            .field("status", &self.status())
            .field("degraded", &self.degraded)
            .finish_non_exhaustive()
    }
}
