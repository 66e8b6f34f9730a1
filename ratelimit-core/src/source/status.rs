use std::sync::{Arc, mpsc};
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::{Error, Limiter};

/// How one source of policies stands, as [`Limiter::sources`] reports it.
#[derive(Clone, Debug)]
pub struct SourceStatus {
    pub(super) name: String,
    pub(super) error: Option<Error>,
    pub(super) changed_at: SystemTime,
    pub(super) reloads: u64,
    pub(super) failures: u64,
}

impl SourceStatus {
    pub(super) fn new(name: String) -> Self {
        Self { name, error: None, changed_at: SystemTime::now(), reloads: 0, failures: 0 }
    }

    /// The source's [`name`](crate::PolicySource::name).
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Why the last load failed, if it did. The source's last good rules are then still in force.
    pub const fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// When the source's present rules were loaded.
    pub const fn changed_at(&self) -> SystemTime {
        self.changed_at
    }

    /// How many loads since the first have changed a rule.
    pub const fn reloads(&self) -> u64 {
        self.reloads
    }

    /// How many loads have failed, leaving out those that failed as the one before did.
    pub const fn failures(&self) -> u64 {
        self.failures
    }
}

/// A limiter's hold on one source's thread.
pub(super) struct Handle {
    pub(super) status: Arc<Mutex<SourceStatus>>,
    /// Nothing is sent. Dropping it wakes the thread, which then ends.
    pub(super) _stop: mpsc::Sender<()>,
}

/// A limiter's sources, in the order in which they were added.
#[derive(Default)]
pub(crate) struct Sources(pub(super) Mutex<Vec<Handle>>);

impl Limiter {
    /// How each source of policies stands, in the order in which they were added.
    pub fn sources(&self) -> Vec<SourceStatus> {
        self.inner.sources.0.lock().iter().map(|handle| handle.status.lock().clone()).collect()
    }
}
