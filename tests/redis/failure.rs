//! What calls do while one server is not answering, and afterwards.

use std::time::Duration;

use ratelimit_core::{ErrorKind, Key, Limiter, ManualClock, OnStoreFailure, Reason, RedisOptions, Rule};
use ratelimit_workspace::{Logs, RedisServer, eventually};

use crate::load::{COUNTED, Load};
use crate::proxy::Proxy;
use crate::{admitted, is_shared, on, patient};

fn passes(limiter: &Limiter, key: &str, calls: usize) -> usize {
    (0..calls).filter_map(|_| limiter.check(key).ok()).inspect(|permit| assert!(permit.degraded())).count()
}

#[test]
fn each_rule_does_what_it_was_told_while_redis_is_down() {
    let mut server = RedisServer::start();
    let rule = |action| Rule::new().limit("10/h").on_store_failure(action);
    let builder = on(patient(server.url()).replicas(3), "10/h");
    let limiter = builder
        .rule("refuse", rule(OnStoreFailure::Refuse))
        .rule("allow", rule(OnStoreFailure::Allow))
        .build()
        .unwrap();
    server.stop();

    assert_eq!(passes(&limiter, "allow", 20), 20);
    assert_eq!(limiter.check("refuse").unwrap_err().reason(), Reason::StoreUnavailable);
    assert_eq!(limiter.check_all(["r", "refuse"]).unwrap_err().rule(), "refuse");
    assert_eq!(passes(&limiter, "r", 20), 4, "a third of 10, rounded up, and none spent on the refusal");
    assert!(limiter.check(Key::from("r:large").cost(9)).is_ok(), "a share is never too small for a cost");
    assert_eq!(limiter.peek("r").unwrap_err().kind(), ErrorKind::Store);
    assert_eq!([(); 3].map(|()| limiter.consume_token("loose", 3, 3_600, 6)), [true, true, false]);
}

#[test]
fn local_counts_last_from_one_outage_to_the_next_and_take_their_own_refunds() {
    let mut server = RedisServer::start();
    let limiter = on(patient(server.url()), "3/h").build().unwrap();
    server.stop();
    let permit = limiter.check("r").unwrap();
    assert_eq!(passes(&limiter, "r", 5), 2);

    server.restart();
    eventually(|| is_shared(&limiter));
    assert_eq!(admitted(&limiter, "r", 1), 1);
    permit.refund();
    assert_eq!(limiter.peek("r").unwrap().remaining(), 2);

    server.stop();
    assert_eq!(passes(&limiter, "r", 5), 1);
}

#[test]
fn a_lock_that_was_seen_holds_through_an_outage() {
    let (mut server, clock) = (RedisServer::start(), ManualClock::new());
    let limiter = on(patient(server.url()), "2/min lockout 15min").clock(clock.clone()).build().unwrap();
    assert_eq!(admitted(&limiter, "r:mallory", 3), 2);
    server.stop();
    clock.advance(Duration::from_secs(600));
    let refusal = limiter.check("r:mallory").unwrap_err();
    assert_eq!(
        (refusal.reason(), refusal.retry_after()),
        (Reason::LockedOut, Some(Duration::from_secs(300)))
    );
    clock.advance(Duration::from_secs(300));
    assert_eq!(passes(&limiter, "r:mallory", 1), 1);
}

#[test]
fn a_server_that_is_down_at_the_start_is_used_once_it_is_up() {
    let mut server = RedisServer::start();
    server.stop();
    let limiter = on(patient(server.url()), "5/h").build().unwrap();
    assert_eq!(passes(&limiter, "r", 9), 5);
    server.restart();
    eventually(|| is_shared(&limiter));
}

#[test]
fn a_lost_reply_is_not_sent_again() {
    let server = RedisServer::start();
    let proxy = Proxy::to(&server);
    let limiter = on(patient(&proxy.url), "5/min").build().unwrap();
    assert!(is_shared(&limiter));
    proxy.lose_next_reply();
    assert!(limiter.check("r:alice").unwrap().degraded());
    eventually(|| is_shared(&limiter));
    assert_eq!(limiter.peek("r:alice").unwrap().remaining(), 4);
}

