//! What one source tells the log. One that changes or fails anew at every look is summed up.

use super::summary;
use crate::Error;
use crate::rules::Reload;
use crate::throttle::Throttle;

#[derive(Default)]
pub(super) struct Log {
    throttle: Throttle<20>,
    /// Loads that were left out since the last line.
    unlogged: u64,
}

impl Log {
    fn allows(&mut self) -> bool {
        let allows = self.unlogged == 0 && self.throttle.allows();
        self.unlogged += u64::from(!allows);
        allows
    }

    pub(super) fn loaded(&mut self, source: &str, Reload { changed, kept }: &Reload, was_failing: bool) {
        if (changed.is_empty() && kept.is_empty() && !was_failing) || !self.allows() {
            return;
        }
        if !changed.is_empty() {
            tracing::info!(%source, changed = %summary(changed), "reloaded policies");
        } else if was_failing {
            tracing::info!(%source, "the source loads again; no policy has changed");
        }
        if !kept.is_empty() {
            tracing::warn!(%source, rules = %summary(kept), "an edit left rules in use with no policy, so they keep their last; write `unlimited` to lift a limit");
        }
    }

    pub(super) fn failed(&mut self, error: &Error) {
        if self.allows() {
            tracing::error!("keeping the last good policies: {error}");
        }
    }

    /// Says how the source stands after the loads that were left out, so that its last state is always logged.
    pub(super) fn catch_up(&mut self, source: &str, error: impl FnOnce() -> Option<Error>) {
        if self.unlogged > 0 && self.throttle.allows() {
            let unlogged = std::mem::take(&mut self.unlogged);
            match error() {
                Some(error) => tracing::error!(unlogged, "keeping the last good policies: {error}"),
                None => tracing::info!(%source, unlogged, "reloaded policies"),
            }
        }
    }
}
