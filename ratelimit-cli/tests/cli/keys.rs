//! `peek` and `reset`, on keys that a program has used in a real Redis.

use std::time::Duration;

use ratelimit_core::{Key, Limiter, Reason, RedisOptions, RuleSet};
use ratelimit_workspace::{RedisCluster, RedisServer, eventually};
use serde_json::json;

use crate::{Ran, run};

const LOGIN: &str = "2/h lockout 2h";

const POLICIES: &str = r#"
trial = { limit = "1/h", mode = "shadow" }

[api]
limit = "10/h; 3/day"
tiers = { pro = "2/h burst 2" }
subjects = { mallory = "blocked", staff = "unlimited" }
"#;

struct Policies;

impl ratelimit_core::PolicySource for Policies {
    fn load(&mut self) -> Result<RuleSet, ratelimit_core::SourceError> {
        Ok(RuleSet::from_toml("limits.toml", POLICIES)?)
    }
}

fn program(url: &str) -> Limiter {
    let redis = RedisOptions::new(url).prefix("shop").deadline(Duration::from_secs(20));
    let builder = Limiter::builder().policy("login", LOGIN).policy("api:search", "1/h");
    builder.source(Policies).redis(redis).build().unwrap()
}

fn ctl(url: &str, args: &[&str]) -> Ran {
    run(&[("limits.toml", POLICIES.as_bytes())], &[args, &["--redis", url, "--prefix", "shop"]].concat())
}

fn peek(url: &str, key: &str, options: &[&str]) -> Ran {
    ctl(url, &[&["peek", key, "--file", "limits.toml"], options].concat())
}

#[test]
fn a_locked_key_is_explained_and_then_unblocked() {
    let (server, cluster) = (RedisServer::start(), RedisCluster::start());
    for url in [server.url(), cluster.url()] {
        let limiter = program(&url);
        let refusals = [(); 3].map(|()| limiter.check("login:alice").err().map(|limited| limited.reason()));
        assert_eq!(refusals, [None, None, Some(Reason::LockedOut)]);
        limiter.check("login:bob").unwrap();

        let peeked = ctl(&url, &["peek", "login:alice", "--limit", LOGIN, "--json"]).json();
        assert_eq!((&peeked["rule"], &peeked["refusal"]), (&json!("login"), &json!("locked_out")));
        assert!((7_100.0..=7_200.0).contains(&peeked["retry_after_seconds"].as_f64().unwrap()), "{peeked}");

        assert_eq!(ctl(&url, &["reset", "login:alice", "--json"]).json(), json!({ "cleared": true }));
        assert!(ctl(&url, &["reset", "login:alice"]).stdout.starts_with("The key has nothing to clear"));
        eventually(|| limiter.check("login:alice").is_ok());
        assert_eq!(limiter.peek("login:bob").unwrap().remaining(), 1);
    }
}

#[test]
fn the_table_shows_which_limit_is_used_up() {
    let server = RedisServer::start();
    program(&server.url()).check(Key::from("api:acme").cost(3)).unwrap();
    let rows = peek(&server.url(), "api:acme", &[]).rows();
    let starts = [
        "A call would be refused: a limit is used up. That ends in ",
        "Rule `api`, policy `10/h; 3/day`",
        "",
        "LIMIT USED LEFT FRESH IN",
        "10/h 3 7 ",
        "3/day 3 0 ",
    ];
    assert_eq!(rows.len(), starts.len(), "{rows:?}");
    assert!(rows.iter().zip(starts).all(|(row, start)| row.starts_with(start)), "{rows:?}");
}

#[test]
fn peeking_spends_nothing_and_starts_no_lock() {
    let server = RedisServer::start();
    let (url, limiter) = (server.url(), program(&server.url()));
    let refusal = || ctl(&url, &["peek", "login:alice", "--limit", LOGIN, "--json"]).json()["refusal"].take();
    assert_eq!((refusal(), server.run::<u64>("DBSIZE")), (json!(null), 0));
    limiter.check(Key::from("login:alice").cost(2)).unwrap();
    assert_eq!([refusal(), refusal()], [json!("exceeded"), json!("exceeded")]);
}

