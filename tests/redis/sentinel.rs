use ratelimit_workspace::{RedisSentinel, RedisServer, eventually};

use crate::load::{COUNTED, Load};
use crate::{on, patient};

fn await_scripts_on(server: &RedisServer) {
    eventually(|| server.figure("cmdstat_evalsha") > 50);
}

#[test]
fn calls_follow_a_failover_after_the_master_dies() {
    let mut group = RedisSentinel::start();
    let limiter = on(patient(group.url()), COUNTED).policy("kept", "1/h").build().unwrap();
    limiter.check("kept").unwrap();
    let load = Load::start(&limiter);
    eventually(|| !group.replica.run::<Vec<String>>("KEYS ratelimit:kept:*").is_empty());
    group.master.stop();
    load.await_degraded();
    await_scripts_on(&group.replica);
    load.await_shared();
    assert_eq!(limiter.peek("kept").unwrap().remaining(), 0);
    load.finish();
}

#[test]
fn calls_leave_a_master_that_is_deposed_while_it_still_answers() {
    let group = RedisSentinel::start();
    let load = Load::start(&on(patient(group.url()), COUNTED).build().unwrap());
    eventually(|| group.sentinel.try_run::<()>("SENTINEL FAILOVER limits").is_ok());
    await_scripts_on(&group.replica);
    load.await_shared();
    load.finish();
}

#[test]
fn a_dead_sentinel_in_the_url_is_passed_over_and_an_unknown_service_is_an_error() {
    let (group, mut dead) = (RedisSentinel::start(), RedisServer::start());
    dead.stop();
    let url = |service| format!("redis+sentinel://{},{}/{service}", dead.address(), group.sentinel.address());
    assert!(crate::is_shared(&on(patient(url("limits")), "1/s").build().unwrap()));
    let error = on(patient(url("limit")), "1/s").build().unwrap_err();
    assert!(error.to_string().contains("no service with the URL's name"), "{error}");
}
