//! `ratelimitctl replay`: logs, then lines, then calls in order of time, then each policy's answers.

mod chart;
mod clients;
mod line;
mod log;
mod order;
mod progress;
mod report;
mod timeline;
mod trial;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::PathBuf;
use std::sync::mpsc;

use clap::Args;
use ratelimit_policy::{Algorithm, Policy};

use self::clients::Clients;
use self::log::Log;
use self::order::{Moment, Order};
use self::progress::Progress;
use self::report::Replayed;
use self::trial::Trials;
use crate::failure::Failure;

#[derive(Args)]
pub struct Replay {
    /// Logs in the common or combined format, merged by time; `-` is standard input
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// A policy to give each client address; repeat it to compare several
    #[arg(long = "limit", required = true, value_name = "POLICY", value_parser = replayable)]
    policies: Vec<Policy>,
    /// How many of the most refused clients to list for each policy
    #[arg(long, default_value_t = 10, value_name = "N")]
    top: usize,
}

fn replayable(text: &str) -> Result<Policy, String> {
    let policy = text.parse::<Policy>().map_err(|cause| cause.to_string())?;
    if policy.limits().iter().any(|limit| limit.algorithm() == Algorithm::Concurrent) {
        return Err("a log does not say how long calls last, so `concurrent` cannot be replayed".to_owned());
    }
    Ok(policy)
}

impl Replay {
    pub fn run(self) -> Result<Replayed, Failure> {
        let mut logs = self.logs.iter().map(|path| Log::open(path)).collect::<Result<Vec<_>, _>>()?;
        let (mut clients, mut order) = (Clients::default(), Order::default());
        let mut trials = Trials::new(self.policies)?;

        // One thread reads while another decides.
        let (sender, batches) = mpsc::sync_channel::<Vec<Moment>>(4);
        std::thread::scope(|scope| {
            scope.spawn(|| batches.into_iter().flatten().for_each(|moment| trials.decide(&moment)));
            read(&mut logs, &mut clients, &mut order, move |batch| drop(sender.send(batch)))
        })?;

        let unreadable = logs.iter().map(|log| log.unreadable).sum();
        let first_unreadable = logs.iter().find_map(|log| log.first_unreadable.clone());
        if trials.calls.is_empty() {
            return Err(Failure::invalid(first_unreadable.map_or_else(
                || "the log is empty".to_owned(),
                |first| format!("no line can be read; {first}\nLines look like `192.0.2.1 - - [10/Oct/2026:13:55:36 +0000] \"GET / ..`, in UTF-8. For a compressed log, pipe `zcat` into `replay -`."),
            )));
        }
        Ok(Replayed {
            trials,
            clients,
            unreadable,
            first_unreadable,
            too_late: order.too_late,
            top: self.top,
        })
    }
}

/// Merges the logs, and hands on their calls in order of time.
fn read(
    logs: &mut [Log],
    clients: &mut Clients,
    order: &mut Order,
    send: impl Fn(Vec<Moment>),
) -> Result<(), Failure> {
    let (mut progress, mut next_calls) = (Progress::new(logs), BinaryHeap::new());
    for (index, log) in logs.iter_mut().enumerate() {
        next_calls.extend(log.next_call(clients)?.map(|call| Reverse((call, index))));
    }
    while let Some(Reverse((call, index))) = next_calls.pop() {
        order.push(call).into_iter().for_each(&send);
        next_calls.extend(logs[index].next_call(clients)?.map(|call| Reverse((call, index))));
        progress.tick(logs);
    }
    send(order.release_down_to(0));
    Ok(())
}
