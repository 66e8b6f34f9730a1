//! One replica: it asks for more than every rule allows, and brings a flood of new keys.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use ratelimit_core::{Key, Limiter, RedisOptions, key};
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::REPLICAS;
use crate::call::{Call, now_us};
use crate::limits::{RULES, Rule, VISITOR};

pub const NEW_KEYS_A_SECOND: u64 = 3_000;
const FLOODERS: u64 = 120;
const CALLERS_A_RULE: usize = 4;

#[derive(Default)]
struct Counts {
    refusals: AtomicU64,
    new_keys: AtomicU64,
    new_keys_refused: AtomicU64,
}

/// Prints each [`Call`], and its totals once standard input is closed.
pub fn serve(number: usize, url: &str, file: &str) -> anyhow::Result<()> {
    let redis = RedisOptions::new(url).replicas(REPLICAS as u32);
    let shared = Limiter::builder().policy_file(file).redis(redis).build()?;
    let in_memory = Limiter::builder().policy("visitor", VISITOR).build()?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let counts = Arc::new(Counts::default());
    for rule in (0..RULES.len()).flat_map(|rule| [rule; CALLERS_A_RULE]) {
        runtime.spawn(press(shared.clone(), rule, Arc::clone(&counts)));
    }
    for _ in 0..FLOODERS {
        runtime.spawn(flood([shared.clone(), in_memory.clone()], number, Arc::clone(&counts)));
    }
    std::io::stdin().read_line(&mut String::new())?;
    drop(runtime);
    let Counts { refusals, new_keys, new_keys_refused } = &*counts;
    println!("totals {refusals:?} {new_keys:?} {new_keys_refused:?}");
    Ok(())
}

/// Calls on one rule's only key. Some calls wait, and some settle for less than they were charged.
async fn press(limiter: Limiter, rule: usize, counts: Arc<Counts>) {
    let (name, is_slot) = (RULES[rule].name(), RULES[rule] == Rule::Concurrent);
    loop {
        sleep(Duration::from_millis(fastrand::u64(5..60))).await;
        let estimate = fastrand::u64(1..=3);
        let wait = Duration::from_millis(if fastrand::u8(..8) == 0 { 50 } else { 0 });
        let asked_us = now_us();
        let Ok(permit) = limiter.check_async(Key::from(name.as_str()).cost(estimate).wait(wait)).await else {
            counts.refusals.fetch_add(1, Relaxed);
            continue;
        };
        let answered_us = now_us();
        if is_slot {
            sleep(Duration::from_millis(fastrand::u64(50..150))).await;
        }
        let cost = if fastrand::u8(..4) == 0 { 1 } else { estimate };
        let is_degraded = permit.degraded();
        println!("{}", Call { rule, cost, is_degraded, asked_us, answered_us, ended_us: now_us() });
        permit.settle(cost);
    }
}

/// Shows each limiter a steady stream of keys that nothing has seen before.
async fn flood(limiters: [Limiter; 2], replica: usize, counts: Arc<Counts>) {
    let mut ticks = interval(Duration::from_micros(1_000_000 * FLOODERS / NEW_KEYS_A_SECOND));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        ticks.tick().await;
        let visitor = counts.new_keys.fetch_add(1, Relaxed);
        for limiter in &limiters {
            if limiter.check_async(key!("visitor:{replica}:{visitor}")).await.is_err() {
                counts.new_keys_refused.fetch_add(1, Relaxed);
            }
        }
    }
}
