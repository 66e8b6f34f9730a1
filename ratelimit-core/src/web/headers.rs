//! The response headers, for every framework.

use std::fmt::Write;
use std::time::Duration;

use ratelimit_policy::{Algorithm, Limit};

use super::header_map::{Headers, Name};
use super::seen::Standing;
use crate::{RateLimited, Status};

/// Rounded up, so that a client that waits this long is never early.
fn seconds(duration: Duration) -> u64 {
    duration.as_secs() + u64::from(duration.subsec_nanos() > 0)
}

pub(super) fn retry_seconds(limited: &RateLimited) -> Option<u64> {
    limited.retry_after().map(|wait| seconds(wait).max(1))
}

/// How the limit that refused stands, if it was a limit that refused.
pub(super) fn status_of(limited: &RateLimited) -> Option<Status> {
    (limited.limit() > 0).then(|| Status {
        limit: limited.limit(),
        remaining: limited.remaining(),
        reset_us: limited.reset_after().as_micros() as u64,
    })
}

pub(super) fn write_retry_after(limited: &RateLimited, headers: &mut impl Headers) {
    if let Some(seconds) = retry_seconds(limited) {
        headers.set_number(Name::RetryAfter, seconds);
    }
}

pub(super) fn write_status(status: Status, headers: &mut impl Headers) {
    headers.set_number(Name::Limit, status.limit());
    headers.set_number(Name::Remaining, status.remaining());
    headers.set_number(Name::Reset, seconds(status.reset_after()));
}

/// Writes `RateLimit-Policy: "name";q=100;w=60` and `RateLimit: "name";r=50;t=30`.
pub(super) fn write_draft_10(Standing { rule, status, limit }: &Standing, headers: &mut impl Headers) {
    let name = quoted(rule);
    let window = limit.as_ref().and_then(window).unwrap_or_default();
    headers.set(Name::DraftPolicy, &format!("{name};q={}{window}", status.limit()));
    headers.set(
        Name::DraftStanding,
        &format!("{name};r={};t={}", status.remaining(), seconds(status.reset_after())),
    );
}

/// The parameter that says what the quota is counted over, if the draft has a way to say it.
fn window(limit: &Limit) -> Option<String> {
    if limit.algorithm() == Algorithm::Concurrent {
        return Some(r#";qu="concurrent-requests""#.to_owned());
    }
    // A calendar month has no period.
    let seconds = limit.period_us() / 1_000_000;
    (seconds > 0 && seconds * 1_000_000 == limit.period_us() && limit.count() == limit.capacity())
        .then(|| format!(";w={seconds}"))
}

/// A structured field's string. Whatever could end it, or is not ASCII, is percent-encoded.
fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for byte in text.bytes() {
        if matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\' | b'%') {
            quoted.push(byte.into());
        } else {
            let _ = write!(quoted, "%{byte:02X}");
        }
    }
    quoted + "\""
}
