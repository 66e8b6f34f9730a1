//! The store that keeps counts in Redis, where replicas share them.
//!
//! Callers queue jobs with the [`router`]. The [`worker`] thread has a [`node`] for each server,
//! which writes whatever has queued up as one [`batch`] for the script, and [`replay`]s its reply.

mod batch;
mod endpoint;
mod fallback;
#[cfg(fuzzing)]
pub mod fuzzing;
mod health;
mod job;
mod link;
mod name;
mod node;
mod options;
mod recall;
mod replay;
mod router;
mod topology;
mod value;
mod worker;

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use tokio::sync::oneshot;
use tokio::task::coop;

use self::endpoint::Endpoint;
use self::fallback::Fallback;
pub(crate) use self::job::Account;
use self::job::{Ask, Asks, Decided, Fault, Reply, Task};
use self::name::Name;
pub use self::options::RedisOptions;
use self::recall::{Moment, Recall};
use self::router::Router;
use self::worker::WorkerHandle;
use super::decision::{self, Backlog, Powers};
use super::entry::Entry;
use super::{Adjustment, Claim, Denial, NEGATIVE_COST, Outcome, Place, Verdict, denials};
use crate::clock::{Clock, Now};
use crate::key::{Fingerprint, KeyRef, Request};
use crate::{Error, ErrorKind, Reason};

pub(crate) struct Redis {
    router: Arc<Router>,
    prefix: String,
    recall: Recall,
    fallback: Fallback,
    _worker: WorkerHandle,
}

/// Not 0, and exact as a Lua number.
fn random_id() -> u64 {
    RandomState::new().hash_one(()) >> 16 | 1
}

/// The keys of one call that one run of the script can decide, with their Cluster slot.
type Groups = SmallVec<[(u16, Asks); 1]>;

impl Redis {
    pub(crate) fn connect(options: &RedisOptions, clock: &Clock) -> Result<Self, Error> {
        let replicas = NonZeroU32::new(options.replicas)
            .ok_or_else(|| Error::invalid("Redis `replicas` is 0; make it at least 1"))?;
        if !(Duration::from_millis(1)..=Duration::from_secs(60)).contains(&options.deadline) {
            return Err(Error::invalid(format!(
                "the Redis `deadline` is {:?}; make it from 1 ms to 60 s",
                options.deadline
            )));
        }
        let router = Arc::new(Router::new(Endpoint::parse(options)?, options.deadline, clock.clone()));
        let _worker = WorkerHandle::start(Arc::clone(&router), &options.prefix)?;
        Ok(Self {
            router,
            prefix: options.prefix.clone(),
            recall: Recall::new(),
            fallback: Fallback::new(replicas),
            _worker,
        })
    }

    fn name(&self, claim: &Claim<'_>, key: KeyRef<'_>) -> Name {
        Name::new(&self.prefix, key, claim.print, claim.rule.is_loose())
    }

    /// Submits a task now, and returns its answer to come.
    fn ask<T, F: FnOnce(Reply<T>) -> Task>(
        &self,
        slot: u16,
        task: F,
    ) -> impl Future<Output = Result<T, Fault>> + use<T, F> {
        let (reply, answer) = oneshot::channel();
        let submitted = self.router.submit(slot, task(reply));
        async move {
            submitted?;
            receive(answer).await
        }
    }

