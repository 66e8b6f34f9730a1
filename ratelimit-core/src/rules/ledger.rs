//! What a limiter keeps for each rule whatever its policy, so that no edit loses a count.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use dashmap::DashMap;
use foldhash::HashSet;
use parking_lot::Mutex;

use crate::clock::Clock;
use crate::meters::RuleMeters;
use crate::store::memory::Table;

pub(crate) struct Ledger {
    pub(crate) number: usize,
    pub(crate) rule: Arc<String>,
    pub(crate) table: Table,
    /// Calls that are queued on any of the rule's keys.
    pub(crate) waiters: AtomicUsize,
    /// The limiter's, so that a call that has the ledger needs nothing else.
    pub(crate) clock: Clock,
    #[cfg_attr(not(feature = "metrics"), expect(dead_code))]
    pub(crate) meters: RuleMeters,
}

/// Ledgers stay where they are for the limiter's life, so permits and snapshots name them by number.
///
/// A rule gets one only when a key resolves to it, so names that come and go unused leave nothing.
pub(crate) struct Ledgers {
    all: boxcar::Vec<Arc<Ledger>>,
    numbers: DashMap<String, usize>,
    /// The rules that a call has reached other than through a known site.
    called: Mutex<HashSet<String>>,
    max_keys: usize,
    clock: Clock,
}

impl Ledgers {
    pub(super) fn new(max_keys: usize, clock: Clock) -> Self {
        Self {
            all: boxcar::Vec::new(),
            numbers: DashMap::with_shard_amount(2),
            called: Mutex::default(),
            max_keys,
            clock,
        }
    }

    /// The number of the rule's ledger, which is made if need be.
    pub(super) fn open(&self, rule: &Arc<String>) -> usize {
        let ledger = |number| {
            Arc::new(Ledger {
                number,
                rule: Arc::clone(rule),
                table: Table::new(rule, self.max_keys),
                waiters: AtomicUsize::new(0),
                clock: self.clock.clone(),
                meters: RuleMeters::default(),
            })
        };
        *self.numbers.entry(String::clone(rule)).or_insert_with(|| self.all.push_with(ledger))
    }

    pub(super) fn note_called(&self, rule: &str) {
        self.called.lock().insert(rule.to_owned());
    }

    pub(super) fn was_called(&self, rule: &str) -> bool {
        self.called.lock().contains(rule)
    }

    #[cfg(feature = "metrics")]
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Ledger>> {
        self.all.iter().map(|(_, ledger)| ledger)
    }

    #[inline(always)]
    pub(crate) fn get(&self, number: usize) -> &Arc<Ledger> {
        &self.all[number]
    }
}
