//! A key as a call borrows it.

#![expect(missing_docs, reason = "only generated code uses these")]

use std::borrow::Cow;

use super::value::Buffer;
use super::{Fingerprint, Key, KeyText, Site, Value};
use crate::store::{NEGATIVE_COST, is_positive};

/// The text of a key, in whichever form the caller had it. All bytes are UTF-8.
#[derive(Clone, Copy)]
pub(crate) enum KeyRef<'a> {
    Values(&'static Site, &'a [Value<'a>]),
    /// What follows the site's head.
    Tail(&'static Site, &'a [u8]),
    Plain(&'a [u8]),
}

impl<'a> KeyRef<'a> {
    #[inline(always)]
    pub(crate) fn site(self) -> Option<&'static Site> {
        match self {
            Self::Values(site, _) | Self::Tail(site, _) => Some(site),
            Self::Plain(_) => None,
        }
    }

    /// The whole key.
    pub(crate) fn write(self, out: &mut Buffer) {
        if let Some(site) = self.site() {
            out.push(site.prepared().head.as_bytes());
        }
        match self {
            Self::Values(site, values) => site.write_tail(values, out),
            Self::Tail(_, text) | Self::Plain(text) => out.push(text),
        }
    }

    /// What to call the rule of a key that has none.
    pub(crate) fn fallback_rule(self) -> Cow<'a, str> {
        match self {
            Self::Values(site, _) | Self::Tail(site, _) => site.prepared().head.into(),
            Self::Plain(text) => {
                String::from_utf8_lossy(text.split(|&byte| byte == b':').next().unwrap_or(text))
            }
        }
    }
}

/// What one call asks of one key, borrowed.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub(crate) key: KeyRef<'a>,
    /// Of the whole key, unless that is plain text. It is worked out where the key is written, since
    /// the key's form is a constant there.
    pub(crate) print: Fingerprint,
    /// Whose lane it may take: none for plain text, a tier, or a cost that is 0 or negative.
    pub(crate) lane: Option<&'static Site>,
    pub(crate) cost: u64,
    pub(crate) tier: Option<&'a str>,
    pub(crate) wait_us: u64,
}

impl<'a> Request<'a> {
    #[inline(always)]
    pub(super) fn plain(text: &'a str) -> Self {
        let key = KeyRef::Plain(text.as_bytes());
        Self { key, print: Fingerprint::default(), lane: None, cost: 1, tier: None, wait_us: 0 }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new<const M: usize>(site: &'static Site, values: &'a [Value<'a>; M]) -> Self {
        Self {
            key: KeyRef::Values(site, values),
            print: site.fingerprint(values),
            lane: Some(site),
            ..Self::plain("")
        }
    }

    #[inline(always)]
    pub fn cost(self, cost: u64) -> Self {
        Self { cost, lane: self.lane.filter(|_| is_positive(cost)), ..self }
    }

    #[inline(always)]
    pub fn tier(self, tier: &'a str) -> Self {
        Self { tier: Some(tier), lane: None, ..self }
    }

    #[inline(always)]
    pub fn wait_us(self, wait_us: u64) -> Self {
        Self { wait_us, ..self }
    }

    #[inline(always)]
    pub fn to_key(self) -> Key {
        Key {
            text: KeyText::new(self.key),
            print: self.print,
            lane: self.lane,
            cost: self.cost,
            tier: self.tier.map(Into::into),
            wait_us: self.wait_us,
        }
    }

    /// The key's fingerprint. `rule` is a name that it starts with, and `rule_print` that name's own.
    #[inline(always)]
    pub(crate) fn fingerprint(&self, rule: &str, rule_print: Fingerprint) -> Fingerprint {
        match self.key {
            KeyRef::Plain(text) => rule_print.with_tail(rule, &text[rule.len()..]),
            _ => self.print,
        }
    }
}

/// What the attribute's `cost` may be.
#[diagnostic::on_unimplemented(
    message = "`cost` must be an integer, not `{Self}`",
    label = "convert this to an integer, rounding up if it has a fraction"
)]
pub trait Cost {
    fn units(self) -> u64;
}

macro_rules! costs {
    ($($name:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Cost for $name {
            #[inline(always)]
            fn units(self) -> u64 {
                match u128::try_from(self) {
                    Ok(units) => units.min(u128::from(NEGATIVE_COST - 1)) as u64,
                    Err(_) => NEGATIVE_COST,
                }
            }
        }

        #[diagnostic::do_not_recommend]
        impl Cost for std::num::NonZero<$name> {
            #[inline(always)]
            fn units(self) -> u64 {
                self.get().units()
            }
        }
    )*};
}
costs!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);

#[diagnostic::do_not_recommend]
impl<T: Cost + Copy> Cost for &T {
    #[inline(always)]
    fn units(self) -> u64 {
        T::units(*self)
    }
}

#[inline(always)]
pub fn cost<T: Cost>(cost: T) -> u64 {
    cost.units()
}
