use std::io;
use std::sync::{Arc, Mutex, Once};

use tracing::subscriber::DefaultGuard;

/// Collects `tracing` events as text.
#[derive(Clone, Default)]
pub struct Logs(Arc<Mutex<Vec<u8>>>);

impl Logs {
    /// Collects this thread's events until the guard is dropped.
    pub fn on_this_thread() -> (Self, DefaultGuard) {
        // With no global subscriber, another test's thread could mark an event as never wanted.
        Self::everywhere();
        let logs = Self::default();
        let guard = tracing::subscriber::set_default(logs.subscriber());
        (logs, guard)
    }

    /// The events of every thread that has no collector of its own, from the first call on.
    pub fn everywhere() -> &'static Self {
        static LOGS: std::sync::LazyLock<Logs> = std::sync::LazyLock::new(Logs::default);
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| tracing::subscriber::set_global_default(LOGS.subscriber()).unwrap());
        &LOGS
    }

    fn subscriber(&self) -> impl tracing::Subscriber + use<> {
        let logs = self.clone();
        tracing_subscriber::fmt().with_writer(move || logs.clone()).finish()
    }

    /// The lines so far that contain `text`.
    pub fn containing(&self, text: &str) -> Vec<String> {
        let bytes = self.0.lock().unwrap();
        String::from_utf8_lossy(&bytes)
            .lines()
            .filter(|line| line.contains(text))
            .map(str::to_owned)
            .collect()
    }
}

impl io::Write for Logs {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
