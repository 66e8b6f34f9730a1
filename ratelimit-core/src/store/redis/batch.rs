//! Writes a run of jobs as one call of the script. lua/batch.lua reads it.

use std::collections::hash_map::Entry;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use ratelimit_policy::{Limit, Policy};
use redis::Cmd;

use super::job::{Account, Ask, Job, Task};
use super::name::Name;
use super::value::kind;
use crate::algorithm::{MAX_USED, Mark, Refund};
use crate::store::Adjustment;
use crate::store::decision::Powers;

const SCRIPT: &str = concat!(
    include_str!("lua/prelude.lua"),
    include_str!("lua/token_bucket.lua"),
    include_str!("lua/stepped_bucket.lua"),
    include_str!("lua/sliding_window.lua"),
    include_str!("lua/fixed_window.lua"),
    include_str!("lua/lockout.lua"),
    include_str!("lua/batch.lua"),
    include_str!("lua/concurrent.lua"),
    include_str!("lua/entry.lua"),
    include_str!("lua/decision.lua"),
    include_str!("lua/rest.lua"),
);

// A step below `REFUND` is one key of a decision, and is made of these flags.
const MORE: u8 = 1;
const SHADOW: u8 = 2;
const NO_CHARGE: u8 = 4;
const NO_LOCK: u8 = 8;
const REFUND: u8 = 16;
const DEBT: u8 = 17;
const RELEASE: u8 = 18;
const RENEW: u8 = 19;
const LOCK: u8 = 20;
const RESET: u8 = 21;

/// How long a slot outlasts its holder's last word.
pub(super) const LEASE_MS: u64 = 6_000;

/// A manual clock may stand still, so under one every key is kept this much longer.
const MANUAL_CLOCK_SLACK_MS: u64 = 60_000;

#[derive(Default)]
pub(super) struct Batch {
    keys: Vec<Arc<[u8]>>,
    /// For each key of each job, in order, its position in `keys`.
    pub(super) positions: Vec<usize>,
    /// For each job that is a decision, in order, which of the script's decisions it is part of.
    pub(super) decisions: Vec<usize>,
    /// For the keys that this batch creates.
    pub(super) stamp: u64,
    pub(super) manual_us: Option<u64>,
    policies: Vec<u8>,
    steps: Vec<u8>,
}

fn write(out: &mut Vec<u8>, number: u64, bytes: usize) {
    out.extend_from_slice(&number.to_le_bytes()[..bytes]);
}

fn write_doubles(out: &mut Vec<u8>, numbers: &[u64]) {
    numbers.iter().for_each(|&number| out.extend((number as f64).to_le_bytes()));
}

fn write_limit(out: &mut Vec<u8>, limit: &Limit) {
    out.push(kind(limit));
    [limit.count(), limit.period_us() / 1_000, limit.capacity()]
        .into_iter()
        .for_each(|number| write(out, number, 5));
    write(out, limit.lock_us(), 7);
}

/// Numbers a batch's keys and policies as it is written, each from 1.
#[derive(Default)]
struct Writer<'a> {
    batch: Batch,
    keys: HashMap<&'a [u8], usize>,
    policies: HashMap<&'a [Limit], u64>,
    last_policy: Option<(&'a [Limit], u64)>,
    decision_count: usize,
    /// For each key, its last step, if like calls may join that.
    joinable: Vec<Option<Joinable>>,
}

/// A decision on one key with no flags or slots. The script takes many like it as one step.
#[derive(Clone, Copy)]
struct Joinable {
    policy: u64,
    cost: u64,
    /// Where in the steps its number of calls is.
    times_at: usize,
    decision: usize,
}

impl<'a> Writer<'a> {
    /// The key's position.
    fn key(&mut self, name: &'a Name) -> usize {
        let position = *self.keys.entry(&name.text).or_insert_with(|| {
            self.batch.keys.push(Arc::clone(&name.text));
            self.joinable.push(None);
            self.joinable.len() - 1
        });
        self.batch.positions.push(position);
        position
    }

    fn policy(&mut self, policy: &'a Policy) -> u64 {
        let (limits, next) = (policy.limits(), self.policies.len() as u64 + 1);
        if let Some((_, number)) = self.last_policy.filter(|(last, _)| *last == limits) {
            return number;
        }
        let entry = self.policies.entry(limits);
        if let Entry::Vacant(_) = entry {
            self.batch.policies.push(limits.len() as u8);
            limits.iter().for_each(|limit| write_limit(&mut self.batch.policies, limit));
        }
        self.last_policy.insert((limits, *entry.or_insert(next))).1
    }

    fn step(&mut self, step: u8, account: &'a Account, number: u64, amount: u64) {
        let key = self.key(&account.name);
        self.write_step(step, key, number, amount, account.lease);
    }

