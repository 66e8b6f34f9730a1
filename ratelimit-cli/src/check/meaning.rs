//! Policies in plain words.

use ratelimit_policy::{Algorithm, Limit, Policy};

use crate::words::{counted, number, period, span};

/// Each limit of a policy as it is written, and what it means.
pub fn meanings(policy: &Policy) -> Vec<(String, String)> {
    match policy.limits() {
        [] if policy.is_blocked() => vec![(policy.to_string(), "every call is refused".to_owned())],
        [] => vec![(policy.to_string(), "every call passes".to_owned())],
        limits => limits.iter().map(|limit| (limit.to_string(), meaning(limit))).collect(),
    }
}

fn meaning(limit: &Limit) -> String {
    let amount = |count| if limit.counts_calls() { counted(count, "call") } else { number(count) };
    let (count, capacity, per) = (amount(limit.count()), amount(limit.capacity()), period(limit.period_us()));
    match limit.algorithm() {
        Algorithm::SlidingWindow => format!("at most {count} in any {per}"),
        Algorithm::TokenBucket => format!("{capacity} at once, coming back smoothly at {count} per {per}"),
        Algorithm::SteppedBucket => format!("{capacity} at once, with {count} coming back after every {per}"),
        Algorithm::FixedWindow if limit.period_us() == 0 => format!("{count} per calendar month (UTC)"),
        Algorithm::FixedWindow => format!("{count} per {per} of the UTC clock"),
        Algorithm::Lockout => {
            format!(
                "{count} within {} of the first; one more locks the key for {}",
                span(limit.period_us()),
                span(limit.lock_us())
            )
        }
        Algorithm::Concurrent => format!("at most {count} in flight"),
    }
}

/// The most calls of cost 1 that one key can get through in a moment, however it times them.
///
/// Of several limits it is the least, which is an upper bound. `None` if there is no bound.
pub fn worst_burst(policy: &Policy) -> Option<u64> {
    let of_limit = |limit: &Limit| match limit.algorithm() {
        Algorithm::SlidingWindow | Algorithm::TokenBucket | Algorithm::Concurrent => limit.capacity(),
        // One window's calls come just before its end, and the next one's just after.
        Algorithm::FixedWindow => 2 * limit.count(),
        // The same, but for the earlier call that started the period.
        Algorithm::SteppedBucket | Algorithm::Lockout => {
            limit.capacity() - 1 + limit.count().min(limit.capacity())
        }
    };
    if policy.is_blocked() { Some(0) } else { policy.limits().iter().map(of_limit).min() }
}
