//! Numbers the limits in use, so that a record can name its own in two bytes.

use std::hash::BuildHasher;
use std::num::NonZeroU16;
use std::sync::OnceLock;

use ratelimit_policy::Limit;

const CAPACITY: usize = 1 << 14;
const MAX_PROBES: usize = 32;

/// An open-addressed set that only grows. Pages of it that are never touched take no memory.
static SHAPES: [OnceLock<Limit>; CAPACITY] = [const { OnceLock::new() }; CAPACITY];

#[derive(Clone, Copy)]
pub(super) struct Shape(NonZeroU16);

impl Shape {
    /// `None` once the process has used so many different limits that there is no room.
    pub(super) fn of(limit: &Limit) -> Option<Self> {
        let home = foldhash::fast::FixedState::default().hash_one((
            limit.count(),
            limit.period_us(),
            limit.capacity(),
        ));
        (0..MAX_PROBES)
            .filter_map(|probe| NonZeroU16::new(((home as usize).wrapping_add(probe) % CAPACITY) as u16))
            .find(|number| SHAPES[usize::from(number.get())].get_or_init(|| *limit) == limit)
            .map(Self)
    }

    #[inline(always)]
    pub(super) fn limit(self) -> Option<&'static Limit> {
        SHAPES[usize::from(self.0.get()) % CAPACITY].get()
    }
}
