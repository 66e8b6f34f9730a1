//! What a client is told in place of the response it asked for.

use super::NoPeerAddress;
use super::header_map::{Headers, Name};
use super::headers;
use crate::{RateLimited, Reason};

/// Why a request was turned away. Its texts are fixed, so they hold no part of any key.
pub(super) enum Problem {
    Limited(RateLimited),
    NoPeer(NoPeerAddress),
}

/// What the client is told of a refusal.
pub(super) const fn detail(limited: &RateLimited) -> &'static str {
    match limited.reason() {
        Reason::Exceeded => "The rate limit has been exceeded.",
        Reason::LockedOut => "Requests are locked out for a time.",
        Reason::Blocked => "Requests are blocked.",
        Reason::CostTooHigh => "The request costs more than the rate limit ever allows.",
        Reason::StoreUnavailable => "The rate limit cannot be checked at the moment.",
        Reason::Misconfigured => "The rate limit is misconfigured; the server's log says how.",
    }
}

impl Problem {
    pub(super) const fn status_code(&self) -> u16 {
        match self {
            Self::Limited(limited) => limited.status_code(),
            Self::NoPeer(_) => 500,
        }
    }

    pub(super) const fn detail(&self) -> &'static str {
        match self {
            Self::Limited(limited) => detail(limited),
            Self::NoPeer(_) => NoPeerAddress::TEXT,
        }
    }

    pub(super) const fn limited(&self) -> Option<&RateLimited> {
        match self {
            Self::Limited(limited) => Some(limited),
            Self::NoPeer(_) => None,
        }
    }

    /// Writes the headers that HTTP and gRPC share.
    pub(super) fn write_limit(&self, headers: &mut impl Headers) {
        let Some(limited) = self.limited() else { return };
        headers::write_retry_after(limited, headers);
        if let Some(status) = headers::status_of(limited) {
            headers::write_status(status, headers);
        }
    }

    /// Writes an HTTP response's headers, over those of any body it had, and returns its new body.
    pub(super) fn write(&self, headers: &mut impl Headers) -> String {
        for of_old_body in [Name::ContentLength, Name::ContentEncoding, Name::Etag] {
            headers.unset(of_old_body);
        }
        headers.set(Name::ContentType, "application/problem+json");
        self.write_limit(headers);

        let (status, detail) = (self.status_code(), self.detail());
        let title = match status {
            429 => "Too Many Requests",
            503 => "Service Unavailable",
            _ => "Internal Server Error",
        };
        let start = format_args!(r#""title":"{title}","status":{status},"detail":"{detail}""#);
        match self.limited().and_then(headers::retry_seconds) {
            Some(seconds) => format!(r#"{{{start},"retry_after":{seconds}}}"#),
            None => format!("{{{start}}}"),
        }
    }
}
