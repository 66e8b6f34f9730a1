use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::sites::{ANONYMOUS, Sites};
use super::{NoPeerAddress, RequestHead};
use crate::__private::{cost, enter_bare};
use crate::Limiter;
use crate::call::{Entered, Grant, Slots, Step};
use crate::clock::span_us;
use crate::key::{Request, Value};

pub(super) type Granted = <Slots as Grant<'static, 1>>::Output;

/// A request's `concurrent` slot. Few requests have one, so it is boxed to keep the rest small.
pub(super) type Held = Option<Box<Granted>>;

#[inline]
pub(super) fn hold(granted: Granted) -> Held {
    matches!(granted, Some([Some(_)])).then(|| Box::new(granted))
}

/// Takes a request's call out of what [`RateLimitLayer::begin`] returned. One that is bare has passed.
#[inline]
pub(super) fn take_step(entered: &mut Entered<Granted>) -> Step<Granted> {
    entered.take().unwrap_or(Step::Done(Ok(None)))
}

type Ask<T> = Option<Arc<dyn Fn(RequestHead<'_>) -> T + Send + Sync>>;

/// Limits every request to a router or service under one rule, before any extractor runs.
///
/// It is a tower layer and an actix-web middleware. The key is `rule:{client_ip}` unless
/// [`key`](Self::key) says otherwise. A `concurrent` slot is held until the response's body ends.
///
/// ```
/// use ratelimit_core::{Limiter, RateLimitLayer};
///
/// let limiter = Limiter::builder().policy("site", "100/min").build()?;
/// let layer = RateLimitLayer::new("site").limiter(&limiter).skip_if(|request| request.path() == "/health");
/// # Ok::<(), ratelimit_core::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct RateLimitLayer {
    sites: &'static Sites,
    pub(super) limiter: Option<Limiter>,
    /// Apart, so that a layer with none is cloned for each request without touching a shared count.
    options: Option<Arc<Options>>,
}

#[derive(Clone, Default)]
struct Options {
    key: Ask<Option<String>>,
    skip_if: Ask<bool>,
    cost: Ask<u64>,
    tier: Ask<Option<String>>,
    wait_us: u64,
}

impl RateLimitLayer {
    /// Limits by this rule. If the limiter has no policy for it, requests get a 500 and the cause is logged.
    #[track_caller]
    pub fn new(rule: impl AsRef<str>) -> Self {
        Self { sites: Sites::of(rule.as_ref(), Location::caller()), limiter: None, options: None }
    }

    /// Uses this limiter, and makes it the default for the layers and handlers beneath.
    pub fn limiter(self, limiter: &Limiter) -> Self {
        Self { limiter: Some(limiter.clone()), ..self }
    }

    /// Limits by `rule:{subject}`. A request with no subject is limited by `rule:anonymous:{client_ip}`.
    ///
    /// Return only what has been authenticated: a client that can make up subjects gets an
    /// allowance for each.
    pub fn key(self, subject: impl Fn(RequestHead<'_>) -> Option<String> + Send + Sync + 'static) -> Self {
        self.with(|options| options.key = Some(Arc::new(subject)))
    }

    /// Lets the requests for which this is true through, unchecked and uncharged.
    pub fn skip_if(self, skips: impl Fn(RequestHead<'_>) -> bool + Send + Sync + 'static) -> Self {
        self.with(|options| options.skip_if = Some(Arc::new(skips)))
    }

    /// Sets the units that each request takes. The default is 1.
    pub fn cost(self, units: impl Fn(RequestHead<'_>) -> u64 + Send + Sync + 'static) -> Self {
        self.with(|options| options.cost = Some(Arc::new(units)))
    }

    /// Chooses one of the rule's tiers for each request, or with `None` its base policy.
    pub fn tier(self, tier: impl Fn(RequestHead<'_>) -> Option<String> + Send + Sync + 'static) -> Self {
        self.with(|options| options.tier = Some(Arc::new(tier)))
    }

    /// Lets a request wait up to this long for its turn, instead of being refused.
    pub fn wait(self, at_most: Duration) -> Self {
        self.with(|options| options.wait_us = span_us(at_most))
    }

    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(Arc::make_mut(self.options.get_or_insert_default()));
        self
    }

    #[inline]
    pub(super) fn begin(&self, head: RequestHead<'_>) -> Result<Entered<Granted>, NoPeerAddress> {
        const PLAIN: &Options = &Options { key: None, skip_if: None, cost: None, tier: None, wait_us: 0 };
        let options = self.options.as_deref().unwrap_or(PLAIN);
        if options.skip_if.as_ref().is_some_and(|skips| skips(head)) {
            return Ok(Entered::bare());
        }
        // No subject may spell another client's anonymous key.
        let subject =
            options.key.as_ref().and_then(|key| key(head)).filter(|text| !text.starts_with(ANONYMOUS));
        let (site, value) = match &subject {
            Some(subject) => (&self.sites.subject, Value::Text(subject.as_bytes())),
            None if options.key.is_some() => (&self.sites.anonymous, Value::client(*head.client_ip()?)),
            None => (&self.sites.subject, Value::client(*head.client_ip()?)),
        };
        let (values, tier) = ([value], options.tier.as_ref().and_then(|tier| tier(head)));
        let units = options.cost.as_ref().map_or(1, |units| cost(units(head)));
        let request = Request::new(site, &values).cost(units).wait_us(options.wait_us);
        let request = tier.as_deref().map_or(request, |tier| request.tier(tier));
        Ok(enter_bare(self.limiter.as_ref(), &[Some(request)]))
    }
}

/// Runs `work` with `limiter`, if there is one, as the default.
#[inline(always)]
pub(super) fn under<T>(limiter: Option<&Limiter>, work: impl FnOnce() -> T) -> T {
    let _guard = limiter.map(Limiter::set_default);
    work()
}

impl fmt::Debug for RateLimitLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RateLimitLayer").field("rule", &self.sites.rule).finish_non_exhaustive()
    }
}
