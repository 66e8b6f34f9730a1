use std::time::Duration;

use ratelimit_core::{Key, Reason, RedisOptions};
use ratelimit_workspace::{RedisCluster, RedisServer, eventually};

use crate::load::{COUNTED, Load};
use crate::{admitted, on, patient};

fn keys(node: &RedisServer) -> Vec<String> {
    node.run("KEYS *")
}

#[test]
fn keys_in_different_slots_are_one_decision() {
    let cluster = RedisCluster::start();
    let limiter =
        on(patient(cluster.url()), "2/h").policy("ip", "15/h").policy("a{b}", "1/h").build().unwrap();
    let call = |user: u32| limiter.check_all([format!("r:{{user {user}"), "ip:192.0.2.1".to_owned()]);
    assert_eq!((0..5).flat_map(|user| [user; 4]).filter(|&user| call(user).is_ok()).count(), 10);
    assert_eq!(limiter.peek("ip:192.0.2.1").unwrap().remaining(), 5, "refusals were handed back");
    assert_eq!((5..20).filter(|&user| call(user).is_ok()).count(), 5);
    assert_eq!(limiter.peek("r:{user 19").unwrap().remaining(), 2);
    assert_eq!(admitted(&limiter, "a{b}:x", 2) + admitted(&limiter, "a{b}:y", 2), 2);
    assert!(cluster.nodes.iter().all(|node| !keys(node).is_empty()));
}

#[test]
fn racing_calls_on_two_slots_never_exceed_either_limit() {
    let cluster = RedisCluster::start();
    let limiter = on(patient(cluster.url()), "60/h").policy("all", "100/h").build().unwrap();
    let race = |user: u32| {
        (0..100)
            .filter(|_| limiter.check_all([Key::from(format!("r:{}", user % 2)), Key::from("all")]).is_ok())
            .count() as u64
    };
    let counts = std::thread::scope(|scope| {
        [0, 1, 2, 3].map(|user| scope.spawn(move || race(user))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(limiter.peek("all").unwrap().remaining(), 100 - counts.iter().sum::<u64>());
    assert_eq!(limiter.peek("r:0").unwrap().remaining(), 60 - counts[0] - counts[2]);
}

#[test]
fn slots_that_migrate_under_load_lose_no_count() {
    let cluster = RedisCluster::start();
    let load = Load::start(&on(patient(cluster.url()), COUNTED).build().unwrap());
    let [from, to] =
        [0, 2].map(|node| (&cluster.nodes[node], cluster.nodes[node].run::<String>("CLUSTER MYID")));
    assert!(!keys(from.0).is_empty());
    for key in keys(from.0) {
        let slot: u16 = from.0.run(&format!("CLUSTER KEYSLOT {key}"));
        to.0.run::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", from.1));
        from.0.run::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", to.1));
        load.await_shared();
        from.0.run::<()>(&format!("MIGRATE 127.0.0.1 {} {key} 0 5000", to.0.port()));
        load.await_shared();
        cluster
            .nodes
            .iter()
            .rev()
            .for_each(|node| node.run(&format!("CLUSTER SETSLOT {slot} NODE {}", to.1)));
        load.await_shared();
    }
    assert_eq!(load.degraded(), 0);
    assert_eq!(load.finish(), 0);
}

#[test]
fn a_lost_master_degrades_only_its_own_keys_until_its_replica_takes_over() {
    let mut cluster = RedisCluster::start();
    cluster.add_replica(0);
    let options = RedisOptions::new(cluster.url()).deadline(Duration::from_secs(2));
    let limiter = on(options, COUNTED).policy("once", "1/h").build().unwrap();
    let load = Load::start(&limiter);
    cluster.nodes[0].stop();
    load.await_degraded();
    let fresh = |number| limiter.check(format!("once:{number}")).unwrap().degraded();
    assert!((0..30).filter(|&number| fresh(number)).count() < 30);
    assert_eq!(
        limiter.check_all(["once:0", "once:1", "once:2"]).map(drop).map_err(|refusal| refusal.reason()),
        Err(Reason::Exceeded)
    );

    eventually(|| cluster.nodes[3].run::<String>("INFO replication").contains("role:master"));
    load.await_shared();
    load.finish();
}
