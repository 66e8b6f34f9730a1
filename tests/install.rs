//! `install()`. A process has one default limiter, so the steps are one test.

use ratelimit_core::{
    ErrorKind, Limiter, PolicySource, RateLimited, Reason, Rule, RuleSet, SourceError, rate_limit,
};

const FIRST_LINE: u32 = line!() + 1;
#[rate_limit(key = "bare:{user}")]
fn bare(user: &str) -> Result<(), RateLimited> {
    Ok(())
}

#[rate_limit(key = "torn", limit = "1/h")]
fn torn_one_way() -> Result<(), RateLimited> {
    Ok(())
}

#[rate_limit(key = "torn", limit = "2/h")]
fn torn_another() -> Result<(), RateLimited> {
    Ok(())
}

#[rate_limit(key = "agreed", limit = "120,60,240")]
fn agreed_one_way() -> Result<(), RateLimited> {
    Ok(())
}

#[rate_limit(key = "agreed", limit = "2/s burst 240")]
fn agreed_another() -> Result<(), RateLimited> {
    Ok(())
}

#[rate_limit(key = "elsewhere", limiter = limiter)]
fn elsewhere(limiter: &Limiter) -> Result<(), RateLimited> {
    Ok(())
}

struct Settles;

impl PolicySource for Settles {
    fn load(&mut self) -> Result<RuleSet, SourceError> {
        let mut rules = RuleSet::new();
        rules.insert("torn", &Rule::new().limit("3/h"))?;
        Ok(rules)
    }
}

#[test]
fn install_reports_every_fault_at_once_and_works_once_they_are_settled() {
    let faulty = Limiter::default();
    let error = faulty.install().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Misconfigured);
    let text = error.to_string();
    let at = |offset| format!("{}:{}", file!(), FIRST_LINE + offset);
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    assert_eq!(lines.len(), 3, "{text}");
    assert!(lines[1].starts_with(&format!("rule `bare` at {} has no policy", at(0))), "{text}");
    let torn = format!("rule `torn` has different limits: `1/h` at {}, `2/h` at {}", at(5), at(10));
    assert!(lines[2].starts_with(&torn), "{text}");
    assert!(faulty.rules().iter().any(|rule| rule.to_string() == "torn has no single policy"));

    let guard = faulty.set_default();
    for refused in [bare("a"), torn_one_way(), torn_another(), elsewhere(&faulty)] {
        assert_eq!(refused.unwrap_err().reason(), Reason::Misconfigured);
    }
    drop(guard);

    let limiter = Limiter::builder().policy("bare", "1/h").source(Settles).build().unwrap();
    limiter.install().unwrap();
    assert_eq!([bare("a").is_ok(), bare("a").is_ok()], [true, false]);
    let torn = [torn_one_way(), torn_another(), torn_one_way(), torn_another()];
    assert_eq!(torn.map(|result| result.is_ok()), [true, true, true, false]);
    assert!(agreed_one_way().and(agreed_another()).is_ok());
    assert_eq!(limiter.install().unwrap_err().kind(), ErrorKind::AlreadyInstalled);
}
