//! Seeded policies, calls and pauses.

use fastrand::Rng;

use crate::model::{Kind, Spec};
use crate::ways::{COMBINATIONS, WAYS, Way};

pub const KINDS: [Kind; 6] =
    [Kind::Sliding, Kind::Fixed, Kind::Bucket, Kind::Stepped, Kind::Lockout, Kind::Concurrent];

pub fn limit(rng: &mut Rng, kinds: &[Kind]) -> Spec {
    let kind = *rng.choice(kinds).unwrap();
    let count = if rng.u8(..8) == 0 { rng.u64(1..=40) } else { rng.u64(1..=8) };
    let period = rng.choice([1_000_000, 2_000_000, 4_000_000]).unwrap();
    let capacity = if matches!(kind, Kind::Bucket | Kind::Stepped) { rng.u64(1..=12) } else { count };
    let calls = kind == Kind::Concurrent || rng.u8(..6) == 0;
    Spec { kind, count, period, capacity, lock: rng.u64(1..=10) * 1_000_000, calls }
}

/// Up to `most` limits, no two of which would pair by order.
pub fn policy(rng: &mut Rng, kinds: &[Kind], most: usize) -> Vec<Spec> {
    let mut policy: Vec<Spec> = Vec::new();
    for _ in 0..rng.usize(1..=most) {
        let spec = limit(rng, kinds);
        if policy.iter().all(|other| other.identity() != spec.identity()) {
            policy.push(spec);
        }
    }
    policy
}

pub fn call(rng: &mut Rng) -> (Way, Vec<(usize, u64)>) {
    let keys = rng.choice(COMBINATIONS).unwrap();
    (rng.choice(WAYS).unwrap(), keys.iter().map(|&key| (key, cost(rng))).collect())
}

pub fn cost(rng: &mut Rng) -> u64 {
    if rng.bool() { 1 } else { rng.u64(0..=5) }
}

/// Microseconds, often a round number so that calls land on the edges of windows.
pub fn pause(rng: &mut Rng) -> u64 {
    match rng.u8(..8) {
        0 => rng.u64(..1_000_000),
        1 => rng.u64(1..=8) * 1_000_000,
        _ => rng.u64(..5) * 250_000,
    }
}
