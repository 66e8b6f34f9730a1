//! Whatever repeats, and however fast, the log gets a few lines.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use ratelimit_core::{Key, Limiter, Mode, PolicySource, Rule, RuleSet, SourceError};
use ratelimit_workspace::{Logs, eventually};

use crate::builder;

#[test]
fn calls_cannot_flood_the_log_even_with_names_of_their_own() {
    let (logs, _guard) = Logs::on_this_thread();
    let shadow = Rule::new().limit("blocked").mode(Mode::Shadow);
    let limiter = builder("1/h").rule("trial", shadow).max_keys(10).build().unwrap();
    for id in 0..5_000 {
        assert!(limiter.check(format!("unknown-{id}:a")).is_err());
        assert!(limiter.check(Key::from(format!("roomy:{id}")).tier(format!("tier-{id}"))).is_ok());
        assert_eq!(limiter.check(format!("r:{id}")).is_ok(), id < 10);
        assert!(limiter.check("trial").is_ok() && !limiter.consume_token("qr", 0, id, 1));
    }
    let lines = logs.containing("");
    assert!((20..40).contains(&lines.len()), "{lines:#?}");
}

/// Alternates between new rules and new errors, and then keeps to one error.
struct Restless(Arc<AtomicU64>);

impl PolicySource for Restless {
    fn load(&mut self) -> Result<RuleSet, SourceError> {
        let mut rules = RuleSet::new();
        match self.0.fetch_add(1, Relaxed) {
            300.. => return Err("the last word".into()),
            load if load % 2 == 1 => return Err(format!("request {load} timed out").into()),
            load => rules.insert("api", &Rule::new().limit(format!("{}/s", load + 1)))?,
        }
        Ok(rules)
    }

    fn interval(&self) -> Duration {
        Duration::ZERO
    }
}

#[test]
fn a_restless_source_is_summed_up_and_its_last_state_is_logged() {
    let (logs, loads) = (Logs::everywhere(), Arc::default());
    let limiter = Limiter::builder().source(Restless(Arc::clone(&loads))).build().unwrap();
    eventually(|| !logs.containing("Restless: the last word unlogged=").is_empty());
    assert!(logs.containing("Restless").len() < 25, "{:#?}", logs.containing("Restless"));
    assert_eq!((limiter.sources()[0].reloads(), limiter.sources()[0].failures()), (149, 151));
}

#[cfg(feature = "redis")]
#[test]
fn a_connection_that_keeps_being_cut_is_logged_a_few_times() {
    let (logs, server) = (Logs::everywhere(), ratelimit_workspace::RedisServer::start());
    let limiter = builder("unlimited").redis(crate::patient(&server)).build().unwrap();
    for _ in 0..40 {
        eventually(|| limiter.peek("roomy").is_ok());
        server.run::<()>("CLIENT KILL TYPE normal");
        assert!(limiter.peek("roomy").is_err());
    }
    let lines = logs.containing(&server.address());
    assert!((10..15).contains(&lines.len()), "{lines:#?}");
}
