//! Each metric's name, labels and meaning.

use metrics::{Counter, Unit, counter, describe_counter, describe_gauge, describe_histogram, gauge};

use super::Decision;
use super::handle::Handle;
use crate::Reason;
use crate::rules::Ledger;

const DECISIONS: &str = "ratelimit_decisions_total";
const LOCKS: &str = "ratelimit_locks_total";
const EVICTIONS: &str = "ratelimit_evictions_total";
const KEYS: &str = "ratelimit_keys";
const WAITERS: &str = "ratelimit_waiters";
const RELOADS: &str = "ratelimit_reloads_total";
const STORE_LATENCY: &str = "ratelimit_store_latency_seconds";
const STORE_FAILURES: &str = "ratelimit_store_failures_total";

/// The label of keys that have no rule, whose text may be all subject.
const NO_RULE: &str = ":unknown";

pub(super) fn describe() {
    describe_counter!(
        DECISIONS,
        "Calls that a rule admitted, refused, or would have refused in shadow mode."
    );
    describe_counter!(LOCKS, "Locks that this process started.");
    describe_counter!(EVICTIONS, "Keys in use that were forgotten because their rule held max_keys.");
    describe_gauge!(KEYS, "Keys that a rule holds in memory.");
    describe_gauge!(WAITERS, "Calls that are waiting for a turn.");
    describe_counter!(RELOADS, "Loads of a source of policies that changed a rule or failed.");
    describe_histogram!(STORE_LATENCY, Unit::Seconds, "Round trips that Redis answered.");
    describe_counter!(STORE_FAILURES, "Times that Redis could not be used.");
}

impl Decision {
    const KINDS: usize = 8;

    const fn index_and_label(self) -> (usize, &'static str) {
        match self {
            Self::Admitted => (0, "admitted"),
            Self::ShadowRefused => (1, "shadow_refused"),
            Self::Refused(Reason::Exceeded) => (2, "exceeded"),
            Self::Refused(Reason::LockedOut) => (3, "locked_out"),
            Self::Refused(Reason::Blocked) => (4, "blocked"),
            Self::Refused(Reason::CostTooHigh) => (5, "cost_too_high"),
            Self::Refused(Reason::StoreUnavailable) => (6, "store_unavailable"),
            Self::Refused(Reason::Misconfigured) => (7, "misconfigured"),
        }
    }
}

/// The handles of one rule.
#[derive(Default)]
pub(crate) struct RuleMeters {
    /// Those decided by the store, then the degraded ones.
    decisions: [[Handle<Counter>; Decision::KINDS]; 2],
    locks: Handle<Counter>,
}

#[inline]
pub(crate) fn decided(ledger: Option<&Ledger>, decision: Decision, degraded: bool) {
    static MISCONFIGURED: Handle<Counter> = Handle::new();
    let (index, outcome) = decision.index_and_label();
    let handle =
        ledger.map_or(&MISCONFIGURED, |ledger| &ledger.meters.decisions[usize::from(degraded)][index]);
    handle.count(|| {
        let rule = ledger.map_or(NO_RULE, |ledger| &ledger.rule).to_owned();
        counter!(DECISIONS, "rule" => rule, "outcome" => outcome, "degraded" => degraded.to_string())
    });
}

pub(crate) fn locked(ledger: &Ledger) {
    ledger.meters.locks.count(|| counter!(LOCKS, "rule" => ledger.rule.to_string()));
}

/// The handle of one table.
#[derive(Default)]
pub(crate) struct Evictions(Handle<Counter>);

impl Evictions {
    pub(crate) fn count(&self, rule: &str) {
        self.0.count(|| counter!(EVICTIONS, "rule" => rule.to_owned()));
    }
}

pub(super) fn set_gauges(rule: &str, keys: usize, waiters: usize) {
    gauge!(KEYS, "rule" => rule.to_owned()).set(keys as f64);
    gauge!(WAITERS, "rule" => rule.to_owned()).set(waiters as f64);
}

pub(crate) fn reloaded(source: &str, is_applied: bool) {
    let outcome = if is_applied { "applied" } else { "failed" };
    counter!(RELOADS, "source" => source.to_owned(), "outcome" => outcome).increment(1);
}

#[cfg(feature = "redis")]
pub(crate) fn store_answered(sent: std::time::Instant) {
    static LATENCY: Handle<metrics::Histogram> = Handle::new();
    LATENCY.with(|| metrics::histogram!(STORE_LATENCY), |latency| latency.record(sent.elapsed()));
}

#[cfg(feature = "redis")]
pub(crate) fn store_failed(failure: super::StoreFailure) {
    static FAILURES: [Handle<Counter>; 3] = [const { Handle::new() }; 3];
    let cause = match failure {
        super::StoreFailure::Down => "down",
        super::StoreFailure::QueueFull => "queue_full",
        super::StoreFailure::Unreadable => "unreadable",
    };
    FAILURES[failure as usize].count(|| counter!(STORE_FAILURES, "cause" => cause));
}
