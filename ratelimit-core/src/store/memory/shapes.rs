//! Numbers the limits in use, so that a record or a lane can name one in two bytes.

use std::hash::BuildHasher;
use std::num::NonZeroU16;
use std::sync::OnceLock;

use ratelimit_policy::{Limit, Policy};

const CAPACITY: usize = 1 << 14;
const MAX_PROBES: usize = 32;

/// An open-addressed set that only grows, within memory that is fixed at link time.
static SHAPES: [OnceLock<Policy>; CAPACITY] = [const { OnceLock::new() }; CAPACITY];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Shape(pub(crate) NonZeroU16);

impl Shape {
    /// `None` once the process has used so many different limits that there is no room.
    #[inline]
    pub(crate) fn of(limit: &Limit) -> Option<Self> {
        let numbers = (limit.count() ^ limit.lock_us(), limit.period_us() ^ limit.capacity().rotate_left(32));
        let home = foldhash::fast::FixedState::default().hash_one(numbers) as usize;
        (0..MAX_PROBES)
            .filter_map(|probe| NonZeroU16::new((home.wrapping_add(probe) % CAPACITY) as u16))
            .find(|number| {
                SHAPES[usize::from(number.get())].get_or_init(|| (*limit).into()).sole_limit() == Some(limit)
            })
            .map(Self)
    }

    /// The policy that has only this limit.
    #[inline(always)]
    pub(crate) fn policy(self) -> &'static Policy {
        static UNKNOWN: Policy = Policy::BLOCKED;
        SHAPES[usize::from(self.0.get()) % CAPACITY].get().unwrap_or(&UNKNOWN)
    }

    #[inline(always)]
    pub(super) fn limit(self) -> Option<&'static Limit> {
        SHAPES[usize::from(self.0.get()) % CAPACITY].get()?.sole_limit()
    }
}
