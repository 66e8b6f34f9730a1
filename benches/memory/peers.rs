//! governor 0.10, as shipped and with foldhash, and the keys that every row draws on.

use std::hash::Hash;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;

use governor::{Quota, RateLimiter};

use crate::harness::{Load, Timer, row};

/// The same as the rows' `1/min burst 50000000`: so deep and slow that every key stays live.
pub fn deep() -> Quota {
    Quota::per_minute(NonZeroU32::MIN).allow_burst(NonZeroU32::new(50_000_000).unwrap())
}

pub fn shipped<K: Hash + Eq + Clone>(quota: Quota) -> impl Fn(&K) -> bool + use<K> {
    let limiter = RateLimiter::keyed(quota);
    move |key| limiter.check_key(key).is_ok()
}

pub fn with_foldhash<K: Hash + Eq + Clone>(quota: Quota) -> impl Fn(&K) -> bool + use<K> {
    let limiter = RateLimiter::dashmap_with_hasher(quota, foldhash::fast::RandomState::default());
    move |key| limiter.check_key(key).is_ok()
}

/// Times `ours` beside both governors on the same keys.
pub fn beside_governor<K: Hash + Eq + Clone + Send + Sync>(
    name: &str,
    load: &Load<K>,
    ours: Timer<'_>,
) -> Vec<f64> {
    let quota = if load.admitted { deep() } else { Quota::per_hour(NonZeroU32::MIN) };
    row(name, &[ours, load.of(shipped(quota)), load.of(with_foldhash(quota))])
}

pub fn integer(n: u64) -> u64 {
    n
}

pub fn ipv4(n: u64) -> IpAddr {
    (n as u32).to_be_bytes().into()
}

pub fn ipv6(n: u64) -> IpAddr {
    Ipv6Addr::from_bits(u128::from(0x2001_0db8 << 32 | n & 0xffff_ffff) << 64 | 1).into()
}

pub fn email(n: u64) -> String {
    format!("user{n:x}@example.com")
}

pub fn pair(n: u64) -> (u32, u64) {
    ((n % 1000) as u32, n)
}
