//! Owns a table's pages, none of which moves or is freed before the arena is.
//!
//! A large table asks Linux for huge pages. Calls on a million keys otherwise spend more time
//! translating addresses than reading them.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::thread::{self, JoinHandle};

const HUGE_PAGE_BYTES: usize = 2 << 20;

#[repr(C, align(2097152))]
struct HugePage([u8; HUGE_PAGE_BYTES]);

/// Values are allocated one by one until they add up to this, so that small tables stay small.
const SMALL_BYTES: usize = 2 * HUGE_PAGE_BYTES;

pub(super) struct Arena<T> {
    blocks: Vec<Block<T>>,
    next_huge: Option<JoinHandle<Block<T>>>,
}

/// An allocation whose first `len` places hold values.
struct Block<T> {
    start: NonNull<T>,
    layout: Layout,
    len: usize,
}

// SAFETY: a block owns its values as a `Vec` would.
unsafe impl<T: Send> Send for Block<T> {}

impl<T: Send + 'static> Arena<T> {
    pub(super) const fn new() -> Self {
        const { assert!(size_of::<T>() > 0 && size_of::<T>() <= HUGE_PAGE_BYTES) };
        Self { blocks: Vec::new(), next_huge: None }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// The address stays valid for reading until the arena is dropped.
    pub(super) fn add(&mut self, value: T) -> NonNull<T> {
        let unfilled = self.blocks.pop_if(|block| (block.len + 1) * size_of::<T>() <= block.layout.size());
        let mut block =
            unfilled.or_else(|| self.huge_block()).unwrap_or_else(|| Block::new(Layout::new::<T>()));
        // SAFETY: the block has room for one more value, in a place that nothing refers to yet.
        let place = unsafe { block.start.add(block.len) };
        unsafe { place.write(value) };
        block.len += 1;
        self.blocks.push(block);
        place
    }

    /// A huge page, if one is ready. Clearing one can take milliseconds, which no call should
    /// wait for, so each is made ahead of need on a thread that lasts that long.
    fn huge_block(&mut self) -> Option<Block<T>> {
        let ready =
            self.next_huge.take_if(|thread| thread.is_finished()).and_then(|thread| thread.join().ok());
        if cfg!(target_os = "linux")
            && self.next_huge.is_none()
            && self.blocks.len() * size_of::<T>() >= SMALL_BYTES
        {
            self.next_huge = thread::Builder::new().name("ratelimit-grow".into()).spawn(Block::huge).ok();
        }
        ready
    }
}

impl<T> Block<T> {
    /// `layout` must have room for a `T`.
    fn new(layout: Layout) -> Self {
        // SAFETY: `Arena::new` has checked that a `T` has a size.
        let start = NonNull::new(unsafe { alloc::alloc(layout) });
        Self { start: start.unwrap_or_else(|| alloc::handle_alloc_error(layout)).cast(), layout, len: 0 }
    }

    fn huge() -> Self {
        let block = Self::new(Layout::new::<HugePage>());
        // SAFETY: the range is this block's own and holds no value yet.
        unsafe {
            #[cfg(target_os = "linux")]
            libc::madvise(block.start.as_ptr().cast(), HUGE_PAGE_BYTES, libc::MADV_HUGEPAGE);
            block.start.cast::<u8>().write_volatile(0);
        }
        block
    }
}

impl<T> Drop for Block<T> {
    fn drop(&mut self) {
        // SAFETY: the first `len` places hold values, and `layout` is what was allocated.
        unsafe {
            NonNull::slice_from_raw_parts(self.start, self.len).drop_in_place();
            alloc::dealloc(self.start.as_ptr().cast(), self.layout);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use super::*;

    /// Its size does not divide a huge page's.
    #[repr(align(64))]
    struct Value {
        bytes: [u8; 100_000],
        _alive: Arc<()>,
    }

    #[test]
    fn values_stay_in_place_in_small_and_huge_blocks_and_are_dropped_once() {
        let (mut arena, alive, mut places) = (Arena::new(), Arc::new(()), Vec::new());
        let huge_blocks = |arena: &Arena<Value>| arena.blocks.iter().filter(|block| block.len > 1).count();
        while places.len() < 100 || (cfg!(target_os = "linux") && huge_blocks(&arena) < 2) {
            places.push(arena.add(Value { bytes: [places.len() as u8; _], _alive: Arc::clone(&alive) }));
            assert!(places.len() < 2_000, "no huge page came");
            thread::sleep(Duration::from_millis(places.len() as u64 / 100));
        }
        for (number, place) in places.iter().enumerate() {
            assert!(place.is_aligned());
            // SAFETY: the arena is alive.
            assert!(unsafe { place.as_ref() }.bytes == [number as u8; _]);
        }
        assert_eq!(Arc::strong_count(&alive), places.len() + 1);
        drop(arena);
        assert_eq!(Arc::strong_count(&alive), 1);
    }
}
