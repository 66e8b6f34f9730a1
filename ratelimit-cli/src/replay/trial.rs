//! Each policy on a real limiter, all of them on the log's clock.

use std::time::{Duration, SystemTime};

use ratelimit_core::{Error, Limiter, ManualClock, Policy, key};

use super::order::Moment;
use super::timeline::Timeline;

pub struct Trial {
    pub policy: Policy,
    limiter: Limiter,
    /// By the client's number; clients past the end have had none.
    pub refused: Vec<u64>,
}

pub struct Trials {
    pub all: Vec<Trial>,
    /// By the client's number.
    pub calls: Vec<u64>,
    /// One series for the calls, then one for each trial's refusals.
    pub timeline: Timeline,
    pub first_us: Option<u64>,
    pub now_us: u64,
    clock: ManualClock,
}

fn add_one(counts: &mut Vec<u64>, client: usize) {
    if counts.len() <= client {
        counts.resize(client + 1, 0);
    }
    counts[client] += 1;
}

impl Trials {
    pub fn new(policies: Vec<Policy>) -> Result<Self, Error> {
        let clock = ManualClock::starting_at(SystemTime::UNIX_EPOCH);
        let trial = |policy: Policy| {
            let builder = Limiter::builder().clock(clock.clone()).max_keys(usize::MAX);
            Ok(Trial {
                limiter: builder.policy("replay", policy.to_string()).build()?,
                policy,
                refused: Vec::new(),
            })
        };
        let all = policies.into_iter().map(trial).collect::<Result<Vec<_>, Error>>()?;
        Ok(Self {
            timeline: Timeline::new(1 + all.len()),
            all,
            calls: Vec::new(),
            first_us: None,
            now_us: 0,
            clock,
        })
    }

    /// Moments must come in order of time.
    pub fn decide(&mut self, Moment { at_us, clients }: &Moment) {
        self.clock.advance(Duration::from_micros(at_us - self.now_us));
        self.now_us = *at_us;
        self.first_us.get_or_insert(*at_us);

        let totals = self.timeline.step_at(*at_us);
        totals[0] += clients.len() as u64;
        clients.iter().for_each(|&client| add_one(&mut self.calls, client));
        for (trial, total) in self.all.iter_mut().zip(&mut totals[1..]) {
            for &client in clients {
                if trial.limiter.check(key!("replay:{client}")).is_err() {
                    add_one(&mut trial.refused, client);
                    *total += 1;
                }
            }
        }
    }
}
