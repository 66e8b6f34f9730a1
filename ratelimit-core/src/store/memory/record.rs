//! One key's state in 24 bytes: packed in place where it fits, otherwise spilled to the heap.

use std::num::{NonZeroU16, NonZeroU64};

use ratelimit_policy::{Limit, Policy};

use super::packed::PackedState;
use super::shapes::Shape;
use crate::algorithm::lockout::Lockout;
use crate::algorithm::{Counter, Mark, Packed, Reading, with_counter};
use crate::clock::{Clock, Now};
use crate::store::entry::{Cell, Entry};
use crate::store::usage::Usage;
use crate::store::{Adjustment, is_slot};

pub(crate) struct Record {
    /// The bits of the key's fingerprint that its slot's tag does not hold.
    pub(super) check: u32,
    stamp: u16,
    /// The number of the [`Shape`] that the packed words count under. A key with no state has none.
    shape: Option<NonZeroU16>,
    stored: Stored,
}

enum Stored {
    // The first word is shifted up and made odd, which leaves zero to tell the variants apart.
    Packed(NonZeroU64, u64),
    Spilled(Box<Entry>),
}

/// A charge that has been worked out.
#[derive(Clone, Copy)]
pub(super) enum Staged {
    Packed(Packed),
    Spilled,
}

impl Stored {
    #[inline(always)]
    fn packed([first, second]: Packed) -> Self {
        Self::Packed(odd(first), second)
    }
}

#[inline(always)]
fn odd(first: u64) -> NonZeroU64 {
    NonZeroU64::MIN | first << 1
}

#[inline(always)]
fn words(first: NonZeroU64, second: u64) -> Packed {
    [first.get() >> 1, second]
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
            Stored::Packed(first, second) => Some((
                self.shape.and_then(|number| Shape::numbered(number)?.policy().sole_limit()),
                words(first, second),
            )),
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
            [cell] => {
                cell.pack().and_then(|words| Some((Some(Shape::of(&cell.limit.into())?.0.number), words)))
            }
            _ => None,
        };
        (self.shape, self.stored) = match packed {
            Some((shape, words)) => (shape, Stored::packed(words)),
            None => (None, Stored::Spilled(Box::new(entry))),
        };
        result
    }

    /// Has a key with no state count under `shape`, if that is one limit.
    #[inline(always)]
    pub(super) fn begin(&mut self, shape: Shape) {
        if let (Stored::Packed(..), Some(_)) = (&self.stored, shape.policy().sole_limit()) {
            self.shape.get_or_insert(shape.0.number);
        }
    }

    /// The state, if it is packed and was last charged under `shape`.
    #[inline(always)]
    pub(super) fn packed_under(&self, shape: Shape) -> Option<PackedState> {
        match self.stored {
            Stored::Packed(first, second) if self.shape == Some(shape.0.number) => {
                let words = words(first, second);
                Some(PackedState { limit: shape.policy().sole_limit()?, words, stamp: self.stamp })
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn repack(&mut self, words: Packed) {
        if let Stored::Packed(first, second) = &mut self.stored {
            (*first, *second) = (odd(words[0]), words[1]);
        }
    }

    /// Works out a charge of positive cost, if it passes and the state keeps its form.
    #[inline(always)]
    pub(super) fn stage(&self, shape: Shape, cost: u64, now: Now) -> Option<Staged> {
        match self.stored {
            Stored::Packed(first, second) if self.shape == Some(shape.0.bucket_number) => {
                shape.0.bucket.charge(words(first, second), now, cost).map(Staged::Packed)
            }
            _ => self.stage_outlined(shape, cost, now),
        }
    }

    #[inline(never)]
    fn stage_outlined(&self, shape: Shape, cost: u64, now: Now) -> Option<Staged> {
        self.stage_any(shape, cost, now)
    }

    #[inline(always)]
    fn stage_any(&self, shape: Shape, cost: u64, now: Now) -> Option<Staged> {
        match &self.stored {
            Stored::Packed(..) => self.packed_under(shape)?.charged(cost, now).map(Staged::Packed),
            Stored::Spilled(entry) => {
                entry.plainly_admits(shape.policy().limits(), cost, now).then_some(Staged::Spilled)
            }
        }
    }

    #[inline(always)]
    pub(super) fn commit(&mut self, staged: Staged, cost: u64, now: Now) {
        match (staged, &mut self.stored) {
            (Staged::Packed(words), _) => self.repack(words),
            (Staged::Spilled, Stored::Spilled(entry)) => entry.charge_plainly(cost, now),
            (Staged::Spilled, Stored::Packed(..)) => {
                unreachable!("the key has been held since it was staged")
            }
        }
    }

    /// [`Self::stage`] and [`Self::commit`] at once.
    #[inline(always)]
    pub(super) fn try_charge(&mut self, shape: Shape, cost: u64, now: Now) -> bool {
        match self.stored {
            Stored::Packed(..) if self.shape == Some(shape.0.bucket_number) => {
                self.stage(shape, cost, now).map(|staged| self.commit(staged, cost, now)).is_some()
            }
            _ => self.try_charge_any(shape, cost, now),
        }
    }

    #[inline(never)]
    fn try_charge_any(&mut self, shape: Shape, cost: u64, now: Now) -> bool {
        self.stage_any(shape, cost, now).map(|staged| self.commit(staged, cost, now)).is_some()
    }

    /// Applies `adjustment`. For a reset, it says whether the key had counts or a lock.
    pub(super) fn adjust(&mut self, adjustment: &Adjustment, clock: &Clock) -> bool {
        let state = self.shape.and_then(|number| self.packed_under(Shape::numbered(number)?));
        if let Some(words) = state.and_then(|state| state.adjusted(adjustment, || clock.now())) {
            self.repack(words);
            return true;
        }
        self.update(|entry| entry.adjust(adjustment, clock.now(), entry.stamp + 1))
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
            && let Some(shape) = self.shape.or_else(|| Some(Shape::of(&(*limit).into())?.0.number))
            && let Some(words) = with_counter!(limit, State => {
                let mut state = State::unpack(words);
                state.stays_packed(limit, now).then(|| state.charge(limit, now, units)).and_then(|()| state.pack())
            })
        {
            self.shape = Some(shape);
            self.repack(words);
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
