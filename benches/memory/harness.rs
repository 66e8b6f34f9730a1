//! Times several limiters on the same keys, in alternating rounds, and prints one row.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::Instant;

use ratelimit_workspace::report::median;

const ROUNDS: usize = 9;
const CALLS_PER_ROUND: usize = 300_000;

/// The keys that a row knows, and the order in which it calls them.
pub struct Load<K> {
    pub known: Vec<K>,
    calls: Vec<K>,
    pub threads: usize,
    /// Whether calls should pass.
    pub admitted: bool,
}

impl<K: Clone + Sync> Load<K> {
    /// Uniform traffic on `count` keys, which differ on every run.
    pub fn uniform(count: usize, key: impl Fn(u64) -> K) -> Self {
        Self::drawn(count, key, || fastrand::usize(..count))
    }

    /// Traffic in which a key's share falls as one over its rank.
    pub fn skewed(count: usize, key: impl Fn(u64) -> K) -> Self {
        Self::drawn(count, key, || (count as f64).powf(fastrand::f64()) as usize - 1)
    }

    fn drawn(count: usize, key: impl Fn(u64) -> K, pick: impl Fn() -> usize) -> Self {
        // An odd multiplier keeps the low 32 bits distinct too.
        let (start, step) = (fastrand::u64(..1 << 32), fastrand::u64(..1 << 16) | 1);
        let known: Vec<_> = (0..count as u64).map(|n| key(start + n * step)).collect();
        let calls = (0..(2 * count).clamp(1 << 15, 1 << 22)).map(|_| known[pick()].clone()).collect();
        Self { known, calls, threads: 1, admitted: true }
    }

    /// The same load, for limits that one call uses up.
    pub fn refused(self) -> Self {
        Self { admitted: false, ..self }
    }

    /// Shows `call` every key, and returns a timer of its rounds.
    pub fn of<'a>(&'a self, call: impl Fn(&K) -> bool + Sync + 'a) -> Timer<'a> {
        self.known.iter().for_each(|key| assert!(call(key) || !self.admitted));
        Box::new(move |round| {
            let barrier = Barrier::new(self.threads);
            let run = |thread: usize| {
                let start = (round * self.threads + thread) * CALLS_PER_ROUND % self.calls.len();
                let keys = self.calls[start..].iter().chain(self.calls.iter().cycle());
                barrier.wait();
                let began = Instant::now();
                let passed = keys.take(CALLS_PER_ROUND).filter(|key| call(black_box(key))).count();
                assert_eq!(passed, if self.admitted { CALLS_PER_ROUND } else { 0 });
                (began, Instant::now())
            };
            let spans: Vec<_> = std::thread::scope(|scope| {
                let threads: Vec<_> =
                    (0..self.threads).map(|thread| scope.spawn(move || run(thread))).collect();
                threads.into_iter().map(|thread| thread.join().unwrap()).collect()
            });
            let (began, ended) = spans.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap();
            (ended - began).as_nanos() as f64 / CALLS_PER_ROUND as f64
        })
    }
}

/// Runs one round, and returns nanoseconds per call on each thread.
pub type Timer<'a> = Box<dyn Fn(usize) -> f64 + 'a>;

/// Prints the median of each timer's rounds, ours first, and returns how many times faster ours is.
pub fn row(name: &str, timers: &[Timer<'_>]) -> Vec<f64> {
    let mut samples = vec![Vec::new(); timers.len()];
    for round in 0..ROUNDS {
        timers.iter().zip(&mut samples).for_each(|(timer, samples)| samples.push(timer(round)));
    }
    figures(name, "ns", &samples.into_iter().map(median).collect::<Vec<_>>())
}

/// Prints figures of which less is better, ours first, and returns the others' as multiples of ours.
pub fn figures(name: &str, unit: &str, figures: &[f64]) -> Vec<f64> {
    let ratios: Vec<_> = figures[1..].iter().map(|theirs| theirs / figures[0]).collect();
    let cell = |peer: usize| match (figures.get(peer + 1), ratios.get(peer)) {
        (Some(figure), Some(ratio)) if ratio.is_finite() => format!("{figure:.1} ({ratio:.2}x)"),
        (Some(figure), _) => format!("{figure:.1}"),
        (None, _) => String::new(),
    };
    line(name, unit, &format!("{:.1}", figures[0]), &cell(0), &cell(1));
    ratios
}

pub fn line(name: &str, unit: &str, ours: &str, first: &str, second: &str) {
    println!("| {name:<52} | {unit:>6} | {ours:>7} | {first:>17} | {second:>19} |");
}

pub fn heading(name: &str) {
    line(&format!("**{name}**"), "", "", "", "");
}
