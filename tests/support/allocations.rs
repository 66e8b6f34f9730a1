use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// The system's allocator, counting each thread's use of it.
pub struct Counting;

thread_local! {
    static USE: Cell<HeapUse> = const { Cell::new(HeapUse { allocations: 0, bytes: 0 }) };
}

/// What one thread has done to the heap.
#[derive(Clone, Copy, Debug)]
pub struct HeapUse {
    /// How many times it allocated.
    pub allocations: u64,
    /// Bytes allocated, less those freed.
    pub bytes: i64,
}

impl Counting {
    /// What `work` does to the heap on this thread. This must be the global allocator.
    pub fn measure(work: impl FnOnce()) -> HeapUse {
        let before = USE.get();
        work();
        HeapUse { allocations: USE.get().allocations - before.allocations, bytes: USE.get().bytes - before.bytes }
    }
}

fn count(allocations: u64, bytes: i64) {
    USE.set(HeapUse { allocations: USE.get().allocations + allocations, bytes: USE.get().bytes + bytes });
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
