//! One key's state in 24 bytes: packed in place where it fits, otherwise spilled to the heap.

use std::num::NonZeroU64;

use ratelimit_policy::{Algorithm, Limit, Policy};

use super::shapes::Shape;
use crate::algorithm::lockout::Lockout;
use crate::algorithm::token_bucket::TokenBucket;
use crate::algorithm::{Counter, Mark, Packed, Reading, with_counter};
use crate::clock::Now;
use crate::store::decision;
use crate::store::entry::{Cell, Entry};
use crate::store::is_slot;
use crate::store::usage::Usage;

pub(crate) struct Record {
    /// The bits of the key's fingerprint that its slot's tag does not hold.
    pub(super) check: u32,
    stamp: u16,
    /// The limit that the packed words count under. A key with no state has none.
    shape: Option<Shape>,
    stored: Stored,
}

enum Stored {
    // The first word's top bit is set, which leaves zero to tell the variants apart.
    Packed(NonZeroU64, u64),
    Spilled(Box<Entry>),
}

/// A charge that has been worked out.
#[derive(Clone, Copy)]
pub(super) enum Staged {
    Packed(Packed),
    Spilled,
    Done,
}

#[inline(never)]
fn charge_packed(first: u64, second: u64, limit: &Limit, now: Now, units: u64) -> Option<Packed> {
    with_counter!(limit, State => State::charge_packed([first, second], limit, now, units))
}

const TOP_BIT: NonZeroU64 = NonZeroU64::new(1 << 63).unwrap();

impl Stored {
    #[inline(always)]
    fn packed([first, second]: Packed) -> Self {
        Self::Packed(TOP_BIT | first, second)
    }
}

impl Default for Record {
    fn default() -> Self {
        Self::new(0, 0)
    }
}

impl Record {
    pub(super) fn new(check: u32, stamp: u16) -> Self {
        Self { check, stamp, shape: None, stored: Stored::packed([0, 0]) }
    }

    /// The packed words, and the limit that they count under.
    #[inline(always)]
    fn packed(&self) -> Option<(Option<&'static Limit>, Packed)> {
        match self.stored {
            Stored::Packed(first, second) => {
                Some((self.shape.and_then(Shape::limit), [first.get() ^ TOP_BIT.get(), second]))
            }
            Stored::Spilled(_) => None,
        }
    }

    /// The packed words, if they can be used as they are under `limit`. Zeros are a fresh state.
    #[inline(always)]
    fn words_for(&self, limit: &Limit) -> Option<Packed> {
        let (own, words) = self.packed()?;
        own.is_none_or(|own| own == limit).then_some(words)
    }

    fn unpack(&self) -> Entry {
        let mut entry = Entry { stamp: self.stamp.into(), ..Entry::default() };
        if let Some((Some(limit), words)) = self.packed() {
            entry.cells.push(Cell::unpack(limit, words));
        }
        entry
    }

    #[inline(never)]
    pub(super) fn inspect<T>(&self, look: impl FnOnce(&Entry) -> T) -> T {
        match &self.stored {
            Stored::Spilled(entry) => look(entry),
            Stored::Packed(..) => look(&self.unpack()),
        }
    }

    /// Changes the state in its general form. A key that has spilled stays so, since it would
    /// most likely spill again.
    #[inline(never)]
    pub(super) fn update<T>(&mut self, change: impl FnOnce(&mut Entry) -> T) -> T {
        if let Stored::Spilled(entry) = &mut self.stored {
            return change(entry);
        }
        let mut entry = self.unpack();
        let result = change(&mut entry);
        self.stamp = entry.stamp as u16;
        let packed = match &entry.cells[..] {
            _ if entry.banned_until_us > 0 => None,
            [] => Some((None, [0, 0])),
            [cell] => Shape::of(&cell.limit).map(Some).zip(cell.pack()),
            _ => None,
        };
        (self.shape, self.stored) = match packed {
            Some((shape, words)) => (shape, Stored::packed(words)),
            None => (None, Stored::Spilled(Box::new(entry))),
        };
        result
    }

    /// Has a key with no state count under `shape`.
    #[inline(always)]
    pub(super) fn begin(&mut self, shape: Shape) {
        if let Stored::Packed(..) = self.stored {
            self.shape.get_or_insert(shape);
        }
    }

