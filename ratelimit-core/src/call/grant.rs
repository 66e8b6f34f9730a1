//! What an admitted call is handed. Each kind of caller pays only for what it uses.

use std::borrow::Cow;

use super::ticket::Tickets;
use crate::permit::Slot;
use crate::store::memory::{Held, Ticket};
use crate::{Limiter, Permit, Status, current};

/// One kind of caller, with `N` keys, of a limiter that it borrows for `'a`.
#[expect(private_interfaces, reason = "generated code names the trait but calls none of it")]
pub trait Grant<'a, const N: usize> {
    type Output;

    const KEEPS_PERMITS: bool = true;

    fn from_permits(permits: [Permit<'a>; N]) -> Self::Output;

    /// The same, for a call that had to wait.
    fn from_list(permits: Vec<Permit<'static>>) -> Self::Output {
        Self::from_permits(padded(permits))
    }

    /// The same, for a call that took the express way.
    fn from_held(limiter: &'a Limiter, tickets: &Tickets<'_, N>, held: &Held<'_, N>) -> Self::Output;
}

/// `limiter` is called once for each permit that needs one.
#[inline(always)]
fn permits<'a, const N: usize>(
    limiter: impl Fn() -> Cow<'a, Limiter>,
    tickets: &Tickets<'_, N>,
    held: &Held<'_, N>,
) -> [Permit<'a>; N] {
    let mut permits = [const { Permit::free(Status::UNLIMITED) }; N];
    for position in 0..N {
        permits[position] = permit(&limiter, &tickets[position], held, position);
    }
    permits
}

#[inline(always)]
fn permit<'a, const N: usize>(
    limiter: impl FnOnce() -> Cow<'a, Limiter>,
    ticket: &Option<Ticket<'_>>,
    held: &Held<'_, N>,
    position: usize,
) -> Permit<'a> {
    match ticket.as_ref().and_then(|ticket| Some((ticket, held.proof(position, ticket.shape)?))) {
        Some((ticket, proof)) => Permit::of_ticket(limiter(), ticket, proof),
        None => Permit::free(Status::UNLIMITED),
    }
}

fn padded<const N: usize>(permits: Vec<Permit<'static>>) -> [Permit<'static>; N] {
    let mut permits = permits.into_iter();
    std::array::from_fn(|_| permits.next().unwrap_or(Permit::free(Status::UNLIMITED)))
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
    fn from_held(limiter: &'a Limiter, [ticket]: &Tickets<'_, 1>, held: &Held<'_, 1>) -> Permit<'a> {
        permit(|| Cow::Borrowed(limiter), ticket, held, 0)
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

    #[inline(always)]
    fn from_held(limiter: &'a Limiter, tickets: &Tickets<'_, N>, held: &Held<'_, N>) -> Self::Output {
        permits(|| Cow::Borrowed(limiter), tickets, held)
    }
}

/// An attribute with `permit` or `count_if`.
pub struct Permits;

#[expect(private_interfaces)]
impl<'a, const N: usize> Grant<'a, N> for Permits {
    type Output = [Permit<'static>; N];

    #[inline(always)]
    fn from_permits(permits: [Permit<'a>; N]) -> Self::Output {
        permits.map(Permit::into_owned)
    }

    #[inline(always)]
    fn from_held(limiter: &'a Limiter, tickets: &Tickets<'_, N>, held: &Held<'_, N>) -> Self::Output {
        permits(|| current::keep(limiter), tickets, held)
    }
}

/// Any other attribute, which has only its `concurrent` slots to hold while the function runs.
pub struct Slots;

#[expect(private_interfaces)]
impl<'a, const N: usize> Grant<'a, N> for Slots {
    /// `None` is quicker to say than that there are no slots.
    type Output = Option<[Option<Slot>; N]>;

    const KEEPS_PERMITS: bool = false;

    fn from_list(permits: Vec<Permit<'static>>) -> Self::Output {
        if permits.is_empty() { None } else { Self::from_permits(padded(permits)) }
    }

    fn from_permits(permits: [Permit<'a>; N]) -> Self::Output {
        Some(permits.map(|permit| permit.slot))
    }

    #[inline(always)]
    fn from_held(limiter: &'a Limiter, tickets: &Tickets<'_, N>, _: &Held<'_, N>) -> Self::Output {
        let has_slots = tickets.iter().flatten().any(|ticket| ticket.shape.has_slots());
        has_slots.then(|| tickets.map(|ticket| Slot::of_ticket(limiter, &ticket?)))
    }
}
