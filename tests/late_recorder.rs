//! A recorder that is installed after the limiter's first use. A process can install only one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use ratelimit_core::{RateLimited, rate_limit};
use ratelimit_workspace::{Counting, eventually};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

static CALLS: std::sync::LazyLock<Arc<AtomicU64>> = std::sync::LazyLock::new(Arc::default);
static LOOKUPS: AtomicU64 = AtomicU64::new(0);

/// Has no size, like the stand-in that `metrics` uses for no recorder.
struct Tally;

impl Recorder for Tally {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
        LOOKUPS.fetch_add(1, Relaxed);
        Counter::from_arc(CALLS.clone())
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

#[rate_limit(key = "late:{user}", limit = "10/s burst 10")]
fn call(user: u32) -> Result<(), RateLimited> {
    Ok(())
}

/// How many of `calls` calls, admitted or refused, were counted.
fn counted(calls: u64) -> u64 {
    let before = CALLS.load(Relaxed);
    (0..calls).for_each(|_| drop(call(7)));
    CALLS.load(Relaxed) - before
}

#[test]
fn a_late_recorder_is_found_and_then_costs_no_lookup_or_allocation() {
    assert_eq!(counted(50_000), 0);
    metrics::set_global_recorder(Tally).unwrap();
    eventually(|| counted(1) == 1);
    assert_eq!(counted(50_000), 50_000);

    let admit_and_refuse = |user| (0..20).for_each(|_| drop(call(user)));
    let mut users = 100..;
    eventually(|| {
        let before = LOOKUPS.load(Relaxed);
        admit_and_refuse(users.next().unwrap());
        LOOKUPS.load(Relaxed) == before
    });
    call(8).unwrap();
    let before = (LOOKUPS.load(Relaxed), CALLS.load(Relaxed));
    assert_eq!(Counting::measure(|| admit_and_refuse(8)).allocations, 0);
    assert_eq!((LOOKUPS.load(Relaxed), CALLS.load(Relaxed)), (before.0, before.1 + 20));
}
