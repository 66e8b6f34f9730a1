//! The calls that are waiting for a turn, in order of arrival on the key that refused them.
//!
//! Only the first in a queue watches the clock for its turn. The rest sleep until the one ahead
//! leaves, or until their own deadline.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dashmap::DashMap;
use ratelimit_policy::Policy;

use crate::algorithm::NEVER;
use crate::clock::Bell;
use crate::key::Fingerprint;
use crate::limiter::Inner;
use crate::rules::Ledger;
use crate::store::decision::{self, Backlog};
use crate::store::{Claim, memory};

pub(crate) struct Queues {
    by_key: DashMap<Fingerprint, Queue, foldhash::fast::RandomState>,
    tickets: AtomicU64,
    max_waiters: usize,
}

#[derive(Default)]
struct Queue {
    by_ticket: BTreeMap<u64, Place>,
    /// The sum of their costs.
    cost: u128,
}

#[derive(Clone)]
struct Place {
    bell: Arc<Bell>,
    policy: Policy,
    /// No later than the version of the rules that `policy` is from.
    rules_version: u64,
    cost: u64,
    deadline_us: u64,
}

impl Queue {
    fn first_bell(&self) -> Option<Arc<Bell>> {
        self.by_ticket.values().next().map(|place| Arc::clone(&place.bell))
    }
}

impl Queues {
    pub(crate) fn new(max_waiters: usize) -> Self {
        Self { by_key: DashMap::default(), tickets: AtomicU64::new(0), max_waiters }
    }

    /// Has a key's first waiter look again.
    pub(crate) fn nudge(&self, ledger: &Ledger, print: Fingerprint) {
        if ledger.waiters.load(Ordering::SeqCst) > 0
            && let Some(bell) = self.by_key.get(&print).and_then(|queue| queue.first_bell())
        {
            bell.ring();
        }
    }

    /// Has every key's first waiter look again, after the rules have changed.
    pub(crate) fn nudge_all(&self) {
        let bells: Vec<_> = self.by_key.iter().filter_map(|queue| queue.first_bell()).collect();
        bells.iter().for_each(|bell| bell.ring());
    }
}

/// One call's standing in the queues. Dropping it frees its place.
pub(crate) struct Waiter<'a> {
    inner: &'a Inner,
    arrived_us: u64,
    look: Look,
    /// Set when it first queues, and kept if it moves to another key's queue.
    ticket: Option<(u64, Arc<Bell>)>,
    queued_on: Option<(&'a Ledger, Fingerprint)>,
}

/// How things stood just before a call was last tried.
///
/// Read any later, the clock or the rules might have moved on unseen, and the call would oversleep.
#[derive(Clone, Copy)]
struct Look {
    at_us: u64,
    rules_version: u64,
}

impl Look {
    fn now(inner: &Inner) -> Self {
        Self { at_us: inner.clock.now().us, rules_version: inner.rules.version() }
    }
}

impl<'a> Waiter<'a> {
    pub(crate) fn new(inner: &'a Inner) -> Self {
        let look = Look::now(inner);
        Self { inner, arrived_us: look.at_us, look, ticket: None, queued_on: None }
    }

    pub(crate) fn waited_us(&self) -> u64 {
        self.look.at_us.saturating_sub(self.arrived_us)
    }

    /// What the earlier waiters on the claim's key will take; `None` if there are none.
    pub(crate) fn ahead(&self, claim: &Claim<'_>) -> Option<Backlog> {
        if claim.ledger.waiters.load(Ordering::SeqCst) == 0 {
            return None;
        }
        let queue = self.inner.queues.by_key.get(&claim.print)?;
        let (calls, cost) = match &self.ticket {
            None => (queue.by_ticket.len() as u64, queue.cost),
            Some((ticket, _)) => (queue.by_ticket.range(..ticket))
                .fold((0, 0), |(calls, cost), (_, place)| (calls + 1, cost + u128::from(place.cost))),
        };
        (calls > 0).then_some(Backlog { calls, cost: u64::try_from(cost).unwrap_or(u64::MAX) })
    }

