use std::fmt;
use std::time::Duration;

use once_cell::race::OnceBox;

use crate::algorithm::NEVER;
use crate::key::KeyText;
use crate::store::Denial;

/// Why a call was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// A limit has no room for the call.
    Exceeded,
    /// The key is locked, by a `lockout` limit or by [`Limiter::lock`](crate::Limiter::lock).
    LockedOut,
    /// The policy is `blocked`.
    Blocked,
    /// The cost is negative, or more than a limit could ever hold.
    CostTooHigh,
    /// The count could not be read or kept: the rule holds `max_keys` keys, or Redis has failed.
    StoreUnavailable,
    /// The rule has no policy, or two attributes give it different ones.
    Misconfigured,
}

/// A refused call.
///
/// `Display` and `Debug` name the rule but never the subject, which is often a secret.
#[derive(Clone)]
pub struct RateLimited {
    key: KeyText,
    text: OnceBox<String>,
    retry_us: u64,
    reset_us: u64,
    limit: Count,
    remaining: Count,
    rule_len: u32,
    reason: Reason,
    /// Of the key among the call's keys.
    position: u8,
}

/// Any count up to 10^12 in five bytes, which keeps a `Result` under clippy's size for errors.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Count(u32, u8);

impl Count {
    #[inline(always)]
    fn new(count: u64) -> Self {
        Self(count as u32, (count >> 32) as u8)
    }

    const fn get(self) -> u64 {
        (self.1 as u64) << 32 | self.0 as u64
    }
}

const _: () = assert!(size_of::<RateLimited>() < 128);

impl RateLimited {
    /// The rule is the first `rule_len` bytes of `key`.
    #[inline(always)]
    pub(crate) fn new(key: KeyText, rule_len: usize, position: usize, denial: &Denial) -> Self {
        Self {
            key,
            text: OnceBox::new(),
            retry_us: denial.wait_us,
            reset_us: denial.status.reset_us,
            limit: Count::new(denial.status.limit),
            remaining: Count::new(denial.status.remaining),
            rule_len: u32::try_from(rule_len).unwrap_or(0),
            reason: denial.reason,
            position: u8::try_from(position).unwrap_or(u8::MAX),
        }
    }

    /// The rule that refused.
    pub fn rule(&self) -> &str {
        let rule = self.key.start().get(..self.rule_len as usize);
        rule.and_then(|rule| str::from_utf8(rule).ok()).unwrap_or_default()
    }

    /// The whole key, subject included.
    pub fn key(&self) -> &str {
        self.text.get_or_init(|| Box::new(self.key.to_text()))
    }

    /// Why the call was refused.
    pub const fn reason(&self) -> Reason {
        self.reason
    }

    /// How long until the same call would pass on every one of its keys, if no other comes first.
    ///
    /// `None` if waiting will not help, or if the call needs another to finish.
    pub const fn retry_after(&self) -> Option<Duration> {
        if self.retry_us == NEVER { None } else { Some(Duration::from_micros(self.retry_us)) }
    }

    /// The most that a fresh key can take at once under the limit that refused; 0 if none did.
    pub const fn limit(&self) -> u64 {
        self.limit.get()
    }

    /// What is left of the limit that refused.
    pub const fn remaining(&self) -> u64 {
        self.remaining.get()
    }

    /// How long until the limit that refused is fresh again.
    pub const fn reset_after(&self) -> Duration {
        Duration::from_micros(self.reset_us)
    }

    /// The HTTP status for this refusal: 503 for [`Reason::StoreUnavailable`], 500 for
    /// [`Reason::Misconfigured`], otherwise 429.
    pub const fn status_code(&self) -> u16 {
        match self.reason {
            Reason::StoreUnavailable => 503,
            Reason::Misconfigured => 500,
            Reason::Exceeded | Reason::LockedOut | Reason::Blocked | Reason::CostTooHigh => 429,
        }
    }

    #[doc(hidden)]
    #[inline]
    pub const fn position(&self) -> u8 {
        self.position
    }
}

impl fmt::Display for RateLimited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = self.rule().escape_debug();
        match self.reason {
            Reason::Exceeded => write!(f, "rate limit `{rule}` exceeded"),
            Reason::LockedOut => write!(f, "locked out by rate limit `{rule}`"),
            Reason::Blocked => write!(f, "blocked by rate limit `{rule}`"),
            Reason::CostTooHigh => write!(f, "the cost can never fit rate limit `{rule}`"),
            Reason::StoreUnavailable => write!(f, "the store of rate limit `{rule}` is unavailable"),
            Reason::Misconfigured => write!(f, "rate limit `{rule}` has no policy, or conflicting ones"),
        }?;
        match self.retry_after() {
            Some(wait) => {
                write!(f, "; retry in {:?}", Duration::from_millis(wait.as_micros().div_ceil(1_000) as u64))
            }
            None => Ok(()),
        }
    }
}

impl fmt::Debug for RateLimited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RateLimited")
            .field("rule", &self.rule())
            .field("reason", &self.reason)
            .field("retry_after", &self.retry_after())
            .finish_non_exhaustive()
    }
}

impl std::error::Error for RateLimited {}
