//! Policies in a real ZooKeeper.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use ratelimit_core::{ErrorKind, Key, Limiter, PolicySource, ZooKeeperGroup};
use ratelimit_workspace::{Logs, ZooKeeper, eventually};
use zookeeper_client::{Acls, CreateMode};

/// One server for the tests that are running and leave it alone.
fn shared() -> Arc<ZooKeeper> {
    static SERVER: Mutex<Weak<ZooKeeper>> = Mutex::new(Weak::new());
    let mut known = SERVER.lock().unwrap();
    let server = known.upgrade().unwrap_or_else(|| Arc::new(ZooKeeper::start()));
    *known = Arc::downgrade(&server);
    server
}

fn following(server: &ZooKeeper, group: &str) -> Limiter {
    Limiter::builder().zookeeper(server.address(), group).build().unwrap()
}

fn limit(limiter: &Limiter, key: &str) -> Option<u64> {
    limiter.peek(key).ok().map(|status| status.limit())
}

fn failure(limiter: &Limiter) -> String {
    eventually(|| limiter.sources()[0].error().is_some());
    limiter.sources()[0].error().unwrap().to_string()
}

#[test]
fn a_tree_written_for_the_java_library_loads_unchanged() {
    let (server, group) = (shared(), "/config/shop/1.0.0/rate-limit");
    let nodes = [
        ("xxxxLimitKey", "120,60,240"),
        ("'getUserByPhone:'", "1,1,2"),
        ("'order:'+#args[0].shop+':'", "\u{feff}5, 1, 10\r\n"),
        ("api", "# plans\r\nlimit = \"3/s\"\r\ntiers = { pro = \"30/s\" }\r\n"),
    ];
    nodes.iter().for_each(|(node, data)| server.put(&format!("{group}/{node}"), data));
    let limiter = following(&server, &format!("{group}/"));
    let keys = ["xxxxLimitKey", "getUserByPhone:555", "order:1:2", "api:a"];
    assert_eq!(keys.map(|key| limit(&limiter, key).unwrap()), [240, 2, 10, 3]);
    assert_eq!(limiter.peek(Key::from("api:a").tier("pro")).unwrap().limit(), 30);
    assert_eq!(limiter.sources()[0].name(), format!("{}{group}", server.address()));
}

#[test]
fn edits_apply_within_a_second_and_keep_usage() {
    let server = shared();
    server.put("/edits/api", "5/h");
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let builder = Limiter::builder().policy("idle", "1/h").zookeeper(server.address(), "/edits");
    let limiter = runtime.block_on(async { builder.build().unwrap() });
    drop(runtime);
    limiter.check("api:a").unwrap();
    let applies = |key, expected| {
        let took = eventually(|| limit(&limiter, key) == Some(expected));
        assert!(took < Duration::from_secs(1), "the edit took {took:?}");
    };
    server.put("/edits/api", "7/h");
    applies("api:a", 7);
    server.put("/edits/idle", "2/h");
    applies("idle", 2);
    server.delete("/edits/idle");
    applies("idle", 1);
    assert_eq!(limiter.peek("api:a").unwrap().remaining(), 6);
}

#[test]
fn a_transaction_is_never_seen_in_part() {
    let server = shared();
    let nodes: Vec<_> = (0..100).map(|n| format!("/whole/r{n}")).collect();
    nodes.iter().for_each(|node| server.put(node, "1/h"));
    let edit = || {
        server.with_client(async |client| {
            for count in 2..=100 {
                let mut transaction = client.new_multi_writer();
                let policy = format!("{count}/h");
                nodes
                    .iter()
                    .for_each(|node| transaction.add_set_data(node, policy.as_bytes(), None).unwrap());
                transaction.commit().await.unwrap();
                std::thread::sleep(Duration::from_millis(count % 10 * 4));
            }
        });
    };
    let mut group = ZooKeeperGroup::new(server.address(), "/whole");
    let mut seen = std::collections::BTreeSet::new();
    std::thread::scope(|scope| {
        let editor = scope.spawn(edit);
        while !editor.is_finished() {
            let Ok(rules) = group.load() else { continue };
            assert!(rules.iter().all(|(_, settings)| Some(settings) == rules.get("r0")), "{rules:?}");
            seen.insert(rules.get("r0").unwrap().limit().unwrap().to_string());
        }
    });
    assert!(seen.len() > 1, "no read overlapped the edits");
}

