//! What is kept in Redis.

use std::time::Duration;

use ratelimit_core::{Key, ManualClock, Reason};
use ratelimit_workspace::RedisServer;

use crate::{admitted, on, patient};

/// The first 32 digits of the SHA-256 of `r:alice`.
const ALICE: &str = "ratelimit:r:041b1f28503ef469928797511f9aebf0";

fn set(server: &RedisServer, key: &str, value: &[u8]) {
    redis::cmd("SET").arg(key).arg(value).exec(&mut server.connection()).unwrap();
}

#[test]
fn a_key_is_its_rule_and_a_hash_whatever_the_subject() {
    let server = RedisServer::start();
    let limiter = on(patient(server.url()), "1/h").build().unwrap();
    limiter.check("r:alice").unwrap();
    assert_eq!(server.run::<Vec<String>>("KEYS *"), [ALICE]);
    for subject in ["a b\r\nFLUSHALL\r\n", "{tag}", &"x".repeat(1 << 20)] {
        assert_eq!(admitted(&limiter, &format!("r:{subject}"), 2), 1);
    }
    assert!(limiter.consume_token("secret", 1, 60, 1));
    let keys: Vec<String> = server.run("KEYS *");
    assert!(
        keys.len() == 5 && keys.iter().all(|key| key.len() <= ALICE.len() && !key.contains("secret")),
        "{keys:?}"
    );
}

#[test]
fn every_key_expires_but_not_before_it_has_recovered() {
    let server = RedisServer::start();
    let ttl_s = || server.run::<i64>(&format!("TTL {ALICE}"));
    for (policy, cost, least_s, most_s) in [
        ("5/h", 1, 3_500, 3_601),
        ("1/h burst 5", 3, 10_700, 10_801),
        ("2/h burst 5 stepped", 3, 7_100, 7_201),
        ("5/366day fixed", 1, 1, 31_622_401),
        ("5/h lockout 1day", 5, 86_300, 90_001),
        ("5 concurrent", 1, 1, 7),
    ] {
        let limiter = on(patient(server.url()), policy).build().unwrap();
        limiter.reset("r:alice").unwrap();
        let _held = [cost, cost / 5].map(|cost| limiter.check(Key::from("r:alice").cost(cost)));
        assert!((least_s..=most_s).contains(&ttl_s()), "{policy}: {}", ttl_s());
    }
}

#[test]
fn a_key_in_use_keeps_its_ttl_with_at_most_an_hour_to_spare() {
    let server = RedisServer::start();
    for (policy, needed_s) in
        [("1/h burst 50", (|calls| calls * 3_600) as fn(i64) -> i64), ("50/day", |_| 86_400)]
    {
        let limiter = on(patient(server.url()), policy).build().unwrap();
        limiter.reset("r:alice").unwrap();
        for calls in 1..=20 {
            assert_eq!(limiter.check("r:alice").unwrap().remaining(), 50 - calls as u64);
            let spare_s = server.run::<i64>(&format!("TTL {ALICE}")) - needed_s(calls);
            assert!((-60..=3_601).contains(&spare_s), "{policy}, call {calls}: {spare_s}");
        }
    }
}

#[test]
fn neither_a_refund_nor_a_shorter_policy_shortens_a_ttl() {
    let server = RedisServer::start();
    let limiter = on(patient(server.url()), "1/h burst 5").build().unwrap();
    limiter.check(Key::from("r:alice").cost(5)).unwrap().settle(1);
    limiter.set_policy("r", "9/s").unwrap();
    limiter.check("r:alice").unwrap();
    assert!(server.run::<i64>(&format!("TTL {ALICE}")) > 17_000);
}

