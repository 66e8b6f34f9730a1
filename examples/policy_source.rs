//! A `PolicySource` of your own: the plans in a billing table become the tiers of one rule.
//!
//! `cargo run --example policy_source`

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ratelimit_core::{Limiter, PolicySource, RateLimited, Rule, RuleSet, SourceError, rate_limit};

/// Stands in for a database table of plans and their calls per minute.
#[derive(Clone, Default)]
struct Plans(Arc<Mutex<BTreeMap<&'static str, u32>>>);

impl PolicySource for Plans {
    fn load(&mut self) -> Result<RuleSet, SourceError> {
        let plans = self.0.lock().map_err(|_| "the table cannot be read")?;
        let api = plans.iter().fold(Rule::new(), |api, (plan, calls)| api.tier(plan, format!("{calls}/min")));
        let mut rules = RuleSet::new();
        rules.insert("api", &api)?;
        Ok(rules)
    }

    fn name(&self) -> String {
        "the plans table".to_owned()
    }
}

#[rate_limit(key = "api:{customer}", limit = "1/min", tier = plan)]
fn api(customer: &str, plan: &str) -> Result<(), RateLimited> {
    Ok(())
}

fn main() -> Result<(), SourceError> {
    let plans = Plans::default();
    let limiter = Limiter::builder().source(plans.clone()).build()?;
    limiter.install()?;

    for calls in [3, 5, 0] {
        plans.0.lock().unwrap().insert("pro", calls);
        std::thread::sleep(Duration::from_secs(1));
        let passed = (0..10).filter(|_| api("acme", "pro").is_ok()).count();
        println!("pro is set to {calls} a minute: {passed} more of acme's calls pass");
    }
    if let Some(error) = limiter.sources()[0].error() {
        println!("the last good plans are still in force, because of {error}");
    }
    Ok(())
}
