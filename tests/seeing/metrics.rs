//! Metrics as Prometheus would read them.

use std::sync::LazyLock;
use std::time::Duration;

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use ratelimit_core::{Key, Limiter, ManualClock, Mode, PolicySource, Rule, RuleSet, SourceError};
use ratelimit_workspace::{eventually, series};

use crate::{POLICIES, WAYS, builder, passes};

/// The counters of calls that `work` makes, with a recorder of this thread's own.
fn recorded(work: impl FnOnce()) -> Vec<String> {
    let recorder = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&recorder, work);
    let page = recorder.handle().render();
    let lines = page.lines().filter_map(|line| line.strip_prefix("ratelimit_"));
    let mut lines: Vec<_> = lines.map(|line| line.replace('"', "")).collect();
    lines.sort();
    lines
}

/// Installed before any test here goes on, so that calls never stop looking for a recorder.
fn global() -> &'static PrometheusHandle {
    static GLOBAL: LazyLock<PrometheusHandle> = LazyLock::new(|| {
        let handle = PrometheusBuilder::new().install_recorder().unwrap();
        eventually(|| {
            let limiter = Limiter::default();
            limiter.consume_token("probe", 1, 1, 1) && handle.render().contains("# HELP ratelimit_decisions")
        });
        handle
    });
    &GLOBAL
}

fn read(name: &str) -> Option<f64> {
    series(&global().render(), name)
}

fn decisions(rule: &str, outcome: &str, degraded: bool, count: u64) -> String {
    format!("decisions_total{{rule={rule},outcome={outcome},degraded={degraded}}} {count}")
}

#[test]
fn each_way_of_calling_is_counted_once() {
    global();
    for (policy, (way, call)) in POLICIES.into_iter().flat_map(|policy| WAYS.map(|way| (policy, way))) {
        let limiter = builder(policy).build().unwrap();
        let is_lockout = policy.contains("lockout");
        let refusal = if is_lockout { "locked_out" } else { "exceeded" };
        let mut expected = vec![decisions("r", "admitted", false, 2), decisions("r", refusal, false, 3)];
        expected.extend(way.starts_with("stacked").then(|| decisions("roomy", "admitted", false, 2)));
        expected.extend(is_lockout.then(|| "locks_total{rule=r} 1".to_owned()));
        assert_eq!(recorded(|| _ = passes(5, || call(&limiter))), expected, "{way} under `{policy}`");
    }
}

#[test]
fn every_outcome_has_its_label_and_no_label_has_a_subject() {
    global();
    let trial = Rule::new().limit("1/h").mode(Mode::Shadow);
    let limiter = builder("1/h").policy("shut", "blocked").rule("trial", trial).max_keys(1).build().unwrap();
    let lines = recorded(|| {
        for key in ["r:s3cret", "r:other", "shut:s3cret", "trial:s3cret", "trial:s3cret", "s3cret"] {
            drop(limiter.check(key));
        }
        drop(limiter.check(Key::from("r:s3cret").cost(2)));
        passes(3, || limiter.consume_token("s3cret", 1, 60, 2));
    });
    let expected = [
        (":consume_token", "admitted", 2),
        (":consume_token", "exceeded", 1),
        (":unknown", "misconfigured", 1),
        ("r", "admitted", 1),
        ("r", "cost_too_high", 1),
        ("r", "store_unavailable", 1),
        ("shut", "blocked", 1),
        ("trial", "admitted", 1),
        ("trial", "shadow_refused", 1),
    ];
    assert_eq!(lines, expected.map(|(rule, outcome, count)| decisions(rule, outcome, false, count)));
}

