//! The lowest layer: the `limit` of every attribute in the program.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ratelimit_policy::Policy;

use super::{Ledgers, Origin, Snapshot};
use crate::key::{Role, Site};
use crate::report::printable;

/// The attributes that give one rule a limit.
#[derive(Default)]
pub(super) struct Written(Vec<(&'static Site, Policy)>);

static WRITTEN: LazyLock<BTreeMap<&str, Written>> = LazyLock::new(|| {
    let mut rules = BTreeMap::<_, Written>::new();
    for &site in Site::all() {
        // The macro has parsed the same text with the same grammar.
        if let Role::Attribute { limit: Some(text), .. } = site.role
            && let Ok(policy) = text.parse()
        {
            rules.entry(site.prepared().head).or_default().0.push((site, policy));
        }
    }
    rules
});

impl Written {
    /// The policy, unless two attributes disagree.
    pub(super) fn agreed(&self) -> Option<Policy> {
        let (_, first) = self.0.first()?;
        self.0.iter().all(|(_, policy)| policy == first).then(|| first.clone())
    }

    /// The first of the attributes.
    pub(super) fn origin(&self) -> Option<Origin> {
        self.0.first().map(|(site, _)| Origin::Attribute { file: site.file, line: site.line })
    }
}

pub(super) fn rule_names<'a>() -> impl Iterator<Item = &'a str> {
    WRITTEN.keys().copied()
}

pub(super) fn written(rule: &str) -> Option<&'static Written> {
    WRITTEN.get(rule)
}

/// Says why `rule` has no policy, and what to do about it.
pub(crate) fn explain_missing(rule: &str, site: Option<&Site>) -> String {
    let place = |site: &Site| format!("{}:{}", site.file, site.line);
    if let Some(Written(limits)) = written(rule) {
        let limits: Vec<_> =
            limits.iter().map(|(site, policy)| format!("`{policy}` at {}", place(site))).collect();
        return format!(
            "rule `{rule}` has different limits: {}; make them agree, rename one rule, or give the limiter a policy for it",
            limits.join(", ")
        );
    }
    let rule = printable(rule);
    let at = site.map_or_else(String::new, |site| format!(" at {}", place(site)));
    let in_attribute = site.is_some_and(|site| matches!(site.role, Role::Attribute { .. }));
    let or_limit = if in_attribute { ", or add `limit = \"..\"` to the attribute" } else { "" };
    format!(
        "rule `{rule}`{at} has no policy; give the limiter one, as with `.policy(\"{rule}\", \"10/s\")`{or_limit}"
    )
}

/// One line for each fault among the attributes that use the default limiter.
pub(super) fn faults(snapshot: &Snapshot, ledgers: &Ledgers) -> Vec<String> {
    let uses_default = |site: &&&Site| matches!(site.role, Role::Attribute { own_limiter: false, .. });
    let mut faults: Vec<_> = (Site::all().iter().filter(uses_default))
        .filter_map(|&site| match snapshot.rule_of_site(site, ledgers) {
            Some(rule) if rule.policy.is_some() => None,
            Some(rule) => Some(explain_missing(&rule.name, Some(site))),
            None => Some(explain_missing(site.prepared().head, Some(site))),
        })
        .collect();
    faults.sort();
    faults.dedup();
    faults
}
