//! The process's one thread that sets the gauges, so that calls need not.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{handle, series};
use crate::limiter::Inner;

const INTERVAL: Duration = Duration::from_secs(1);

static LIMITERS: Mutex<Vec<Weak<Inner>>> = Mutex::new(Vec::new());

/// Includes a limiter in the gauges for as long as it lives.
pub(crate) fn sample(limiter: &Arc<Inner>) {
    static START: Once = Once::new();
    LIMITERS.lock().push(Arc::downgrade(limiter));
    handle::renew_looks();
    START.call_once(|| {
        if let Err(cause) = std::thread::Builder::new().name("ratelimit-gauge".to_owned()).spawn(run) {
            tracing::error!("cannot start the thread that keeps metrics up to date: {cause}");
        }
    });
}

fn run() {
    let (mut totals, mut is_described) = (HashMap::default(), false);
    loop {
        LIMITERS.lock().retain(|limiter| limiter.strong_count() > 0);
        handle::renew_looks();
        if handle::find_global() {
            if !std::mem::replace(&mut is_described, true) {
                series::describe();
            }
            publish(&mut totals);
        }
        std::thread::sleep(INTERVAL);
    }
}

/// Sums keys and waiters over the limiters that have a rule of the same name. A rule whose last
/// limiter has gone is still in `totals`, and so reads 0.
fn publish(totals: &mut HashMap<Arc<String>, (usize, usize)>) {
    let limiters = LIMITERS.lock().clone();
    for limiter in limiters.iter().filter_map(Weak::upgrade) {
        for ledger in limiter.rules.ledgers.iter() {
            let (keys, waiters) = totals.entry(Arc::clone(&ledger.rule)).or_default();
            *keys += ledger.table.len();
            *waiters += ledger.waiters.load(Ordering::Relaxed);
        }
    }
    totals.retain(|rule, total| {
        let (keys, waiters) = std::mem::take(total);
        series::set_gauges(rule, keys, waiters);
        keys + waiters > 0
    });
}
