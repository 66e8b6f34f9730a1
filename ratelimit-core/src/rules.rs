//! Which policy each rule has: layers of settings, merged into a snapshot that is swapped whole.

mod active;
mod attributes;
mod lane;
mod layers;
mod ledger;
mod listing;
mod rule;
mod rule_set;
mod settings;
mod snapshot;

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

pub(crate) use self::active::ActiveRule;
pub(crate) use self::attributes::explain_missing;
pub(crate) use self::lane::{Lane, Lanes};
use self::layers::Layers;
pub(crate) use self::layers::Reload;
pub(crate) use self::ledger::{Ledger, Ledgers};
pub use self::listing::{Origin, RuleInfo};
pub use self::rule::{Mode, OnStoreFailure, Rule};
pub use self::rule_set::RuleSet;
pub use self::settings::RuleSettings;
pub(crate) use self::snapshot::Snapshot;
use crate::clock::Clock;
use crate::{Error, ErrorKind};

/// Unique across limiters, so that a version says whose snapshot it is.
fn next_version() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

const CACHED_LIMITERS: usize = 8;

thread_local! {
    /// The snapshots that this thread last used, so that a call writes to nothing shared to read one.
    static CACHE: [RefCell<Option<Arc<Snapshot>>>; CACHED_LIMITERS] = const { [const { RefCell::new(None) }; CACHED_LIMITERS] };
}

/// One limiter's rules.
pub(crate) struct Rules {
    version: AtomicU64,
    cache_slot: usize,
    layers: Mutex<Layers>,
    /// The layers' last snapshot, apart from them so that no call waits while a source is merged.
    published: Mutex<Arc<Snapshot>>,
    pub(crate) ledgers: Ledgers,
    pub(crate) lanes: Lanes,
}

impl Rules {
    pub(crate) fn new(built: RuleSet, max_keys: usize, clock: Clock) -> Self {
        static LIMITERS: AtomicU64 = AtomicU64::new(0);
        let version = next_version();
        let rules = Self {
            version: AtomicU64::new(version),
            cache_slot: LIMITERS.fetch_add(1, Ordering::Relaxed) as usize,
            layers: Mutex::new(Layers::new(built)),
            published: Mutex::default(),
            ledgers: Ledgers::new(max_keys, clock),
            lanes: Lanes::new(version),
        };
        rules.snapshot();
        rules
    }

    /// Rises with every change to the rules.
    #[inline(always)]
    pub(crate) fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }

    /// Lanes are shut first, so no call meets the old rules after another has met the new.
    fn advance_to(&self, version: u64) {
        self.lanes.shut_for(version);
        self.version.store(version, Ordering::Release);
    }

    /// Calls `read` with `version` of the rules, if this thread has that at hand.
    #[inline(always)]
    pub(crate) fn if_cached<T>(
        &self,
        version: u64,
        read: impl FnOnce(&Arc<Snapshot>) -> Option<T>,
    ) -> Option<T> {
        let answer = CACHE.try_with(
            #[inline(always)]
            |cache| {
                let cached = cache[self.cache_slot % CACHED_LIMITERS].try_borrow().ok()?;
                read(cached.as_ref().filter(|snapshot| snapshot.version == version)?)
            },
        );
        answer.ok()?
    }

    /// Calls `read` with the rules in force.
    pub(crate) fn with<T>(&self, read: impl Fn(&Snapshot) -> T) -> T {
        self.if_cached(self.version(), |snapshot| Some(read(snapshot)))
            .unwrap_or_else(|| read(&self.refresh()))
    }

    /// The rules in force, to keep across an `.await`.
    pub(crate) fn current(&self) -> Arc<Snapshot> {
        self.if_cached(self.version(), |snapshot| Some(Arc::clone(snapshot)))
            .unwrap_or_else(|| self.refresh())
    }

    #[cold]
    fn refresh(&self) -> Arc<Snapshot> {
        let snapshot = self.snapshot();
        // The cache is out of reach while the thread ends, and in use if a log subscriber calls back in.
        let _ = CACHE.try_with(|cache| {
            if let Ok(mut cached) = cache[self.cache_slot % CACHED_LIMITERS].try_borrow_mut() {
                *cached = Some(Arc::clone(&snapshot));
            }
        });
        snapshot
    }

    /// The rules in force. Changes are merged here, so a run of them costs one merge.
    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        let published = Arc::clone(&self.published.lock());
        if published.version == self.version.load(Ordering::Acquire) {
            return published;
        }
        let mut layers = self.layers.lock();
        let snapshot = layers.snapshot(self.version.load(Ordering::Relaxed), &self.ledgers);
        *self.published.lock() = Arc::clone(&snapshot);
        snapshot
    }

    /// Sets the fields that `rule` names, above every other layer.
    pub(crate) fn set(&self, name: &str, rule: &Rule) -> Result<(), Error> {
        let mut layers = self.layers.lock();
        layers.set(name, rule)?;
        self.advance_to(next_version());
        Ok(())
    }

    /// Adds an empty layer above those of earlier sources, and returns its number.
    pub(crate) fn add_source(&self, name: &str) -> usize {
        self.layers.lock().add_source(name)
    }

    /// Replaces a source's layer. It is merged on this thread, and calls then see all of it at once.
    pub(crate) fn reload(&self, layer: usize, rules: RuleSet) -> Reload {
        let (mut layers, version) = (self.layers.lock(), next_version());
        let reload = layers.replace(layer, rules, version, &self.ledgers);
        if !reload.changed.is_empty() {
            *self.published.lock() = layers.snapshot(version, &self.ledgers);
            self.advance_to(version);
        }
        reload
    }

    /// Those of `names` that no key in the program's code and no call so far has resolved to.
    pub(crate) fn unused(&self, mut names: Vec<String>) -> Vec<String> {
        let snapshot = self.snapshot();
        let is_in_use = snapshot.usage(&self.ledgers);
        names.retain(|name| !is_in_use(name));
        names
    }

    /// Reports every attribute that uses the default limiter and would be refused as misconfigured.
    pub(crate) fn check_attributes(&self) -> Result<(), Error> {
        match &attributes::faults(&self.snapshot(), &self.ledgers)[..] {
            [] => Ok(()),
            faults => Err(Error::new(
                ErrorKind::Misconfigured,
                format!("cannot install the limiter:\n  {}", faults.join("\n  ")),
            )),
        }
    }
}
