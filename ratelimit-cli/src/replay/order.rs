//! Puts calls in order of time. Apache, for one, logs a request when it ends, under the time it began.

use std::collections::BTreeMap;

/// How many calls are held back. A count, unlike a span of time, is not upset by one wild date.
pub const HELD_CALLS: usize = 1_000_000;

/// Calls are released about this many at a time.
const BATCH_CALLS: usize = 4_096;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub at_us: u64,
    pub client: usize,
}

/// Calls that have the same time.
pub struct Moment {
    pub at_us: u64,
    pub clients: Vec<usize>,
}

#[derive(Default)]
pub struct Order {
    held: BTreeMap<u64, Vec<usize>>,
    len: usize,
    released_us: u64,
    /// Calls dropped because later ones had already been released.
    pub too_late: u64,
}

impl Order {
    /// Takes a call, and gives back the earliest ones if too many are held.
    pub fn push(&mut self, call: Call) -> Option<Vec<Moment>> {
        if call.at_us < self.released_us {
            self.too_late += 1;
            return None;
        }
        self.held.entry(call.at_us).or_default().push(call.client);
        self.len += 1;
        (self.len > HELD_CALLS + BATCH_CALLS).then(|| self.release_down_to(HELD_CALLS))
    }

    /// Gives back the earliest calls, until no more than `len` are held.
    pub fn release_down_to(&mut self, len: usize) -> Vec<Moment> {
        let mut moments = Vec::new();
        while self.len > len
            && let Some((at_us, clients)) = self.held.pop_first()
        {
            self.len -= clients.len();
            self.released_us = at_us;
            moments.push(Moment { at_us, clients });
        }
        moments
    }
}
