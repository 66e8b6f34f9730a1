//! The state of a key that has one limit, as two words. What a decision asks of it is compiled
//! once for each algorithm.

use ratelimit_policy::Limit;

use crate::algorithm::concurrent::Concurrent;
use crate::algorithm::{Counter, Packed, with_counter};
use crate::clock::Now;
use crate::store::decision::{self, Backlog};
use crate::store::usage::Sole;
use crate::store::{Adjustment, Denial, Receipt, is_slot};

/// A copy of a packed record.
#[derive(Clone, Copy)]
pub(crate) struct PackedState {
    pub(super) limit: &'static Limit,
    pub(super) words: Packed,
    pub(super) stamp: u16,
}

/// Evaluates `$body` with `$usage` bound to that of `$state`.
macro_rules! with_usage {
    ($state:expr, $usage:ident => $body:expr) => {
        with_counter!($state.limit, State => {
            let $usage = &Sole { counter: State::unpack($state.words), stamp: $state.stamp.into() };
            $body
        })
    };
}

impl PackedState {
    /// The words after a charge, if it passes and they still pack.
    #[inline(always)]
    pub(super) fn charged(self, cost: u64, now: Now) -> Option<Packed> {
        let Self { limit, words, .. } = self;
        with_counter!(limit, State => State::charge_packed(words, limit, now, limit.units(cost)))
    }

    /// The words after a slot is freed or a charge refunded, if they still pack.
    #[inline]
    pub(super) fn adjusted(self, adjustment: &Adjustment, now: impl FnOnce() -> Now) -> Option<Packed> {
        let Self { limit, words, stamp } = self;
        match adjustment {
            Adjustment::Release { slots } if is_slot(limit) && limit.ordinal() < *slots => {
                let mut in_flight = Concurrent::unpack(words);
                in_flight.release();
                in_flight.pack()
            }
            Adjustment::Refund { stamp: charged, refunds } if *charged == u64::from(stamp) => {
                let [refund] = &refunds[..] else { return None };
                with_counter!(limit, State => {
                    let mut state = limit.shares_state_with(&refund.limit).then(|| State::unpack(words))?;
                    state.refund(limit, now(), refund);
                    state.pack()
                })
            }
            _ => None,
        }
    }

    /// The receipt for the charge that left this state.
    #[inline(never)]
    pub(crate) fn receipt(&self, now: Now) -> Receipt {
        with_usage!(self, usage => decision::receipt(self.limit, usage, now))
    }

    /// Why a call cannot pass; `None` if it can.
    #[inline(always)]
    pub(super) fn denial(&self, cost: u64, now: Now) -> Option<Denial> {
        with_usage!(self, usage => decision::forecast(self.limit, cost, usage, now, Backlog::default()))
    }
}
