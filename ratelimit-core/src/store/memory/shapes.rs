//! Numbers the policies in use, so that a record can name one in two bytes.

use std::num::NonZeroU16;

use ratelimit_policy::{Algorithm, Limit, Policy};
use spin::Once;

use crate::algorithm::token_bucket::Rate;

const CAPACITY: usize = 1 << 14;
const MAX_PROBES: usize = 32;

/// An open-addressed set that only grows, within memory that is fixed at link time.
///
/// Unlike `OnceLock`, this cell starts as zeros, and so the set takes no room in the binary.
static SHAPES: [Once<Numbered>; CAPACITY] = [const { Once::new() }; CAPACITY];

pub(crate) struct Numbered {
    pub(super) number: NonZeroU16,
    pub(super) policy: Policy,
    has_slots: bool,
    pub(super) has_lockout: bool,
    /// `number` if the policy is one token bucket that counts cost, and otherwise no policy's.
    pub(super) bucket_number: NonZeroU16,
    pub(super) bucket: Rate,
}

/// A policy that has limits.
#[derive(Clone, Copy)]
pub(crate) struct Shape(pub(super) &'static Numbered);

impl Shape {
    /// `None` if it has no limits, or the process has used so many policies that there is no room.
    #[inline(always)]
    pub(crate) fn of(policy: &Policy) -> Option<Self> {
        let home = policy.limits().iter().fold(0, |seed, limit| {
            let numbers = limit.count() ^ limit.capacity() << 20 ^ (limit.period_us() + limit.lock_us()) << 8;
            (seed ^ numbers ^ (limit.algorithm() as u64) << 60).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        });
        let home = (home >> (u64::BITS - CAPACITY.ilog2())) as usize;
        let at_home = SHAPES[home].get().filter(|numbered| numbered.policy.limits() == policy.limits());
        at_home.map(Self).or_else(|| Self::find_or_add(policy, home))
    }

    #[cold]
    fn find_or_add(policy: &Policy, home: usize) -> Option<Self> {
        let first = policy.limits().first()?;
        (home..home + MAX_PROBES)
            .filter_map(|probe| NonZeroU16::new((probe % CAPACITY) as u16))
            .map(|number| {
                SHAPES[usize::from(number.get())].call_once(|| Numbered::new(number, policy, first))
            })
            .find(|numbered| numbered.policy.limits() == policy.limits())
            .map(Self)
    }

    #[inline(always)]
    pub(super) fn numbered(number: NonZeroU16) -> Option<Self> {
        SHAPES[usize::from(number.get()) % CAPACITY].get().map(Self)
    }

    #[inline(always)]
    pub(crate) fn has_slots(self) -> bool {
        self.0.has_slots
    }

    #[inline(always)]
    pub(crate) fn policy(self) -> &'static Policy {
        &self.0.policy
    }
}

impl PartialEq for Shape {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Numbered {
    fn new(number: NonZeroU16, policy: &Policy, first: &Limit) -> Self {
        let is_bucket = policy.limits().len() == 1
            && first.algorithm() == Algorithm::TokenBucket
            && !first.counts_calls();
        Self {
            number,
            policy: policy.clone(),
            has_slots: policy.slots() > 0,
            has_lockout: policy.limits().iter().any(|limit| limit.algorithm() == Algorithm::Lockout),
            bucket_number: if is_bucket { number } else { NonZeroU16::MAX },
            bucket: Rate::of(first),
        }
    }
}
