//! The layers of settings above the attributes, and how they merge.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::active::MergedRule;
use super::attributes::{self, Written};
use super::{Ledgers, Origin, Rule, RuleSet, RuleSettings, Snapshot};
use crate::Error;

pub(super) struct Layers {
    /// Lowest priority first: the builder's, each source's, then `set_policy`'s.
    sets: Vec<(Origin, RuleSet)>,
    /// The last settings of each rule in use that an edit left with no policy.
    kept: BTreeMap<String, Arc<MergedRule>>,
    /// The rules that have changed since `snapshot` was made.
    changed: BTreeSet<String>,
    snapshot: Arc<Snapshot>,
    /// Replaced snapshots that a thread may still hold, so that a reload frees them and no call does.
    retired: Vec<Arc<Snapshot>>,
}

/// What replacing a source's layer did.
#[derive(Default)]
pub(crate) struct Reload {
    /// The rules that the source added, altered or removed.
    pub(crate) changed: Vec<String>,
    /// Those that would have been left with no policy, and keep their last.
    pub(crate) kept: Vec<String>,
}

impl Layers {
    pub(super) fn new(built: RuleSet) -> Self {
        Self {
            changed: attributes::rule_names().chain(built.names()).map(str::to_owned).collect(),
            sets: vec![(Origin::Builder, built), (Origin::SetPolicy, RuleSet::new())],
            kept: BTreeMap::new(),
            snapshot: Arc::default(),
            retired: Vec::new(),
        }
    }

    fn top(&self) -> usize {
        self.sets.len() - 1
    }

    pub(super) fn add_source(&mut self, name: &str) -> usize {
        let layer = self.top();
        self.sets.insert(layer, (Origin::Source(name.into()), RuleSet::new()));
        layer
    }

    pub(super) fn set(&mut self, name: &str, rule: &Rule) -> Result<(), Error> {
        let top = self.top();
        self.sets[top].1.insert(name, rule)?;
        self.changed.insert(name.to_owned());
        Ok(())
    }

    /// The snapshot of this version, which is merged now unless it has been.
    pub(super) fn snapshot(&mut self, version: u64, ledgers: &Ledgers) -> Arc<Snapshot> {
        if self.snapshot.version != version {
            let changed = std::mem::take(&mut self.changed);
            self.snapshot = Arc::new(self.remerge(&self.snapshot, &changed, version, ledgers));
        }
        Arc::clone(&self.snapshot)
    }

    /// Replaces one layer and, if that changes any rule, makes the snapshot of `version`.
    pub(super) fn replace(
        &mut self,
        layer: usize,
        rules: RuleSet,
        version: u64,
        ledgers: &Ledgers,
    ) -> Reload {
        let old = std::mem::replace(&mut self.sets[layer].1, rules);
        let new = &self.sets[layer].1;
        let altered =
            new.iter().filter(|&(name, settings)| old.get(name) != Some(settings)).map(|(name, _)| name);
        let removed = old.names().filter(|name| new.get(name).is_none());
        let changed: Vec<_> = altered.chain(removed).map(str::to_owned).collect();
        if changed.is_empty() {
            return Reload::default();
        }

        // Rules kept before are judged afresh, since this edit may give their keys a policy.
        let was_kept = std::mem::take(&mut self.kept);
        let stale = std::mem::take(&mut self.changed);
        let names = changed.iter().chain(&stale).chain(was_kept.keys());
        let mut next = self.remerge(&self.snapshot, names, version, ledgers);
        let stranded = self.snapshot.stranded_by(&next, ledgers);
        if !stranded.is_empty() {
            self.kept = stranded.into_iter().map(|rule| (String::clone(&rule.name), rule)).collect();
            next = self.remerge(&next, self.kept.keys(), version, ledgers);
        }

        self.retired.retain(|snapshot| Arc::strong_count(snapshot) > 1);
        self.retired.push(std::mem::replace(&mut self.snapshot, Arc::new(next)));
        let kept = self.kept.keys().filter(|name| !was_kept.contains_key(*name)).cloned().collect();
        Reload { changed, kept }
    }

    fn remerge<'a>(
        &self,
        base: &Snapshot,
        names: impl IntoIterator<Item = &'a String>,
        version: u64,
        ledgers: &Ledgers,
    ) -> Snapshot {
        base.updated(version, names.into_iter().map(|name| (name.as_str(), self.merge(name))), ledgers)
    }

    /// The rule as every layer together has it; `None` if none gives it a policy.
    fn merge(&self, name: &str) -> Option<Arc<MergedRule>> {
        let written = attributes::written(name);
        let mut settings = match self.kept.get(name) {
            Some(last) if self.origin(name) == Some(Origin::Kept) => last.settings.clone(),
            _ => RuleSettings { limit: written.and_then(Written::agreed), ..RuleSettings::default() },
        };
        self.naming(name).for_each(|(_, layer)| settings.overlay(layer));
        (settings.limit.is_some() || written.is_some()).then(|| MergedRule::new(name, settings))
    }

    /// The layers that set anything of a rule, lowest first.
    pub(super) fn naming(&self, name: &str) -> impl DoubleEndedIterator<Item = (&Origin, &RuleSettings)> {
        self.sets.iter().filter_map(move |(origin, set)| Some((origin, set.get(name)?)))
    }

    /// Where a rule's base policy comes from.
    pub(super) fn origin(&self, name: &str) -> Option<Origin> {
        let highest = self.naming(name).rfind(|(_, layer)| layer.limit.is_some());
        (highest.map(|(origin, _)| origin.clone()))
            .or_else(|| attributes::written(name).filter(|written| written.agreed().is_some())?.origin())
            .or_else(|| self.kept.contains_key(name).then_some(Origin::Kept))
    }
}
