//! Rules that an edit removes, and rules that nothing uses.

use std::time::Duration;

use ratelimit_core::{Key, Mode, Origin, RateLimited, Reason, Rule, rate_limit};
use ratelimit_workspace::Logs;

use crate::{Editable, listed, one_rule, passing};

#[rate_limit(key = "shop:pay:{user}")]
fn pay(user: &str) -> Result<(), RateLimited> {
    Ok(())
}

#[test]
fn a_rule_that_a_call_has_used_keeps_its_last_settings() {
    let logs = Logs::everywhere();
    let source = Editable::of("keeps", one_rule("api", Rule::new().limit("3/h").tier("pro", "7/h")));
    let (limiter, _) = source.limiter();
    assert_eq!(passing(&limiter, "api:a", 1), 1);
    source.edit(&[("other", "1/s")]);
    source.edit(&[("other", "2/s")]);
    assert_eq!(passing(&limiter, "api:a", 9), 2);
    assert_eq!(limiter.peek(Key::from("api:b").tier("pro")).unwrap().limit(), 7);
    assert_eq!(listed(&limiter, "api").unwrap().origin(), Some(&Origin::Kept));
    assert_eq!(logs.containing("source=keeps rules=api").len(), 1);

    source.edit(&[("api", "4/h")]);
    assert_eq!(passing(&limiter, "api:a", 9), 1);
    assert_eq!(limiter.peek(Key::from("api:b").tier("pro")).unwrap().limit(), 4);
}

#[test]
fn a_kept_rule_still_takes_other_fields() {
    let source = Editable::new("fields", &[("api", "1/h")]);
    let (limiter, _) = source.limiter();
    assert_eq!(passing(&limiter, "api:a", 9), 1);
    source.replace(one_rule("api", Rule::new().mode(Mode::Shadow)));
    assert_eq!(passing(&limiter, "api:a", 9), 9);
    source.edit(&[]);
    assert_eq!(limiter.peek("api:a").unwrap().limit(), 1);
}

#[test]
fn an_attributes_rule_is_kept_before_its_first_call() {
    let source = Editable::new("site", &[("shop", "2/h")]);
    let _guard = source.limiter().0.set_default();
    source.edit(&[]);
    assert_eq!((0..9).filter(|_| pay("a").is_ok()).count(), 2);
}

#[test]
fn a_rule_goes_if_another_takes_its_keys() {
    let source = Editable::new("heirs", &[("shop", "1/h"), ("api", "2/h"), ("api:search", "3/h")]);
    let (limiter, _) = source.limiter();
    assert_eq!(limiter.check("api:search:a").unwrap().limit(), 3);
    source.edit(&[("shop:pay", "4/h"), ("api", "2/h")]);
    assert_eq!(limiter.check("api:search:a").unwrap().limit(), 2);
    assert!(listed(&limiter, "shop").is_none() && listed(&limiter, "api:search").is_none());
}

#[test]
fn a_rule_that_nothing_has_used_goes() {
    let source = Editable::new("unused", &[("idle", "1/h")]);
    let (limiter, _) = source.limiter();
    assert!(!listed(&limiter, "idle").unwrap().is_in_use());
    source.edit(&[]);
    assert_eq!(limiter.check("idle:a").unwrap_err().reason(), Reason::Misconfigured);
}

#[test]
fn a_rule_unused_for_a_minute_is_warned_about_once() {
    let warnings = || Logs::everywhere().containing("check their spelling source=typos");
    assert_eq!(warnings(), [""; 0]);
    let source = Editable::new("typos", &[("serach", "1/s"), ("api", "1/s"), ("shop", "1/s")]);
    let (limiter, clock) = source.limiter();
    let pass = |seconds| {
        clock.advance(Duration::from_secs(seconds));
        source.settle();
    };
    pass(59);
    limiter.check("api:a").unwrap();
    source.edit(&[("serach", "2/s"), ("api", "1/s"), ("shop", "1/s"), ("logn", "1/s")]);
    assert_eq!(warnings(), [""; 0]);
    pass(1);
    pass(600);
    pass(600);
    let named: Vec<_> =
        warnings().iter().map(|line| line.rsplit_once("rules=").unwrap().1.to_owned()).collect();
    assert_eq!(named, ["serach", "logn"]);
}
