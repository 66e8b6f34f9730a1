use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use foldhash::HashMap;
use ratelimit_policy::{Policy, check_rule_name};

use super::{Mode, OnStoreFailure, Rule};
use crate::Error;
use crate::key::{Fingerprint, client_text};
use crate::report::printable;

/// A rule's settings once they are parsed, from one layer or from all of them together.
///
/// Subjects are held only as hashes, so they cannot be read back.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct RuleSettings {
    pub(super) limit: Option<Policy>,
    pub(super) tiers: HashMap<String, Policy>,
    pub(super) subjects: HashMap<Fingerprint, Override>,
    pub(super) mode: Option<Mode>,
    pub(super) on_store_failure: Option<OnStoreFailure>,
}

/// One key's own policy.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Override {
    pub(super) policy: Policy,
    /// False for the key of the client that a subject names in another spelling.
    is_as_written: bool,
}

/// How keys spell the client that `subject` names, if it is an address or an IPv6 /64.
fn as_client(subject: &str) -> Option<String> {
    let address: IpAddr = match subject.strip_suffix("/64") {
        Some(network) => IpAddr::V6(network.parse().ok()?),
        None => subject.parse().ok()?,
    };
    Some(client_text(address))
}

impl RuleSettings {
    pub(super) fn parse(name: &str, rule: &Rule) -> Result<Self, Error> {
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
        let print = |subject: &str| Fingerprint::of_text(format!("{name}:{subject}").as_bytes());
        for (subject, text) in &rule.subjects {
            let policy = parse(text, ", in `subjects`")?;
            if let Some(client) = as_client(subject) {
                let implied = || Override { policy: policy.clone(), is_as_written: false };
                settings.subjects.entry(print(&client)).or_insert_with(implied);
            }
            settings.subjects.insert(print(subject), Override { policy, is_as_written: true });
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

    /// The base policy, if one is set.
    pub const fn limit(&self) -> Option<&Policy> {
        self.limit.as_ref()
    }

    /// Each tier's policy, by name.
    pub fn tiers(&self) -> BTreeMap<&str, &Policy> {
        self.tiers.iter().map(|(tier, policy)| (tier.as_str(), policy)).collect()
    }

    /// The policy of each subject that has its own, in no particular order.
    pub fn subject_policies(&self) -> impl Iterator<Item = &Policy> {
        self.subjects.values().filter(|own| own.is_as_written).map(|own| &own.policy)
    }

    /// Whether the rule refuses calls, if that is set.
    pub const fn mode(&self) -> Option<Mode> {
        self.mode
    }

    /// What the rule does while the shared store is not answering, if that is set.
    pub const fn on_store_failure(&self) -> Option<OnStoreFailure> {
        self.on_store_failure
    }
}

impl fmt::Debug for RuleSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RuleSettings")
            .field("limit", &self.limit)
            .field("tiers", &self.tiers())
            .field("subjects", &self.subject_policies().count())
            .field("mode", &self.mode)
            .field("on_store_failure", &self.on_store_failure)
            .finish()
    }
}