#[test]
fn flushing_the_scripts_under_load_loses_and_repeats_nothing() {
    let server = RedisServer::start();
    let load = Load::start(&on(patient(server.url()), COUNTED).build().unwrap());
    for _ in 0..10 {
        server.run::<()>("SCRIPT FLUSH");
        load.await_shared();
    }
    assert_eq!(load.degraded(), 0);
    assert_eq!(load.finish(), 0);
}

#[test]
fn cut_connections_and_restarts_under_load_are_recovered_from() {
    let mut server = RedisServer::start();
    let load = Load::start(&on(patient(server.url()), COUNTED).build().unwrap());
    for _ in 0..3 {
        server.run::<()>("CLIENT KILL TYPE normal");
        load.await_shared();
    }
    server.stop();
    load.await_degraded();
    server.restart();
    load.await_shared();
    assert!(load.finish() < 0, "the restart emptied Redis, and nothing was replayed into it");
}

#[test]
fn a_frozen_server_delays_only_the_first_calls_and_gets_no_backlog() {
    let server = RedisServer::start();
    let limiter =
        on(RedisOptions::new(server.url()).deadline(Duration::from_millis(500)), COUNTED).build().unwrap();
    let load = Load::start(&limiter);
    server.signal("STOP");
    // At one deadline each, these calls would take two minutes.
    eventually(|| load.degraded() > 1_000);
    std::thread::sleep(Duration::from_secs(1));
    server.signal("CONT");
    load.await_shared();
    assert!((0..=4).contains(&load.finish()), "at most the calls that Redis was in the middle of");
}

#[test]
fn a_full_server_counts_as_failed_and_is_logged_once_each_way_without_its_password() {
    // The log is the whole process's, so this test needs one to itself.
    if crate::processes::is_parent_of(
        "failure::a_full_server_counts_as_failed_and_is_logged_once_each_way_without_its_password",
    ) {
        return;
    }
    let (server, logs) = (RedisServer::with("user limiter on >hunter2 ~* +@all"), Logs::everywhere());
    let url = format!("redis://limiter:hunter2@{}", server.address());
    let load = Load::start(&on(patient(url), COUNTED).build().unwrap());
    server.run::<()>("CONFIG SET maxmemory 1");
    load.await_degraded();
    let connections = server.figure("cmdstat_auth");
    eventually(|| server.figure("cmdstat_auth") > connections + 2);
    server.run::<()>("CONFIG SET maxmemory 0");
    load.await_shared();
    assert_eq!(load.finish(), 0);

    let lines = logs.containing("Redis");
    assert!(matches!(&lines[..], [down, up] if down.contains("OOM") && up.contains("is back")), "{lines:#?}");
    assert_eq!(logs.containing("hunter2"), [""; 0]);
}

#[test]
fn a_backlog_of_our_own_is_not_a_failure_and_is_bounded() {
    let server = RedisServer::start();
    let limiter = on(patient(server.url()), COUNTED).build().unwrap();
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    server.signal("STOP");
    let (mut waiting, mut refused) = (Vec::new(), 0);
    for _ in 0..70_000 {
        let mut call = Box::pin(limiter.check_async("r"));
        match call.as_mut().poll(&mut context) {
            std::task::Poll::Pending => waiting.push(call),
            std::task::Poll::Ready(answer) => {
                refused += usize::from(answer.unwrap_err().reason() == Reason::StoreUnavailable)
            }
        }
    }
    server.signal("CONT");
    assert!((65_536..=65_536 + 16 * 64).contains(&waiting.len()) && waiting.len() + refused == 70_000);
    assert!(waiting.into_iter().all(|call| !pollster::block_on(call).unwrap().degraded()));
}
