//! Maps the leading bits of a route to a page (extendible hashing).
//!
//! Readers take no lock and write nothing. That is sound because neither a page nor an outgrown
//! level is freed before the directory is; it is correct because a reader that does not find its
//! key asks again under the page's own lock.

#![allow(unsafe_code)]

#[cfg(ratelimit_loom)]
use loom::sync::atomic;
#[cfg(not(ratelimit_loom))]
use std::sync::atomic;

use atomic::{AtomicPtr, Ordering};
use parking_lot::Mutex;

use super::arena::Arena;

/// The most leading bits that tell pages apart.
pub(super) const MAX_DEPTH: usize = 28;

/// Routes are below two to this power.
pub(super) const ROUTE_BITS: usize = 63;

pub(super) struct Directory<P> {
    /// The address of the deepest level, plus the number of a route's bits that it ignores.
    top: AtomicPtr<AtomicPtr<P>>,
    /// Also serialises writers.
    owned: Mutex<Owned<P>>,
}

struct Owned<P> {
    pages: Arena<P>,
    /// Deepest last. One of depth `n` has `2^n` entries, each null or the address of one of `pages`.
    levels: Vec<Vec<Line<P>>>,
    depth: usize,
}

/// Entries, so aligned that their address has room for a number up to [`ROUTE_BITS`].
#[repr(C, align(64))]
struct Line<P>([AtomicPtr<P>; LINE]);

const LINE: usize = 8;

/// The first `depth` bits of `route`.
pub(super) fn prefix(route: u64, depth: usize) -> usize {
    (route >> (ROUTE_BITS - depth)) as usize
}

impl<P> Owned<P> {
    fn entry(&self, index: usize) -> Option<&AtomicPtr<P>> {
        Some(&self.levels.last()?[index / LINE].0[index % LINE])
    }

    fn deepen(&mut self, depth: usize) {
        let inherited = |index: usize| {
            let old = self.entry((index % (1 << depth)) >> (depth - self.depth));
            AtomicPtr::new(old.map_or(std::ptr::null_mut(), |old| old.load(Ordering::Relaxed)))
        };
        let lines = (0..1 << depth).step_by(LINE);
        let level = lines.map(|first| Line(std::array::from_fn(|index| inherited(first + index)))).collect();
        self.levels.push(level);
        self.depth = depth;
    }

    fn top(&self) -> *mut AtomicPtr<P> {
        let level = self.levels[self.levels.len() - 1].as_ptr().cast::<AtomicPtr<P>>();
        level.cast_mut().map_addr(|address| address | (ROUTE_BITS - self.depth))
    }
}

impl<P: Send + Sync + 'static> Directory<P> {
    pub(super) fn new() -> Self {
        let mut owned = Owned { pages: Arena::new(), levels: Vec::new(), depth: 0 };
        owned.deepen(0);
        Self { top: AtomicPtr::new(owned.top()), owned: Mutex::new(owned) }
    }

    #[inline(always)]
    pub(super) fn get(&self, route: u64) -> Option<&P> {
        let top = self.top.load(Ordering::Acquire);
        let index = (route % (1 << ROUTE_BITS)) >> (top.addr() & ROUTE_BITS);
        // SAFETY: `top` comes from `Owned::top`, so the level has an entry for every index of that
        // many bits. Neither it nor the page that an entry points to is freed, moved or mutated
        // while `self` is borrowed. Each `Acquire` pairs with a `Release` in `point`.
        unsafe {
            let level = top.map_addr(|address| address & !ROUTE_BITS);
            (*level.add(index as usize)).load(Ordering::Acquire).as_ref()
        }
    }

    /// Adds the first page, unless there is one.
    pub(super) fn start(&self, page: impl FnOnce() -> P) {
        let mut owned = self.owned.lock();
        if owned.pages.is_empty() {
            self.point(&mut owned, page(), 0, 0);
        }
    }

    /// Sends every route whose first `depth` bits are `prefix` to `page`.
    pub(super) fn add(&self, page: P, prefix: usize, depth: usize) {
        self.point(&mut self.owned.lock(), page, prefix, depth);
    }

    fn point(&self, owned: &mut Owned<P>, page: P, prefix: usize, depth: usize) {
        if depth > owned.depth {
            owned.deepen(depth);
        }
        let (address, spread) = (owned.pages.add(page).as_ptr(), owned.depth - depth);
        for entry in (prefix << spread..(prefix + 1) << spread).filter_map(|index| owned.entry(index)) {
            entry.store(address, Ordering::Release);
        }
        self.top.store(owned.top(), Ordering::Release);
    }
}

#[cfg(all(test, ratelimit_loom))]
mod models {
    use loom::cell::UnsafeCell;
    use loom::sync::Arc;
    use loom::thread;

    use super::*;

    /// Loom fails the model if a read is not ordered after the page was made.
    struct Page(UnsafeCell<char>);

    // SAFETY: nothing writes to a page once it is made.
    unsafe impl Sync for Page {}

    fn page(name: char) -> Page {
        let cell = UnsafeCell::new(name);
        // Loom dates a write, but not a cell's creation.
        cell.with_mut(|_| ());
        Page(cell)
    }

    fn name_at(directory: &Directory<Page>, quarter: u64) -> char {
        // SAFETY: as above.
        directory.get(quarter << (ROUTE_BITS - 2)).unwrap().0.with(|name| unsafe { *name })
    }

    /// The first two splits each deepen the directory, and the third changes it in place.
    #[test]
    fn a_reader_finds_a_whole_page_that_holds_or_held_its_route() {
        for (quarter, owners) in [(0, "a"), (1, "ad"), (2, "ab"), (3, "abc")] {
            loom::model(move || {
                let directory = Arc::new(Directory::new());
                directory.start(|| page('a'));
                let shared = Arc::clone(&directory);
                // Loom would never delay a reader on the main thread past the writer's own loads.
                let reader = thread::spawn(move || [name_at(&shared, quarter), name_at(&shared, quarter)]);
                directory.add(page('b'), 0b1, 1);
                directory.add(page('c'), 0b11, 2);
                directory.add(page('d'), 0b01, 2);
                let [first, second] = reader.join().unwrap();
                assert!(owners.contains(first) && owners.contains(second) && first <= second);
                assert!(owners.ends_with(name_at(&directory, quarter)));
            });
        }
    }
}
