use std::io::{self, IsTerminal, Write};

use super::log::Log;
use crate::words::number;

const CALLS_PER_UPDATE: u64 = 200_000;

/// A line on standard error, if that is a terminal. It is wiped when this is dropped.
pub struct Progress {
    is_wanted: bool,
    calls: u64,
    size: Option<u64>,
}

impl Progress {
    pub fn new(logs: &[Log]) -> Self {
        Self { is_wanted: io::stderr().is_terminal(), calls: 0, size: logs.iter().map(|log| log.size).sum() }
    }

    pub fn tick(&mut self, logs: &[Log]) {
        self.calls += 1;
        if self.is_wanted && self.calls.is_multiple_of(CALLS_PER_UPDATE) {
            let bytes: u64 = logs.iter().map(|log| log.bytes).sum();
            let percent = self.size.and_then(|size| (bytes * 100).checked_div(size));
            let share = percent.map_or_else(String::new, |percent| format!(", {}%", percent.min(100)));
            let _ = write!(io::stderr(), "\rRead {} calls{share}", number(self.calls));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_wanted && self.calls >= CALLS_PER_UPDATE {
            let _ = write!(io::stderr(), "\r{:40}\r", "");
        }
    }
}
