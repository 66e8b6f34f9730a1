//! Finds the recorder, which may be installed at any time, and keeps its handles.
//!
//! `metrics` announces no installation, so calls look for a recorder themselves. To keep that off
//! the cost of a busy program that has none, they give up after [`LOOKS`] vain looks, until the
//! sampler's next round.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

const LOOKS: u32 = 10_000;

/// Stands in [`LOOKS_LEFT`] once any recorder has been seen.
const ENDLESS: u32 = u32::MAX;

static LOOKS_LEFT: AtomicU32 = AtomicU32::new(LOOKS);

/// The address of the global recorder, which lasts for ever; 0 until the sampler has seen it.
static GLOBAL: AtomicUsize = AtomicUsize::new(0);

/// False only if there was no recorder a moment ago.
#[inline(always)]
pub(crate) fn may_record() -> bool {
    LOOKS_LEFT.load(Relaxed) != 0
}

/// The address of this thread's recorder, if it has one.
fn look() -> Option<usize> {
    let found = metrics::with_recorder(|recorder| {
        let address = std::ptr::from_ref(recorder).addr();
        // The stand-in for no recorder is a static of no size. An installed recorder of no size
        // has been boxed, which makes its address its alignment.
        (size_of_val(recorder) != 0 || address == align_of_val(recorder)).then_some(address)
    });
    let _ = LOOKS_LEFT.fetch_update(Relaxed, Relaxed, |left| match found {
        _ if left == ENDLESS => None,
        Some(_) => Some(ENDLESS),
        None => left.checked_sub(1),
    });
    found
}

pub(super) fn renew_looks() {
    LOOKS_LEFT.fetch_max(LOOKS, Relaxed);
}

/// Says whether there is a global recorder. The calling thread must have no recorder of its own.
pub(super) fn find_global() -> bool {
    look().inspect(|&address| GLOBAL.store(address, Relaxed)).is_some()
}

/// One series' handle from the global recorder.
pub(super) struct Handle<H>(OnceLock<H>);

impl<H> Handle<H> {
    pub(super) const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// Calls `record` if there is a recorder. One that is local to a thread may be gone by the next
    /// call, so its handle is not kept.
    #[inline]
    pub(super) fn with(&self, register: impl FnOnce() -> H, record: impl FnOnce(&H)) {
        let Some(address) = may_record().then(look).flatten() else { return };
        // Unwinding from a recorder would lose the slots of a call that has been admitted.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            if address == GLOBAL.load(Relaxed) {
                record(self.0.get_or_init(register))
            } else {
                record(&register())
            }
        }));
    }
}

impl<H> Default for Handle<H> {
    fn default() -> Self {
        Self::new()
    }
}

impl Handle<metrics::Counter> {
    #[inline]
    pub(super) fn count(&self, register: impl FnOnce() -> metrics::Counter) {
        self.with(register, |counter| counter.increment(1));
    }
}
