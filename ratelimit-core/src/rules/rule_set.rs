use std::collections::BTreeMap;

use super::{Rule, RuleSettings};
use crate::Error;

/// Valid settings for some rules: what a [`PolicySource`](crate::PolicySource) loads.
///
/// ```
/// use ratelimit_core::{Rule, RuleSet};
///
/// let mut rules = RuleSet::new();
/// rules.insert("api", &Rule::new().limit("10/s").tier("pro", "100/s"))?;
/// assert!(rules.insert("search", &Rule::new().limit("10/fortnight")).is_err());
/// assert_eq!(rules.iter().len(), 1);
/// # Ok::<(), ratelimit_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RuleSet(BTreeMap<String, RuleSettings>);

impl RuleSet {
    /// A set with no rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the fields that `rule` names, and leaves any others that the rule has here.
    ///
    /// # Errors
    ///
    /// If a policy or the rule's name is invalid, in which case nothing changes.
    pub fn insert(&mut self, name: &str, rule: &Rule) -> Result<(), Error> {
        let settings = RuleSettings::parse(name, rule)?;
        self.0.entry(name.to_owned()).or_default().overlay(&settings);
        Ok(())
    }

    /// The settings of one rule.
    pub fn get(&self, name: &str) -> Option<&RuleSettings> {
        self.0.get(name)
    }

    /// Each rule's name and settings, in order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &RuleSettings)> {
        self.0.iter().map(|(name, settings)| (name.as_str(), settings))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}
