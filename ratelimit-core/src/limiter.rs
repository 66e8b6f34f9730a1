use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use ratelimit_policy::Policy;

use crate::call::{self, Borrowed, Grant, Rest, Step};
use crate::clock::{Clock, span_us};
use crate::event::Hook;
use crate::key::{AsKey, KeyRef, Request};
use crate::queue::Queues;
use crate::report::Reporter;
use crate::rules::{ActiveRule, RuleSet, Rules, explain_missing};
use crate::source::Sources;
use crate::store::{Adjustment, Store, decision};
use crate::{Error, ErrorKind, LimiterBuilder, Permit, RateLimited, Rule, Status, meters, observe};

/// Decides calls: a set of rules and the counts under them. Clones share both.
///
/// Each method that may wait, for a turn or for Redis, blocks its thread, and has an `_async`
/// twin that runs on any executor.
///
/// ```
/// use ratelimit_core::{Limiter, Reason};
///
/// let limiter = Limiter::builder().policy("login", "2/min lockout 15min").build()?;
/// assert_eq!(limiter.check("login:alice")?.remaining(), 1);
/// limiter.check("login:alice")?;
/// assert_eq!(limiter.check("login:alice").unwrap_err().reason(), Reason::LockedOut);
/// assert!(limiter.reset("login:alice")?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Limiter {
    pub(crate) inner: Arc<Inner>,
}

pub(crate) struct Inner {
    pub(crate) rules: Rules,
    pub(crate) sources: Sources,
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) queues: Queues,
    pub(crate) reporter: Reporter,
    pub(crate) hook: Option<Hook>,
    pub(crate) loose_buckets: ActiveRule,
}

impl Default for Limiter {
    /// A limiter that counts in memory, under the attributes' own limits.
    fn default() -> Self {
        Self::assemble(Self::builder(), RuleSet::default(), Store::Memory)
    }
}

impl Limiter {
    /// Starts setting up a limiter.
    pub fn builder() -> LimiterBuilder {
        LimiterBuilder::new()
    }

    pub(crate) fn assemble(builder: LimiterBuilder, rules: RuleSet, store: Store) -> Self {
        let rules = Rules::new(rules, builder.max_keys, builder.clock.clone());
        let inner = Inner {
            loose_buckets: ActiveRule::for_loose_buckets(&rules.ledgers),
            rules,
            sources: Sources::default(),
            store,
            clock: builder.clock,
            queues: Queues::new(builder.max_waiters),
            reporter: Reporter::new(),
            hook: builder.hook,
        };
        let inner = Arc::new(inner);
        meters::sample(&inner);
        Self { inner }
    }

