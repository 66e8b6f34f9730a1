//! One rule's keys. It grows a page at a time, reuses the slots of recovered keys, and holds
//! at most `max_keys`.

mod full;

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use ratelimit_policy::Policy;

use self::full::Hand;
use super::directory::{Directory, MAX_DEPTH, prefix};
use super::page::{Editor, Layout, Page, SLOTS};
use super::record::Record;
use super::slot::{Guard, Slot, Tag};
use crate::clock::{Clock, Now};
use crate::key::Fingerprint;
use crate::report::Pressure;

/// Up to this depth, which is half a megabyte, a table grows without looking for recovered keys,
/// since they may well come back. It is also kept sparse, so that the first probe finds a key.
const SMALL_DEPTH: usize = 4;

/// How full a page may be before it is swept of recovered keys. It is split if that would
/// leave it nearly as full.
fn most_keys(layout: &Layout) -> usize {
    if layout.depth < SMALL_DEPTH { SLOTS / 4 } else { SLOTS * 5 / 6 }
}

/// Says whether the calling thread's own call has a key whose fingerprint passes a test.
pub(super) type IsOwn<'a> = &'a dyn Fn(&dyn Fn(Fingerprint) -> bool) -> bool;

pub(crate) struct Table {
    /// The key that is the rule's name alone, which needs no page.
    bare_print: Fingerprint,
    bare: Slot<Record>,
    directory: Directory<Page>,
    max_keys: usize,
    len: Len,
    hand: Mutex<Hand>,
    pressure: Pressure,
}

/// Keys in pages, recovered or not. Inserts write it, so it has a cache line to itself.
#[derive(Default)]
#[repr(align(64))]
struct Len(AtomicUsize);

/// Where a key was when it was looked for.
#[derive(Clone, Copy)]
pub(super) struct Spot<'a> {
    slot: &'a Slot<Record>,
    tag: Tag,
    check: u32,
}

impl<'a> Spot<'a> {
    /// Locks the key if it is still here. The caller must hold no other.
    #[inline(always)]
    pub(super) fn lock(self) -> Option<Guard<'a, Record>> {
        self.slot.lock(self.tag).filter(|record| record.check == self.check)
    }

    /// The same, unless that would mean waiting.
    #[inline(always)]
    pub(super) fn try_lock(self) -> Option<Guard<'a, Record>> {
        self.slot.try_lock(self.tag).filter(|record| record.check == self.check)
    }
}

/// Spreads keys so that the first pages get about twice the share of the last.
///
/// Pages then split one after another, not all at once, and the table is about as full at
/// every size: 58%, where an even spread would swing between 42% and 83%.
#[inline(always)]
fn route(tag: Tag) -> u64 {
    let x = tag.bits() >> 34;
    x * (3 * x + (5 << 30))
}

#[inline(always)]
fn split(print: Fingerprint) -> (Tag, u32) {
    (Tag::new(print.high), print.check())
}

/// For stamps and sampling, where numbers need only be well spread.
fn random() -> u32 {
    thread_local! {
        static STATE: Cell<u64> = Cell::new(RandomState::new().hash_one(()));
    }
    STATE.set(STATE.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
    (STATE.get() >> 32) as u32
}

impl Table {
    pub(crate) fn new(rule: &Arc<String>, max_keys: usize) -> Self {
        Self {
            bare_print: Fingerprint::of_head(rule),
            bare: Slot::default(),
            directory: Directory::new(),
            max_keys,
            len: Len::default(),
            hand: Mutex::default(),
            pressure: Pressure::new(rule, max_keys),
        }
    }

    /// Finds a key without locking it or writing anything, unless it is absent or being moved.
    #[inline(always)]
    pub(super) fn locate(&self, print: Fingerprint) -> Option<Spot<'_>> {
        if print == self.bare_print {
            return Some(Spot { slot: &self.bare, tag: Tag::VACANT, check: 0 });
        }
        let (tag, check) = split(print);
        Some(Spot { slot: self.directory.get(route(tag))?.locate(tag)?, tag, check })
    }

    /// Locks a key if the table has it. The caller must hold no other.
    pub(super) fn lock(&self, print: Fingerprint) -> Option<Guard<'_, Record>> {
        let (tag, check) = split(print);
        self.locate(print).and_then(Spot::lock).or_else(|| self.edit(route(tag))?.find(tag, check))
    }

    /// Locks a key, adding it if there is room. The caller must hold no other.
    pub(super) fn lock_or_insert(
        &self,
        print: Fingerprint,
        clock: &Clock,
        policy: &Policy,
        is_own: IsOwn<'_>,
    ) -> Option<Guard<'_, Record>> {
        if print == self.bare_print {
            return self.lock(print);
        }
        let (tag, check) = split(print);
        loop {
            let Some(mut editor) = self.edit(route(tag)) else {
                self.directory.start(|| Page::new(0));
                continue;
            };
            if let Some(record) = editor.find(tag, check) {
                return Some(record);
            }
            if editor.layout.len >= most_keys(&editor.layout) {
                self.make_room(&mut editor, route(tag), clock.now())?;
            } else if self.reserve() {
                return editor.insert(tag, Record::new(check, random() as u16));
            } else {
                drop(editor);
                if !self.free_a_place(clock.now(), policy, is_own) {
                    self.pressure.turned_away();
                    return None;
                }
            }
        }
    }

    fn reserve(&self) -> bool {
        let one_more = |len| (len < self.max_keys).then_some(len + 1);
        self.len.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).is_ok()
    }

    fn edit(&self, route: u64) -> Option<Editor<'_>> {
        loop {
            let editor = self.directory.get(route)?.edit();
            // The page may have split while this thread waited for it.
            if std::ptr::eq(self.directory.get(route)?, editor.page()) {
                return Some(editor);
            }
        }
    }

    /// Drops a page's recovered keys, and moves half of the rest to a new page if they are many.
    // Inlined, it would make every insert reserve a page's worth of stack.
    #[inline(never)]
    fn make_room(&self, editor: &mut Editor<'_>, own_route: u64, now: Now) -> Option<()> {
        let before = editor.layout.len;
        let mut moved = 0;
        if editor.layout.depth >= SMALL_DEPTH
            && editor.count(|record| !record.is_recovered(now)) < most_keys(&editor.layout) * 5 / 6
        {
            editor.rebuild(|_, record| Some(record).filter(|record| !record.is_recovered(now)));
        } else {
            let depth = Some(editor.layout.depth + 1).filter(|&depth| depth <= MAX_DEPTH)?;
            let upper_half = prefix(own_route, depth) | 1;
            let sibling = Page::new(depth);
            let mut upper = sibling.edit();
            editor.rebuild(|tag, record| {
                if prefix(route(tag), depth) != upper_half {
                    return Some(record);
                }
                upper.insert(tag, record);
                None
            });
            moved = upper.layout.len;
            drop(upper);
            editor.layout.depth = depth;
            self.directory.add(sibling, upper_half, depth);
        }
        self.len.0.fetch_sub(before - editor.layout.len - moved, Ordering::Relaxed);
        Some(())
    }

    pub(crate) fn len(&self) -> usize {
        self.len.0.load(Ordering::Relaxed)
    }
}
