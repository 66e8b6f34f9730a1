//! What `build()` accepts, and what it says about the rest.

use std::time::Duration;

use ratelimit_core::RedisOptions;
use ratelimit_workspace::{RedisCluster, RedisServer, eventually};

use crate::{is_shared, on, patient};

#[track_caller]
fn assert_rejected(options: RedisOptions, cause: &str) {
    let debug = format!("{options:?}");
    let error = on(options, "1/s").build().unwrap_err().to_string();
    assert!(error.contains(cause) && !error.contains("hunter") && !debug.contains("hunter"), "{error}");
}

#[test]
fn a_malformed_url_is_an_error_that_keeps_its_password() {
    for (url, cause) in [
        ("", "must start with"),
        ("127.0.0.1:1", "must start with"),
        ("http://:hunter2@127.0.0.1:1", "must start with"),
        ("redis+clustre://:hunter2@127.0.0.1:1", "must start with"),
        ("redis://:hunter2@127.0.0.1:1,127.0.0.1:2", "several hosts"),
        ("redis://:hunter/2@127.0.0.1:1", "percent-encode"),
        ("redis://127.0.0.1:hunter2", "host, port and database"),
        ("redis://:hunter2@127.0.0.1:1/zero", "host, port and database"),
        ("redis://", "host, port and database"),
        ("redis+sentinel://:hunter2@127.0.0.1:1", "service's name"),
    ] {
        assert_rejected(RedisOptions::new(url), cause);
    }
    assert_rejected(RedisOptions::new("redis://127.0.0.1:1").replicas(0), "at least 1");
    assert_rejected(RedisOptions::new("redis://127.0.0.1:1").deadline(Duration::ZERO), "from 1 ms");
}

#[test]
fn a_wrong_or_missing_password_or_database_is_an_error() {
    let server = RedisServer::with("requirepass \"s3cret/@\"");
    let at =
        |credentials: &str, path: &str| patient(format!("redis://{credentials}{}{path}", server.address()));
    assert_rejected(at(":hunter2@", ""), "invalid username-password");
    assert_rejected(at("", ""), "uthentication");
    assert_rejected(at(":s3cret%2F%40@", "/99"), "DB index");
    assert!(is_shared(&on(at(":s3cret%2F%40@", "/3"), "1/s").build().unwrap()));
}

#[test]
fn a_user_who_may_not_run_scripts_is_an_error() {
    let server = RedisServer::with("user limiter on >hunter2 ~* +@all -@scripting");
    assert_rejected(patient(format!("redis://limiter:hunter2@{}", server.address())), "no permissions");
}

#[test]
fn the_wrong_kind_of_url_for_the_server_is_an_error() {
    let (server, cluster) = (RedisServer::start(), RedisCluster::start());
    assert_rejected(patient(cluster.nodes[0].url()), "`redis+cluster://`");
    assert_rejected(patient(format!("redis+cluster://{}", server.address())), "cluster support disabled");
}

#[test]
fn dropping_the_limiter_sends_its_last_refund_and_closes_its_connection() {
    let server = RedisServer::start();
    let build = || on(patient(server.url()), "5/h").build().unwrap();
    let limiter = build();
    limiter.check_all(["r", "r"]).unwrap().into_iter().take(1).for_each(|permit| permit.refund());
    drop(limiter);
    eventually(|| server.figure("connected_clients") == 1);
    assert_eq!(build().peek("r").unwrap().remaining(), 4);
}