    /// Works out a charge, if it passes and the state keeps its form.
    ///
    /// Nothing changes before [`Self::commit`], unless this `is_last` of the call's keys.
    #[inline(always)]
    pub(super) fn stage(&mut self, shape: Shape, cost: u64, now: Now, is_last: bool) -> Option<Staged> {
        match &mut self.stored {
            Stored::Packed(first, second) => {
                let limit = shape.limit().filter(|_| self.shape == Some(shape))?;
                let (words, units) = ([first.get() ^ TOP_BIT.get(), *second], limit.units(cost));
                let charged = match limit.algorithm() {
                    Algorithm::TokenBucket => TokenBucket::charge_packed(words, limit, now, units),
                    _ => charge_packed(words[0], words[1], limit, now, units),
                };
                charged.map(Staged::Packed)
            }
            Stored::Spilled(entry) if is_last => {
                entry.try_charge(shape.policy(), cost, now).then_some(Staged::Done)
            }
            Stored::Spilled(entry) => {
                decision::passes(shape.policy(), cost, &**entry, now).then_some(Staged::Spilled)
            }
        }
    }

    #[inline(always)]
    pub(super) fn commit(&mut self, shape: Shape, cost: u64, now: Now, staged: Staged) {
        match (staged, &mut self.stored) {
            (Staged::Packed(words), Stored::Packed(first, second)) => {
                (*first, *second) = (TOP_BIT | words[0], words[1])
            }
            (Staged::Spilled, Stored::Spilled(entry)) => _ = entry.try_charge(shape.policy(), cost, now),
            _ => {}
        }
    }

    /// Whether forgetting the key would change no answer.
    pub(super) fn is_recovered(&self, now: Now) -> bool {
        match self.packed() {
            Some((None, _)) => true,
            Some((Some(limit), words)) => {
                self.locked_until_us() <= now.us
                    && with_counter!(limit, State => State::unpack(words).fits(limit, now, limit.capacity()))
            }
            None => self.inspect(|entry| entry.is_recovered(now)),
        }
    }

    /// Whether the key holds no lock or slot, and is under half used both by the policy that
    /// last charged it and by `policy`, which may be stricter.
    pub(super) fn is_light(&self, now: Now, policy: &Policy) -> bool {
        let is_under_half =
            |used: u64, limit: &Limit| used == 0 || (!is_slot(limit) && used * 2 < limit.capacity());
        self.inspect(|entry| {
            entry.locked_until_us().max(entry.banned_until_us) <= now.us
                && entry.cells.iter().all(|cell| is_under_half(cell.used(now), &cell.limit))
                && policy.limits().iter().all(|limit| is_under_half(entry.read(limit, now, 0).used, limit))
        })
    }
}

impl Usage for Record {
    #[inline(always)]
    fn stamp(&self) -> u64 {
        match &self.stored {
            Stored::Packed(..) => self.stamp.into(),
            Stored::Spilled(entry) => entry.stamp,
        }
    }

    #[inline(always)]
    fn banned_until_us(&self) -> u64 {
        match &self.stored {
            Stored::Packed(..) => 0,
            Stored::Spilled(entry) => entry.banned_until_us,
        }
    }

    #[inline(always)]
    fn locked_until_us(&self) -> u64 {
        match self.packed() {
            // Only a locked `Lockout` sets the bit that this looks for.
            Some((_, words)) => Lockout::unpack(words).locked_until_us,
            None => self.inspect(Entry::locked_until_us),
        }
    }

    #[inline(always)]
    fn fits(&self, limit: &Limit, now: Now, units: u64) -> bool {
        match self.words_for(limit) {
            Some(words) => with_counter!(limit, State => State::unpack(words).fits(limit, now, units)),
            None => self.inspect(move |entry| entry.fits(limit, now, units)),
        }
    }

    #[inline(always)]
    fn read(&self, limit: &Limit, now: Now, room: i64) -> Reading {
        match self.words_for(limit) {
            Some(words) => with_counter!(limit, State => State::unpack(words).read(limit, now, room)),
            None => self.inspect(move |entry| entry.read(limit, now, room)),
        }
    }

    #[inline(always)]
    fn charge(&mut self, limit: &Limit, now: Now, units: u64) {
        if let Some(words) = self.words_for(limit)
            && let Some(shape) = self.shape.or_else(|| Shape::of(limit))
            && let Some([first, second]) = with_counter!(limit, State => {
                let mut state = State::unpack(words);
                state.stays_packed(limit, now).then(|| state.charge(limit, now, units)).and_then(|()| state.pack())
            })
            && let Stored::Packed(old_first, old_second) = &mut self.stored
        {
            (self.shape, *old_first, *old_second) = (Some(shape), TOP_BIT | first, second);
        } else {
            self.update(move |entry| entry.charge(limit, now, units));
        }
    }

    #[inline(always)]
    fn mark(&self, limit: &Limit) -> Mark {
        match self.words_for(limit) {
            Some(words) => with_counter!(limit, State => State::unpack(words).mark(limit)),
            None => self.inspect(move |entry| entry.mark(limit)),
        }
    }

    fn start_lock(&mut self, limit: &Limit, now: Now) {
        self.update(|entry| entry.start_lock(limit, now));
    }
}
