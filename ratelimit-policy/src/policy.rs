use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::error::reject;
use crate::words::normalize;
use crate::{Algorithm, Limit, ParseError, parse};

/// The most limits that one policy may have.
pub const MAX_LIMITS: usize = 16;

/// What a key is allowed: one or more limits that must all pass, `unlimited` or `blocked`.
///
/// Two policies are equal when they give the same answers, so `120,60,240` equals `2/s burst 240`.
#[derive(Clone, Debug)]
pub struct Policy(Form);

#[derive(Clone, Debug)]
enum Form {
    Unlimited,
    Blocked,
    // Held inline, so that threads cloning the commonest policy share no reference count.
    One(Limit),
    Several(Arc<[Limit]>),
}

impl Policy {
    /// Passes every call.
    pub const UNLIMITED: Self = Self(Form::Unlimited);

    /// Refuses every call.
    pub const BLOCKED: Self = Self(Form::Blocked);

    /// The limits in the order written; none for `unlimited` and `blocked`.
    #[inline]
    pub fn limits(&self) -> &[Limit] {
        match &self.0 {
            Form::Unlimited | Form::Blocked => &[],
            Form::One(limit) => std::slice::from_ref(limit),
            Form::Several(limits) => limits,
        }
    }

    /// The limit, if there is exactly one.
    #[doc(hidden)]
    #[inline]
    pub const fn sole_limit(&self) -> Option<&Limit> {
        if let Form::One(limit) = &self.0 { Some(limit) } else { None }
    }

    /// How many of the limits are `concurrent`.
    #[doc(hidden)]
    #[inline]
    pub fn slots(&self) -> u8 {
        let is_slot = |limit: &Limit| u8::from(limit.algorithm == Algorithm::Concurrent);
        self.sole_limit().map_or_else(|| self.limits().iter().map(is_slot).sum(), is_slot)
    }

    /// Whether this is `blocked`.
    #[inline]
    pub const fn is_blocked(&self) -> bool {
        matches!(self.0, Form::Blocked)
    }

    /// One replica's share of this policy: every count divided, and rounded up.
    ///
    /// No capacity falls below what a call of `cost` needs, so what fits this policy fits the share.
    #[doc(hidden)]
    #[must_use]
    pub fn share(&self, replicas: std::num::NonZeroU32, cost: u64) -> Self {
        let replicas = u64::from(replicas.get());
        let divide = |limit: &Limit| {
            let needed = limit.units(cost).min(limit.capacity);
            let capacity = limit.capacity.div_ceil(replicas).max(needed);
            let count = if limit.is_bucket() { limit.count.div_ceil(replicas) } else { capacity };
            Limit { count, capacity, ..*limit }
        };
        match &self.0 {
            Form::Unlimited | Form::Blocked => self.clone(),
            Form::One(limit) => divide(limit).into(),
            Form::Several(limits) => Self(Form::Several(limits.iter().map(divide).collect())),
        }
    }
}

impl From<Limit> for Policy {
    #[inline]
    fn from(limit: Limit) -> Self {
        Self(Form::One(limit))
    }
}

impl FromStr for Policy {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = normalize(text)?;
        let parts: Vec<_> = text.split(';').map(str::trim).filter(|part| !part.is_empty()).collect();
        match parts[..] {
            [] => reject!("the policy is empty; write a limit such as `10/s`, or `unlimited`"),
            ["unlimited"] => return Ok(Self::UNLIMITED),
            ["blocked"] => return Ok(Self::BLOCKED),
            _ if parts.len() > MAX_LIMITS => reject!("a policy has at most {MAX_LIMITS} limits"),
            _ => {}
        }
        let mut limits: Vec<Limit> = Vec::new();
        for part in parts {
            let mut limit = parse::limit(part)?;
            while limits.iter().any(|earlier| earlier.shares_state_with(&limit)) {
                limit.ordinal += 1;
            }
            limits.push(limit);
        }
        Ok(match limits[..] {
            [limit] => limit.into(),
            _ => Self(Form::Several(limits.into())),
        })
    }
}

impl PartialEq for Policy {
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.limits(), other.limits());
        self.is_blocked() == other.is_blocked()
            && ours.len() == theirs.len()
            && ours.iter().all(|limit| theirs.iter().any(|other| limit.is_equivalent(other)))
    }
}

impl Eq for Policy {}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, rest)) = self.limits().split_first() else {
            return f.write_str(if self.is_blocked() { "blocked" } else { "unlimited" });
        };
        write!(f, "{first}")?;
        rest.iter().try_for_each(|limit| write!(f, "; {limit}"))
    }
}
