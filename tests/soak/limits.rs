//! The rules under test, and the most that each may let through.

pub const PERIOD_US: u64 = 2_000_000;

/// Every rule's count, which the edits go through in turn. None is a multiple of the replicas.
pub const COUNTS: [u64; 4] = [200, 50, 100, 25];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Sliding,
    Bucket,
    Stepped,
    Fixed,
    Lockout,
    Concurrent,
    /// A sliding window that refuses while Redis is failing.
    Strict,
}

pub const RULES: [Rule; 7] =
    [Rule::Sliding, Rule::Bucket, Rule::Stepped, Rule::Fixed, Rule::Lockout, Rule::Concurrent, Rule::Strict];

/// The policy of the keys that are each seen once, which recover after one period.
pub const VISITOR: &str = "5/2s";

impl Rule {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// This rule's own count under one of [`COUNTS`].
    pub fn count(self, count: u64) -> u64 {
        if self == Self::Concurrent { count / 25 } else { count }
    }

    fn settings(self, count: u64) -> String {
        match self {
            Self::Sliding => format!("'{count}/2s'"),
            Self::Bucket => format!("'{count}/2s burst {count}'"),
            Self::Stepped => format!("'{count}/2s burst {count} stepped'"),
            Self::Fixed => format!("'{count}/2s fixed'"),
            Self::Lockout => format!("'{count}/2s lockout 1s'"),
            Self::Concurrent => format!("'{count} concurrent'"),
            Self::Strict => format!("{{ limit = '{count}/2s', on_store_failure = 'refuse' }}"),
        }
    }

    /// The most that passes from one instant to another, both included, under a rate of `count`.
    pub fn allowance(self, count: u64, from_us: u64, to_us: u64) -> u64 {
        let span_us = to_us - from_us;
        match self {
            Self::Sliding | Self::Strict => count * (span_us / PERIOD_US + 1),
            Self::Bucket => count + count * span_us / PERIOD_US,
            Self::Stepped | Self::Lockout => count * (span_us.div_ceil(PERIOD_US) + 1),
            Self::Fixed => count * (to_us / PERIOD_US - from_us / PERIOD_US + 1),
            Self::Concurrent => count,
        }
    }
}

/// The policy file for one of [`COUNTS`].
pub fn file(count: u64) -> String {
    let line = |rule: Rule| format!("{} = {}\n", rule.name(), rule.settings(rule.count(count)));
    format!("visitor = '{VISITOR}'\n{}", RULES.map(line).concat())
}
