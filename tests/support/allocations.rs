use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

/// The system's allocator, counting its use.
pub struct Counting;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

static BYTES: AtomicI64 = AtomicI64::new(0);

/// What was done to the heap.
#[derive(Clone, Copy, Debug)]
pub struct HeapUse {
    /// How many times the calling thread allocated.
    pub allocations: u64,
    /// Bytes allocated, less those freed, by every thread.
    pub bytes: i64,
}

impl Counting {
    /// What `work` does to the heap. This must be the global allocator.
    pub fn measure(work: impl FnOnce()) -> HeapUse {
        let (allocations, bytes) = (ALLOCATIONS.get(), BYTES.load(Relaxed));
        work();
        HeapUse { allocations: ALLOCATIONS.get() - allocations, bytes: BYTES.load(Relaxed) - bytes }
    }
}

fn count(allocations: u64, bytes: i64) {
    ALLOCATIONS.set(ALLOCATIONS.get() + allocations);
    BYTES.fetch_add(bytes, Relaxed);
}

// SAFETY: every call is passed on to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(1, layout.size() as i64);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(0, -(layout.size() as i64));
        unsafe { System.dealloc(pointer, layout) }
    }
}
