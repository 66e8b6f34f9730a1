//! Keys: a rule's name, then optionally a colon and a subject.

mod convert;
mod fingerprint;
mod registry;
mod request;
mod site;
mod text;
mod value;

use std::fmt;
use std::time::Duration;

pub use convert::Probe;
pub(crate) use fingerprint::Fingerprint;
pub(crate) use request::KeyRef;
pub use request::{Request, cost};
pub use site::{Head, Role, Site};
pub(crate) use text::KeyText;
#[cfg(feature = "redis")]
pub(crate) use value::Buffer;
pub use value::{Value, client_text};

use crate::clock::span_us;
use crate::store::{NEGATIVE_COST, is_positive};

/// A key, with what a call on it costs, which tier it uses and how long it may wait.
///
/// Make one with [`key!`](crate::key!), or from text. Its subject never appears in `Debug` output.
///
/// ```
/// use ratelimit_core::{Key, Limiter, key};
///
/// let limiter = Limiter::builder().policy("api", "10/min").build()?;
/// let org = "acme";
/// assert_eq!(limiter.check(key!("api:{org}").cost(3))?.remaining(), 7);
/// assert_eq!(limiter.check(Key::from("api:acme").cost(3))?.remaining(), 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Key {
    text: KeyText,
    print: Fingerprint,
    lane: Option<&'static Site>,
    cost: u64,
    tier: Option<smallstr::SmallString<[u8; 16]>>,
    wait_us: u64,
}

impl Key {
    /// Sets the units that the call takes. The default is 1.
    #[inline]
    pub fn cost(mut self, units: u64) -> Self {
        self.cost = units.min(NEGATIVE_COST - 1);
        self.lane = self.lane.filter(|_| is_positive(self.cost));
        self
    }

    /// Chooses one of the rule's tiers. An unknown one gets the base policy, and a warning is logged.
    #[inline]
    pub fn tier(mut self, tier: impl AsRef<str>) -> Self {
        self.tier = Some(tier.as_ref().into());
        self.lane = None;
        self
    }

    /// Lets the call wait up to this long for its turn, instead of being refused.
    #[inline]
    pub fn wait(mut self, at_most: Duration) -> Self {
        self.wait_us = span_us(at_most);
        self
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        text.request().to_key()
    }
}

impl From<&String> for Key {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Key {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = self.text.as_ref().fallback_rule();
        f.debug_struct("Key")
            .field("rule", &rule)
            .field("cost", &self.cost)
            .field("tier", &self.tier)
            .finish_non_exhaustive()
    }
}

/// What a [`Limiter`](crate::Limiter) takes as a key: `&str`, `String`, [`Key`], or a reference to one.
pub trait AsKey {
    #[doc(hidden)]
    fn request(&self) -> Request<'_>;
}

impl AsKey for Key {
    #[inline(always)]
    fn request(&self) -> Request<'_> {
        Request {
            key: self.text.as_ref(),
            print: self.print,
            lane: self.lane,
            cost: self.cost,
            tier: self.tier.as_deref(),
            wait_us: self.wait_us,
        }
    }
}

impl AsKey for str {
    #[inline(always)]
    fn request(&self) -> Request<'_> {
        Request::plain(self)
    }
}

impl AsKey for String {
    #[inline(always)]
    fn request(&self) -> Request<'_> {
        self.as_str().request()
    }
}

impl<K: AsKey + ?Sized> AsKey for &K {
    #[inline(always)]
    fn request(&self) -> Request<'_> {
        K::request(self)
    }
}
