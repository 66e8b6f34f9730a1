//! Logs one line when Redis stops answering and one when it is back, however many servers it has.

use std::collections::BTreeSet;
use std::fmt::Display;

use parking_lot::Mutex;

use super::name::Name;
use crate::report::{Throttle, printable};

#[derive(Default)]
pub(super) struct Health {
    /// The addresses that are failing.
    down: Mutex<BTreeSet<String>>,
    unreadable: Throttle,
    full: Throttle,
}

impl Health {
    pub(super) fn failed(&self, address: &str, cause: &dyn Display) {
        let is_first = {
            let mut down = self.down.lock();
            down.insert(address.to_owned()) && down.len() == 1
        };
        if is_first {
            let cause = cause.to_string().escape_debug().to_string();
            tracing::error!(address = %printable(address), %cause, "Redis has failed; each rule's on_store_failure applies until it is back");
        }
    }

    /// The server at `address` is answering, or has been replaced by one that is.
    pub(super) fn recovered(&self, address: &str) {
        let is_last = {
            let mut down = self.down.lock();
            down.remove(address) && down.is_empty()
        };
        if is_last {
            tracing::warn!("Redis is back; limits are shared again");
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        self.down.lock().is_empty()
    }

    pub(super) fn unreadable(&self, name: &Name) {
        if self.unreadable.allows() {
            let key = printable(&String::from_utf8_lossy(&name.text));
            tracing::error!(%key, "a Redis key holds a value that this version did not write; its calls are refused until it is reset or deleted");
        }
    }

    pub(super) fn queue_full(&self) {
        if self.full.allows() {
            tracing::error!("too many calls are waiting for Redis; more are being refused");
        }
    }
}