    /// Queues on the claim's key until it is time to look again; false if the queue is full.
    ///
    /// `turn_us` is from a decision, or from a forecast if the call `is_behind` others.
    pub(crate) async fn wait(
        &mut self,
        claim: &Claim<'_>,
        turn_us: u64,
        left_us: u64,
        is_behind: bool,
    ) -> bool {
        let inner = self.inner;
        let Look { at_us, rules_version } = self.look;
        let next_ticket = || (inner.queues.tickets.fetch_add(1, Ordering::Relaxed), Arc::default());
        let (ticket, bell) = self.ticket.get_or_insert_with(next_ticket).clone();
        let is_moving = self.queued_on.is_none_or(|(_, print)| print != claim.print);
        if is_moving {
            self.leave();
        }

        let place = Place {
            bell: Arc::clone(&bell),
            policy: claim.policy.clone(),
            rules_version,
            cost: claim.cost,
            deadline_us: at_us + left_us,
        };
        let Some(is_first) = self.join(ticket, claim, place) else {
            return false;
        };
        // Whatever changed before it was first in the queue rang no bell of its own.
        if !(is_first && (is_moving || is_behind)) {
            let sleep_us = if is_first { inner.store.next_look_us(turn_us).min(left_us) } else { left_us };
            inner.clock.set_alarm(&bell, at_us + sleep_us);
            bell.rung().await;
        }
        self.look = Look::now(inner);
        true
    }

    /// Takes or renews a place, and says whether it is the first; `None` if the queue is full.
    fn join(&mut self, ticket: u64, claim: &Claim<'_>, place: Place) -> Option<bool> {
        let queues = &self.inner.queues;
        if queues.max_waiters == 0 {
            return None;
        }
        let mut queue = queues.by_key.entry(claim.print).or_default();
        if self.queued_on.is_none() {
            if queue.by_ticket.len() >= queues.max_waiters {
                return None;
            }
            let ledger = self.inner.rules.ledgers.get(claim.rule.ledger);
            ledger.waiters.fetch_add(1, Ordering::SeqCst);
            queue.cost += u128::from(place.cost);
            self.queued_on = Some((ledger, claim.print));
        }
        queue.by_ticket.insert(ticket, place);
        Some(queue.by_ticket.keys().next() == Some(&ticket))
    }

    fn leave(&mut self) {
        let (Some((ledger, print)), Some((ticket, _))) = (self.queued_on.take(), &self.ticket) else {
            return;
        };
        let by_key = &self.inner.queues.by_key;
        let next = by_key.get_mut(&print).and_then(|mut queue| {
            queue.cost -= u128::from(queue.by_ticket.remove(ticket)?.cost);
            queue
                .by_ticket
                .first_key_value()
                .filter(|(next, _)| *next > ticket)
                .map(|(_, place)| place.clone())
        });
        by_key.remove_if(&print, |_, queue| queue.by_ticket.is_empty());
        ledger.waiters.fetch_sub(1, Ordering::SeqCst);
        if let Some(next) = next {
            self.hand_on(ledger, print, &next);
        }
    }

    /// Sets the next waiter's alarm for its turn, so that it wakes once rather than twice.
    fn hand_on(&self, ledger: &Ledger, print: Fingerprint, next: &Place) {
        let Inner { clock, store, rules, .. } = self.inner;
        let turn = (store.is_local() && next.rules_version == rules.version()).then(|| {
            let (entry, now) = (memory::peek(&ledger.table, print), clock.now());
            let denial = decision::forecast(&next.policy, next.cost, &entry, now, Backlog::default())?;
            let turn_us = if denial.wait_us == NEVER {
                next.deadline_us
            } else {
                now.us.saturating_add(denial.wait_us)
            };
            (denial.worth_waiting && turn_us <= next.deadline_us).then_some(turn_us)
        });
        match turn.flatten() {
            Some(turn_us) => clock.set_alarm(&next.bell, turn_us),
            None => next.bell.ring(),
        }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.leave();
        if let Some((_, bell)) = &self.ticket {
            self.inner.clock.cancel_alarm(bell);
        }
    }
}
