//! The rules in force, as the application lists them.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::RuleSettings;
use super::active::MergedRule;
use crate::Limiter;

/// Where a setting comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// [`Limiter::set_policy`] or [`Limiter::set_rule`].
    SetPolicy,
    /// The source with this [`name`](crate::PolicySource::name).
    Source(Arc<str>),
    /// [`policy`](crate::LimiterBuilder::policy) or [`rule`](crate::LimiterBuilder::rule) on the builder.
    Builder,
    /// An attribute's `limit`.
    Attribute {
        /// The file that holds the attribute.
        file: &'static str,
        /// Its line.
        line: u32,
    },
    /// Nowhere any more: an edit removed the policy of a rule in use, which keeps its last settings.
    Kept,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SetPolicy => f.write_str("set_policy"),
            Self::Source(name) => f.write_str(name),
            Self::Builder => f.write_str("the builder"),
            Self::Attribute { file, line } => write!(f, "the attribute at {file}:{line}"),
            Self::Kept => f.write_str("before it was removed"),
        }
    }
}

/// One rule in force, as [`Limiter::rules`] lists it.
#[derive(Clone)]
pub struct RuleInfo {
    rule: Arc<MergedRule>,
    origin: Option<Origin>,
    layers: Vec<Origin>,
    is_in_use: bool,
}

impl RuleInfo {
    /// The rule's name.
    pub fn name(&self) -> &str {
        &self.rule.name
    }

    /// Its settings, with every layer merged.
    pub fn settings(&self) -> &RuleSettings {
        &self.rule.settings
    }

    /// Where its base policy comes from; `None` if attributes disagree and nothing settles it.
    pub const fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    /// Each layer above the attributes that sets any of its fields, highest first.
    pub fn layers(&self) -> &[Origin] {
        &self.layers
    }

    /// Whether an attribute or a `key!` in the program resolves to it, or a plain-text key has.
    pub const fn is_in_use(&self) -> bool {
        self.is_in_use
    }
}

impl fmt::Display for RuleInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.settings().limit().zip(self.origin()) {
            Some((policy, origin)) => write!(f, "{} = {policy}, from {origin}", self.name()),
            None => write!(f, "{} has no single policy", self.name()),
        }
    }
}

impl fmt::Debug for RuleInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RuleInfo")
            .field("name", &self.name())
            .field("settings", self.settings())
            .field("origin", &self.origin)
            .field("layers", &self.layers)
            .field("is_in_use", &self.is_in_use)
            .finish()
    }
}

impl Limiter {
    /// The rules in force, in order of name, with where each came from.
    ///
    /// ```standalone_crate
    /// let limiter = ratelimit_core::Limiter::builder().policy("login", "5 per minute").build()?;
    /// assert_eq!(limiter.rules()[0].to_string(), "login = 5/min, from the builder");
    /// # Ok::<(), ratelimit_core::Error>(())
    /// ```
    pub fn rules(&self) -> Vec<RuleInfo> {
        let rules = &self.inner.rules;
        let mut layers = rules.layers.lock();
        let snapshot = layers.snapshot(rules.version.load(Ordering::Relaxed), &rules.ledgers);
        let is_in_use = snapshot.usage(&rules.ledgers);
        let describe = |rule: &Arc<MergedRule>| RuleInfo {
            rule: Arc::clone(rule),
            origin: layers.origin(&rule.name),
            layers: layers.naming(&rule.name).rev().map(|(origin, _)| origin.clone()).collect(),
            is_in_use: is_in_use(&rule.name),
        };
        let mut listing: Vec<_> = snapshot.rules().map(describe).collect();
        listing.sort_unstable_by(|first, second| first.name().cmp(second.name()));
        listing
    }
}
