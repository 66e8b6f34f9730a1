//! Learns what the limited calls of one request came to, for its response's headers.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use ratelimit_policy::{Limit, Policy};

use crate::key::{KeyRef, KeyText};
use crate::rules::Ledger;
use crate::store::Denial;
use crate::{RateLimited, Status};

/// How one key stands.
pub(super) struct Standing {
    pub(super) rule: Arc<String>,
    pub(super) status: Status,
    /// The limit that `status` describes, unless the policy has two of its size.
    pub(super) limit: Option<Limit>,
}

impl Standing {
    fn new(ledger: &Ledger, policy: &Policy, status: Status) -> Self {
        let mut limits = policy.limits().iter().filter(|limit| limit.capacity() == status.limit());
        let limit = limits.next().copied().filter(|_| limits.next().is_none());
        Self { rule: Arc::clone(&ledger.rule), status, limit }
    }
}

#[derive(Default)]
pub(super) struct Seen {
    /// The key that refused last or, if none did, the one with the least left.
    pub(super) standing: Option<Standing>,
    pub(super) refusal: Option<Box<RateLimited>>,
    /// Whether the refusal is to be the response, whatever the handler made of it.
    pub(super) is_the_answer: bool,
}

thread_local! {
    /// Cheaper to read than `SEEN`, because it has no destructor.
    static IS_ON: Cell<bool> = const { Cell::new(false) };
    static SEEN: RefCell<Seen> = const { RefCell::new(Seen { standing: None, refusal: None, is_the_answer: false }) };
}

#[inline(always)]
pub(crate) fn is_on() -> bool {
    IS_ON.get()
}

#[inline]
fn update(change: impl FnOnce(&mut Seen)) {
    let _ = SEEN.try_with(|seen| change(&mut seen.borrow_mut()));
}

/// Records an admitted key that clients are held to.
pub(crate) fn note(ledger: &Ledger, policy: &Policy, status: Status) {
    update(|seen| {
        let is_tighter =
            seen.standing.as_ref().is_none_or(|known| known.status.tighter(status) != known.status);
        if is_tighter && seen.refusal.is_none() {
            seen.standing = Some(Standing::new(ledger, policy, status));
        }
    });
}

#[cold]
pub(crate) fn note_refusal(ledger: &Ledger, policy: &Policy, denial: Denial) {
    // The headers need no key.
    let limited = RateLimited::new(KeyText::new(KeyRef::Plain(&[])), 0, 0, &denial);
    update(|seen| {
        seen.standing =
            super::headers::status_of(&limited).map(|status| Standing::new(ledger, policy, status));
        if !seen.is_the_answer {
            seen.refusal = Some(Box::new(limited));
        }
    });
}

/// Asks the layer above to respond with this refusal, and says whether there is such a layer.
pub(super) fn answer_with(limited: &RateLimited) -> bool {
    if is_on() {
        update(|seen| (seen.refusal, seen.is_the_answer) = (Some(Box::new(limited.clone())), true));
    }
    is_on()
}

impl Seen {
    /// Runs `work`, which is typically one poll of a future, and takes note of its calls.
    #[inline(always)]
    pub(super) fn during<T>(&mut self, work: impl FnOnce() -> T) -> T {
        struct Watching<'a>(&'a mut Seen, bool);

        impl Watching<'_> {
            #[inline]
            fn swap(&mut self) {
                self.1 = IS_ON.replace(self.1);
                update(|current| std::mem::swap(current, self.0));
            }
        }

        impl Drop for Watching<'_> {
            #[inline]
            fn drop(&mut self) {
                self.swap();
            }
        }

        let mut watching = Watching(self, true);
        watching.swap();
        work()
    }
}
