//! One table of scenarios, for every store to give the same answers to.

mod buckets;
mod calls;
mod changes;
mod line;
mod locks;
mod refunds;
mod stage;
mod waiting;
mod windows;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use line::Line;
use ratelimit_core::LimiterBuilder;
pub use stage::{Stage, cost, days, hours, mins, ms, secs};

/// A behaviour, the policy that the rule `a` starts with, and the calls that show it.
pub type Scenario = (&'static str, &'static str, fn(&Stage));

/// Runs each scenario on a limiter of its own. Every `builder()` must start with no counts.
///
/// # Panics
///
/// If any scenario fails, after running the rest.
pub fn run_all(builder: impl Fn() -> LimiterBuilder) {
    let table = [windows::ROWS, buckets::ROWS, locks::ROWS, calls::ROWS, changes::ROWS, refunds::ROWS];
    run(&table.concat(), builder);
}

/// [`run_all`] for the scenarios in which calls wait. The store must answer requests in order.
///
/// # Panics
///
/// If any scenario fails, after running the rest.
pub fn run_waiting(builder: impl Fn() -> LimiterBuilder) {
    run(waiting::ROWS, || builder().max_waiters(waiting::MAX_WAITERS));
}

fn run(scenarios: &[Scenario], builder: impl Fn() -> LimiterBuilder) {
    let mut failed = Vec::new();
    for (name, policy, calls) in scenarios {
        if catch_unwind(AssertUnwindSafe(|| calls(&Stage::new(builder(), policy)))).is_err() {
            eprintln!("in the scenario \"{name}\" under `{policy}`");
            failed.push(name);
        }
    }
    assert!(failed.is_empty(), "{} of {} scenarios failed: {failed:#?}", failed.len(), scenarios.len());
}
