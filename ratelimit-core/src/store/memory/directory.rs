//! Maps the leading bits of a route to a page (extendible hashing).
//!
//! Readers take no lock and write nothing. That is sound because neither a page nor an outgrown
//! level is freed before the directory is; it is correct because a reader that does not find its
//! key asks again under the page's own lock.

#![allow(unsafe_code)]

use std::sync::OnceLock;

#[cfg(ratelimit_loom)]
use loom::sync::atomic;
#[cfg(not(ratelimit_loom))]
use std::sync::atomic;

use atomic::{AtomicPtr, AtomicUsize, Ordering};
use parking_lot::Mutex;

use super::arena::Arena;

/// The most leading bits that tell pages apart.
pub(super) const MAX_DEPTH: usize = 28;

pub(super) struct Directory<P> {
    depth: AtomicUsize,
    /// Level `n` has `2^n` entries, each null or the address of one of `pages`.
    levels: [OnceLock<Box<[AtomicPtr<P>]>>; MAX_DEPTH + 1],
    /// Owns the pages, and serialises writers.
    pages: Mutex<Arena<P>>,
}

/// The first `depth` bits of `route`.
#[inline(always)]
pub(super) fn prefix(route: u32, depth: usize) -> usize {
    ((u64::from(route) << depth) >> u32::BITS) as usize
}

impl<P: Send + Sync + 'static> Directory<P> {
    pub(super) fn new() -> Self {
        Self {
            depth: AtomicUsize::new(0),
            levels: [const { OnceLock::new() }; MAX_DEPTH + 1],
            pages: Mutex::new(Arena::new()),
        }
    }

    #[inline(always)]
    pub(super) fn get(&self, route: u32) -> Option<&P> {
        let depth = self.depth.load(Ordering::Acquire);
        let page = self.levels.get(depth)?.get()?.get(prefix(route, depth))?.load(Ordering::Acquire);
        // SAFETY: a non-null entry points to a value in `pages`, which is never freed or
        // mutated while `self` is borrowed. `Acquire` pairs with the `Release` in `point`.
        unsafe { page.as_ref() }
    }

    /// Adds the first page, unless there is one.
    pub(super) fn start(&self, page: impl FnOnce() -> P) {
        let mut pages = self.pages.lock();
        if pages.is_empty() {
            self.point(&mut pages, page(), 0, 0);
        }
    }

    /// Sends every route whose first `depth` bits are `prefix` to `page`.
    pub(super) fn add(&self, page: P, prefix: usize, depth: usize) {
        self.point(&mut self.pages.lock(), page, prefix, depth);
    }

    fn point(&self, pages: &mut Arena<P>, page: P, prefix: usize, depth: usize) {
        let old_depth = self.depth.load(Ordering::Relaxed);
        let new_depth = depth.max(old_depth);
        let level = self.levels[new_depth].get_or_init(|| {
            let old = self.levels[old_depth].get();
            let inherited = |index: usize| match old {
                Some(old) => old[index >> (new_depth - old_depth)].load(Ordering::Relaxed),
                None => std::ptr::null_mut(),
            };
            (0..1 << new_depth).map(|index| AtomicPtr::new(inherited(index))).collect()
        });
        let address = pages.add(page).as_ptr();
        let spread = new_depth - depth;
        for entry in &level[prefix << spread..(prefix + 1) << spread] {
            entry.store(address, Ordering::Release);
        }
        self.depth.store(new_depth, Ordering::Release);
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

    fn name_at(directory: &Directory<Page>, quarter: u32) -> char {
        // SAFETY: as above.
        directory.get(quarter << 30).unwrap().0.with(|name| unsafe { *name })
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
