//! A value whose lock shares one word with its tag, so that finding and locking a key touch
//! one cache line and take one atomic operation.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

#[cfg(ratelimit_loom)]
use loom::{cell::UnsafeCell, hint::spin_loop, sync::atomic, thread::yield_now};
#[cfg(not(ratelimit_loom))]
use std::{cell::UnsafeCell, hint::spin_loop, sync::atomic, thread::yield_now};

use atomic::{AtomicU64, Ordering};

const LOCKED: u64 = 1;

/// What a slot holds: any even number. [`Tag::VACANT`] is no key's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tag(u64);

impl Tag {
    pub(super) const VACANT: Self = Self(0);

    /// Keeps all but the lowest two bits.
    #[inline(always)]
    pub(super) const fn new(bits: u64) -> Self {
        Self(bits & !LOCKED | 2)
    }

    #[inline(always)]
    pub(super) const fn bits(self) -> u64 {
        self.0
    }
}

#[derive(Default)]
#[repr(C, align(32))]
pub(super) struct Slot<T> {
    word: AtomicU64,
    value: UnsafeCell<T>,
}

// SAFETY: `value` is reached only through a `Guard`, of which there is one at a time.
unsafe impl<T: Send> Sync for Slot<T> {}

/// Exclusive access to a slot's value.
pub(crate) struct Guard<'a, T> {
    slot: &'a Slot<T>,
    tag: Tag,
    /// Makes the guard `Sync` only if `T` is.
    value: PhantomData<&'a mut T>,
}

impl<T> Slot<T> {
    #[inline(always)]
    pub(super) fn tag(&self) -> Tag {
        Tag(self.word.load(Ordering::Relaxed) & !LOCKED)
    }

    #[inline(always)]
    pub(super) fn is_free_with(&self, tag: Tag) -> bool {
        self.word.load(Ordering::Relaxed) == tag.0
    }

    /// Starts bringing this slot into the cache to be written, and `next` to be read. Reading this
    /// one first would take a second trip to whichever core had it last.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub(super) fn prefetch_with(&self, next: &Self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: these are hints, which change no memory or register.
        unsafe {
            std::arch::asm!(
                "prefetchw [{}]",
                "prefetcht0 [{}]",
                in(reg) self,
                in(reg) next,
                options(nostack, readonly, preserves_flags),
            );
        }
    }

    /// Locks the slot if it has `tag` and is free.
    #[inline(always)]
    pub(super) fn try_lock(&self, tag: Tag) -> Option<Guard<'_, T>> {
        self.word.compare_exchange(tag.0, tag.0 | LOCKED, Ordering::Acquire, Ordering::Relaxed).ok()?;
        Some(Guard { slot: self, tag, value: PhantomData })
    }

    #[inline(always)]
    fn pointer(&self) -> *mut T {
        #[cfg(ratelimit_loom)]
        return self.value.with_mut(|value| value);
        #[cfg(not(ratelimit_loom))]
        return self.value.get();
    }

    /// Waits for the lock, for as long as the slot has `tag`.
    #[inline(always)]
    pub(super) fn lock(&self, tag: Tag) -> Option<Guard<'_, T>> {
        self.try_lock(tag).or_else(|| self.lock_contended(tag))
    }

    #[cold]
    fn lock_contended(&self, tag: Tag) -> Option<Guard<'_, T>> {
        let mut spins = 4;
        while self.tag() == tag {
            // A holder keeps the lock for nanoseconds, unless it has lost its core.
            if spins > 64 || cfg!(ratelimit_loom) {
                yield_now();
            } else {
                (0..spins).for_each(|_| spin_loop());
                spins *= 2;
            }
            if let Some(guard) = self.try_lock(tag) {
                return Some(guard);
            }
        }
        None
    }
}

impl<T> Guard<'_, T> {
    /// Gives the slot another tag from when it is unlocked.
    pub(super) fn retag(&mut self, tag: Tag) {
        self.tag = tag;
        self.slot.word.store(tag.0 | LOCKED, Ordering::Relaxed);
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this guard's exchange set `LOCKED`, which only its drop clears, so no other
        // guard exists. The exchange's `Acquire` pairs with the last guard's `Release`.
        unsafe { &*self.slot.pointer() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`, and `&mut self` excludes this guard's other borrows.
        unsafe { &mut *self.slot.pointer() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.slot.word.store(self.tag.0, Ordering::Release);
    }
}

#[cfg(all(test, ratelimit_loom))]
mod models {
    use loom::sync::Arc;
    use loom::thread;

    use super::*;

    const OLD: Tag = Tag::new(4);
    const NEW: Tag = Tag::new(8);

    fn slot_of(tag: Tag) -> Arc<Slot<u32>> {
        let slot = Slot::<u32>::default();
        slot.lock(Tag::VACANT).unwrap().retag(tag);
        Arc::new(slot)
    }

    #[test]
    fn holders_take_turns_and_see_each_others_writes() {
        loom::model(|| {
            let slot = slot_of(OLD);
            let (waiting, trying) = (Arc::clone(&slot), Arc::clone(&slot));
            let waiter = thread::spawn(move || *waiting.lock(OLD).unwrap() += 1);
            let tried = trying.try_lock(OLD).map(|mut guard| *guard += 1);
            *slot.lock(OLD).unwrap() += 1;
            waiter.join().unwrap();
            assert_eq!(*slot.lock(OLD).unwrap(), 2 + u32::from(tried.is_some()));
        });
    }

    #[test]
    fn a_slot_that_changes_hands_never_gives_one_key_the_others_value() {
        loom::model(|| {
            let slot = slot_of(OLD);
            let edited = Arc::clone(&slot);
            let editor = thread::spawn(move || {
                let mut guard = edited.lock(OLD).unwrap();
                guard.retag(Tag::VACANT);
                let moved = std::mem::take(&mut *guard);
                drop(guard);
                let mut guard = edited.lock(Tag::VACANT).unwrap();
                guard.retag(NEW);
                *guard = 100;
                moved
            });
            let charged = slot.lock(OLD).map(|mut guard| *guard += 1);
            assert!(slot.lock(NEW).is_none_or(|guard| *guard == 100));
            assert_eq!(editor.join().unwrap(), u32::from(charged.is_some()));
        });
    }
}
