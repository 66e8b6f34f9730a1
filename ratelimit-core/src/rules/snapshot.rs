//! The rules in force at one moment. A snapshot never changes.

use std::sync::Arc;

use foldhash::HashMap;
use ratelimit_policy::Policy;

use super::rule_set::Settings;
use super::{Ledgers, Mode, OnStoreFailure};
use crate::key::{Fingerprint, KeyRef, Site};
use crate::report::Reporter;

/// One rule, with every layer merged.
pub(crate) struct ActiveRule {
    pub(crate) name: Arc<String>,
    /// [`Fingerprint::of_head`] of what the rule's keys start with.
    pub(crate) print: Fingerprint,
    pub(crate) ledger: usize,
    /// `None` if attributes disagree and nothing settles it.
    pub(crate) policy: Option<Policy>,
    tiers: HashMap<String, Policy>,
    subjects: HashMap<Fingerprint, Policy>,
    mode: Mode,
    pub(crate) on_store_failure: OnStoreFailure,
}

impl ActiveRule {
    pub(super) fn new(name: &str, settings: Settings, ledgers: &Ledgers) -> Self {
        let name = Arc::new(name.to_owned());
        Self {
            print: Fingerprint::of_head(&name),
            ledger: ledgers.open(&name),
            name,
            policy: settings.limit,
            tiers: settings.tiers,
            subjects: settings.subjects,
            mode: settings.mode.unwrap_or_default(),
            on_store_failure: settings.on_store_failure.unwrap_or_default(),
        }
    }

    /// Stands in for a rule for `consume_token`, whose callers bring their own policy.
    ///
    /// Its name starts with a colon, as no real rule's may.
    pub(crate) fn for_loose_buckets(ledgers: &Ledgers) -> Self {
        Self::new(":consume_token", Settings::default(), ledgers)
    }

    #[inline(always)]
    pub(crate) fn is_shadow(&self) -> bool {
        self.mode == Mode::Shadow
    }

    /// The subject's own policy, else the tier's, else the base policy.
    #[inline(always)]
    pub(crate) fn policy_for(
        &self,
        print: Fingerprint,
        tier: Option<&str>,
        reporter: &Reporter,
    ) -> Option<&Policy> {
        let base = self.policy.as_ref()?;
        if tier.is_none() && self.subjects.is_empty() {
            return Some(base);
        }
        Some(self.override_for(print, tier, reporter).unwrap_or(base))
    }

    #[inline(never)]
    fn override_for(&self, print: Fingerprint, tier: Option<&str>, reporter: &Reporter) -> Option<&Policy> {
        self.subjects.get(&print).or_else(|| {
            let tier = tier?;
            let policy = self.tiers.get(tier);
            if policy.is_none() {
                reporter.unknown_tier(&self.name, tier);
            }
            policy
        })
    }
}

/// A leading run of some rule's colon-separated parts.
#[derive(Clone, Default)]
struct Prefix {
    rule: Option<Arc<ActiveRule>>,
    /// How many rules have longer names that start with this.
    longer: usize,
}

#[derive(Default)]
pub(crate) struct Snapshot {
    pub(super) version: u64,
    prefixes: HashMap<Box<[u8]>, Prefix>,
    /// The rule of each of [`Site::all`].
    sites: Box<[Option<Arc<ActiveRule>>]>,
}

/// Each leading run of whole parts, shortest first and `text` itself last.
#[inline(always)]
fn runs(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..=text.len()).filter(|&end| matches!(text.get(end), None | Some(b':'))).map(|end| &text[..end])
}

impl Snapshot {
    /// This snapshot with some rules replaced or, where `None`, removed.
    pub(super) fn updated<'a>(
        &self,
        version: u64,
        changes: impl Iterator<Item = (&'a str, Option<ActiveRule>)>,
    ) -> Self {
        let mut next = Self { version, prefixes: self.prefixes.clone(), sites: Box::default() };
        for (name, rule) in changes {
            let is_present = usize::from(rule.is_some());
            let own = next.prefixes.entry(name.as_bytes().into()).or_default();
            let was_present = usize::from(std::mem::replace(&mut own.rule, rule.map(Arc::new)).is_some());
            for run in runs(name.as_bytes()).filter(|run| run.len() < name.len()) {
                let prefix = next.prefixes.entry(run.into()).or_default();
                prefix.longer = prefix.longer + is_present - was_present;
            }
        }
        next.prefixes.retain(|_, prefix| prefix.rule.is_some() || prefix.longer > 0);
        next.sites = Site::all().iter().map(|site| next.search_for_site(site).cloned()).collect();
        next
    }

    #[inline(always)]
    pub(crate) fn rule_of(&self, key: KeyRef<'_>) -> Option<&ActiveRule> {
        match key {
            KeyRef::Values(site, _) | KeyRef::Tail(site, _) => self.rule_of_site(site),
            KeyRef::Plain(text) => self.longest_run(text).map(Arc::as_ref),
        }
    }

    #[inline(always)]
    pub(super) fn rule_of_site(&self, site: &Site) -> Option<&ActiveRule> {
        match self.sites.get(site.prepared().index) {
            Some(rule) => rule.as_deref(),
            None => self.search_for_site(site).map(Arc::as_ref),
        }
    }

    #[cold]
    fn search_for_site(&self, site: &Site) -> Option<&Arc<ActiveRule>> {
        let head = site.prepared().head;
        self.longest_run(head.as_bytes()).filter(|rule| !site.is_keyless() || *rule.name == head)
    }

    /// The rule with the longest name that `text` starts with.
    fn longest_run(&self, text: &[u8]) -> Option<&Arc<ActiveRule>> {
        let mut longest = None;
        for prefix in runs(text).map_while(|run| self.prefixes.get(run)) {
            longest = prefix.rule.as_ref().or(longest);
            if prefix.longer == 0 {
                break;
            }
        }
        longest
    }
}
