//! Which layer wins, and how the listing shows it.

use ratelimit_core::{Key, Limiter, Mode, Origin, RateLimited, Rule, rate_limit};

use crate::{Editable, listed, one_rule};

const ATTRIBUTE_LINE: u32 = line!() + 1;
#[rate_limit(key = "ranked:{user}", limit = "1/h")]
fn ranked(user: &str) -> Result<(), RateLimited> {
    Ok(())
}

fn in_force(limiter: &Limiter) -> (u64, Origin) {
    (limiter.peek("ranked:a").unwrap().limit(), listed(limiter, "ranked").unwrap().origin().unwrap().clone())
}

#[test]
fn each_layer_wins_over_those_below() {
    assert_eq!(in_force(&Limiter::default()), (1, Origin::Attribute { file: file!(), line: ATTRIBUTE_LINE }));

    let (first, last) = (Editable::new("first", &[]), Editable::new("last", &[]));
    let builder = Limiter::builder().source(first.clone()).source(last.clone());
    let limiter = builder.policy("ranked", "2/h").build().unwrap();
    assert_eq!(in_force(&limiter), (2, Origin::Builder));
    last.edit(&[("ranked", "4/h")]);
    first.edit(&[("ranked", "3/h")]);
    assert_eq!(in_force(&limiter), (4, Origin::Source("last".into())));
    last.edit(&[]);
    assert_eq!(in_force(&limiter), (3, Origin::Source("first".into())));
    limiter.set_policy("ranked", "5/h").unwrap();
    last.edit(&[("ranked", "6/h")]);
    assert_eq!(in_force(&limiter), (5, Origin::SetPolicy));

    let layers: Vec<_> = listed(&limiter, "ranked").unwrap().layers().iter().map(Origin::to_string).collect();
    assert_eq!(layers, ["set_policy", "last", "first", "the builder"]);
}

#[test]
fn an_attribute_follows_a_source_and_gets_its_own_limit_back() {
    let source = Editable::new("over", &[("ranked", "3/h")]);
    let _guard = source.limiter().0.set_default();
    let passing = |user| (0..9).filter(|_| ranked(user).is_ok()).count();
    assert_eq!(passing("a"), 3);
    source.edit(&[]);
    assert_eq!((passing("a"), passing("b")), (0, 1));
}

#[test]
fn a_layer_replaces_only_the_fields_that_it_names() {
    let built = Rule::new().limit("1/h").tier("pro", "2/h").tier("team", "3/h").subject("acme", "4/h");
    let source = Editable::of("fields", one_rule("api", Rule::new().tier("pro", "20/h").mode(Mode::Shadow)));
    let limiter = Limiter::builder().rule("api", built).source(source).build().unwrap();

    let limit = |key: &str, tier| limiter.peek(Key::from(key).tier(tier)).unwrap().limit();
    assert_eq!([limit("api:a", "none"), limit("api:a", "pro"), limit("api:a", "team")], [1, 20, 3]);
    assert_eq!(limit("api:acme", "pro"), 4);

    let info = listed(&limiter, "api").unwrap();
    assert_eq!(info.to_string(), "api = 1/h, from the builder");
    assert_eq!(info.settings().mode(), Some(Mode::Shadow));
    assert_eq!(info.settings().tiers().keys().collect::<Vec<_>>(), [&"pro", &"team"]);
    assert_eq!(info.settings().subject_policies().count(), 1);
    assert!(!format!("{info:?}").contains("acme"));
}
