//! What holds for every source, shown on one that the tests edit in memory.

mod failures;
mod layers;
mod overrides;
mod reload;
mod removal;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ratelimit_core::{Limiter, ManualClock, PolicySource, Rule, RuleSet, SourceError};
use ratelimit_workspace::eventually;

type Load = Box<dyn Fn() -> Result<RuleSet, SourceError> + Send>;

/// A source whose clones share its answer, and the number of times that it has been asked.
#[derive(Clone)]
struct Editable {
    name: &'static str,
    state: Arc<Mutex<(Load, u64)>>,
}

impl Editable {
    fn new(name: &'static str, policies: &[(&str, &str)]) -> Self {
        Self::of(name, rule_set(policies))
    }

    fn of(name: &'static str, rules: RuleSet) -> Self {
        Self { name, state: Arc::new(Mutex::new((Box::new(move || Ok(rules.clone())), 0))) }
    }

    /// A limiter on this source alone, and the clock that it runs on.
    fn limiter(&self) -> (Limiter, ManualClock) {
        let clock = ManualClock::new();
        (Limiter::builder().source(self.clone()).clock(clock.clone()).build().unwrap(), clock)
    }

    fn edit(&self, policies: &[(&str, &str)]) {
        self.replace(rule_set(policies));
    }

    fn replace(&self, rules: RuleSet) {
        self.answer(move || Ok(rules.clone()));
    }

    fn answer(&self, load: impl Fn() -> Result<RuleSet, SourceError> + Send + 'static) {
        self.state().0 = Box::new(load);
        self.settle();
    }

    /// Waits until the limiter has acted on a load that began after this call.
    fn settle(&self) {
        let loads = self.state().1;
        eventually(|| self.state().1 >= loads + 2);
    }

    fn state(&self) -> std::sync::MutexGuard<'_, (Load, u64)> {
        self.state.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl PolicySource for Editable {
    fn load(&mut self) -> Result<RuleSet, SourceError> {
        let mut state = self.state();
        state.1 += 1;
        state.0()
    }

    fn name(&self) -> String {
        self.name.to_owned()
    }

    fn interval(&self) -> Duration {
        Duration::from_millis(2)
    }
}

fn rule_set(policies: &[(&str, &str)]) -> RuleSet {
    let mut rules = RuleSet::new();
    for (name, policy) in policies {
        rules.insert(name, &Rule::new().limit(policy)).unwrap();
    }
    rules
}

fn one_rule(name: &str, rule: Rule) -> RuleSet {
    let mut rules = RuleSet::new();
    rules.insert(name, &rule).unwrap();
    rules
}

/// How many of `calls` calls on `key` pass.
fn passing(limiter: &Limiter, key: &str, calls: usize) -> usize {
    (0..calls).filter(|_| limiter.check(key).is_ok()).count()
}

fn listed(limiter: &Limiter, rule: &str) -> Option<ratelimit_core::RuleInfo> {
    limiter.rules().into_iter().find(|info| info.name() == rule)
}
