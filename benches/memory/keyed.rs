//! The token bucket through the attribute, for each kind of key.

use std::hash::Hash;
use std::net::IpAddr;

use ratelimit_core::{RateLimited, rate_limit};

use crate::harness::{Load, heading, line, row};
use crate::peers::{self, beside_governor};

/// Defines a function for each rule, so that each size of table has a rule to itself.
macro_rules! limited {
    ($limit:literal; $($name:ident($key:ident: $kind:ty) = $template:literal;)*) => {$(
        #[ratelimit_core::rate_limit(key = $template, limit = $limit)]
        fn $name($key: &$kind) -> Result<(), ratelimit_core::RateLimited> {
            Ok(())
        }
    )*};
}
pub(crate) use limited;

limited! { "1/min burst 50000000";
    few_integers(id: u64) = "few_integers:{id}";
    many_integers(id: u64) = "many_integers:{id}";
    huge_integers(id: u64) = "huge_integers:{id}";
    few_addresses(ip: IpAddr) = "few_addresses:{ip}";
    many_addresses(ip: IpAddr) = "many_addresses:{ip}";
    few_emails(email: str) = "few_emails:{email}";
    many_emails(email: str) = "many_emails:{email}";
    few_pairs(ids: (u32, u64)) = "few_pairs:{ids.0}:{ids.1}";
    many_pairs(ids: (u32, u64)) = "many_pairs:{ids.0}:{ids.1}";
}

#[rate_limit(limit = "1/min burst 50000000")]
fn keyless() -> Result<(), RateLimited> {
    Ok(())
}

fn cells<K>(
    name: &str,
    count: usize,
    key: fn(u64) -> K,
    ours: impl Fn(&K) -> bool + Sync + Copy,
) -> [Vec<f64>; 2]
where
    K: Hash + Eq + Clone + Send + Sync,
{
    let mut load = Load::uniform(count, key);
    ["1 thread", "2 threads"].map(|threads| {
        let ratios = beside_governor(&format!("{name}, {count} keys, {threads}"), &load, load.of(ours));
        load.threads += 1;
        ratios
    })
}

pub fn run() {
    const FEW: usize = 1_000;
    const MANY: usize = 1_000_000;
    heading("Token bucket, through the attribute");
    let ratios = [
        cells("integer", FEW, peers::integer, |id| few_integers(id).is_ok()),
        cells("integer", MANY, peers::integer, |id| many_integers(id).is_ok()),
        cells("IP address", FEW, peers::ipv4, |ip| few_addresses(ip).is_ok()),
        cells("IP address", MANY, peers::ipv4, |ip| many_addresses(ip).is_ok()),
        cells("text", FEW, peers::email, |email| few_emails(email).is_ok()),
        cells("text", MANY, peers::email, |email| many_emails(email).is_ok()),
        cells("two values", FEW, peers::pair, |ids| few_pairs(ids).is_ok()),
        cells("two values", MANY, peers::pair, |ids| many_pairs(ids).is_ok()),
    ]
    .concat();
    let against = |peer: usize| ratios.iter().map(move |cell| cell[peer]);
    let mean =
        |peer| format!("{:.2}x", (against(peer).map(f64::ln).sum::<f64>() / ratios.len() as f64).exp());
    let least = |peer| format!("{:.2}x", against(peer).fold(f64::MAX, f64::min));
    line("geometric mean", "", "", &mean(0), &mean(1));
    line("worst cell", "", "", &least(0), &least(1));

    let (mut load, direct) = (Load::uniform(1, drop), governor::RateLimiter::direct(peers::deep()));
    for threads in ["1 thread", "2 threads"] {
        let timers = [load.of(|()| keyless().is_ok()), load.of(|()| direct.check().is_ok())];
        row(&format!("no key, beside the direct limiter, {threads}"), &timers);
        drop(timers);
        load.threads += 1;
    }
}

/// Needs a limiter whose `max_keys` allows it.
pub fn run_huge() {
    heading("Ten million keys");
    let load = Load::uniform(10_000_000, peers::integer);
    let mut timer = None;
    let heap =
        ratelimit_workspace::Counting::measure(|| timer = Some(load.of(|id| huge_integers(id).is_ok())));
    beside_governor("integer, 1 thread", &load, timer.unwrap());
    crate::harness::figures("memory per key", "bytes", &[heap.bytes as f64 / 1e7]);
}
