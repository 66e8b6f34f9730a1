//! One layer of rules, parsed.

use std::collections::BTreeMap;

use foldhash::HashMap;
use ratelimit_policy::{Policy, check_rule_name};

use super::{Mode, OnStoreFailure, Rule};
use crate::Error;
use crate::key::Fingerprint;
use crate::report::printable;

/// The fields of a rule that one layer, or several merged, have set.
#[derive(Clone, Default)]
pub(super) struct Settings {
    pub(super) limit: Option<Policy>,
    pub(super) tiers: HashMap<String, Policy>,
    pub(super) subjects: HashMap<Fingerprint, Policy>,
    pub(super) mode: Option<Mode>,
    pub(super) on_store_failure: Option<OnStoreFailure>,
}

impl Settings {
    fn parse(name: &str, rule: &Rule) -> Result<Self, Error> {
        check_rule_name(name).map_err(|cause| Error::invalid(cause.to_string()))?;
        let parse = |text: &str, field: &str| {
            let invalid =
                |cause| format!("rule `{name}`{field}: invalid policy `{}`: {cause}", printable(text));
            text.parse::<Policy>().map_err(|cause| Error::invalid(invalid(cause)))
        };
        let mut settings =
            Self { mode: rule.mode, on_store_failure: rule.on_store_failure, ..Self::default() };
        settings.limit = rule.limit.as_deref().map(|text| parse(text, "")).transpose()?;
        for (tier, text) in &rule.tiers {
            settings.tiers.insert(tier.clone(), parse(text, &format!(", tier `{}`", printable(tier)))?);
        }
        for (subject, text) in &rule.subjects {
            let print = Fingerprint::of_text(format!("{name}:{subject}").as_bytes());
            settings.subjects.insert(print, parse(text, ", in `subjects`")?);
        }
        Ok(settings)
    }

    /// Replaces the fields, tiers and subjects that `above` names.
    pub(super) fn overlay(&mut self, above: &Self) {
        self.limit = above.limit.clone().or(self.limit.take());
        self.tiers.extend(above.tiers.clone());
        self.subjects.extend(above.subjects.clone());
        self.mode = above.mode.or(self.mode);
        self.on_store_failure = above.on_store_failure.or(self.on_store_failure);
    }
}

#[derive(Clone, Default)]
pub(crate) struct RuleSet(BTreeMap<String, Settings>);

impl RuleSet {
    /// Sets the fields that `rule` names. On an error nothing is changed.
    pub(crate) fn insert(&mut self, name: &str, rule: &Rule) -> Result<(), Error> {
        let settings = Settings::parse(name, rule)?;
        self.0.entry(name.to_owned()).or_default().overlay(&settings);
        Ok(())
    }

    pub(super) fn get(&self, name: &str) -> Option<&Settings> {
        self.0.get(name)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}
