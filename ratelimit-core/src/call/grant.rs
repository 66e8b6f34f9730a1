//! What an admitted call is handed. Each kind of caller pays only for what it uses.

use crate::permit::Slot;
use crate::store::memory::{Held, Ticket};
use crate::{Limiter, Permit, Status, watch};

/// One kind of caller, with `N` keys, of a limiter that it borrows for `'a`.
#[expect(private_interfaces, reason = "generated code names the trait but calls none of it")]
pub trait Grant<'a, const N: usize> {
    type Output;

    /// What the caller is handed if it took no slot, where that does not depend on the charges.
    const BARE: Option<Self::Output> = None;

    fn from_permits(permits: [Permit<'a>; N]) -> Self::Output;

    /// The same, for a call that took the express way.
    #[inline(always)]
    fn from_held(
        limiter: &'a Limiter,
        tickets: &[Option<Ticket<'_>>; N],
        held: &Held<'_, '_>,
    ) -> Self::Output {
        match Self::BARE {
            Some(bare) if !watch::is_on() => bare,
            _ => Self::from_permits(std::array::from_fn(|position| {
                permit(limiter, tickets[position], held, position)
            })),
        }
    }
}

#[inline(always)]
fn permit<'a>(
    limiter: &'a Limiter,
    ticket: Option<Ticket<'_>>,
    held: &Held<'_, '_>,
    position: usize,
) -> Permit<'a> {
    if let Some(ticket) = ticket
        && let Some(receipt) = held.receipt(position, ticket.shape)
    {
        if watch::is_on() {
            watch::note(ticket.ledger, ticket.shape.policy(), receipt.status);
        }
        return Permit::of_ticket(limiter, &ticket, receipt);
    }
    Permit::free(Status::UNLIMITED)
}

/// [`Grant::from_permits`] for a call that had to wait.
pub(super) fn from_list<'a, G: Grant<'a, N>, const N: usize>(permits: Vec<Permit<'static>>) -> G::Output {
    let mut permits = permits.into_iter();
    G::from_permits(std::array::from_fn(|_| permits.next().unwrap_or(Permit::free(Status::UNLIMITED))))
}

/// `check`.
pub(crate) struct One;

impl<'a> Grant<'a, 1> for One {
    type Output = Permit<'a>;

    #[inline(always)]
    fn from_permits([permit]: [Permit<'a>; 1]) -> Permit<'a> {
        permit
    }

    #[inline(always)]
    fn from_held(
        limiter: &'a Limiter,
        [ticket]: &[Option<Ticket<'_>>; 1],
        held: &Held<'_, '_>,
    ) -> Permit<'a> {
        permit(limiter, *ticket, held, 0)
    }
}

/// `check_all`.
pub(crate) struct Borrowed;

impl<'a, const N: usize> Grant<'a, N> for Borrowed {
    type Output = [Permit<'a>; N];

    #[inline(always)]
    fn from_permits(permits: [Permit<'a>; N]) -> Self::Output {
        permits
    }
}

/// An attribute with `permit` or `count_if`.
pub struct Permits;

impl<'a, const N: usize> Grant<'a, N> for Permits {
    type Output = [Permit<'static>; N];

    #[inline(always)]
    fn from_permits(permits: [Permit<'a>; N]) -> Self::Output {
        permits.map(Permit::into_owned)
    }
}

/// Any other attribute, which has only its `concurrent` slots to hold while the function runs.
pub struct Slots;

impl<'a, const N: usize> Grant<'a, N> for Slots {
    type Output = [Option<Slot>; N];

    const BARE: Option<Self::Output> = Some([const { None }; N]);

    fn from_permits(permits: [Permit<'a>; N]) -> Self::Output {
        permits.map(|permit| permit.slot)
    }
}
