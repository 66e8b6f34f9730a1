//! Steady traffic that runs while a test breaks something.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ratelimit_core::Limiter;
use ratelimit_workspace::eventually;

/// So deep and slow that `DEPTH - remaining` is the number of calls that Redis has charged.
pub const COUNTED: &str = "1000000000/week";
const DEPTH: u64 = 1_000_000_000;
const KEYS: usize = 12;

#[derive(Default)]
struct Tally {
    is_done: AtomicBool,
    shared: [AtomicU64; KEYS],
    degraded: [AtomicU64; KEYS],
    slowest_ms: AtomicU64,
}

pub struct Load {
    limiter: Limiter,
    tally: Arc<Tally>,
    threads: Vec<JoinHandle<()>>,
}

pub fn key(number: usize) -> String {
    format!("r:load-{number}")
}

impl Load {
    /// The limiter's rule `r` must be [`COUNTED`].
    pub fn start(limiter: &Limiter) -> Self {
        let tally = Arc::<Tally>::default();
        let call = |_| {
            let (limiter, tally) = (limiter.clone(), Arc::clone(&tally));
            thread::spawn(move || {
                let began = Instant::now();
                while !tally.is_done.load(SeqCst) && began.elapsed() < Duration::from_secs(90) {
                    let (number, asked) = (fastrand::usize(..KEYS), Instant::now());
                    let permit = limiter.check(key(number)).unwrap();
                    let counts = if permit.degraded() { &tally.degraded } else { &tally.shared };
                    counts[number].fetch_add(1, SeqCst);
                    tally.slowest_ms.fetch_max(asked.elapsed().as_millis() as u64, SeqCst);
                    thread::sleep(Duration::from_millis(1));
                }
            })
        };
        let load = Self { limiter: limiter.clone(), threads: (0..4).map(call).collect(), tally };
        load.await_shared();
        load
    }

    /// Waits until Redis has decided another call on every key, and returns how long that took.
    pub fn await_shared(&self) -> Duration {
        let before = self.tally.shared.each_ref().map(|count| count.load(SeqCst));
        eventually(|| {
            self.tally.shared.iter().zip(before).all(|(count, before)| count.load(SeqCst) > before + 4)
        })
    }

    pub fn degraded(&self) -> u64 {
        self.tally.degraded.iter().map(|count| count.load(SeqCst)).sum()
    }

    pub fn await_degraded(&self) {
        let before = self.degraded();
        eventually(|| self.degraded() > before + 20);
    }

    /// Stops, checks that no call hung or was charged twice, and returns by how many calls Redis's
    /// count is above those that it was seen to admit.
    pub fn finish(self) -> i64 {
        self.tally.is_done.store(true, SeqCst);
        self.threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert!(self.tally.slowest_ms.load(SeqCst) < 5_000, "a call hung");
        let surplus = |number: usize| {
            let charged = DEPTH - self.limiter.peek(key(number)).unwrap().remaining();
            let shared = self.tally.shared[number].load(SeqCst);
            assert!(charged <= shared + self.tally.degraded[number].load(SeqCst), "a call was charged twice");
            charged as i64 - shared as i64
        };
        (0..KEYS).map(surplus).sum()
    }
}
