//! Answers a batch's jobs from the script's reply.
//!
//! The script returns the time and each key's value from before the batch. The same steps are
//! taken here on those values, which gives every caller its figures and costs Redis nothing.

use std::sync::Arc;

use redis::Value;
use smallvec::SmallVec;

use super::batch::Batch;
use super::job::{Asks, Decided, Fault, Job, Task};
use super::router::Router;
use super::value::Stored;
use crate::clock::Now;
use crate::store::decision::{self, Powers};
use crate::store::entry::Entry;
use crate::store::{Adjustment, Denial, Outcome};

pub(super) struct Replay<'a> {
    router: &'a Arc<Router>,
    batch: &'a Batch,
    now: Now,
    /// `None` for a value that cannot be read.
    keys: Vec<Option<Stored>>,
    positions: &'a [usize],
    decisions: &'a [usize],
    /// For each of the script's decisions, how many of its calls passed that are yet to be answered.
    passed: Vec<u8>,
}

impl<'a> Replay<'a> {
    /// `None` if the reply is not one that the script gives for this batch.
    pub(super) fn new(router: &'a Arc<Router>, batch: &'a Batch, reply: &'a [Value]) -> Option<Self> {
        let [Value::Int(real_us), Value::BulkString(passed), Value::Array(values)] = reply else {
            return None;
        };
        let real_us = u64::try_from(*real_us).ok().filter(|_| values.len() == batch.key_count())?;
        let decode = |value: &Value| match value {
            Value::Nil => Some(Stored::absent(batch.stamp)),
            Value::BulkString(value) => Stored::decode(value, real_us / 1_000),
            _ => None,
        };
        let keys = values.iter().map(decode).collect();
        Some(Self {
            router,
            batch,
            now: Now::at(batch.manual_us.unwrap_or(real_us)),
            keys,
            positions: &batch.positions,
            decisions: &batch.decisions,
            passed: passed.clone(),
        })
    }

    pub(super) fn answer(&mut self, job: Job) {
        let count = if let Task::Decide(asks, ..) = &job.task { asks.len() } else { 1 };
        let Some(positions @ &[first, ..]) = self.positions.split_off(..count) else { return };
        let (now, key) = (self.now, &mut self.keys[first]);
        match job.task {
            Task::Decide(asks, powers, reply) => _ = reply.send(self.decide(asks, positions, powers)),
            Task::Peek(_, reply) => {
                _ = reply.send(key.as_ref().map(|key| (key.entry.clone(), now)).ok_or(Fault::Unreadable))
            }
            Task::Renew(account, slots) => key.iter_mut().for_each(|key| key.set_lease(account.lease, slots)),
            Task::Adjust(account, adjustment, reply) => {
                let had_counts = match (&mut *key, &adjustment) {
                    (Some(key), Adjustment::Release { .. }) => {
                        key.set_lease(account.lease, 0);
                        Ok(false)
                    }
                    (Some(Stored { entry, .. }), _) => Ok(entry.adjust(&adjustment, now, entry.stamp + 1)),
                    (None, Adjustment::Reset) => {
                        *key = Some(Stored::absent(self.batch.stamp + 1));
                        Ok(true)
                    }
                    (None, _) => Err(Fault::Unreadable),
                };
                reply.into_iter().for_each(|reply| _ = reply.send(had_counts));
            }
        }
    }

    /// What the script made of the next call.
    fn script_admitted(&mut self) -> Option<bool> {
        let passed = self.passed.get_mut(*self.decisions.split_off_first()?)?;
        Some(std::mem::replace(passed, passed.saturating_sub(1)) > 0)
    }

    fn decide(&mut self, asks: Asks, positions: &[usize], powers: Powers) -> Result<Decided, Fault> {
        let take = |&position: &usize| self.keys[position].as_mut().map(|key| std::mem::take(&mut key.entry));
        let mut entries: SmallVec<[Option<Entry>; 2]> = positions.iter().map(take).collect();
        let mut outcomes: SmallVec<[Outcome; 1]> = asks.iter().map(|_| Outcome::Untouched).collect();
        let demands = asks.iter().map(|ask| Some(ask.demand()));
        let admitted = decision::decide(demands, &mut entries, &mut outcomes, self.now, powers);

        for (((ask, &position), entry), outcome) in asks.iter().zip(positions).zip(entries).zip(&outcomes) {
            let (Some(key), Some(entry)) = (&mut self.keys[position], entry) else {
                self.router.health.unreadable(&ask.account.name);
                continue;
            };
            key.entry = entry;
            if let Outcome::Charged(_) | Outcome::Denied(Denial { started_lock: true, .. }) = outcome {
                self.router.changed(ask.account.name.print);
            }
            if ask.account.lease != 0 && matches!(outcome, Outcome::Charged(_)) {
                key.set_lease(ask.account.lease, ask.policy.slots());
                self.router.leases.insert(ask.account.lease, (ask.account.clone(), ask.policy.slots()));
            }
        }
        if self.script_admitted() != Some(admitted) {
            // Only a value that someone has tampered with can make the two disagree.
            asks.iter().for_each(|ask| _ = self.router.leases.remove(&ask.account.lease));
            return Err(Fault::Unreadable);
        }
        Ok(Decided { admitted, asks, outcomes, router: Arc::clone(self.router) })
    }
}
