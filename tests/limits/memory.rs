//! What the memory store does at `max_keys`, and what it gives away about subjects.

use ratelimit_core::Reason::{Exceeded, StoreUnavailable};
use ratelimit_core::{ErrorKind, Limiter, Mode, Rule, key};
use ratelimit_workspace::Logs;
use ratelimit_workspace::scenarios::{Stage, hours, mins};

fn holding(max_keys: usize, policy: &str) -> Stage {
    Stage::new(Limiter::builder().max_keys(max_keys), policy)
}

/// Calls once on each of `keys` new keys, and says how many passed.
fn flood(stage: &Stage, keys: u32) -> usize {
    (0..keys).filter(|id| stage.limiter.check(key!("a:flood{id}")).is_ok()).count()
}

#[test]
fn a_flood_of_new_keys_never_evicts_an_offender() {
    for policy in ["5/min", "5/min fixed", "5/min burst 5", "5/min burst 5 stepped", "5/min lockout"] {
        let stage = holding(1_000, policy);
        stage.take("a:spent", 5).take("a:over_half", 3);
        assert_eq!(flood(&stage, 5_000), 5_000);
        stage.admits("a:spent", 0, 1).left("a:over_half", 2);
    }
}

#[test]
fn a_flood_evicts_no_lock_and_no_slot() {
    let stage = holding(50, "10/min lockout 1h; 9 concurrent");
    stage.admits("a:locked_out", 10, 11).lock("a:banned", hours(1)).at(mins(5));
    let _in_flight = stage.pass("a:busy");
    assert_eq!(flood(&stage, 2_000), 2_000);
    stage.locked_out("a:locked_out", mins(55)).locked_out("a:banned", mins(55)).left("a:busy", 8);
}

#[test]
fn a_key_that_a_lowered_limit_makes_heavy_is_kept() {
    let stage = holding(50, "100/min");
    stage.take("a:x", 10).set("a", "10/min");
    assert_eq!(flood(&stage, 2_000), 2_000);
    stage.exceeded("a:x", mins(1));
}

#[test]
fn a_rule_remembers_no_more_than_max_keys() {
    let stage = holding(300, "5/min");
    assert_eq!(flood(&stage, 3_000), 3_000);
    let is_remembered = |id: &u32| stage.limiter.peek(key!("a:flood{id}")).unwrap().remaining() == 4;
    assert_eq!((0..3_000).filter(is_remembered).count(), 300);
}

#[test]
fn a_table_full_of_heavy_keys_refuses_new_ones_until_they_recover() {
    for max_keys in [1, 2, 100, 2_000] {
        let stage = holding(max_keys, "2/min");
        assert_eq!(flood(&stage, max_keys as u32 + 20), max_keys);
        stage.refuses("a:new", StoreUnavailable, None).take("a:flood0", 1).set("b", "1/min").take("b:new", 1);
        assert_eq!(stage.limiter.lock("a:new", mins(1)).unwrap_err().kind(), ErrorKind::Store);
        stage.at(mins(1)).take("a:new", 2).refuses("a:new", Exceeded, Some(mins(1)));
    }
}

#[test]
fn recovered_keys_make_room_in_a_full_table_of_heavy_ones() {
    let stage = holding(20_000, "1/min");
    let is_refused = |id: &u64| stage.limiter.check(key!("a:{id}")).is_err();
    assert_eq!((0..20_000).filter(is_refused).count(), 0);
    // All recover at once, and then at the pace that new ones come, which leaves 95% in use.
    stage.at(mins(10));
    assert_eq!((20_000..39_000).filter(is_refused).count(), 0);
    let is_refused_in_turn = |id: &u64| {
        stage.at(mins(20) + mins(1) * (*id as u32 - 40_000) / 19_000);
        is_refused(id)
    };
    assert_eq!((40_000..100_000).filter(is_refused_in_turn).count(), 0);
}

#[test]
fn a_call_with_more_keys_than_fit_is_refused_whole() {
    let stage = holding(2, "9/min");
    stage.refuses_all(["a:1", "a:2", "a:3"], StoreUnavailable, None);
    stage.limiter.check_all(["a:3", "a:4"]).unwrap();
    stage.left("a:1", 9).left("a:3", 8).left("a:4", 8);
}

#[test]
fn consume_tokens_buckets_share_one_max_keys() {
    let stage = holding(10, "unlimited");
    let passes = (0..30).filter(|id| stage.limiter.consume_token(format!("rule{id}:x"), 1, 60, 1));
    assert_eq!(passes.count(), 10);
}

#[test]
fn displacing_and_refusing_are_each_logged_without_flooding() {
    let (logs, _guard) = Logs::on_this_thread();
    flood(&holding(10, "5/min"), 200);
    flood(&holding(10, "1/min"), 200);
    for event in ["displacing lightly used", "new keys are being refused"] {
        let lines = logs.containing(event);
        assert!((1..5).contains(&lines.len()) && lines[0].contains("rule=a"), "{lines:?}");
    }
}

#[test]
fn subjects_stay_out_of_debug_display_and_logs() {
    let (logs, _guard) = Logs::on_this_thread();
    let shadow = Rule::new().limit("blocked").mode(Mode::Shadow).subject("hunter2", "1/min");
    let builder = Limiter::builder().max_keys(1).policy("a", "1/min").rule("shadow", shadow);
    let mut shown = vec![format!("{builder:?}")];
    let (limiter, secret) = (builder.build().unwrap(), "hunter2");
    let keys = [key!("a:{secret}").tier("gold"), key!("a:{secret}2"), key!("shadow:{secret}")];
    for key in keys.into_iter().chain([key!("nothing:{secret}"), format!("nothing:{secret}").into()]) {
        shown.push(format!("{key:?} {:?} {:?}", limiter.check(&key), limiter.peek(&key)));
        shown.extend(limiter.check(&key).err().map(|limited| format!("{limited} {limited:#?}")));
        shown.extend(limiter.lock(&key, mins(1)).err().map(|error| format!("{error} {error:?}")));
    }
    assert!(!limiter.consume_token(key!("a:{secret}"), 0, 0, 0));
    assert!(logs.containing("").len() >= 5, "{:?}", logs.containing(""));
    shown.extend(logs.containing("").into_iter().chain([format!("{limiter:?} {:?}", limiter.rules())]));
    shown.retain(|text| text.contains(secret));
    assert_eq!(shown, [""; 0]);
}
