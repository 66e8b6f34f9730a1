//! Which policy each rule has: layers of settings, merged into a snapshot that is swapped whole.

mod attributes;
mod ledger;
mod rule;
mod rule_set;
mod snapshot;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

pub(crate) use self::attributes::explain_missing;
pub(crate) use self::ledger::{Ledger, Ledgers};
pub use self::rule::{Mode, OnStoreFailure, Rule};
pub(crate) use self::rule_set::RuleSet;
use self::rule_set::Settings;
pub(crate) use self::snapshot::{ActiveRule, Snapshot};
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
    pub(crate) ledgers: Ledgers,
}

struct Layers {
    /// Lowest priority first, above the attributes: the builder's, then `set_policy`'s.
    sets: Vec<RuleSet>,
    /// The rules that have changed since `snapshot` was made.
    changed: BTreeSet<String>,
    snapshot: Arc<Snapshot>,
}

impl Rules {
    pub(crate) fn new(built: RuleSet, max_keys: usize) -> Self {
        static LIMITERS: AtomicU64 = AtomicU64::new(0);
        let changed = attributes::rule_names().chain(built.names()).map(str::to_owned).collect();
        let layers = Layers { sets: vec![built, RuleSet::default()], changed, snapshot: Arc::default() };
        let rules = Self {
            version: AtomicU64::new(next_version()),
            cache_slot: LIMITERS.fetch_add(1, Ordering::Relaxed) as usize,
            layers: Mutex::new(layers),
            ledgers: Ledgers::new(max_keys),
        };
        rules.snapshot();
        rules
    }

    /// Calls `read` with the rules in force.
    #[inline(always)]
    pub(crate) fn with<T>(&self, read: impl Fn(&Snapshot) -> T + Copy) -> T {
        let version = self.version.load(Ordering::Acquire);
        let cached = CACHE.try_with(
            #[inline(always)]
            |cache| {
                let cached = cache[self.cache_slot % CACHED_LIMITERS].try_borrow().ok()?;
                Some(read(cached.as_deref().filter(|snapshot| snapshot.version == version)?))
            },
        );
        match cached {
            Ok(Some(result)) => result,
            _ => self.refresh_then(&read),
        }
    }

    #[cold]
    fn refresh_then<T>(&self, read: &dyn Fn(&Snapshot) -> T) -> T {
        let snapshot = self.snapshot();
        // The cache is out of reach while the thread ends, and in use if a log subscriber calls back in.
        let _ = CACHE.try_with(|cache| {
            if let Ok(mut cached) = cache[self.cache_slot % CACHED_LIMITERS].try_borrow_mut() {
                *cached = Some(Arc::clone(&snapshot));
            }
        });
        read(&snapshot)
    }

    /// The rules in force. Changes are merged here, so a run of them costs one merge.
    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        let mut layers = self.layers.lock();
        let version = self.version.load(Ordering::Relaxed);
        if layers.snapshot.version != version {
            let changed = std::mem::take(&mut layers.changed);
            let merged = changed.iter().map(|name| (name.as_str(), layers.merge(name, &self.ledgers)));
            layers.snapshot = Arc::new(layers.snapshot.updated(version, merged));
        }
        Arc::clone(&layers.snapshot)
    }

    /// Sets the fields that `rule` names, above every other layer.
    pub(crate) fn set(&self, name: &str, rule: &Rule) -> Result<(), Error> {
        let mut layers = self.layers.lock();
        if let Some(top) = layers.sets.last_mut() {
            top.insert(name, rule)?;
        }
        layers.changed.insert(name.to_owned());
        self.version.store(next_version(), Ordering::Release);
        Ok(())
    }

    /// Reports every attribute that uses the default limiter and would be refused as misconfigured.
    pub(crate) fn check_attributes(&self) -> Result<(), Error> {
        match &attributes::faults(&self.snapshot())[..] {
            [] => Ok(()),
            faults => Err(Error::new(
                ErrorKind::Misconfigured,
                format!("cannot install the limiter:\n  {}", faults.join("\n  ")),
            )),
        }
    }
}

impl Layers {
    /// The rule as every layer together has it; `None` if none gives it a policy.
    fn merge(&self, name: &str, ledgers: &Ledgers) -> Option<ActiveRule> {
        let written = attributes::written(name);
        let mut settings =
            Settings { limit: written.and_then(attributes::Written::agreed), ..Settings::default() };
        self.sets.iter().filter_map(|set| set.get(name)).for_each(|layer| settings.overlay(layer));
        (settings.limit.is_some() || written.is_some()).then(|| ActiveRule::new(name, settings, ledgers))
    }
}
