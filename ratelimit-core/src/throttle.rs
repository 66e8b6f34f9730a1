//! Keeps an event that can repeat from flooding the log.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::clock::system_us;

const QUIET_US: u64 = 10_000_000;

/// Lets `BURST` events through at once, and then one every ten seconds.
#[derive(Default)]
pub(crate) struct Throttle<const BURST: u64 = 1> {
    rested_us: AtomicU64,
}

impl<const BURST: u64> Throttle<BURST> {
    pub(crate) fn allows(&self) -> bool {
        let now_us = system_us();
        let one_more = |rested_us: u64| {
            Some(rested_us.max(now_us) + QUIET_US).filter(|&next_us| next_us <= now_us + BURST * QUIET_US)
        };
        self.rested_us.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).is_ok()
    }
}
