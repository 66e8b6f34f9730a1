//! The task that serves one server: it sends what has queued up, and reconnects after a failure.

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::stream::{FuturesUnordered, StreamExt};
use redis::{RedisError, RedisResult};

use super::batch::Batch;
use super::endpoint::address;
use super::job::Job;
use super::link::{Link, unexpected_reply};
use super::replay::Replay;
use super::router::Inbox;
use super::worker::Worker;
use crate::meters;

/// Small enough that callers work on one run's answers while Redis works on the next run.
pub(super) const MAX_BATCH: usize = 64;

/// Beyond two runs in flight, only full ones are sent, which a distant server needs to be kept busy.
const MAX_IN_FLIGHT: usize = 16;
const MAX_PARTIAL_IN_FLIGHT: usize = 2;

const RECONNECT_AFTER: Duration = Duration::from_millis(200);

/// A job that a Cluster keeps passing on has failed after this many tries.
const MAX_ATTEMPTS: u8 = 16;

pub(super) struct Node {
    pub(super) worker: Rc<Worker>,
    pub(super) inbox: Arc<Inbox>,
}

impl Node {
    /// Ends once the server has been retired.
    pub(super) async fn serve(self, mut opened: Option<RedisResult<Link>>) {
        let (router, inbox) = (&self.worker.router, &*self.inbox);
        let mut has_worked = false;
        loop {
            let link = match opened.take() {
                Some(link) => link,
                None => self.worker.open(&inbox.address).await,
            };
            let failure = match link {
                Ok(link) => {
                    has_worked = true;
                    inbox.queue.lock().set_up(true);
                    self.worker.connected(&inbox.address);
                    self.send_all(&link).await.err()
                }
                Err(cause) => Some(cause),
            };
            let (unanswered, is_retired) = {
                let mut queue = inbox.queue.lock();
                queue.set_up(false);
                (std::mem::take(&mut queue.jobs), queue.is_retired)
            };
            let Some(cause) = failure.filter(|_| !is_retired) else { return };
            router.health.failed(&inbox.address, &cause);
            drop(unanswered);
            router.outdated.notify_one();
            // A connection that was merely cut can be replaced at once.
            if !(std::mem::take(&mut has_worked) && cause.is_connection_dropped()) {
                tokio::time::sleep(RECONNECT_AFTER).await;
            }
        }
    }

    /// Returns when the server fails, which drops every job in flight, or is retired and idle.
    async fn send_all(&self, link: &Link) -> RedisResult<()> {
        let mut in_flight = FuturesUnordered::new();
        loop {
            while in_flight.len() < MAX_IN_FLIGHT {
                let mut queue = self.inbox.queue.lock();
                let count = queue.jobs.len().min(MAX_BATCH);
                if count == 0 || (count < MAX_BATCH && in_flight.len() >= MAX_PARTIAL_IN_FLIGHT) {
                    if queue.is_retired && in_flight.is_empty() {
                        return Ok(());
                    }
                    break;
                }
                in_flight.push(self.send(link, queue.jobs.drain(..count).collect()));
            }
            tokio::select! {
                biased;
                Some(sent) = in_flight.next() => sent?,
                () = self.inbox.arrived.notified() => {}
            }
        }
    }

    /// One run of the script for each Cluster slot among the jobs, all at once.
    async fn send(&self, link: &Link, mut jobs: Vec<Job>) -> RedisResult<()> {
        jobs.retain(|job| !job.task.is_abandoned());
        if jobs.iter().all(|job| job.goes_with(&jobs[0])) {
            return self.run(link, jobs).await;
        }
        jobs.sort_by_key(|job| job.slot);
        let mut groups: Vec<Vec<Job>> = Vec::new();
        for job in jobs {
            match groups.last_mut().filter(|group| job.goes_with(&group[0])) {
                Some(group) => group.push(job),
                None => groups.push(vec![job]),
            }
        }
        let mut runs: FuturesUnordered<_> = groups.into_iter().map(|group| self.run(link, group)).collect();
        while runs.next().await.transpose()?.is_some() {}
        Ok(())
    }

    async fn run(&self, link: &Link, jobs: Vec<Job>) -> RedisResult<()> {
        let Some(first) = jobs.first() else { return Ok(()) };
        let (router, batch) = (&self.worker.router, Batch::new(&jobs));
        let sent = Instant::now();
        match link.run(&batch, first.is_asking).await {
            Ok(reply) => {
                meters::store_answered(sent);
                let mut replay = Replay::new(router, &batch, &reply).ok_or_else(unexpected_reply)?;
                jobs.into_iter().for_each(|job| replay.answer(job));
                Ok(())
            }
            Err(error) => self.redirect(jobs, error).await,
        }
    }

    /// Passes on jobs that a Cluster has declined to run here or now; any other error is a failure.
    async fn redirect(&self, jobs: Vec<Job>, error: RedisError) -> RedisResult<()> {
        let target = error.redirect_node().and_then(|(target, _)| {
            let (host, port) = target.rsplit_once(':')?;
            Some(address(host, port.parse().ok()?, &self.inbox.address))
        });
        match (error.code(), &target) {
            (Some("MOVED"), Some(_)) => self.worker.router.outdated.notify_one(),
            (Some("ASK"), Some(_)) => {}
            (Some("TRYAGAIN"), _) => tokio::time::sleep(Duration::from_millis(jobs[0].attempts.into())).await,
            _ => return Err(error),
        }
        let inbox = target.map_or_else(|| Arc::clone(&self.inbox), |target| self.worker.inbox(&target));
        for job in jobs.into_iter().filter(|job| job.attempts < MAX_ATTEMPTS) {
            let is_asking =
                error.code() == Some("ASK") || (job.is_asking && error.code() == Some("TRYAGAIN"));
            let _ = inbox.push(Job { attempts: job.attempts + 1, is_asking, ..job });
        }
        Ok(())
    }
}