    /// Writes the outcomes of the same call's last refusal, if that still holds.
    pub(crate) fn recall(&self, claims: &[Option<Claim<'_>>], outcomes: &mut [Outcome]) -> bool {
        self.recall.repeat(self.recall.question(&self.router, claims), &self.router.clock, outcomes)
    }

    /// Groups the claims that need Redis, and refuses those that no state could admit.
    fn group(
        &self,
        claims: &[Option<Claim<'_>>],
        requests: &[Option<Request<'_>>],
        verdict: &mut Verdict,
    ) -> Groups {
        let mut groups = Groups::new();
        for (position, (claim, request)) in claims.iter().zip(requests).enumerate() {
            let (Some(claim @ Claim { policy, cost, .. }), Some(request)) = (claim, request) else {
                continue;
            };
            if decision::hopeless(*policy, *cost).is_some() {
                let denial =
                    decision::forecast(*policy, *cost, &Entry::default(), Now::at(0), Backlog::default());
                denial.into_iter().for_each(|denial| verdict.deny(position, claim, denial));
            }
            // A cost that is too high is sent all the same, to learn how the key stands.
            if claim.is_counted() && *cost != NEGATIVE_COST {
                let account = Account {
                    name: self.name(claim, request.key),
                    lease: if policy.slots() > 0 { random_id() } else { 0 },
                };
                let slot = self.router.slot(&account.name);
                let ask = Ask {
                    position,
                    account,
                    policy: (*policy).clone(),
                    cost: *cost,
                    is_shadow: claim.rule.is_shadow(),
                };
                match groups.iter_mut().find(|(other, _)| *other == slot) {
                    Some((_, asks)) => asks.push(ask),
                    None => groups.push((slot, Asks::from([ask]))),
                }
            }
        }
        groups
    }

    /// Charges every claim or none.
    ///
    /// On a Cluster each slot decides alone and at once with the rest. If one refuses, the others
    /// hand their charges back, and no lock starts until every answer is in.
    pub(crate) async fn decide(
        &self,
        claims: &[Option<Claim<'_>>],
        requests: &[Option<Request<'_>>],
    ) -> Verdict {
        let clock = &self.router.clock;
        let (question, asked) = (self.recall.question(&self.router, claims), Moment::now(clock));
        let mut verdict = Verdict::pending(claims.len());
        let groups = self.group(claims, requests, &mut verdict);
        let powers = Powers { may_charge: verdict.admitted, may_lock: verdict.admitted && groups.len() == 1 };
        let send = |(slot, asks): (u16, Asks)| {
            let positions: SmallVec<[usize; 4]> = asks.iter().map(|ask| ask.position).collect();
            (positions, self.ask(slot, |reply| Task::Decide(asks, powers, reply)))
        };
        let answers: SmallVec<[_; 1]> = groups.into_iter().map(send).collect();

        let (mut decisions, mut failed, mut is_sound) = (SmallVec::<[Decided; 1]>::new(), Vec::new(), true);
        for (positions, answer) in answers {
            match answer.await {
                Ok(decided) => decisions.push(decided),
                Err(Fault::Down) => failed.extend(
                    positions
                        .into_iter()
                        .filter(|&position| verdict.outcomes[position] == Outcome::Untouched),
                ),
                Err(Fault::QueueFull | Fault::Unreadable) => {
                    is_sound = false;
                    for (position, claim) in positions
                        .into_iter()
                        .filter_map(|position| Some((position, claims[position].as_ref()?)))
                    {
                        verdict.deny(position, claim, Denial::outright(Reason::StoreUnavailable));
                    }
                }
            }
        }
        let may_lock_now = verdict.admitted && !powers.may_lock;
        verdict.admitted &= decisions.iter().all(|decided| decided.admitted);
        if !failed.is_empty() {
            self.fallback.decide(claims, &failed, clock, &mut verdict);
        }
        let is_held = |decided: &Decided| {
            decided.admitted || denials(&decided.outcomes).all(|(_, denial)| denial.trips_lockout)
        };
        if may_lock_now
            && !verdict.admitted
            && denials(&verdict.outcomes).next().is_none()
            && decisions.iter().all(is_held)
        {
            Box::pin(self.start_locks(&mut decisions)).await;
        }
        let admitted = verdict.admitted;
        for decided in decisions.iter_mut().filter(|decided| decided.admitted == admitted) {
            decided.keep().for_each(|(ask, outcome)| self.record(ask, outcome, &mut verdict));
        }
        let verdict = verdict.without_shadows(claims);
        if !admitted && is_sound && failed.is_empty() {
            // Handing charges back changes the question, so that comes first.
            let is_plain = decisions.iter().all(|decided| !decided.admitted);
            drop(decisions);
            self.recall.remember(
                if is_plain { question } else { self.recall.question(&self.router, claims) },
                asked,
                clock,
                &verdict.outcomes,
            );
        }
        verdict
    }

    /// Has the slots that refused a call trip their lockouts.
    async fn start_locks(&self, decisions: &mut [Decided]) {
        for decided in decisions.iter_mut().filter(|decided| !decided.admitted) {
            let (asks, powers) = (decided.asks.clone(), Powers { may_charge: false, may_lock: true });
            let slot = asks.first().map_or(0, |ask| self.router.slot(&ask.account.name));
            if let Ok(locked) = self.ask(slot, |reply| Task::Decide(asks, powers, reply)).await
                && denials(&locked.outcomes).next().is_some()
            {
                *decided = locked;
            }
        }
    }

    fn record(&self, ask: Ask, outcome: Outcome, verdict: &mut Verdict) {
        let print = ask.account.name.print;
        match &outcome {
            Outcome::Denied(denial) if denial.closed_us > 0 => {
                self.fallback.saw_lock(print, denial.closed_us, &self.router.clock)
            }
            _ => self.fallback.saw_no_lock(print),
        }
        (verdict.places[ask.position], verdict.outcomes[ask.position]) = (Place::Redis(ask.account), outcome);
    }

    pub(crate) async fn peek(&self, claim: &Claim<'_>, key: KeyRef<'_>) -> Result<(Entry, Now), Error> {
        let name = self.name(claim, key);
        self.ask(self.router.slot(&name), |reply| Task::Peek(name, reply))
            .await
            .map_err(|fault| self.explain(fault))
    }

    /// Changes a key, and says whether it had counts or a lock.
    pub(crate) async fn adjust(
        &self,
        key: KeyRef<'_>,
        print: Fingerprint,
        is_loose: bool,
        adjustment: Adjustment,
    ) -> Result<bool, Error> {
        match adjustment {
            Adjustment::Lock { for_us } => self.fallback.saw_lock(print, for_us, &self.router.clock),
            _ => self.fallback.saw_no_lock(print),
        }
        let (reply, answer) = oneshot::channel();
        self.router.adjust(
            &Account { name: Name::new(&self.prefix, key, print, is_loose), lease: 0 },
            adjustment,
            Some(reply),
        );
        receive(answer).await.map_err(|fault| self.explain(fault))
    }

    /// Changes a charge without waiting for the answer.
    pub(crate) fn adjust_account(&self, account: &Account, adjustment: Adjustment) {
        self.router.adjust(account, adjustment, None);
    }

    fn explain(&self, fault: Fault) -> Error {
        let message = match (fault, self.router.health.cause()) {
            (Fault::Down, Some(cause)) => &format!("Redis has failed: {cause}"),
            (Fault::Down, None) => "Redis has failed",
            (Fault::QueueFull, _) => "too many calls are waiting for Redis",
            (Fault::Unreadable, _) => {
                "the key holds a value in Redis that this version did not write; reset it"
            }
        };
        Error::new(ErrorKind::Store, message)
    }
}

/// Outside tokio's budget, which a sync call that blocks inside a task would never get back.
async fn receive<T>(answer: oneshot::Receiver<Result<T, Fault>>) -> Result<T, Fault> {
    coop::unconstrained(answer).await.unwrap_or(Err(Fault::Down))
}
