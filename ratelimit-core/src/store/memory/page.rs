//! A fixed run of slots, probed linearly.

use parking_lot::{Mutex, MutexGuard};

use super::record::Record;
use super::slot::{Guard, Slot, Tag};

pub(super) const SLOTS: usize = 1024;

#[repr(C, align(64))]
pub(super) struct Page {
    slots: [Slot<Record>; SLOTS],
    layout: Mutex<Layout>,
}

/// What changes only when keys come and go.
pub(super) struct Layout {
    pub(super) len: usize,
    /// How many leading bits the routes of this page's keys share.
    pub(super) depth: usize,
}

/// The right to insert, move and remove a page's keys. Other threads may still use them.
pub(super) struct Editor<'a> {
    page: &'a Page,
    pub(super) layout: MutexGuard<'a, Layout>,
}

/// The first of the two slots in a cache line.
#[inline(always)]
fn home(tag: Tag) -> usize {
    (tag.bits() >> 6) as usize % (SLOTS / 2) * 2
}

impl Page {
    pub(super) fn new(depth: usize) -> Self {
        Self { slots: std::array::from_fn(|_| Slot::default()), layout: Mutex::new(Layout { len: 0, depth }) }
    }

    /// The slots from a tag's home up to the first vacant one.
    fn probes(&self, tag: Tag) -> impl Iterator<Item = &Slot<Record>> {
        let slots = (home(tag)..home(tag) + SLOTS).map(|index| &self.slots[index % SLOTS]);
        slots.take_while(|slot| slot.tag() != Tag::VACANT)
    }

    /// The slot that most likely has this tag. Most keys are in their home line, and which half
    /// is a toss-up, so that takes no branch. Most others are in the next, which is fetched meanwhile.
    #[inline(always)]
    fn guess(&self, tag: Tag) -> &Slot<Record> {
        let (first, second) = (&self.slots[home(tag)], &self.slots[home(tag) + 1]);
        first.prefetch_with(&self.slots[(home(tag) + 2) % SLOTS]);
        std::hint::select_unpredictable(second.is_free_with(tag), second, first)
    }

    /// The first slot with this tag. Without an [`Editor`] it may miss a key that is being moved.
    #[inline(always)]
    pub(super) fn locate(&self, tag: Tag) -> Option<&Slot<Record>> {
        Some(self.guess(tag)).filter(|slot| slot.is_free_with(tag)).or_else(|| self.probe(tag))
    }

    #[cold]
    fn probe(&self, tag: Tag) -> Option<&Slot<Record>> {
        self.probes(tag).find(|slot| slot.tag() == tag)
    }

    pub(super) fn edit(&self) -> Editor<'_> {
        Editor { page: self, layout: self.layout.lock() }
    }
}

impl<'a> Editor<'a> {
    pub(super) fn page(&self) -> &'a Page {
        self.page
    }

    /// Locks a key if the page has it.
    pub(super) fn find(&self, tag: Tag, check: u32) -> Option<Guard<'a, Record>> {
        self.page
            .probes(tag)
            .filter(|slot| slot.tag() == tag)
            .filter_map(|slot| slot.lock(tag))
            .find(|record| record.check == check)
    }

    /// Locks the key at `index`, if there is one.
    pub(super) fn lock(&self, index: usize) -> Option<(Tag, Guard<'a, Record>)> {
        let slot = &self.page.slots[index % SLOTS];
        let tag = Some(slot.tag()).filter(|&tag| tag != Tag::VACANT)?;
        Some((tag, slot.lock(tag)?))
    }

    /// Adds a key that the page does not have; `None` if it has no vacant slot.
    pub(super) fn insert(&mut self, tag: Tag, record: Record) -> Option<Guard<'a, Record>> {
        let mut probes = (home(tag)..home(tag) + SLOTS).map(|index| &self.page.slots[index % SLOTS]);
        let mut guard = probes.find(|slot| slot.tag() == Tag::VACANT)?.lock(Tag::VACANT)?;
        *guard = record;
        guard.retag(tag);
        self.layout.len += 1;
        Some(guard)
    }

    /// Empties a slot. Until the gap is closed, keys beyond it cannot be found.
    fn take(&mut self, mut guard: Guard<'a, Record>) -> Record {
        guard.retag(Tag::VACANT);
        self.layout.len -= 1;
        std::mem::take(&mut *guard)
    }

    /// Removes the key at `index`, and moves back those that had probed past it.
    pub(super) fn remove(&mut self, index: usize, guard: Guard<'a, Record>) {
        self.take(guard);
        let mut gap = index;
        for next in index + 1..index + SLOTS {
            match self.page.slots[next % SLOTS].tag() {
                Tag::VACANT => return,
                tag if next.wrapping_sub(home(tag)) % SLOTS < next - gap => {}
                _ => {
                    self.reinsert(next, |_, record| Some(record));
                    gap = next;
                }
            }
        }
    }

    /// Takes out each key in turn, and puts back whatever `keep` returns.
    pub(super) fn rebuild(&mut self, mut keep: impl FnMut(Tag, Record) -> Option<Record>) {
        // From a vacant slot onwards, no key is put back beyond one that has yet to move.
        let start = self.page.slots.iter().position(|slot| slot.tag() == Tag::VACANT).unwrap_or(0);
        (start..start + SLOTS).for_each(|index| self.reinsert(index, &mut keep));
    }

    fn reinsert(&mut self, index: usize, keep: impl FnOnce(Tag, Record) -> Option<Record>) {
        if let Some((tag, guard)) = self.lock(index)
            && let Some(record) = keep(tag, self.take(guard))
        {
            self.insert(tag, record);
        }
    }

    /// How many of the page's keys `matches` is true of.
    pub(super) fn count(&self, matches: impl Fn(&Record) -> bool) -> usize {
        (0..SLOTS).filter_map(|index| self.lock(index)).filter(|(_, record)| matches(record)).count()
    }
}
