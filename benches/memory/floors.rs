//! What no exact limiter can avoid: reading a clock, and one atomic exchange on the key's cache line.

use std::sync::atomic::{AtomicU64, Ordering};

use governor::clock::{Clock, QuantaClock, Reference};

use crate::harness::{Load, heading};
use crate::peers::{self, beside_governor};

#[derive(Default)]
#[repr(align(32))]
struct Slot(AtomicU64);

pub fn run() {
    heading("Floors, in place of ours");
    let clock = QuantaClock::default();
    let start = clock.now();
    let now = || clock.now().duration_since(start).as_u64();
    let load = Load::uniform(1_000, peers::integer);
    beside_governor("a clock read", &load, load.of(|_| now() > 0));

    for count in [1_000_usize, 1_000_000] {
        let slots: Vec<Slot> = (0..(2 * count).next_power_of_two()).map(|_| Slot::default()).collect();
        let touch = |id: &u64| {
            let Slot(word) =
                &slots[(id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - slots.len().ilog2())) as usize];
            _ = word.compare_exchange(
                word.load(Ordering::Relaxed),
                now(),
                Ordering::Acquire,
                Ordering::Relaxed,
            );
            true
        };
        let mut load = Load::uniform(count, peers::integer);
        for threads in ["1 thread", "2 threads"] {
            beside_governor(&format!("and an exchange, {count} keys, {threads}"), &load, load.of(touch));
            load.threads += 1;
        }
    }
}
