//! The algorithms, the memory store, refunds and waiting.

mod agreement;
mod bounds;
mod memory;
mod model;
mod picture;
mod races;
mod random;
mod waiting;
mod ways;

use ratelimit_core::Limiter;
use ratelimit_workspace::scenarios;

#[test]
fn the_memory_store_answers_every_scenario() {
    scenarios::run_all(Limiter::builder);
}
