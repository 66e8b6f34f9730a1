//! Logs one line when Redis stops answering and one when it is back, however many servers it has.

use std::collections::BTreeMap;
use std::fmt::Display;

use parking_lot::Mutex;

use super::name::Name;
use crate::meters::{self, StoreFailure};
use crate::report::printable;
use crate::throttle::Throttle;

#[derive(Default)]
pub(super) struct Health {
    outage: Mutex<Outage>,
    /// A connection that keeps being cut is a run of short outages.
    outages: Throttle<10>,
    unreadable: Throttle,
    full: Throttle,
}

#[derive(Default)]
struct Outage {
    /// The addresses that are failing, each with its last cause.
    down: BTreeMap<String, String>,
    is_logged: bool,
}

impl Health {
    /// Called after each attempt, so an outage that lasts is logged even if its start was not.
    pub(super) fn failed(&self, address: &str, cause: &dyn Display) {
        meters::store_failed(StoreFailure::Down);
        let cause = cause.to_string().escape_debug().to_string();
        let is_news = {
            let mut outage = self.outage.lock();
            outage.down.insert(address.to_owned(), cause.clone());
            let is_news = !outage.is_logged && self.outages.allows();
            outage.is_logged |= is_news;
            is_news
        };
        if is_news {
            tracing::error!(address = %printable(address), %cause, "Redis has failed; each rule's on_store_failure applies until it is back");
        }
    }

    /// The server at `address` is answering, or has been replaced by one that is.
    pub(super) fn recovered(&self, address: &str) {
        let is_news = {
            let Outage { down, is_logged } = &mut *self.outage.lock();
            down.remove(address).is_some() && down.is_empty() && std::mem::take(is_logged)
        };
        if is_news {
            tracing::warn!("Redis is back; limits are shared again");
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        self.outage.lock().down.is_empty()
    }

    /// Why one of the failing servers is.
    pub(super) fn cause(&self) -> Option<String> {
        self.outage.lock().down.values().next().cloned()
    }

    pub(super) fn unreadable(&self, name: &Name) {
        meters::store_failed(StoreFailure::Unreadable);
        if self.unreadable.allows() {
            let key = printable(&String::from_utf8_lossy(&name.text));
            tracing::error!(%key, "a Redis key holds a value that this version did not write; its calls are refused until it is reset or deleted");
        }
    }

    pub(super) fn queue_full(&self) {
        meters::store_failed(StoreFailure::QueueFull);
        if self.full.allows() {
            tracing::error!("too many calls are waiting for Redis; more are being refused");
        }
    }
}