#[test]
fn keys_and_evictions_are_summed_over_limiters_while_they_live() {
    global();
    let limiters = [(); 2].map(|()| Limiter::builder().policy("crowd", "9/h").max_keys(50).build().unwrap());
    for limiter in &limiters {
        (0..80).for_each(|id| drop(limiter.check(format!("crowd:{id}")).unwrap()));
    }
    assert_eq!(read(r#"ratelimit_evictions_total{rule="crowd"}"#), Some(60.0));
    eventually(|| read(r#"ratelimit_keys{rule="crowd"}"#) == Some(100.0));
    drop(limiters);
    eventually(|| read(r#"ratelimit_keys{rule="crowd"}"#) == Some(0.0));
}

#[test]
fn waiters_are_gauged_and_counted_when_they_are_done() {
    global();
    let clock = ManualClock::new();
    let limiter = Limiter::builder().policy("line", "3/min").clock(clock.clone()).build().unwrap();
    limiter.check(Key::from("line").cost(3)).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| drop(limiter.check(Key::from("line").wait(Duration::from_secs(90))).unwrap()));
        }
        eventually(|| read(r#"ratelimit_waiters{rule="line"}"#) == Some(3.0));
        clock.advance(Duration::from_secs(60));
    });
    eventually(|| read(r#"ratelimit_waiters{rule="line"}"#) == Some(0.0));
    let count = |outcome| {
        read(&format!(r#"ratelimit_decisions_total{{rule="line",outcome="{outcome}",degraded="false"}}"#))
    };
    assert_eq!([count("admitted"), count("exceeded")], [Some(4.0), None]);
}

#[test]
fn reloads_that_apply_and_that_fail_are_counted() {
    struct Edits(std::vec::IntoIter<&'static str>);

    impl PolicySource for Edits {
        fn load(&mut self) -> Result<RuleSet, SourceError> {
            let mut rules = RuleSet::new();
            rules.insert("edited", &Rule::new().limit(self.0.next().unwrap_or("3/s")))?;
            Ok(rules)
        }

        fn name(&self) -> String {
            "edits".to_owned()
        }

        fn interval(&self) -> Duration {
            Duration::ZERO
        }
    }

    global();
    let limiter =
        Limiter::builder().source(Edits(vec!["1/s", "2/s", "2/s", "fast"].into_iter())).build().unwrap();
    eventually(|| limiter.sources()[0].reloads() == 2);
    let count = |outcome| read(&format!(r#"ratelimit_reloads_total{{source="edits",outcome="{outcome}"}}"#));
    assert_eq!([count("applied"), count("failed")], [Some(2.0), Some(1.0)]);
}

#[cfg(feature = "redis")]
#[test]
fn redis_has_its_latency_failures_and_degraded_decisions_counted() {
    // Other tests use Redis too, so these can only be seen to rise.
    let figure = |name| read(name).unwrap_or(0.0);
    let names = [
        "ratelimit_store_latency_seconds_count",
        r#"ratelimit_store_failures_total{cause="unreadable"}"#,
        r#"ratelimit_store_failures_total{cause="down"}"#,
    ];
    let before = names.map(figure);
    let mut server = ratelimit_workspace::RedisServer::start();
    let limiter = builder("2/h").redis(crate::patient(&server)).build().unwrap();
    let lines = recorded(|| {
        assert!(limiter.check("r:spoilt").is_ok());
        server.run::<()>(&format!("SET {} text", server.run::<String>("RANDOMKEY")));
        assert!(limiter.check("r:spoilt").is_err());
        assert_eq!(passes(50, || limiter.check("r").is_ok()), 2);
        server.stop();
        assert_eq!(passes(3, || limiter.check("r:later").is_ok()), 2);
    });
    let expected = [
        ("admitted", false, 3),
        ("admitted", true, 2),
        ("exceeded", false, 48),
        ("exceeded", true, 1),
        ("store_unavailable", false, 1),
    ];
    assert_eq!(lines, expected.map(|(outcome, degraded, count)| decisions("r", outcome, degraded, count)));
    eventually(|| names.into_iter().zip(before).all(|(name, before)| figure(name) > before));
    assert!(figure("ratelimit_store_latency_seconds_sum") > 0.0);
}

#[test]
fn a_recorder_that_panics_costs_no_call_its_answer_or_its_slot() {
    use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};
    struct Broken;
    impl metrics::Recorder for Broken {
        fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
            panic!("the recorder is broken")
        }
        fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
            Gauge::noop()
        }
        fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
            Histogram::noop()
        }
    }

    global();
    for (way, call) in WAYS {
        let limiter = builder("1 concurrent").build().unwrap();
        assert_eq!(metrics::with_local_recorder(&Broken, || passes(3, || call(&limiter))), 3, "{way}");
    }
}
