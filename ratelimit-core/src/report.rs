//! What the limiter tells the log. No event holds a subject, and none can flood.

use std::hash::BuildHasher;
use std::sync::Arc;

use crate::meters::Evictions;
use crate::store::Denial;
use crate::throttle::Throttle;

/// The most of a name from outside the program that an event repeats.
const MAX_NAME_CHARS: usize = 100;

/// A name as it is safe to log: cut short, with control characters escaped.
pub(crate) fn printable(name: &str) -> String {
    name.chars().take(MAX_NAME_CHARS).flat_map(char::escape_debug).collect()
}

/// Reports on a table that holds `max_keys` keys.
pub(crate) struct Pressure {
    rule: Arc<String>,
    max_keys: usize,
    displacing: Throttle,
    refusing: Throttle,
    evictions: Evictions,
}

impl Pressure {
    pub(crate) fn new(rule: &Arc<String>, max_keys: usize) -> Self {
        Self {
            rule: Arc::clone(rule),
            max_keys,
            displacing: Throttle::default(),
            refusing: Throttle::default(),
            evictions: Evictions::default(),
        }
    }

    pub(crate) fn displaced(&self) {
        self.evictions.count(&self.rule);
        if self.displacing.allows() {
            let Self { rule, max_keys, .. } = self;
            tracing::warn!(%rule, max_keys, "the rule holds max_keys keys; new keys are displacing lightly used ones");
        }
    }

    pub(crate) fn turned_away(&self) {
        if self.refusing.allows() {
            let Self { rule, max_keys, .. } = self;
            tracing::error!(%rule, max_keys, "the rule holds max_keys keys, all in heavy use; new keys are being refused");
        }
    }
}

/// Reports on one limiter's calls.
pub(crate) struct Reporter {
    /// Shared out by event and rule, so that unknown names cannot use up memory.
    throttles: Box<[Throttle]>,
    /// Over all rules, since plain-text keys can make up any number of names.
    misconfigured: Throttle<20>,
}

impl Reporter {
    pub(crate) fn new() -> Self {
        Self {
            throttles: std::iter::repeat_with(Throttle::default).take(251).collect(),
            misconfigured: Throttle::default(),
        }
    }

    fn allows(&self, event: &str, rule: &str) -> bool {
        let hash = foldhash::fast::FixedState::default().hash_one((event, rule));
        self.throttles[hash as usize % self.throttles.len()].allows()
    }

    #[cold]
    pub(crate) fn misconfigured(&self, rule: &str, cause: impl FnOnce() -> String) {
        if self.allows("misconfigured", rule) && self.misconfigured.allows() {
            tracing::error!(rule = %printable(rule), "refusing calls: {}", cause());
        }
    }

    #[cold]
    pub(crate) fn invalid_bucket(&self, [fillrate, seconds, capacity]: [u64; 3]) {
        if self.allows("invalid bucket", "") {
            tracing::error!(
                fillrate,
                seconds,
                capacity,
                "consume_token is refusing calls whose numbers are invalid: `fillrate` and `capacity` are from 1 to 10^12, `seconds` is from 1 to 366 days' worth, and the bucket must fill within 100 years"
            );
        }
    }

    #[cold]
    pub(crate) fn hook_panicked(&self) {
        if self.allows("hook", "") {
            tracing::error!("the on_event hook panicked");
        }
    }

    #[cold]
    pub(crate) fn unknown_tier(&self, rule: &str, tier: &str) {
        if self.allows("unknown tier", rule) {
            tracing::warn!(%rule, tier = %printable(tier), "unknown tier; using the rule's base policy");
        }
    }

    #[cold]
    pub(crate) fn shadow_refusal(&self, rule: &str, denial: &Denial) {
        if self.allows("shadow", rule) {
            tracing::info!(%rule, reason = ?denial.reason, "a rule in shadow mode would have refused a call");
        }
    }
}