    fn write_step(&mut self, step: u8, key: usize, number: u64, amount: u64, lease: u64) {
        self.joinable[key] = None;
        let steps = &mut self.batch.steps;
        steps.extend([step, 1]);
        write(steps, key as u64 + 1, 3);
        write(steps, number, 3);
        write_doubles(steps, &[amount]);
        write(steps, lease, 6);
    }

    fn decision(&mut self, asks: &'a [Ask], powers: Powers) {
        let flag = |is_set: bool, flag: u8| if is_set { flag } else { 0 };
        let withheld = flag(!powers.may_charge, NO_CHARGE) | flag(!powers.may_lock, NO_LOCK);
        let decision = self.decision_count;
        for (position, Ask { account, policy, cost, is_shadow, .. }) in asks.iter().enumerate() {
            let step = withheld | flag(position + 1 < asks.len(), MORE) | flag(*is_shadow, SHADOW);
            let (key, policy, cost) = (self.key(&account.name), self.policy(policy), *cost);
            let is_plain = asks.len() == 1 && step == 0 && account.lease == 0;
            if let Some(last) =
                self.joinable[key].filter(|last| is_plain && (last.policy, last.cost) == (policy, cost))
                && let Some(times) = self.batch.steps[last.times_at].checked_add(1)
            {
                self.batch.steps[last.times_at] = times;
                return self.batch.decisions.push(last.decision);
            }
            let times_at = self.batch.steps.len() + 1;
            self.write_step(step, key, policy, cost, account.lease);
            self.joinable[key] = is_plain.then_some(Joinable { policy, cost, times_at, decision });
        }
        self.batch.decisions.push(decision);
        self.decision_count += 1;
    }

    fn adjustment(&mut self, account: &'a Account, adjustment: &'a Adjustment) {
        match adjustment {
            Adjustment::Refund { stamp, refunds } => {
                self.step(REFUND, account, refunds.len() as u64, *stamp);
                for Refund { limit, mark: Mark { at_us, used, fraction, returned }, charged, units } in
                    refunds
                {
                    write_limit(&mut self.batch.steps, limit);
                    write_doubles(
                        &mut self.batch.steps,
                        &[*at_us, *used, *fraction, *returned, *charged, *units],
                    );
                }
            }
            Adjustment::Debt { policy, units } => {
                let policy = self.policy(policy);
                self.step(DEBT, account, policy, MAX_USED.min(*units));
            }
            Adjustment::Release { .. } => self.step(RELEASE, account, 0, 0),
            Adjustment::Lock { for_us } => self.step(LOCK, account, 0, *for_us),
            Adjustment::Reset => self.step(RESET, account, 0, 0),
        }
    }

    fn task(&mut self, task: &'a Task) {
        match task {
            Task::Decide(asks, powers, _) => self.decision(asks, *powers),
            Task::Peek(name, _) => _ = self.key(name),
            Task::Adjust(account, adjustment, _) => self.adjustment(account, adjustment),
            Task::Renew(account, slots) => self.step(RENEW, account, u64::from(*slots), 0),
        }
    }
}

impl Batch {
    pub(super) fn new(jobs: &[Job]) -> Self {
        let mut writer = Writer::default();
        writer.keys.reserve(jobs.len());
        jobs.iter().for_each(|job| writer.task(&job.task));
        // Leaves room for resets to count up from it.
        Self {
            stamp: super::random_id() / 2,
            manual_us: jobs.first().and_then(|job| job.manual_us),
            ..writer.batch
        }
    }

    pub(super) fn key_count(&self) -> usize {
        self.keys.len()
    }

    /// `EVALSHA`, or `EVAL` for a server that may not have the script.
    ///
    /// After `not_after_us` on Redis's clock, the script does nothing.
    pub(super) fn command(&self, not_after_us: u64, with_source: bool) -> Cmd {
        static DIGEST: LazyLock<String> = LazyLock::new(|| redis::Script::new(SCRIPT).get_hash().to_owned());
        let mut header = Vec::with_capacity(40);
        write_doubles(&mut header, &[not_after_us]);
        header.extend(self.manual_us.map_or(-1.0, |us| us as f64).to_le_bytes());
        write_doubles(
            &mut header,
            &[self.manual_us.map_or(0, |_| MANUAL_CLOCK_SLACK_MS), self.stamp, LEASE_MS],
        );

        let mut command =
            Cmd::with_capacity(self.keys.len() + 6, self.keys.len() * 64 + self.steps.len() + 256);
        if with_source {
            command.arg("EVAL").arg(SCRIPT)
        } else {
            command.arg("EVALSHA").arg(&*DIGEST)
        };
        command.arg(self.keys.len());
        self.keys.iter().for_each(|key| _ = command.arg(&**key));
        command.arg(&header[..]).arg(&self.policies[..]).arg(&self.steps[..]);
        command
    }
}
