//! The Redis store beside a script per call and trypema, on one local server:
//! `cargo bench --bench redis --features redis,peers`.

mod contenders;
mod floor;

use std::sync::Arc;
use std::time::{Duration, Instant};

use ratelimit_workspace::RedisServer;
use ratelimit_workspace::report::{is_wanted, median};
use tokio::runtime::Runtime;

use crate::contenders::{Contender, Kind};

const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_millis(600);

/// Reading the clock costs as much as a remembered refusal, so only some calls are timed.
const CALLS_PER_SAMPLE: usize = 16;

#[derive(Clone, Copy)]
struct Traffic {
    name: &'static str,
    callers: usize,
    keys: u64,
    admitted: bool,
}

const TRAFFIC: [Traffic; 4] = [
    Traffic { name: "hot", callers: 256, keys: 1, admitted: true },
    Traffic { name: "spread", callers: 256, keys: 100_000, admitted: true },
    Traffic { name: "alone", callers: 1, keys: 100_000, admitted: true },
    Traffic { name: "flood", callers: 256, keys: 1, admitted: false },
];

/// Calls a second, and a sample of their latencies in microseconds.
async fn round(contender: &Arc<Contender>, traffic: Traffic) -> (f64, Vec<f64>) {
    let began = Instant::now();
    let call = |_| {
        let contender = Arc::clone(contender);
        tokio::spawn(async move {
            let mut latencies = Vec::new();
            while began.elapsed() < ROUND {
                let asked = Instant::now();
                for call in 0..CALLS_PER_SAMPLE {
                    assert_eq!(contender.call(fastrand::u64(..traffic.keys)).await, traffic.admitted);
                    latencies.extend((call == 0).then(|| asked.elapsed().as_secs_f64() * 1e6));
                }
            }
            latencies
        })
    };
    let mut latencies = Vec::new();
    for caller in (0..traffic.callers).map(call).collect::<Vec<_>>() {
        latencies.extend(caller.await.unwrap());
    }
    ((latencies.len() * CALLS_PER_SAMPLE) as f64 / began.elapsed().as_secs_f64(), latencies)
}

/// Calls once on every key, and returns Redis's bytes for each.
async fn fill(server: &RedisServer, contender: &Arc<Contender>, keys: u64) -> f64 {
    let before = server.figure("used_memory");
    let call = |caller| {
        let contender = Arc::clone(contender);
        tokio::spawn(async move {
            for key in (caller..keys).step_by(64) {
                contender.call(key).await;
            }
        })
    };
    for caller in (0..64).map(call).collect::<Vec<_>>() {
        caller.await.unwrap();
    }
    server.figure("used_memory").saturating_sub(before) as f64 / keys as f64
}

async fn compare(traffic: Traffic) {
    // A server each, so that none inherits another's keys or memory.
    let servers = Kind::ALL.map(|_| RedisServer::start());
    let mut results = Vec::new();
    for (kind, server) in Kind::ALL.into_iter().zip(&servers) {
        let contender = Arc::new(Contender::new(kind, &server.url(), traffic.admitted).await);
        let bytes = fill(server, &contender, traffic.keys).await;
        results.push((kind, contender, bytes, Vec::new(), Vec::new()));
    }
    for _ in 0..ROUNDS {
        for (_, contender, _, rates, latencies) in &mut results {
            let (rate, sample) = round(contender, traffic).await;
            rates.push(rate);
            latencies.extend(sample);
        }
    }
    let rate_of = |wanted| {
        results.iter().find(|(kind, ..)| *kind == wanted).map_or(0.0, |result| median(result.3.clone()))
    };
    for (kind, _, bytes, _, latencies) in &results {
        let (mut latencies, rate) = (latencies.clone(), rate_of(*kind));
        latencies.sort_by(f64::total_cmp);
        let [p50, p99] = [50, 99].map(|percent| latencies[latencies.len() * percent / 100]);
        let bytes = if traffic.keys > 1 { format!("{bytes:.0}") } else { String::new() };
        let (by_script, by_trypema) = (rate / rate_of(Kind::BucketScript), rate / rate_of(Kind::Trypema));
        println!(
            "| {:<7} | {:<26} | {rate:>9.0} | {by_script:>7.2}x | {by_trypema:>7.2}x | {p50:>8.1} | {p99:>8.1} | {bytes:>5} |",
            traffic.name,
            kind.name()
        );
    }
    if traffic.name == "spread" {
        let rate = floor::keys_per_second(traffic.keys).await;
        let (by_script, by_trypema) = (rate / rate_of(Kind::BucketScript), rate / rate_of(Kind::Trypema));
        let name = "floor: MGET and SET alone";
        println!("| spread  | {name:<26} | {rate:>9.0} | {by_script:>7.2}x | {by_trypema:>7.2}x | | | |");
    }
}

fn main() {
    println!("| Traffic | Limiter | Calls/s | Of a script | Of trypema | p50 us | p99 us | Bytes/key |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    let runtime = Runtime::new().unwrap();
    TRAFFIC
        .into_iter()
        .filter(|traffic| is_wanted(traffic.name))
        .for_each(|traffic| runtime.block_on(compare(traffic)));
}
