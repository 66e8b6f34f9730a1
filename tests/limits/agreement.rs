//! Seeded runs in which every answer must be the naive model's.

use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use ratelimit_core::{Limiter, ManualClock, Permit};

use crate::model::{Charge, Kind, Model, Spec, text};
use crate::random::{self, KINDS};
use crate::ways::KEYS;

struct Pair<'a> {
    rng: Rng,
    kinds: &'a [Kind],
    most_limits: usize,
    /// The rate of every stepped bucket, since the model has one beat for each.
    step: Spec,
    limiter: Limiter,
    clock: ManualClock,
    model: Model,
    /// Each with whether the model knows what a refund of it returns.
    open: Vec<(Permit<'static>, Charge, bool)>,
    history: Vec<String>,
}

impl Pair<'_> {
    fn change_policy(&mut self, rule: &str) {
        let mut policy = random::policy(&mut self.rng, self.kinds, self.most_limits);
        for spec in policy.iter_mut().filter(|spec| spec.kind == Kind::Stepped) {
            (spec.count, spec.period) = (self.step.count, self.step.period);
        }
        self.history.push(format!("{rule} = {}", text(&policy)));
        self.limiter.set_policy(rule, text(&policy)).unwrap();
        for key in (0..KEYS.len()).filter(|&key| KEYS[key].starts_with(rule)) {
            self.model.keys[key].policy = policy.clone();
        }
    }

    fn call(&mut self) {
        let (way, keys) = random::call(&mut self.rng);
        self.history.push(format!("{way:?} {keys:?}"));
        match (way.call(&self.limiter, &keys), self.model.call(&keys)) {
            (Ok(permits), Ok(charges)) => {
                let mut permits = permits.into_iter();
                for (charge, (key, cost)) in charges.into_iter().zip(keys) {
                    let Some(permit) = permits.next() else {
                        self.model.finish(&charge, Some(cost));
                        continue;
                    };
                    assert_eq!(permit.remaining(), self.model.remaining(key), "{:#?}", self.history);
                    let is_bucket = |spec: &Spec| matches!(spec.kind, Kind::Bucket | Kind::Stepped);
                    self.open.push((permit, charge, !self.model.keys[key].policy.iter().any(is_bucket)));
                }
            }
            (real, model) => {
                let micros = |wait: Duration| wait.as_micros() as u64;
                let real = real.err().map(|limited| (limited.reason(), limited.retry_after().map(micros)));
                assert_eq!(real, model.err(), "{:#?}", self.history);
            }
        }
    }

    fn finish(&mut self) {
        let (permit, charge, may_refund) = self.open.remove(self.rng.usize(..self.open.len()));
        let cost = match self.rng.u8(..4) {
            0 if may_refund => None,
            1 if may_refund => Some(self.rng.u64(..=charge.cost)),
            2 => Some(charge.cost + self.rng.u64(..4)),
            _ => Some(charge.cost),
        };
        self.history.push(format!("{charge:?} ends at {cost:?}"));
        self.model.finish(&charge, cost);
        match cost {
            Some(cost) => permit.settle(cost),
            None => permit.refund(),
        }
    }

    fn step(&mut self) {
        let key = self.rng.usize(..KEYS.len());
        // A bucket whose period changes rounds its level up, by under a microsecond's refill.
        // With periods of 1, 2 and 4 seconds, these pauses leave nothing to round.
        let pause = random::pause(&mut self.rng).next_multiple_of(4);
        match self.rng.u8(..100) {
            0 => {
                self.history.push(format!("reset {key}"));
                self.limiter.reset(KEYS[key]).unwrap();
                self.model.reset(key);
            }
            1 => {
                self.history.push(format!("lock {key} for {pause}"));
                self.limiter.lock(KEYS[key], Duration::from_micros(pause)).unwrap();
                self.model.lock(key, pause);
            }
            2..5 => self.change_policy(&KEYS[key][..1]),
            5..25 => {
                self.history.push(format!("pause {pause}"));
                self.clock.advance(Duration::from_micros(pause));
                self.model.now += pause;
            }
            25..50 if !self.open.is_empty() => self.finish(),
            _ => self.call(),
        }
        let remaining = self.limiter.peek(KEYS[key]).unwrap().remaining();
        assert_eq!(remaining, self.model.remaining(key), "key {key} after {:#?}", self.history);
    }
}

fn agree(kinds: &[Kind], most_limits: usize, seeds: u64) {
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let clock = ManualClock::starting_at(UNIX_EPOCH);
        let mut pair = Pair {
            step: random::limit(&mut rng, &[Kind::Stepped]),
            rng,
            kinds,
            most_limits,
            limiter: Limiter::builder().clock(clock.clone()).build().unwrap(),
            clock,
            model: Model::default(),
            open: Vec::new(),
            history: vec![format!("seed {seed}")],
        };
        pair.change_policy("a");
        pair.change_policy("b");
        (0..150).for_each(|_| pair.step());
    }
}

#[test]
fn sliding_windows_answer_as_the_model_does() {
    agree(&[Kind::Sliding], 1, 60);
}

#[test]
fn fixed_windows_answer_as_the_model_does() {
    agree(&[Kind::Fixed], 1, 60);
}

#[test]
fn token_buckets_answer_as_the_model_does() {
    agree(&[Kind::Bucket], 1, 60);
}

#[test]
fn stepped_buckets_answer_as_the_model_does() {
    agree(&[Kind::Stepped], 1, 60);
}

#[test]
fn lockouts_answer_as_the_model_does() {
    agree(&[Kind::Lockout], 1, 60);
}

#[test]
fn slots_answer_as_the_model_does() {
    agree(&[Kind::Concurrent], 1, 30);
}

#[test]
fn keys_that_change_algorithm_answer_as_the_model_does() {
    agree(&KINDS, 1, 100);
}

#[test]
fn policies_of_several_limits_answer_as_the_model_does() {
    agree(&KINDS, 3, 200);
}
