//! Warns of rules that nothing uses, which may be misspelt.

use std::collections::BTreeMap;

use super::summary;
use crate::RuleSet;
use crate::limiter::Inner;
use crate::throttle::Throttle;

/// A rule that only plain-text keys reach cannot be told from a typo until traffic has had time to come.
const GRACE_US: u64 = 60_000_000;

#[derive(Default)]
pub(super) struct Unused {
    /// When each of the source's rules is to be judged; `None` once it has been.
    due_us: BTreeMap<String, Option<u64>>,
    earliest_us: Option<u64>,
    throttle: Throttle<10>,
}

impl Unused {
    /// Starts the grace of the rules that are new, and forgets those that are gone.
    pub(super) fn track(&mut self, rules: &RuleSet, inner: &Inner) {
        let due_us = inner.clock.now().us + GRACE_US;
        self.due_us.retain(|name, _| rules.get(name).is_some());
        for name in rules.names() {
            if !self.due_us.contains_key(name) {
                self.due_us.insert(name.to_owned(), Some(due_us));
                self.earliest_us.get_or_insert(due_us);
            }
        }
    }

    pub(super) fn warn(&mut self, inner: &Inner, source: &str) {
        let now_us = inner.clock.now().us;
        if self.earliest_us.is_none_or(|earliest_us| now_us < earliest_us) || !self.throttle.allows() {
            return;
        }
        let due = (self.due_us.iter_mut())
            .filter_map(|(name, due_us)| due_us.take_if(|due_us| *due_us <= now_us).map(|_| name.clone()));
        let unused = inner.rules.unused(due.collect());
        self.earliest_us = self.due_us.values().flatten().min().copied();
        if !unused.is_empty() {
            tracing::warn!(%source, rules = %summary(&unused), "nothing has used these rules; check their spelling");
        }
    }
}
