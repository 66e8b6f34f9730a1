//! Seeded runs that must keep a promise, whatever happens in them.

use std::time::Duration;

use fastrand::Rng;
use ratelimit_core::{Limiter, Permit};
use ratelimit_workspace::scenarios::{Stage, cost, ms};
use ratelimit_workspace::{Store, on_each_store};

use crate::model::{Kind, Spec, text};
use crate::random::{self, KINDS};
use crate::ways::{KEYS, Way};

/// Each of a call's keys, and its cost.
type Costs = Vec<(usize, u64)>;

/// Replays a seed's calls, refunds, debts and policy changes, and ends with a call that is refused.
fn refused_call(seed: u64) -> Option<(Stage, Way, Costs, Duration)> {
    let mut rng = Rng::with_seed(seed);
    let kinds = if rng.bool() { &KINDS[..5] } else { std::slice::from_ref(&KINDS[rng.usize(..5)]) };
    let policy = |rng: &mut Rng| text(&random::policy(rng, kinds, 2));
    let stage = Stage::new(Limiter::builder().policy("b", policy(&mut rng)), &policy(&mut rng));
    let mut open: Vec<Permit<'static>> = Vec::new();
    for steps_left in (-20..rng.i32(0..40)).rev() {
        let (key, pause) = (KEYS[rng.usize(..KEYS.len())], Duration::from_micros(random::pause(&mut rng)));
        match rng.u8(..24) {
            0 => _ = stage.lock(key, pause),
            1..4 => _ = stage.set(&key[..1], &policy(&mut rng)),
            4..7 => _ = stage.after(pause),
            7..10 if !open.is_empty() => open.swap_remove(rng.usize(..open.len())).settle(rng.u64(..6)),
            _ => {
                let (way, keys) = random::call(&mut rng);
                match way.call(&stage.limiter, &keys).map_err(|limited| limited.retry_after()) {
                    Ok(permits) => open.extend(permits),
                    Err(Some(retry)) if steps_left < 0 => return Some((stage, way, keys, retry)),
                    Err(_) => {}
                }
            }
        }
    }
    None
}

#[test]
fn a_retry_on_time_passes_and_one_a_millisecond_earlier_does_not() {
    let mut refusals = 0;
    for seed in 0..1_000 {
        for (early, passes) in [(ms(0), true), (ms(1), false)] {
            let Some((stage, way, keys, retry)) = refused_call(seed) else { break };
            stage.after(retry.saturating_sub(early));
            assert_eq!(way.call(&stage.limiter, &keys).is_ok(), passes, "seed {seed}, {early:?} early");
            refusals += usize::from(passes);
        }
    }
    assert!(refusals > 900, "only {refusals} runs ended in a refusal");
}

#[test]
fn a_large_window_returns_units_never_early_and_at_most_a_hundredth_late() {
    for seed in 0..30 {
        let mut rng = Rng::with_seed(seed);
        let (count, period_ms) = (rng.u64(101..5_000), rng.choice([1, 7, 1_000, 60_001]).unwrap());
        let stage = Stage::new(Limiter::builder(), &format!("{count}/{period_ms}ms"));
        let (period, mut now, mut charges) = (period_ms * 1_000, 0, Vec::new());
        for _ in 0..600 {
            now += rng.u64(..=period / 100);
            stage.at(Duration::from_micros(now));
            let spent_in =
                |span| charges.iter().filter(|(at, _)| now < at + span).map(|(_, units)| units).sum();
            let (least, most): (u64, u64) = (spent_in(period), spent_in(period + period / 100));
            let used = count - stage.limiter.peek("a").unwrap().remaining();
            assert!((least..=most).contains(&used), "seed {seed}: {used} is outside {least}..={most}");
            let units = rng.u64(1..=count / 50);
            assert_eq!(stage.limiter.check(cost(units)).is_ok(), used + units <= count);
            charges.extend((used + units <= count).then_some((now, units)));
        }
    }
}

/// The most that `spec` lets through from one instant to another, both included.
fn allowance(spec: &Spec, from: u64, to: u64) -> u64 {
    let Spec { count, period, capacity, .. } = *spec;
    match spec.kind {
        Kind::Sliding => count * ((to - from) / period + 1),
        Kind::Bucket => capacity + count * (to - from) / period,
        _ => capacity + count * (to - from).div_ceil(period),
    }
}

on_each_store!(no_sequence_of_refunds_creates_allowance);

/// Whatever is handed back, and when, the costs that stand must be ones that the limit allows.
fn no_sequence_of_refunds_creates_allowance(store: Store<'_>) {
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let kinds = [Kind::Bucket, Kind::Bucket, Kind::Stepped, Kind::Sliding, Kind::Fixed];
        let spec = Spec { calls: false, ..random::limit(&mut rng, &kinds) };
        let stage = Stage::new(store(), &text(&[spec]));
        let (mut now, mut charges, mut open) = (0, Vec::new(), Vec::<(usize, Permit<'_>)>::new());
        for _ in 0..120 {
            match rng.u8(..10) {
                0..2 => {
                    now += rng.u64(..=2 * spec.period / spec.count.min(4));
                    stage.at(Duration::from_micros(now));
                }
                2..5 if !open.is_empty() => {
                    let (index, permit) = open.swap_remove(rng.usize(..open.len()));
                    let (_, units) = &mut charges[index];
                    *units = if rng.bool() { 0 } else { rng.u64(..=*units) };
                    permit.settle(*units);
                }
                _ => {
                    let left = stage.limiter.peek("a").unwrap().remaining();
                    let units = if rng.bool() { left } else { rng.u64(..=left) };
                    let permit = stage.pass(cost(units));
                    open.extend((rng.bool() && units > 0).then_some((charges.len(), permit)));
                    charges.push((now, units));
                }
            }
        }
        for (first, &(from, _)) in charges.iter().enumerate() {
            let mut total = 0;
            for &(to, units) in &charges[first..] {
                total += units;
                assert!(total <= allowance(&spec, from, to), "seed {seed}: {total} under {spec:?}");
            }
        }
    }
}
