//! The thread that keeps one source's layer up to date.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::log::Log;
use super::status::Handle;
use super::unused::Unused;
use super::{PolicySource, SourceError, SourceStatus, one_line};
use crate::limiter::Inner;
use crate::rules::Reload;
use crate::{Error, ErrorKind, Limiter, RuleSet, meters};

/// Keeps a source that asks for no wait from spinning.
const MIN_INTERVAL: Duration = Duration::from_millis(1);

struct Follower {
    source: Box<dyn PolicySource>,
    name: String,
    layer: usize,
    /// Weak, so that the thread does not keep the limiter alive.
    limiter: Weak<Inner>,
    status: Arc<Mutex<SourceStatus>>,
    unused: Unused,
    log: Log,
}

impl Limiter {
    /// Loads each source in turn, and leaves a thread following it.
    pub(crate) fn following(self, sources: Vec<Box<dyn PolicySource>>) -> Result<Self, Error> {
        for source in sources {
            let name = one_line(&source.name());
            let status = Arc::new(Mutex::new(SourceStatus::new(name.clone())));
            let (stop, stopped) = mpsc::channel();
            self.inner.sources.0.lock().push(Handle { status: Arc::clone(&status), _stop: stop });
            let follower = Follower {
                source,
                layer: self.inner.rules.add_source(&name),
                name,
                limiter: Arc::downgrade(&self.inner),
                status,
                unused: Unused::default(),
                log: Log::default(),
            };
            follower.start(stopped)?;
        }
        Ok(self)
    }
}

impl Follower {
    /// Waits for the first load. Even that runs on the new thread, outside the caller's runtime.
    fn start(mut self, stopped: mpsc::Receiver<()>) -> Result<(), Error> {
        let name = self.name.clone();
        let (report, first_load) = mpsc::channel();
        let follow = move || {
            let loaded = self.load_if(|_| true).map(|_| ());
            let is_loaded = loaded.is_ok();
            let _ = report.send(loaded);
            while is_loaded
                && stopped.recv_timeout(self.source.interval().max(MIN_INTERVAL))
                    == Err(RecvTimeoutError::Timeout)
            {
                self.look();
            }
        };
        let thread = std::thread::Builder::new().name("ratelimit-rules".to_owned()).spawn(follow);
        thread.map_err(|cause| failure(&name, format!("cannot start its thread: {cause}").into()))?;
        first_load.recv().map_err(|_| failure(&name, "its thread ended".into()))?
    }

    fn look(&mut self) {
        match self.load_if(|source| source.has_changed()) {
            Ok(Some(reload)) => self.note_success(&reload),
            Ok(None) => {}
            Err(error) => self.note_failure(error),
        }
        self.log.catch_up(&self.name, || self.status.lock().error.clone());
        if let Some(inner) = self.limiter.upgrade() {
            self.unused.warn(&inner, &self.name);
        }
    }

    fn load_if(&mut self, is_due: fn(&mut dyn PolicySource) -> bool) -> Result<Option<Reload>, Error> {
        let source = &mut *self.source;
        let loaded = catch_unwind(AssertUnwindSafe(|| is_due(source).then(|| source.load()).transpose()));
        let rules = loaded.unwrap_or_else(|_| Err("the source panicked".into()));
        Ok(rules.map_err(|cause| failure(&self.name, cause))?.and_then(|rules| self.apply(rules)))
    }

    fn apply(&mut self, rules: RuleSet) -> Option<Reload> {
        let inner = self.limiter.upgrade()?;
        self.unused.track(&rules, &inner);
        let reload = inner.rules.reload(self.layer, rules);
        if !reload.changed.is_empty() {
            inner.queues.nudge_all();
        }
        Some(reload)
    }

    // Events come before the status, so that whoever sees a status finds its event in the log, and
    // outside its lock, since a subscriber may ask for it.

    fn note_success(&mut self, reload: &Reload) {
        let was_failing = self.status.lock().error.is_some();
        self.log.loaded(&self.name, reload, was_failing);
        if !reload.changed.is_empty() {
            meters::reloaded(&self.name, true);
        }
        let mut status = self.status.lock();
        status.error = None;
        if !reload.changed.is_empty() {
            status.reloads += 1;
            status.changed_at = SystemTime::now();
        }
    }

    fn note_failure(&mut self, error: Error) {
        if self.status.lock().error.as_ref() != Some(&error) {
            self.log.failed(&error);
            meters::reloaded(&self.name, false);
            let mut status = self.status.lock();
            status.error = Some(error);
            status.failures += 1;
        }
    }
}

/// `cause` as one line that starts with the source's name.
fn failure(name: &str, cause: SourceError) -> Error {
    let kind = cause.downcast_ref().map_or(ErrorKind::Source, Error::kind);
    let chain = std::iter::successors(Some(&*cause as &dyn std::error::Error), |error| error.source());
    let text = one_line(&chain.map(ToString::to_string).collect::<Vec<_>>().join(": "));
    Error::new(kind, if text.starts_with(name) { text } else { format!("{name}: {text}") })
}
