//! What a limiter keeps for each rule whatever its policy, so that no edit loses a count.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use dashmap::DashMap;

use crate::store::memory::Table;

pub(crate) struct Ledger {
    pub(crate) table: Table,
    /// Calls that are queued on any of the rule's keys.
    pub(crate) waiters: AtomicUsize,
}

/// Ledgers stay where they are for the limiter's life, so permits and snapshots name them by number.
pub(crate) struct Ledgers {
    all: boxcar::Vec<Ledger>,
    numbers: DashMap<String, usize>,
    max_keys: usize,
}

impl Ledgers {
    pub(super) fn new(max_keys: usize) -> Self {
        Self { all: boxcar::Vec::new(), numbers: DashMap::with_shard_amount(2), max_keys }
    }

    /// The number of the rule's ledger, which is made if need be.
    pub(super) fn open(&self, rule: &Arc<String>) -> usize {
        let ledger = || Ledger { table: Table::new(rule, self.max_keys), waiters: AtomicUsize::new(0) };
        *self.numbers.entry(String::clone(rule)).or_insert_with(|| self.all.push(ledger()))
    }

    #[inline(always)]
    pub(crate) fn get(&self, number: usize) -> &Ledger {
        &self.all[number]
    }
}
