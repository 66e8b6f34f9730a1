//! One rule with every layer merged, and the form in which calls use it.

use std::sync::{Arc, OnceLock};

use ratelimit_policy::Policy;

use super::{Ledgers, Mode, RuleSettings};
use crate::key::Fingerprint;
use crate::report::Reporter;
use crate::store::memory::Shape;

/// One rule, with every layer merged.
pub(super) struct MergedRule {
    pub(super) name: Arc<String>,
    pub(super) settings: RuleSettings,
}

impl MergedRule {
    pub(super) fn new(name: &str, settings: RuleSettings) -> Arc<Self> {
        Arc::new(Self { name: Arc::new(name.to_owned()), settings })
    }
}

/// A rule that a key has resolved to: its ledger, and what every call reads, side by side.
pub(crate) struct ActiveRule {
    pub(crate) name: Arc<String>,
    /// [`Fingerprint::of_head`] of what the rule's keys start with.
    pub(crate) print: Fingerprint,
    pub(crate) ledger: usize,
    /// `None` if attributes disagree and nothing settles it.
    pub(crate) policy: Option<Policy>,
    shape: OnceLock<Option<Shape>>,
    has_subjects: bool,
    mode: Mode,
    #[cfg(feature = "redis")]
    pub(crate) on_store_failure: super::OnStoreFailure,
    pub(super) merged: Arc<MergedRule>,
}

impl ActiveRule {
    pub(super) fn new(merged: &Arc<MergedRule>, ledgers: &Ledgers) -> Self {
        let MergedRule { name, settings } = &**merged;
        Self {
            name: Arc::clone(name),
            print: Fingerprint::of_head(name),
            ledger: ledgers.open(name),
            policy: settings.limit.clone(),
            shape: OnceLock::new(),
            has_subjects: !settings.subjects.is_empty(),
            mode: settings.mode.unwrap_or_default(),
            #[cfg(feature = "redis")]
            on_store_failure: settings.on_store_failure.unwrap_or_default(),
            merged: Arc::clone(merged),
        }
    }

    /// Stands in for a rule for `consume_token`, whose callers bring their own policy.
    ///
    /// Its name starts with a colon, as no real rule's may.
    pub(crate) fn for_loose_buckets(ledgers: &Ledgers) -> Self {
        Self::new(&MergedRule::new(":consume_token", RuleSettings::default()), ledgers)
    }

    #[cfg(feature = "redis")]
    pub(crate) fn is_loose(&self) -> bool {
        self.name.starts_with(':')
    }

    #[inline(always)]
    pub(crate) fn is_shadow(&self) -> bool {
        self.mode == Mode::Shadow
    }

    /// That of the base policy.
    #[inline(always)]
    pub(crate) fn shape(&self) -> Option<Shape> {
        *self.shape.get_or_init(|| Shape::of(self.policy.as_ref()?))
    }

    pub(crate) fn overridden_subjects(&self) -> impl Iterator<Item = Fingerprint> {
        self.merged.settings.subjects.keys().copied()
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
        if tier.is_none() && !self.has_subjects {
            return Some(base);
        }
        Some(self.override_for(print, tier, reporter).unwrap_or(base))
    }

    #[inline(never)]
    fn override_for(&self, print: Fingerprint, tier: Option<&str>, reporter: &Reporter) -> Option<&Policy> {
        self.merged.settings.subjects.get(&print).map(|own| &own.policy).or_else(|| {
            let tier = tier?;
            let policy = self.merged.settings.tiers.get(tier);
            if policy.is_none() {
                reporter.unknown_tier(&self.name, tier);
            }
            policy
        })
    }
}
