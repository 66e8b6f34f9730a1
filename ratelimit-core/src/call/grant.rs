//! What an admitted call is handed. Each kind of caller pays only for what it uses.

#![expect(private_interfaces, reason = "generated code names the trait but calls none of it")]

use smallvec::SmallVec;

use crate::permit::Slot;
use crate::store::{Claim, Outcome};
use crate::{Limiter, Permit, Status};

/// One kind of caller, with `N` keys, of a limiter that it borrows for `'a`.
pub trait Grant<'a, const N: usize> {
    type Output;

    /// Whether the store must say what each charge left and where it went.
    const RECEIPTS: bool;

    fn grant(
        limiter: &'a Limiter,
        claims: &[Option<Claim<'_>>; N],
        outcomes: &mut [Outcome; N],
    ) -> Self::Output;

    /// The same, for a call that had to wait.
    fn from_permits(permits: Vec<Permit<'static>>) -> Self::Output;
}

#[inline(always)]
fn permit<'a>(limiter: &'a Limiter, claim: Option<&Claim<'_>>, outcome: &mut Outcome) -> Permit<'a> {
    match claim {
        Some(claim) => Permit::new(limiter, claim, std::mem::take(outcome), claim.cost, true),
        None => Permit::free(Status::UNLIMITED),
    }
}

/// `check`.
pub(crate) struct One;

impl<'a> Grant<'a, 1> for One {
    type Output = Permit<'a>;
    const RECEIPTS: bool = true;

    #[inline(always)]
    fn grant(
        limiter: &'a Limiter,
        [claim]: &[Option<Claim<'_>>; 1],
        [outcome]: &mut [Outcome; 1],
    ) -> Permit<'a> {
        permit(limiter, claim.as_ref(), outcome)
    }

    fn from_permits(permits: Vec<Permit<'static>>) -> Permit<'a> {
        let [permit] = Borrowed::from_permits(permits);
        permit
    }
}

/// `check_all`.
pub(crate) struct Borrowed;

impl<'a, const N: usize> Grant<'a, N> for Borrowed {
    type Output = [Permit<'a>; N];
    const RECEIPTS: bool = true;

    #[inline(always)]
    fn grant(
        limiter: &'a Limiter,
        claims: &[Option<Claim<'_>>; N],
        outcomes: &mut [Outcome; N],
    ) -> [Permit<'a>; N] {
        std::array::from_fn(|position| permit(limiter, claims[position].as_ref(), &mut outcomes[position]))
    }

    fn from_permits(permits: Vec<Permit<'static>>) -> [Permit<'a>; N] {
        let mut permits = permits.into_iter();
        std::array::from_fn(|_| permits.next().unwrap_or(Permit::free(Status::UNLIMITED)))
    }
}

/// An attribute with `permit` or `count_if`.
pub struct Permits;

impl<'a, const N: usize> Grant<'a, N> for Permits {
    type Output = [Permit<'static>; N];
    const RECEIPTS: bool = true;

    #[inline(always)]
    fn grant(
        limiter: &'a Limiter,
        claims: &[Option<Claim<'_>>; N],
        outcomes: &mut [Outcome; N],
    ) -> Self::Output {
        Borrowed::grant(limiter, claims, outcomes).map(Permit::into_owned)
    }

    fn from_permits(permits: Vec<Permit<'static>>) -> Self::Output {
        Borrowed::from_permits(permits)
    }
}

/// Any other attribute, which has only its `concurrent` slots to hold while the function runs.
pub struct Slots;

impl<'a, const N: usize> Grant<'a, N> for Slots {
    type Output = SmallVec<[Slot; 1]>;
    const RECEIPTS: bool = false;

    #[inline(always)]
    fn grant(
        limiter: &'a Limiter,
        claims: &[Option<Claim<'_>>; N],
        outcomes: &mut [Outcome; N],
    ) -> Self::Output {
        let mut slots = SmallVec::new();
        for (claim, outcome) in claims.iter().zip(outcomes) {
            if let Some(slot) = claim.as_ref().and_then(|claim| Slot::taken(limiter, claim, outcome)) {
                slots.push(slot);
            }
        }
        slots
    }

    fn from_permits(permits: Vec<Permit<'static>>) -> Self::Output {
        permits.into_iter().filter_map(|permit| permit.slot).collect()
    }
}

/// The same as `G`, but with receipts whether or not it needs them.
pub(crate) struct Receipted<G>(std::marker::PhantomData<G>);

impl<'a, G: Grant<'a, N>, const N: usize> Grant<'a, N> for Receipted<G> {
    type Output = G::Output;
    const RECEIPTS: bool = true;

    #[inline(always)]
    fn grant(
        limiter: &'a Limiter,
        claims: &[Option<Claim<'_>>; N],
        outcomes: &mut [Outcome; N],
    ) -> G::Output {
        G::grant(limiter, claims, outcomes)
    }

    fn from_permits(permits: Vec<Permit<'static>>) -> G::Output {
        G::from_permits(permits)
    }
}
