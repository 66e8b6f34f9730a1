//! The count of calls in flight.

use ratelimit_policy::Limit;

use super::{Counter, Mark, NEVER, Packed, Refund, excess};
use crate::clock::Now;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Concurrent {
    pub(crate) held: u64,
}

impl Concurrent {
    pub(crate) fn release(&mut self) {
        self.held = self.held.saturating_sub(1);
    }
}

impl Counter for Concurrent {
    fn used(&self, _: &Limit, _: Now) -> u64 {
        self.held
    }

    fn until_us(&self, _: &Limit, _: Now, room: i64) -> u64 {
        excess(self.held, room).map_or(0, |_| NEVER)
    }

    fn charge(&mut self, _: &Limit, _: Now, units: u64) {
        self.held += units;
    }

    fn mark(&self, _: &Limit) -> Mark {
        Mark::default()
    }

    /// A slot comes back only by [`Self::release`].
    fn refund(&mut self, _: &Limit, _: Now, _: &Refund) {}

    fn pack(&self) -> Option<Packed> {
        Some([0, self.held])
    }

    fn unpack([_, held]: Packed) -> Self {
        Self { held }
    }
}