#[test]
fn faults_at_the_build_name_the_node() {
    let server = shared();
    let nodes: [(_, &[u8]); 6] = [
        ("/policy/api", b"10/m"),
        ("/table/api", b"limit = '1/s'\nmod = 'shadow'"),
        ("/blank/api", b""),
        ("/bytes/api", b"\xff"),
        ("/twice/api", b"1/s"),
        ("/twice/'api:'", b"2/s"),
    ];
    nodes.iter().for_each(|(node, data)| server.put(node, data));
    (0..9).for_each(|n| server.put(&format!("/large/r{n}"), " ".repeat(1_000_000)));
    let cases = [
        ("/policy", "/api: rule `api`: invalid policy `10/m`"),
        ("/table", "/api:2: rule `api`: unknown field `mod`"),
        ("/blank", "/api: rule `api`: invalid policy ``: the policy is empty"),
        ("/bytes", "/api:1: this is not UTF-8 text"),
        ("/twice", "/api: the node `'api:'` also names rule `api`"),
        ("/large", ": it is over the limit of 8 MiB"),
        ("/absent", ": there is no such node"),
        ("/a//b", ": invalid servers or path"),
    ];
    for (group, cause) in cases {
        let error = Limiter::builder().zookeeper(server.address(), group).build().unwrap_err();
        assert!(error.to_string().starts_with(&format!("{}{group}{cause}", server.address())), "{error}");
    }
}

#[test]
fn a_group_holds_ten_thousand_rules_and_no_more() {
    let server = shared();
    server.put("/many/r0", "1/s");
    server.with_client(async |client| {
        let (mut transaction, open) =
            (client.new_multi_writer(), CreateMode::Persistent.with_acls(Acls::anyone_all()));
        (1..10_000).for_each(|n| transaction.add_create(&format!("/many/r{n}"), b"1/s", &open).unwrap());
        transaction.commit().await.unwrap();
    });
    let load = || ZooKeeperGroup::new(server.address(), "/many").load();
    assert_eq!(load().unwrap().iter().len(), 10_000);
    server.put("/many/r10000", "1/s");
    assert!(load().unwrap_err().to_string().ends_with("it has 10001 nodes; the most is 10000"));
}

#[test]
fn a_bad_edit_or_a_deleted_group_keeps_the_last_good_set() {
    let (logs, server) = (Logs::everywhere(), shared());
    server.put("/bad/api", "5/h");
    let limiter = following(&server, "/bad");
    limiter.check("api:a").unwrap();
    server.put("/bad/other", "5/m");
    server.put("/bad/api", "6/h");
    assert!(failure(&limiter).contains("/bad/other: rule `other`: invalid policy `5/m`"));

    ["/bad/api", "/bad/other", "/bad"].iter().for_each(|node| server.delete(node));
    eventually(|| failure(&limiter).ends_with("/bad: there is no such node"));
    assert_eq!(limit(&limiter, "api:a"), Some(5));
    assert_eq!(logs.containing("/bad/other: rule").len(), 1);

    server.put("/bad/api", "7/h");
    eventually(|| limiter.peek("api:a").unwrap().remaining() == 6);
}

#[test]
fn digest_authentication_opens_a_protected_group() {
    let server = shared();
    server.with_client(async |client| {
        client.auth("digest", b"shop:hunter2").await.unwrap();
        let private = CreateMode::Persistent.with_acls(Acls::creator_all());
        client.create("/private", b"", &private).await.unwrap();
        client.create("/private/api", b"4/h", &private).await.unwrap();
    });
    let group = |password| ZooKeeperGroup::new(server.address(), "/private").digest("shop", password);
    let build = |group| Limiter::builder().source(group).build();
    assert_eq!(limit(&build(group("hunter2")).unwrap(), "api"), Some(4));
    let error = build(group("hunter3")).unwrap_err().to_string();
    assert!(error.ends_with("/private: ZooKeeper denies access; check the user and password"), "{error}");
    assert!(!format!("{:?}", group("hunter2")).contains("hunter"));
}

#[test]
fn edits_apply_after_a_restart_an_expiry_and_a_lost_tree() {
    let (logs, mut server) = (Logs::everywhere(), ZooKeeper::start());
    server.put("/outage/api", "5/h");
    let limiter = following(&server, "/outage");
    limiter.check("api:a").unwrap();
    let next_edit_applies = |server: &ZooKeeper, count: u64| {
        server.put("/outage/api", format!("{count}/h"));
        eventually(|| limiter.peek("api:a").unwrap().remaining() == count - 1);
        eventually(|| limiter.sources()[0].error().is_none());
    };

    server.stop();
    assert!(failure(&limiter).ends_with("/outage: cannot reach ZooKeeper"));
    let error = Limiter::builder().zookeeper(server.address(), "/outage").build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Source);
    std::thread::sleep(Duration::from_millis(1_200));
    assert_eq!((limit(&limiter, "api:a"), logs.containing("/outage: cannot reach").len()), (Some(5), 1));
    server.restart();
    next_edit_applies(&server, 6);

    // Longer than any session on this server lasts.
    server.signal("STOP");
    std::thread::sleep(Duration::from_secs(5));
    assert!(failure(&limiter).ends_with("cannot reach ZooKeeper"));
    server.signal("CONT");
    next_edit_applies(&server, 7);

    server.wipe();
    server.restart();
    next_edit_applies(&server, 8);

    drop(limiter);
    eventually(|| server.ask("srvr").is_ok_and(|answer| answer.contains("Connections: 1\n")));
}
