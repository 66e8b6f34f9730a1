//! The rules in force at one moment. What a snapshot answers never changes.

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};

use super::Ledgers;
use super::active::{ActiveRule, MergedRule};
use crate::key::{KeyRef, Site};

/// A leading run of some rule's colon-separated parts.
#[derive(Clone, Default)]
struct Prefix {
    rule: Option<Arc<MergedRule>>,
    /// Made from `rule` when the first plain-text key resolves to it.
    active: OnceLock<Arc<ActiveRule>>,
    /// How many rules have longer names that start with this.
    longer: usize,
}

impl Prefix {
    #[inline(always)]
    fn active(&self, ledgers: &Ledgers) -> Option<&ActiveRule> {
        self.active.get().map(Arc::as_ref).or_else(|| self.activate(ledgers))
    }

    #[cold]
    fn activate(&self, ledgers: &Ledgers) -> Option<&ActiveRule> {
        let rule = self.rule.as_ref()?;
        ledgers.note_called(&rule.name);
        Some(self.active.get_or_init(|| Arc::new(ActiveRule::new(rule, ledgers))))
    }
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
        changes: impl Iterator<Item = (&'a str, Option<Arc<MergedRule>>)>,
        ledgers: &Ledgers,
    ) -> Self {
        let mut next = Self { version, prefixes: self.prefixes.clone(), sites: Box::default() };
        for (name, rule) in changes {
            let is_present = usize::from(rule.is_some());
            let own = next.prefixes.entry(name.as_bytes().into()).or_default();
            let was_present = usize::from(std::mem::replace(&mut own.rule, rule).is_some());
            own.active.take();
            for run in runs(name.as_bytes()).filter(|run| run.len() < name.len()) {
                let prefix = next.prefixes.entry(run.into()).or_default();
                prefix.longer = prefix.longer + is_present - was_present;
            }
        }
        next.prefixes.retain(|_, prefix| prefix.rule.is_some() || prefix.longer > 0);
        let bind =
            |site| Some(Arc::new(ActiveRule::new(next.search_for_site(site)?.rule.as_ref()?, ledgers)));
        next.sites = Site::all().iter().copied().map(bind).collect();
        next
    }

    #[inline(always)]
    pub(crate) fn rule_of(&self, key: KeyRef<'_>, ledgers: &Ledgers) -> Option<&ActiveRule> {
        match key {
            KeyRef::Values(site, _) | KeyRef::Tail(site, _) => self.rule_of_site(site, ledgers),
            KeyRef::Plain(text) => self.longest_run(text)?.active(ledgers),
        }
    }

    #[inline(always)]
    pub(super) fn rule_of_site(&self, site: &Site, ledgers: &Ledgers) -> Option<&ActiveRule> {
        match self.sites.get(site.prepared().index) {
            Some(rule) => rule.as_deref(),
            None => self.search_for_site(site)?.activate(ledgers),
        }
    }

    #[cold]
    fn search_for_site(&self, site: &Site) -> Option<&Prefix> {
        let head = site.prepared().head.as_bytes();
        if site.is_keyless() { self.prefixes.get(head) } else { self.longest_run(head) }
    }

    /// The prefix of the rule with the longest name that `text` starts with.
    fn longest_run(&self, text: &[u8]) -> Option<&Prefix> {
        let mut longest = None;
        for prefix in runs(text).map_while(|run| self.prefixes.get(run)) {
            longest = prefix.rule.as_ref().map_or(longest, |_| Some(prefix));
            if prefix.longer == 0 {
                break;
            }
        }
        longest
    }

    pub(super) fn rules(&self) -> impl Iterator<Item = &Arc<MergedRule>> {
        self.prefixes.values().filter_map(|prefix| prefix.rule.as_ref())
    }

    /// Says of a rule whether a site binds to it or a plain-text key has resolved to it.
    pub(super) fn usage(&self, ledgers: &Ledgers) -> impl Fn(&str) -> bool {
        let bound: HashSet<_> = self.sites.iter().flatten().map(|rule| rule.name.as_str()).collect();
        move |rule| bound.contains(rule) || ledgers.was_called(rule)
    }

    /// The rules in use whose keys have a policy here, and would have none under `next`.
    pub(super) fn stranded_by(&self, next: &Self, ledgers: &Ledgers) -> Vec<Arc<MergedRule>> {
        let by_sites = (self.sites.iter().zip(&next.sites))
            .filter(|(_, next)| next.as_ref().is_none_or(|rule| rule.policy.is_none()))
            .filter_map(|(rule, _)| Some(&rule.as_ref()?.merged));
        let by_text = self.rules().filter(|rule| {
            let heir = next.longest_run(rule.name.as_bytes()).and_then(|prefix| prefix.rule.as_ref());
            heir.is_none_or(|heir| heir.settings.limit.is_none()) && ledgers.was_called(&rule.name)
        });
        by_sites.chain(by_text).filter(|rule| rule.settings.limit.is_some()).cloned().collect()
    }
}
