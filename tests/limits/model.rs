//! A naive limiter to compare with: it keeps every charge, and finds a retry time by searching.

mod meter;

use std::collections::HashMap;

use meter::Meter;
use ratelimit_core::Reason;

/// A multiple of every period that the tests use, in microseconds.
const ALL_PERIODS: u64 = 4_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Sliding,
    Fixed,
    Bucket,
    Stepped,
    Lockout,
    Concurrent,
}

/// One limit, with its times in microseconds.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    pub kind: Kind,
    pub count: u64,
    pub period: u64,
    pub capacity: u64,
    pub lock: u64,
    pub calls: bool,
}

impl Spec {
    /// Limits with the same identity count on one meter.
    pub fn identity(&self) -> (Kind, bool, u64) {
        let is_window = matches!(self.kind, Kind::Sliding | Kind::Fixed | Kind::Lockout);
        (self.kind, self.calls, if is_window { self.period } else { 0 })
    }

    fn units(&self, cost: u64) -> u64 {
        if self.calls { 1 } else { cost }
    }
}

pub fn text(policy: &[Spec]) -> String {
    let spell = |spec: &Spec| {
        let Spec { count, capacity, .. } = spec;
        let rate = format!("{count}{}/{}ms", if spec.calls { " calls" } else { "" }, spec.period / 1000);
        match spec.kind {
            Kind::Sliding => rate,
            Kind::Fixed => format!("{rate} fixed"),
            Kind::Bucket => format!("{rate} burst {capacity}"),
            Kind::Stepped => format!("{rate} burst {capacity} stepped"),
            Kind::Lockout => format!("{rate} lockout {}ms", spec.lock / 1000),
            Kind::Concurrent => format!("{count} concurrent"),
        }
    };
    policy.iter().map(spell).collect::<Vec<_>>().join("; ")
}

/// Why a call was refused, and in how many microseconds it would pass.
pub type Refusal = (Reason, Option<u64>);

/// What one call took from one key.
#[derive(Debug)]
pub struct Charge {
    id: u64,
    key: usize,
    pub cost: u64,
    policy: Vec<Spec>,
}

#[derive(Default)]
pub struct Account {
    pub policy: Vec<Spec>,
    meters: HashMap<(Kind, bool, u64), Meter>,
    banned_until: u64,
}

impl Account {
    fn meter(&mut self, spec: &Spec) -> &mut Meter {
        self.meters.entry(spec.identity()).or_default()
    }

    fn is_locked(&self, now: u64) -> bool {
        now < self.banned_until || self.meters.values().any(|meter| now < meter.locked_until)
    }

    fn used(&self, spec: &Spec, now: u64) -> u64 {
        self.meters.get(&spec.identity()).map_or(0, |meter| meter.used(spec, now))
    }

    fn over(&self, cost: u64, now: u64) -> Vec<Spec> {
        let over = |spec: &Spec| spec.units(cost) > spec.capacity.saturating_sub(self.used(spec, now));
        self.policy.iter().copied().filter(over).collect()
    }

    fn refusal(&self, cost: u64, now: u64) -> Option<Reason> {
        if self.policy.iter().any(|spec| spec.units(cost) > spec.capacity) {
            Some(Reason::CostTooHigh)
        } else if self.is_locked(now) {
            Some(Reason::LockedOut)
        } else {
            (!self.over(cost, now).is_empty()).then_some(Reason::Exceeded)
        }
    }
}

#[derive(Default)]
pub struct Model {
    pub now: u64,
    pub keys: [Account; 3],
    charges: u64,
}

impl Model {
    pub fn remaining(&self, key: usize) -> u64 {
        let account = &self.keys[key];
        let left = |spec: &Spec| spec.capacity.saturating_sub(account.used(spec, self.now));
        if account.is_locked(self.now) { 0 } else { account.policy.iter().map(left).min().unwrap() }
    }

    /// Decides a call on distinct keys, each with its cost.
    pub fn call(&mut self, keys: &[(usize, u64)]) -> Result<Vec<Charge>, Refusal> {
        if self.refusal(keys, self.now).is_none() {
            return Ok(keys.iter().map(|&(key, cost)| self.charge(key, cost)).collect());
        }
        self.lock_if_only_lockouts_refuse(keys);
        let passes = |wait| self.refusal(keys, self.now + wait).is_none();
        let (mut early, mut late) = (0, 1 << 40);
        let ever = passes(late);
        while ever && late - early > 1 {
            let middle = u64::midpoint(early, late);
            *(if passes(middle) { &mut late } else { &mut early }) = middle;
        }
        Err((self.refusal(keys, self.now).unwrap(), ever.then_some(late)))
    }

    fn refusal(&self, keys: &[(usize, u64)], now: u64) -> Option<Reason> {
        keys.iter().find_map(|&(key, cost)| self.keys[key].refusal(cost, now))
    }

    fn lock_if_only_lockouts_refuse(&mut self, keys: &[(usize, u64)]) {
        let now = self.now;
        let only_lockouts = keys.iter().all(|&(key, cost)| {
            let account = &self.keys[key];
            matches!(account.refusal(cost, now), None | Some(Reason::Exceeded))
                && account.over(cost, now).iter().all(|spec| spec.kind == Kind::Lockout)
        });
        for &(key, cost) in keys.iter().filter(|_| only_lockouts) {
            for spec in self.keys[key].over(cost, now) {
                self.keys[key].meter(&spec).lock(&spec, now);
            }
        }
    }

    fn charge(&mut self, key: usize, cost: u64) -> Charge {
        self.charges += 1;
        let policy = self.keys[key].policy.clone();
        for spec in &policy {
            self.keys[key].meter(spec).charge(spec, self.charges, spec.units(cost), self.now);
        }
        Charge { id: self.charges, key, cost, policy }
    }

    /// Ends a call at its true cost, or with `None` hands all of it back.
    pub fn finish(&mut self, charge: &Charge, cost: Option<u64>) {
        for spec in &charge.policy {
            let kept = cost.filter(|_| spec.kind != Kind::Concurrent).map_or(0, |cost| spec.units(cost));
            let (meter, charged) = (self.keys[charge.key].meter(spec), spec.units(charge.cost));
            if kept < charged {
                meter.refund(spec, charge.id, charged - kept, self.now);
            } else {
                meter.charge(spec, 0, kept - charged, self.now);
            }
        }
    }

    pub fn lock(&mut self, key: usize, span: u64) {
        let until = &mut self.keys[key].banned_until;
        *until = (self.now + span).max(*until);
    }

    pub fn reset(&mut self, key: usize) {
        self.keys[key].banned_until = 0;
        self.keys[key].meters.retain(|identity, _| identity.0 == Kind::Concurrent);
    }
}