/// Format 1, written out by hand from the manual, as it stood on 2000-01-01 at midnight.
fn format_1() -> Vec<u8> {
    const NOW: u64 = 946_684_800_000_000;
    const HOUR: u64 = 3_600_000_000;
    let limit = |kind| [(1, kind), (5, 10), (5, 3_600_000)];
    let fields: [&[(usize, u64)]; 12] = [
        &[(1, 1), (6, 77), (6, 0)],
        &limit(1),
        &[(7, NOW), (7, 1), (6, HOUR / 2), (7, 0)],
        &limit(2),
        &[(7, NOW), (7, 3), (7, 0)],
        &limit(3 + 8),
        &[(7, 4), (7, NOW), (7, 1), (2, 1), (7, NOW - HOUR / 2), (7, 3)],
        &limit(4),
        &[(7, NOW + HOUR), (7, 5)],
        &limit(5),
        &[(7, NOW + HOUR), (7, 6), (7, 0)],
        &[(1, 6), (6, 99), (6, (1 << 48) - 1), (1, 0), (7, NOW + 1_000_000)],
    ];
    fields
        .concat()
        .into_iter()
        .flat_map(|(bytes, number)| number.to_le_bytes().into_iter().take(bytes))
        .collect()
}

#[test]
fn a_value_in_format_1_opens_whole() {
    let server = RedisServer::start();
    for (policy, left) in [
        ("10/h burst 10", 7),
        ("10/h burst 10 stepped", 6),
        ("10 calls/h", 5),
        ("10/h fixed", 4),
        ("10/h lockout", 3),
        ("3 concurrent", 1),
    ] {
        set(&server, ALICE, &format_1());
        let clock = ManualClock::new();
        let limiter = on(patient(server.url()), policy).clock(clock.clone()).build().unwrap();
        assert_eq!(limiter.check("r:alice").unwrap_err().retry_after(), Some(Duration::from_secs(1)));
        clock.advance(Duration::from_secs(1));
        let _permit = limiter.check("r:alice").unwrap();
        assert_eq!(limiter.peek("r:alice").unwrap().remaining(), left, "{policy}");
    }
}

#[test]
fn a_foreign_value_spoils_only_its_own_call_and_is_kept_until_a_reset() {
    let server = RedisServer::start();
    let limiter = on(patient(server.url()), "100/h").build().unwrap();
    let later_version = [&[2], &format_1()[1..]].concat();
    for value in [None, Some(&b""[..]), Some(b"42"), Some(&format_1()[..30]), Some(&later_version)] {
        server.run::<()>("FLUSHALL");
        value.map_or_else(|| server.run(&format!("LPUSH {ALICE} x")), |value| set(&server, ALICE, value));
        let before: Vec<u8> = server.run(&format!("DUMP {ALICE}"));
        let (alice, bob) = pollster::block_on(async {
            tokio::join!(limiter.check_all_async(["r:bob", "r:alice"]), limiter.check_async("r:bob"))
        });
        assert_eq!(alice.unwrap_err().reason(), Reason::StoreUnavailable);
        assert!(bob.is_ok_and(|permit| !permit.degraded() && permit.remaining() == 99));
        assert!(limiter.peek("r:alice").is_err());
        assert_eq!(server.run::<Vec<u8>>(&format!("DUMP {ALICE}")), before);
        assert_eq!(limiter.reset("r:alice"), Ok(true));
        assert_eq!(admitted(&limiter, "r:alice", 1), 1);
    }
}

#[test]
fn no_damage_to_a_value_fails_the_store_or_panics() {
    let (server, mut rng) = (RedisServer::start(), fastrand::Rng::with_seed(1));
    let policy = "10/h burst 10; 10/h burst 10 stepped; 10 calls/h; 10/h fixed; 10/h lockout; 3 concurrent";
    let clock = ManualClock::new();
    clock.advance(Duration::from_secs(2));
    let limiter = on(patient(server.url()), policy).policy("other", "9999/h").clock(clock).build().unwrap();
    for _ in 0..1_000 {
        let mut value = format_1();
        for _ in 0..rng.u8(1..4) {
            let (position, byte) = (rng.usize(..value.len()), rng.u8(..));
            value[position] = rng.choice([0, 255, byte]).unwrap();
        }
        limiter.reset("r:alice").unwrap();
        set(&server, ALICE, &value);
        if let Ok(permit) = limiter.check(Key::from("r:alice").cost(2)) {
            assert!(!permit.degraded(), "{value:?}");
            permit.settle(rng.u64(..5));
        }
        assert_eq!(admitted(&limiter, "other", 1), 1, "{value:?}");
    }
}
