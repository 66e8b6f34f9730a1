use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ratelimit_core::{Event, EventKind, Key, Limiter, LimiterBuilder, ManualClock, Mode, Reason, Rule};
use ratelimit_workspace::Logs;

use crate::{POLICIES, WAYS, builder, passes};

struct Audit(Receiver<String>);

impl Audit {
    fn of(builder: LimiterBuilder) -> (Limiter, Self) {
        let (sender, events) = mpsc::channel();
        let hook = move |event: &Event<'_>| {
            let (kind, rule, key, reason) = (event.kind(), event.rule(), event.key(), event.reason());
            let wait = event.retry_after().map_or("never".to_owned(), |wait| format!("{}s", wait.as_secs()));
            let degraded = if event.degraded() { " degraded" } else { "" };
            sender.send(format!("{kind:?} {rule} {key} {reason:?} {wait}{degraded}")).unwrap();
        };
        (builder.clock(ManualClock::new()).on_event(hook).build().unwrap(), Self(events))
    }

    fn take(&self) -> Vec<String> {
        self.0.try_iter().collect()
    }
}

fn each_refusal_and_lock_is_heard_once(store: impl Fn(LimiterBuilder) -> LimiterBuilder) {
    let locked = ["Locked r r:alice LockedOut 7200s"].into_iter();
    let expected = [
        vec!["Refused r r:alice Exceeded 3600s"; 3],
        vec!["Refused r r:alice Exceeded 1800s"; 3],
        vec!["Refused r r:alice Exceeded 3600s"; 3],
        locked.chain(["Refused r r:alice LockedOut 7200s"; 3]).collect(),
    ];
    for (policy, expected) in POLICIES.into_iter().zip(expected) {
        for (way, call) in WAYS {
            let (limiter, audit) = Audit::of(store(builder(policy)));
            limiter.reset("r:alice").unwrap();
            assert_eq!(passes(5, || call(&limiter)), 2);
            assert_eq!(audit.take(), expected, "{way} under `{policy}`");
        }
    }

    let (limiter, audit) = Audit::of(store(builder("1/h")));
    assert_eq!(passes(3, || limiter.consume_token("qr:42", 1, 60, 1)), 1);
    assert_eq!(audit.take(), ["Refused :consume_token qr:42 Exceeded 60s"; 2]);
    assert!(!limiter.consume_token("qr:42", 0, 60, 1));
    assert!(limiter.check("typo:alice").is_err());
    limiter.lock("r:bob", Duration::from_secs(30)).unwrap();
    let expected = [
        "Refused :consume_token qr:42 Misconfigured never",
        "Refused typo typo:alice Misconfigured never",
        "Locked r r:bob LockedOut 30s",
    ];
    assert_eq!(audit.take(), expected);
}

#[test]
fn each_refusal_and_lock_in_memory_is_heard_once() {
    each_refusal_and_lock_is_heard_once(|builder| builder);
}

#[cfg(feature = "redis")]
#[test]
fn each_refusal_and_lock_on_redis_is_heard_once_remembered_or_not() {
    let server = ratelimit_workspace::RedisServer::start();
    each_refusal_and_lock_is_heard_once(|builder| builder.redis(crate::patient(&server)));
}

#[cfg(feature = "redis")]
#[test]
fn events_during_an_outage_are_marked() {
    let mut server = ratelimit_workspace::RedisServer::start();
    let (limiter, audit) = Audit::of(builder("1/h lockout 2h").redis(crate::patient(&server)));
    server.stop();
    assert_eq!(passes(2, || limiter.check("r").is_ok()), 1);
    assert!(limiter.lock("r", Duration::from_secs(1)).is_err());
    assert_eq!(audit.take(), ["Locked r r LockedOut 7200s degraded", "Refused r r LockedOut 7200s degraded"]);
}

#[test]
fn a_call_that_two_keys_refuse_is_one_event_with_the_callers_answer() {
    let (limiter, audit) = Audit::of(builder("1/min").policy("slow", "1/h"));
    assert_eq!(passes(2, || limiter.check_all(["roomy", "r:a", "slow:a"]).is_ok()), 1);
    assert_eq!(audit.take(), ["Refused r r:a Exceeded 3600s"]);
}

#[test]
fn a_shadow_rule_reports_what_it_would_refuse_and_no_lock() {
    let (limiter, audit) = Audit::of(builder("1/h lockout 2h").rule("r", Rule::new().mode(Mode::Shadow)));
    assert_eq!(passes(3, || limiter.check("r:a").is_ok()), 3);
    assert_eq!(audit.take(), ["ShadowRefused r r:a LockedOut 7200s"; 2]);
}

#[test]
fn a_call_that_waits_and_passes_is_no_refusal() {
    let (sender, events) = mpsc::channel();
    let limiter =
        builder("1/20ms").on_event(move |event| sender.send(event.kind()).unwrap()).build().unwrap();
    assert_eq!(passes(4, || limiter.check(Key::from("r").wait(Duration::from_secs(30))).is_ok()), 4);
    assert_eq!(events.try_iter().count(), 0);
}

#[test]
fn the_hook_may_use_the_key_that_it_hears_of() {
    for (policy, (way, call)) in POLICIES.into_iter().flat_map(|policy| WAYS.map(|way| (policy, way))) {
        let shared = Arc::new(OnceLock::<Limiter>::new());
        let own = Arc::downgrade(&shared);
        let forgive = move |event: &Event<'_>| {
            let limiter = own.upgrade().unwrap().get().unwrap().clone();
            if event.kind() == EventKind::Refused {
                assert!(limiter.check(event.key()).is_err(), "which must not come back here");
                limiter.set_policy("other", "1/s").unwrap();
                limiter.reset(event.key()).unwrap();
            }
        };
        let limiter = shared.get_or_init(|| builder(policy).on_event(forgive).build().unwrap());
        let answers = [(); 6].map(|()| call(limiter));
        assert_eq!(answers, [true, true, false, true, true, false], "{way} under `{policy}`");
    }
}

#[test]
fn a_hook_that_panics_changes_no_answer_and_loses_no_slot() {
    let (logs, _guard) = Logs::on_this_thread();
    let shadow = Rule::new().limit("blocked").mode(Mode::Shadow);
    let limiter =
        builder("1 concurrent").rule("trial", shadow).on_event(|_| panic!("a bug")).build().unwrap();
    assert_eq!(passes(3, || limiter.check_all(["r", "trial"]).is_ok()), 3);
    assert_eq!(limiter.check(Key::from("roomy").cost(5_000)).unwrap_err().reason(), Reason::CostTooHigh);
    assert_eq!(logs.containing("hook panicked").len(), 1);
}

#[test]
fn debug_leaves_out_the_subject() {
    let (sender, events) = mpsc::channel();
    let limiter = builder("blocked").on_event(move |event| sender.send(format!("{event:?}")).unwrap());
    assert!(limiter.build().unwrap().check("r:s3cret").is_err());
    let shown = events.try_recv().unwrap();
    assert!(shown.contains("Blocked") && !shown.contains("s3cret"), "{shown}");
}
