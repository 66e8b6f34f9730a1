//! Learns the tightest limit among the calls that a future makes, for a response's headers.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crate::Status;
use crate::store::Claim;

/// The admitted key with the least left.
#[derive(Clone, Debug)]
pub(crate) struct Tightest {
    pub(crate) rule: Arc<String>,
    pub(crate) status: Status,
}

thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
    static TIGHTEST: RefCell<Option<Tightest>> = const { RefCell::new(None) };
}

#[inline(always)]
pub(crate) fn is_on() -> bool {
    IS_ON.get()
}

/// Records an admitted claim, unless it is one that clients are not held to.
pub(crate) fn note(claim: &Claim<'_>, status: Status) {
    let _ = TIGHTEST.try_with(|tightest| {
        let mut tightest = tightest.borrow_mut();
        let is_tighter = tightest.as_ref().is_none_or(|known| known.status.tighter(status) != known.status);
        if is_tighter && claim.is_counted() && !claim.rule.is_shadow() {
            *tightest = Some(Tightest { rule: Arc::clone(&claim.rule.name), status });
        }
    });
}

/// Runs `work`, which is typically one poll of a future, and tightens `tightest` by its calls.
pub(crate) fn during<T>(tightest: &mut Option<Tightest>, work: impl FnOnce() -> T) -> T {
    struct Watching<'a>(&'a mut Option<Tightest>, bool);

    impl Watching<'_> {
        fn swap(&mut self) {
            self.1 = IS_ON.replace(self.1);
            let _ = TIGHTEST.try_with(|current| std::mem::swap(&mut *current.borrow_mut(), self.0));
        }
    }

    impl Drop for Watching<'_> {
        fn drop(&mut self) {
            self.swap();
        }
    }

    let mut watching = Watching(tightest, true);
    watching.swap();
    work()
}
