//! Hands each job to the server that has its keys. Callers and the I/O thread share it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use dashmap::DashMap;
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use super::endpoint::{Endpoint, Layout};
use super::health::Health;
use super::job::{Account, Fault, Job, Reply, Task};
use super::name::Name;
use super::node::MAX_BATCH;
use crate::clock::Clock;
use crate::key::Fingerprint;
use crate::store::Adjustment;

/// The most calls that wait for one server. Adjustments have as much room again.
const MAX_QUEUED: usize = 65_536;

const EPOCHS: usize = 8192;

/// The jobs that are waiting for one server.
pub(super) struct Inbox {
    pub(super) address: String,
    pub(super) queue: Mutex<Queue>,
    pub(super) arrived: Notify,
}

#[derive(Default)]
pub(super) struct Queue {
    pub(super) jobs: VecDeque<Job>,
    /// Neither is true while the first connection is being made, and jobs wait for it.
    pub(super) is_up: bool,
    pub(super) is_down: bool,
    /// The server no longer has any of the keys, so its task ends once it is idle.
    pub(super) is_retired: bool,
}

impl Queue {
    pub(super) fn set_up(&mut self, is_up: bool) {
        (self.is_up, self.is_down) = (is_up, !is_up);
    }
}

impl Inbox {
    pub(super) fn push(&self, job: Job) -> Result<(), Fault> {
        let room =
            if matches!(job.task, Task::Adjust(..) | Task::Renew(..)) { 2 * MAX_QUEUED } else { MAX_QUEUED };
        let mut queue = self.queue.lock();
        match queue.jobs.len() {
            _ if queue.is_down => return Err(Fault::Down),
            len if len >= room => return Err(Fault::QueueFull),
            _ => queue.jobs.push_back(job),
        }
        if matches!(queue.jobs.len(), 1 | MAX_BATCH) {
            drop(queue);
            self.arrived.notify_one();
        }
        Ok(())
    }
}

/// A run of Cluster slots, and their server. Any other Redis has one run of them all.
pub(super) struct Route {
    pub(super) first: u16,
    pub(super) last: u16,
    pub(super) inbox: Arc<Inbox>,
}

pub(super) struct Router {
    pub(super) endpoint: Endpoint,
    pub(super) deadline: Duration,
    pub(super) clock: Clock,
    /// In order of slot.
    pub(super) routes: RwLock<Vec<Route>>,
    /// Asks for the routes to be looked up again.
    pub(super) outdated: Notify,
    pub(super) health: Health,
    /// The slots that this process holds, which the I/O thread renews.
    pub(super) leases: DashMap<u64, (Account, u8)>,
    /// Each counts this process's changes to the keys that share it.
    epochs: Box<[AtomicU64]>,
}

impl Router {
    pub(super) fn new(endpoint: Endpoint, deadline: Duration, clock: Clock) -> Self {
        Self {
            endpoint,
            deadline,
            clock,
            routes: RwLock::default(),
            outdated: Notify::new(),
            health: Health::default(),
            leases: DashMap::new(),
            epochs: std::iter::repeat_with(AtomicU64::default).take(EPOCHS).collect(),
        }
    }

    pub(super) fn slot(&self, name: &Name) -> u16 {
        if matches!(self.endpoint.layout, Layout::Cluster) { name.slot() } else { 0 }
    }

    /// Changes whenever this process charges or adjusts the key.
    pub(super) fn epoch(&self, print: Fingerprint) -> u64 {
        self.epochs[print.high as usize % EPOCHS].load(Ordering::Acquire)
    }

    pub(super) fn changed(&self, print: Fingerprint) {
        self.epochs[print.high as usize % EPOCHS].fetch_add(1, Ordering::Release);
    }

    pub(super) fn submit(&self, slot: u16, task: Task) -> Result<(), Fault> {
        let manual_us = matches!(self.clock, Clock::Manual(_)).then(|| self.clock.now().us);
        let routes = self.routes.read();
        let route =
            routes.get(routes.partition_point(|route| route.last < slot)).filter(|route| route.first <= slot);
        let pushed = route.ok_or(Fault::Down)?.inbox.push(Job {
            task,
            slot,
            manual_us,
            attempts: 0,
            is_asking: false,
        });
        drop(routes);
        if pushed == Err(Fault::QueueFull) {
            self.health.queue_full();
        }
        pushed
    }

    /// Sends an adjustment ahead of any later call on the key. While Redis is down it is dropped.
    pub(super) fn adjust(&self, account: &Account, adjustment: Adjustment, reply: Option<Reply<bool>>) {
        if let Adjustment::Release { .. } = adjustment {
            self.leases.remove(&account.lease);
        }
        let _ = self.submit(self.slot(&account.name), Task::Adjust(account.clone(), adjustment, reply));
        self.changed(account.name.print);
    }

    pub(super) fn renew_leases(&self) {
        // Each is submitted while its entry is held, so none can follow its own release.
        for lease in &self.leases {
            let (account, slots) = lease.value();
            let _ = self.submit(self.slot(&account.name), Task::Renew(account.clone(), *slots));
        }
    }
}
