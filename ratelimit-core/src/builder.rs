use std::fmt;

use crate::clock::Clock;
use crate::event::Hook;
use crate::rules::RuleSet;
use crate::store::Store;
use crate::{Error, Limiter, ManualClock, PolicySource, Rule};

const DEFAULT_MAX_KEYS: usize = 2_000_000;
const DEFAULT_MAX_WAITERS: usize = 100_000;

/// Sets up a [`Limiter`]. Faults are reported by [`build`](Self::build).
#[must_use]
pub struct LimiterBuilder {
    rules: Vec<(String, Rule)>,
    pub(crate) sources: Vec<Box<dyn PolicySource>>,
    pub(crate) max_keys: usize,
    pub(crate) max_waiters: usize,
    pub(crate) clock: Clock,
    pub(crate) hook: Option<Hook>,
    #[cfg(feature = "redis")]
    redis: Option<crate::RedisOptions>,
}

impl LimiterBuilder {
    pub(crate) fn new() -> Self {
        Self {
            rules: Vec::new(),
            sources: Vec::new(),
            max_keys: DEFAULT_MAX_KEYS,
            max_waiters: DEFAULT_MAX_WAITERS,
            clock: Clock::system(),
            hook: None,
            #[cfg(feature = "redis")]
            redis: None,
        }
    }

    /// Gives a rule its policy, such as `"5/min lockout 15min"`, in place of any attribute's.
    pub fn policy(self, rule: impl AsRef<str>, policy: impl AsRef<str>) -> Self {
        self.rule(rule, Rule::new().limit(policy))
    }

    /// Sets any of a rule's settings: its policy, tiers, subjects, mode and failure action.
    pub fn rule(mut self, name: impl AsRef<str>, rule: Rule) -> Self {
        self.rules.push((name.as_ref().to_owned(), rule));
        self
    }

    /// Keeps the counts in Redis, so that every process with the same prefix shares them.
    ///
    /// It takes a URL, or [`RedisOptions`](crate::RedisOptions).
    #[cfg(feature = "redis")]
    pub fn redis(mut self, options: impl Into<crate::RedisOptions>) -> Self {
        self.redis = Some(options.into());
        self
    }

    /// Sets the most keys that one rule holds in memory. The default is 2,000,000.
    ///
    /// Past it, a new key displaces one that is under half used and holds no lock or slot. If
    /// there is none, the new key is refused as [`StoreUnavailable`](crate::Reason::StoreUnavailable).
    pub fn max_keys(mut self, max_keys: usize) -> Self {
        self.max_keys = max_keys;
        self
    }

    /// Sets the most calls that may wait on one key. The default is 100,000; more are refused.
    pub fn max_waiters(mut self, max_waiters: usize) -> Self {
        self.max_waiters = max_waiters;
        self
    }

    /// Runs the limiter on a clock that a test moves by hand.
    pub fn clock(mut self, clock: ManualClock) -> Self {
        self.clock = Clock::Manual(clock);
        self
    }

    /// Makes the limiter. It blocks while it reads sources and connects, inside a runtime or not.
    ///
    /// # Errors
    ///
    /// If a policy, a rule's name or a setting is invalid, a source cannot be read, or Redis
    /// rejects the URL or its password. A Redis server that is merely down is no error.
    pub fn build(mut self) -> Result<Limiter, Error> {
        if self.max_keys == 0 {
            return Err(Error::invalid("`max_keys` is 0, which would refuse every key; make it at least 1"));
        }
        let mut rules = RuleSet::default();
        for (name, rule) in &self.rules {
            rules.insert(name, rule)?;
        }
        let (sources, store) = (std::mem::take(&mut self.sources), self.store()?);
        Limiter::assemble(self, rules, store).following(sources)
    }

    fn store(&self) -> Result<Store, Error> {
        #[cfg(feature = "redis")]
        if let Some(options) = &self.redis {
            return Ok(Store::Redis(crate::store::redis::Redis::connect(options, &self.clock)?.into()));
        }
        Ok(Store::Memory)
    }
}

impl fmt::Debug for LimiterBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LimiterBuilder")
            .field("rules", &self.rules)
            .field("max_keys", &self.max_keys)
            .finish_non_exhaustive()
    }
}