    /// Charges a key, or says why not.
    ///
    /// # Errors
    ///
    /// If the call is refused, in which case nothing is spent.
    #[inline]
    pub fn check(&self, key: impl AsKey) -> Result<Permit<'_>, RateLimited> {
        self.decide::<call::One, 1>(&[Some(key.request())])
    }

    /// [`check`](Self::check) without blocking.
    ///
    /// # Errors
    ///
    /// If the call is refused.
    #[inline]
    pub fn check_async(&self, key: impl AsKey) -> impl Future<Output = Result<Permit<'_>, RateLimited>> {
        let mut rest = None;
        poll_fn(move |context| self.poll::<call::One, 1>(&[Some(key.request())], &mut rest, context))
    }

    /// Starts a call, or goes on with its `rest`.
    #[inline(never)]
    fn poll<'a, G: Grant<'a, N>, const N: usize>(
        &'a self,
        requests: &[Option<Request<'_>>; N],
        rest: &mut Option<Rest<G::Output>>,
        context: &mut Context<'_>,
    ) -> Poll<Result<G::Output, RateLimited>> {
        if let Some(rest) = rest {
            return Pin::new(rest).poll(context);
        }
        call::begin::<G, N, _>(
            self,
            requests,
            #[inline(always)]
            |step| match step {
                Step::Done(result) => Poll::Ready(result),
                Step::Pending(later) => Pin::new(rest.insert(later)).poll(context),
            },
        )
    }

    #[inline(never)]
    fn decide<'a, G: Grant<'a, N>, const N: usize>(
        &'a self,
        requests: &[Option<Request<'_>>; N],
    ) -> Result<G::Output, RateLimited> {
        call::begin::<G, N, _>(self, requests, Step::block)
    }

    /// Charges every key, or none. A key that is repeated is charged the sum of its costs.
    ///
    /// # Errors
    ///
    /// The first key that refuses, with the time at which the whole call could pass.
    #[inline]
    pub fn check_all<const N: usize>(&self, keys: [impl AsKey; N]) -> Result<[Permit<'_>; N], RateLimited> {
        self.decide::<Borrowed, N>(&keys.each_ref().map(|key| Some(key.request())))
    }

    /// [`check_all`](Self::check_all) without blocking.
    ///
    /// # Errors
    ///
    /// If the call is refused.
    #[inline]
    pub fn check_all_async<const N: usize>(
        &self,
        keys: [impl AsKey; N],
    ) -> impl Future<Output = Result<[Permit<'_>; N], RateLimited>> {
        let mut rest = None;
        poll_fn(move |context| {
            self.poll::<Borrowed, N>(&keys.each_ref().map(|key| Some(key.request())), &mut rest, context)
        })
    }

    /// Says how a key stands, and spends nothing.
    ///
    /// # Errors
    ///
    /// If the key's rule has no policy, or the store cannot be reached.
    pub fn peek(&self, key: impl AsKey) -> Result<Status, Error> {
        pollster::block_on(self.peek_async(key))
    }

    /// [`peek`](Self::peek) without blocking.
    ///
    /// # Errors
    ///
    /// As for [`peek`](Self::peek).
    pub async fn peek_async(&self, key: impl AsKey) -> Result<Status, Error> {
        let (snapshot, request) = (self.inner.rules.current(), key.request());
        let claim =
            call::resolve(&self.inner, &snapshot, &request).map_err(|rule| no_policy(rule, request.key))?;
        let (entry, now) = self.inner.peek(&claim, request.key).await?;
        Ok(decision::status(claim.policy, &entry, now))
    }

    /// Clears a key's counts and locks, under its rule and under [`consume_token`](Self::consume_token),
    /// and says whether there were any. Calls in flight keep their slots.
    ///
    /// # Errors
    ///
    /// If the store cannot be reached.
    pub fn reset(&self, key: impl AsKey) -> Result<bool, Error> {
        pollster::block_on(self.reset_async(key))
    }

    /// [`reset`](Self::reset) without blocking.
    ///
    /// # Errors
    ///
    /// As for [`reset`](Self::reset).
    pub async fn reset_async(&self, key: impl AsKey) -> Result<bool, Error> {
        let (snapshot, request) = (self.inner.rules.current(), key.request());
        let loose = self.inner.loose_claim(&request, &Policy::UNLIMITED);
        let had_counts = match call::resolve(&self.inner, &snapshot, &request) {
            Ok(claim) => self.inner.adjust(&claim, request.key, Adjustment::Reset).await?,
            Err(_) => self.inner.reset_unruled(request.key, loose.print).await?,
        };
        Ok(self.inner.adjust(&loose, request.key, Adjustment::Reset).await? || had_counts)
    }

    /// Refuses every call on a key for `duration`: a ban, or a pause after a provider's own refusal.
    ///
    /// Waiters wait it out. It never shortens a lock that the key has; [`reset`](Self::reset) lifts
    /// it. Calls under an `unlimited` policy still pass.
    ///
    /// # Errors
    ///
    /// If the key's rule has no policy, or the store cannot be reached or has no room for the key.
    pub fn lock(&self, key: impl AsKey, duration: Duration) -> Result<(), Error> {
        pollster::block_on(self.lock_async(key, duration))
    }

    /// [`lock`](Self::lock) without blocking.
    ///
    /// # Errors
    ///
    /// As for [`lock`](Self::lock).
    pub async fn lock_async(&self, key: impl AsKey, duration: Duration) -> Result<(), Error> {
        let (snapshot, request) = (self.inner.rules.current(), key.request());
        let claim =
            call::resolve(&self.inner, &snapshot, &request).map_err(|rule| no_policy(rule, request.key))?;
        let for_us = span_us(duration);
        self.inner.adjust(&claim, request.key, Adjustment::Lock { for_us }).await?;
        observe::locked(&self.inner, claim.ledger, request.key, for_us, false);
        Ok(())
    }

    /// Gives a rule a policy from the next call on, above every other setting. What was used stays used.
    ///
    /// # Errors
    ///
    /// If the policy or the rule's name is invalid, in which case nothing changes.
    pub fn set_policy(&self, rule: impl AsRef<str>, policy: impl AsRef<str>) -> Result<(), Error> {
        self.set_rule(rule, Rule::new().limit(policy))
    }

    /// [`set_policy`](Self::set_policy) for any of a rule's settings. Those left unset do not change.
    ///
    /// # Errors
    ///
    /// If a policy or the rule's name is invalid, in which case nothing changes.
    pub fn set_rule(&self, name: impl AsRef<str>, rule: Rule) -> Result<(), Error> {
        self.inner.rules.set(name.as_ref(), &rule)?;
        self.inner.queues.nudge_all();
        Ok(())
    }
}

pub(crate) fn no_policy(rule: Option<&ActiveRule>, key: KeyRef<'_>) -> Error {
    let name = rule.map_or_else(|| key.fallback_rule(), |rule| rule.name.as_str().into());
    Error::new(ErrorKind::Misconfigured, explain_missing(&name, key.site()))
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limiter").finish_non_exhaustive()
    }
}