#[test]
fn the_policy_is_found_as_the_program_finds_it() {
    let server = RedisServer::start();
    let (url, limiter) = (server.url(), program(&server.url()));
    limiter
        .check_all([Key::from("api:acme").tier("pro").cost(2), "api:search:acme".into(), "trial:acme".into()])
        .unwrap();
    let verdict = |key, options: &[&str]| peek(&url, key, options).rows().remove(0);

    assert!(verdict("api:acme", &["--tier", "pro"]).starts_with("A call would be refused"));
    assert!(verdict("api:search:acme", &["--rule", "api:search", "--limit", "1/h"]).contains("used up"));
    assert!(verdict("api:mallory", &[]).contains("its policy is `blocked`"));
    assert!(verdict("trial:acme", &[]).contains("only because of shadow mode"));
    limiter.lock("api:staff", Duration::from_secs(60)).unwrap();
    assert_eq!(verdict("api:staff", &[]), "A call would pass.");
}

#[test]
fn a_wrong_policy_is_pointed_out() {
    let server = RedisServer::start();
    let url = server.url();
    program(&url).check(Key::from("api:acme").tier("pro").cost(2)).unwrap();
    assert!(
        peek(&url, "api:acme", &[]).stdout.contains("also has counts under limits that this policy lacks")
    );
    assert_eq!(peek(&url, "api:acme", &["--tier", "pro", "--json"]).json()["has_other_counts"], false);

    let (tier, rule) = (peek(&url, "api:acme", &["--tier", "\x1b[2J"]), peek(&url, "apj:acme", &[]));
    assert_eq!((tier.code, &*tier.stderr), (1, "error: rule `api` has no tier `\\u{1b}[2J`\n"));
    assert!(rule.code == 1 && rule.stderr.contains("--limit"), "{}", rule.stderr);
    assert_eq!(ctl(&url, &["peek", "api:acme"]).code, 2);
}

#[test]
fn reset_clears_a_bucket_of_consume_token_and_only_under_its_prefix() {
    let server = RedisServer::start();
    let (url, limiter) = (server.url(), program(&server.url()));
    assert!(limiter.consume_token("qr:42", 1, 3_600, 1));
    assert_eq!(run(&[], &["reset", "qr:42", "--redis", &url, "--json"]).json()["cleared"], false);
    assert_eq!(ctl(&url, &["reset", "qr:42", "--json"]).json()["cleared"], true);
    assert!(limiter.consume_token("qr:42", 1, 3_600, 1));
}

#[test]
fn a_wrong_password_and_a_server_that_is_down_are_told_apart() {
    let mut server = RedisServer::with("requirepass right");
    let url = format!("redis://:hunter2@{}", server.address());
    let both = || [peek(&url, "api:acme", &[]), ctl(&url, &["reset", "api:acme"])];
    let refused = both();
    server.stop();
    for (ran, code) in refused.into_iter().chain(both()).zip([1, 1, 3, 3]) {
        assert!(
            ran.code == code && ran.stdout.is_empty() && !ran.stderr.contains("hunter2"),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn an_address_pasted_from_a_log_gets_its_clients_key() {
    let server = RedisServer::start();
    for (key, client) in
        [("api:2001:db8::1", "`api:2001:db8::/64`"), ("api:bob:::ffff:192.0.2.1", "`api:bob:192.0.2.1`")]
    {
        for ran in [peek(&server.url(), key, &[]), ctl(&server.url(), &["reset", key])] {
            assert!(ran.code == 0 && ran.stderr.contains(client), "{}", ran.stderr);
        }
    }
    assert_eq!(peek(&server.url(), "api:2001:db8::/64", &[]).stderr, "");
}

#[test]
fn a_server_that_is_out_of_memory_says_so() {
    let server = RedisServer::with("maxmemory 1");
    let ran = ctl(&server.url(), &["reset", "api:acme"]);
    assert!(ran.code == 3 && ran.stderr.contains("maxmemory"), "{}", ran.stderr);
}
