use std::time::Duration;

use ratelimit_core::{Limiter, ManualClock};
use ratelimit_workspace::ZooKeeper;
use serde_json::json;

use crate::{Ran, run};

fn check(text: &str, options: &[&str]) -> Ran {
    run(&[("limits.toml", text.as_bytes())], &[&["check", "limits.toml"], options].concat())
}

const SAMPLE: &str = r#"
login = "5/min lockout 15min"
qr = "120,60,240"
search.mode = "shadow"

[api]
limit = "10 calls/s; 10000/month fixed"
tiers = { "in\u001b[2Jhouse" = "unlimited" }
subjects = { s3cret = "blocked", other = "blocked" }
on_store_failure = "refuse"
"#;

#[test]
fn each_policy_is_said_in_plain_words() {
    let expected = [
        "RULE FOR LIMIT WORST BURST MEANING",
        "api any key 10 calls/s 10 at most 10 calls in any second",
        "10000/month fixed 10,000 per calendar month (UTC)",
        r"tier in\u{1b}[2Jhouse unlimited any every call passes",
        "2 subjects blocked 0 every call is refused",
        "store failure refuse every call is refused",
        "login any key 5/min lockout 15min 9 5 within 1 minute of the first; one more locks the key for 15 minutes",
        "qr any key 120/min burst 240 240 240 at once, coming back smoothly at 120 per minute",
        "search any key - not set here; it must come from the code or another source",
        "mode shadow calls are counted, and none is refused",
        "",
        "Valid: 4 rules.",
    ];
    let ran = check(SAMPLE, &[]);
    assert_eq!((ran.code, ran.rows()), (0, expected.map(String::from).to_vec()));
}

#[test]
fn json_has_every_setting_and_no_subject() {
    let ran = check(SAMPLE, &["--json"]);
    let rules = &ran.json()["rules"];
    let blocked = json!({ "policy": "blocked", "meaning": "every call is refused", "worst_burst": 0 });
    assert_eq!(rules[0]["subjects"], json!([{ "count": 2, "limit": blocked }]));
    assert_eq!(rules[0]["on_store_failure"], "refuse");
    assert_eq!((&rules[3]["limit"], &rules[3]["mode"]), (&json!(null), &json!("shadow")));
    assert!(!ran.stdout.contains("s3cret"));
}

/// The most calls that the real limiter passes within two microseconds, over the ways of timing them.
fn observed_burst(policy: &str) -> u64 {
    let attempt = |(head_start, lead_us): (bool, u64)| {
        let clock = ManualClock::new();
        let limiter = Limiter::builder().policy("r", policy).clock(clock.clone()).build().unwrap();
        // Stops short of the call that would start a lockout.
        let drain =
            || (0..limiter.peek("r").unwrap().remaining()).filter(|_| limiter.check("r").is_ok()).count();
        assert!(!head_start || limiter.check("r").is_ok());
        clock.advance(Duration::from_micros(lead_us));
        let before = drain();
        clock.advance(Duration::from_micros(1));
        (before + drain()) as u64
    };
    [(false, 0), (false, 59_999_999), (true, 59_999_999)].map(attempt).into_iter().max().unwrap()
}

#[test]
fn the_worst_burst_is_what_the_real_algorithms_allow() {
    let buckets = ["7/min burst 20", "7/min leaky 3", "7/min burst 20 stepped", "7/min burst 3 stepped"];
    for policy in [["7/min", "7/min fixed", "7/min lockout 1h", "7/min fixed; 9/h"], buckets].concat() {
        let stated =
            check(&format!("r = '{policy}'"), &["--json"]).json()["rules"][0]["limit"]["worst_burst"].clone();
        assert_eq!(stated, observed_burst(policy), "{policy}");
    }
}

#[test]
fn exit_codes_tell_an_invalid_file_from_wrong_usage_and_a_missing_one() {
    let invalid = check("a = '1/s'\nb = '1/m'", &["--json"]);
    assert!(
        invalid.stderr.starts_with("error: limits.toml:2: rule `b`: invalid policy"),
        "{}",
        invalid.stderr
    );
    assert!(invalid.stdout.contains(r#""error": "limits.toml:2: "#), "{}", invalid.stdout);
    assert_eq!(
        [invalid.code, run(&[], &["check"]).code, run(&[], &["check", "absent.toml"]).code],
        [1, 2, 3]
    );
}

#[test]
fn a_zookeeper_group_is_checked() {
    let mut server = ZooKeeper::start();
    let address = server.address();
    let check = |options: &[&str]| {
        run(&[], &[&["check", "--zookeeper", &address, "--group", "/shop"], options].concat())
    };
    server.put("/shop/'getUserByPhone:'", "1,1,2");
    assert_eq!(check(&["--json", "--digest", "shop:hunter2"]).json()["rules"][0]["name"], "getUserByPhone");
    let bad_digest = check(&["--digest", "hunter2"]);
    assert!(bad_digest.code == 1 && !bad_digest.stderr.contains("hunter2"));

    server.put("/shop/search", "fast");
    let invalid = check(&[]);
    assert!(
        invalid.code == 1 && invalid.stderr.contains("/shop/search: rule `search`"),
        "{}",
        invalid.stderr
    );
    server.stop();
    assert_eq!(check(&[]).code, 3);
}
