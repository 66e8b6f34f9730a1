//! What a caller asks of one Redis server, and the answer.

use std::sync::Arc;

use ratelimit_policy::Policy;
use smallvec::SmallVec;
use tokio::sync::oneshot;

use super::name::Name;
use super::router::Router;
use crate::clock::Now;
use crate::store::decision::{Demand, Powers};
use crate::store::entry::Entry;
use crate::store::{Adjustment, Outcome};

/// Where a charge in Redis went.
#[derive(Clone)]
pub(crate) struct Account {
    pub(super) name: Name,
    /// Names the call's `concurrent` slots; 0 if it has none.
    pub(super) lease: u64,
}

/// One key of a decision.
#[derive(Clone)]
pub(super) struct Ask {
    /// Of the key among the call's claims.
    pub(super) position: usize,
    pub(super) account: Account,
    pub(super) policy: Policy,
    pub(super) cost: u64,
    pub(super) is_shadow: bool,
}

impl Ask {
    pub(super) fn demand(&self) -> Demand<'_> {
        Demand { policy: &self.policy, cost: self.cost, is_shadow: self.is_shadow }
    }
}

pub(super) type Asks = SmallVec<[Ask; 1]>;

pub(super) enum Task {
    /// The keys differ, and on a Cluster are in one slot.
    Decide(Asks, Powers, Reply<Decided>),
    Peek(Name, Reply<(Entry, Now)>),
    /// Answers whether the key had counts or a lock.
    Adjust(Account, Adjustment, Option<Reply<bool>>),
    Renew(Account, u8),
}

/// Dropping it unanswered says that Redis has failed.
pub(super) type Reply<T> = oneshot::Sender<Result<T, Fault>>;

/// Why a task has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// Redis is not answering, so the rule's `on_store_failure` applies.
    Down,
    QueueFull,
    Unreadable,
}

pub(super) struct Job {
    pub(super) task: Task,
    /// 0 unless Redis is a Cluster.
    pub(super) slot: u16,
    /// The time that it was submitted at, if the limiter has a manual clock.
    pub(super) manual_us: Option<u64>,
    /// How many times Redis has declined to run it.
    pub(super) attempts: u8,
    /// Whether its slot is moving to the server that it is now for.
    pub(super) is_asking: bool,
}

impl Job {
    /// Whether one run of the script can do both. While a slot moves, its keys may be on different servers.
    pub(super) fn goes_with(&self, other: &Self) -> bool {
        (self.slot, self.manual_us) == (other.slot, other.manual_us) && self.attempts.max(other.attempts) == 0
    }
}

impl Task {
    /// Whether the caller has gone, so that the task need not be sent.
    pub(super) fn is_abandoned(&self) -> bool {
        match self {
            Self::Decide(.., reply) => reply.is_closed(),
            Self::Peek(_, reply) => reply.is_closed(),
            Self::Adjust(..) | Self::Renew(..) => false,
        }
    }
}

/// A decision. Unless it is kept, dropping it hands its charges back, so a call that is cancelled,
/// or refused by another server, spends nothing.
pub(super) struct Decided {
    pub(super) admitted: bool,
    pub(super) asks: Asks,
    pub(super) outcomes: SmallVec<[Outcome; 1]>,
    pub(super) router: Arc<Router>,
}

impl Decided {
    /// Moves out each key's outcome. Those taken are kept.
    pub(super) fn keep(&mut self) -> impl Iterator<Item = (Ask, Outcome)> {
        self.asks.drain(..).zip(self.outcomes.drain(..))
    }
}

impl Drop for Decided {
    fn drop(&mut self) {
        for (Ask { account, policy, cost, .. }, outcome) in self.asks.iter().zip(&self.outcomes) {
            if let Outcome::Charged(receipt) = outcome {
                let refund = Adjustment::refund(policy, receipt.stamp, &receipt.marks, *cost, *cost, true);
                self.router.adjust(account, refund, None);
                if account.lease != 0 {
                    self.router.adjust(account, Adjustment::Release { slots: policy.slots() }, None);
                }
            }
        }
    }
}
