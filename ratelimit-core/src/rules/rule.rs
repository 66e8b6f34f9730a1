use std::fmt;

/// Whether a rule refuses calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Calls over the limit are refused.
    #[default]
    Enforce,
    /// Calls are counted and those over the limit reported, but none is refused or delayed.
    Shadow,
}

/// What a rule does while the shared store is not answering.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnStoreFailure {
    /// Enforce the policy in this process, divided by the number of replicas.
    #[default]
    Local,
    /// Refuse every call as [`StoreUnavailable`](crate::Reason::StoreUnavailable).
    Refuse,
    /// Pass every call.
    Allow,
}

/// Settings for one rule. Whatever is left unset comes from the layers below.
///
/// ```
/// use ratelimit_core::{Key, Limiter, Rule};
///
/// let api = Rule::new().limit("10/s").tier("pro", "100/s").subject("acme", "1000/s");
/// let limiter = Limiter::builder().rule("api", api).build()?;
/// assert_eq!(limiter.peek("api:initech")?.limit(), 10);
/// assert_eq!(limiter.peek(Key::from("api:initech").tier("pro"))?.limit(), 100);
/// assert_eq!(limiter.peek("api:acme")?.limit(), 1000);
/// # Ok::<(), ratelimit_core::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Rule {
    pub(super) limit: Option<String>,
    pub(super) tiers: Vec<(String, String)>,
    pub(super) subjects: Vec<(String, String)>,
    pub(super) mode: Option<Mode>,
    pub(super) on_store_failure: Option<OnStoreFailure>,
}

impl Rule {
    /// A rule with nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the base policy, such as `"100/min"`.
    pub fn limit(mut self, policy: impl AsRef<str>) -> Self {
        self.limit = Some(policy.as_ref().to_owned());
        self
    }

    /// Sets the policy of calls that name this tier.
    pub fn tier(mut self, tier: impl AsRef<str>, policy: impl AsRef<str>) -> Self {
        self.tiers.push((tier.as_ref().to_owned(), policy.as_ref().to_owned()));
        self
    }

    /// Sets the policy of the key `rule:subject`, whatever its tier.
    pub fn subject(mut self, subject: impl AsRef<str>, policy: impl AsRef<str>) -> Self {
        self.subjects.push((subject.as_ref().to_owned(), policy.as_ref().to_owned()));
        self
    }

    /// Sets whether the rule refuses calls.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.mode = Some(mode);
        self
    }

    /// Sets what the rule does while the shared store is not answering.
    pub fn on_store_failure(mut self, action: OnStoreFailure) -> Self {
        self.on_store_failure = Some(action);
        self
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rule")
            .field("limit", &self.limit)
            .field("tiers", &self.tiers)
            .field("subjects", &self.subjects.len())
            .field("mode", &self.mode)
            .field("on_store_failure", &self.on_store_failure)
            .finish()
    }
}
