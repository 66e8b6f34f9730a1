//! Tiers, subjects and shadow mode, from a source.

use std::net::IpAddr;

use ratelimit_core::{Key, Mode, RateLimited, Rule, key, rate_limit};

use crate::{Editable, one_rule, passing};

#[rate_limit(key = "plans:{org}", tier = plan)]
fn call(org: &str, plan: &str) -> Result<(), RateLimited> {
    Ok(())
}

#[test]
fn a_subject_wins_over_a_tier_and_a_tier_over_the_base() {
    let rule = Rule::new().limit("1/h").tier("pro", "3/h").subject("acme", "5/h");
    let _guard = Editable::of("plans", one_rule("plans", rule)).limiter().0.set_default();
    let passing = |org, plan| (0..9).filter(|_| call(org, plan).is_ok()).count();
    assert_eq!([passing("a", "unknown"), passing("b", "pro"), passing("acme", "pro")], [1, 3, 5]);
    assert_eq!(passing("a", "pro"), 2, "an upgrade keeps what was used");
}

#[test]
fn subjects_meet_numbers_and_addresses() {
    let subjects = [("42", "2/h"), ("192.0.2.1", "3/h"), ("2001:db8:0:1::/64", "4/h"), ("a:b", "5/h")];
    let rule =
        subjects.iter().fold(Rule::new().limit("1/h"), |rule, (who, policy)| rule.subject(who, policy));
    let (limiter, _) = Editable::of("typed", one_rule("typed", rule)).limiter();
    let limit = |key: Key| limiter.peek(key).unwrap().limit();
    let [v4, v6]: [IpAddr; 2] = ["::ffff:192.0.2.1", "2001:db8:0:1::7"].map(|text| text.parse().unwrap());
    let keys = [key!("typed:{42}"), key!("typed:{v4}"), key!("typed:{v6}"), key!("typed:{'a'}:{'b'}")];
    assert_eq!(keys.map(limit), [2, 3, 4, 5]);
}

#[test]
fn a_subject_names_its_client_however_the_address_is_spelled() {
    for (subject, client) in [
        ("2001:db8::1", "2001:db8::ffff"),
        ("2001:DB8:0:2:0:0:0:0/64", "2001:db8:0:2::1"),
        ("2001:db8:0:3::9/64", "2001:db8:0:3::1"),
        ("::ffff:192.0.2.1", "192.0.2.1"),
    ] {
        let rule = Rule::new().limit("1/h").subject(subject, "2/h");
        let (limiter, _) = Editable::of("spelled", one_rule("spelled", rule)).limiter();
        let [client, other]: [IpAddr; 2] = [client, "2001:db8:0:9::1"].map(|text| text.parse().unwrap());
        let keys = [key!("spelled:{client}"), key!("spelled:{subject}"), key!("spelled:{other}")];
        assert_eq!(keys.map(|key| limiter.peek(key).unwrap().limit()), [2, 2, 1], "{subject}");
    }
}

#[test]
fn a_network_wins_over_an_address_in_it() {
    for subjects in [
        [("2001:db8::/64", "3/h"), ("2001:db8::1", "2/h")],
        [("2001:db8::1", "2/h"), ("2001:db8::/64", "3/h")],
    ] {
        let rule =
            subjects.iter().fold(Rule::new().limit("1/h"), |rule, (who, policy)| rule.subject(who, policy));
        let (limiter, _) = Editable::of("both", one_rule("both", rule)).limiter();
        assert_eq!(limiter.peek("both:2001:db8::/64").unwrap().limit(), 3);
    }
}

#[test]
fn each_of_ten_thousand_subjects_has_its_own_policy() {
    let rule = (1..=10_000)
        .fold(Rule::new().limit("blocked"), |rule, n| rule.subject(format!("org{n}"), format!("{n}/h")));
    let (limiter, _) = Editable::of("many", one_rule("api", rule)).limiter();
    assert!((1..=10_000).all(|n| limiter.peek(format!("api:org{n}")).unwrap().limit() == n));
    assert_eq!(limiter.peek("api:org10001").unwrap().limit(), 0);
}

#[test]
fn a_shadow_rule_counts_and_is_enforced_by_one_edit() {
    let source = Editable::of("shadow", one_rule("api", Rule::new().limit("2/h").mode(Mode::Shadow)));
    let (limiter, _) = source.limiter();
    assert_eq!(passing(&limiter, "api:a", 9), 9);
    source.edit(&[("api", "2/h")]);
    assert_eq!((passing(&limiter, "api:a", 9), passing(&limiter, "api:b", 9)), (0, 2));
}
