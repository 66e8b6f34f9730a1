//! `ratelimitctl check`

mod meaning;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use ratelimit_core::{Mode, OnStoreFailure, Policy, PolicyFile, PolicySource, RuleSet, RuleSettings};
use serde_json::{Value, json};

use self::meaning::{meanings, worst_burst};
use crate::Report;
use crate::failure::Failure;
use crate::policies::ZooKeeperArgs;
use crate::table::Align::{Left, Right};
use crate::table::Table;
use crate::words::{counted, number};

#[derive(Args)]
pub struct Check {
    /// The policy file
    #[arg(required_unless_present = "zookeeper", conflicts_with = "zookeeper")]
    file: Option<PathBuf>,
    #[command(flatten)]
    servers: ZooKeeperArgs,
}

pub struct Checked(RuleSet);

impl Check {
    pub fn run(self) -> Result<Checked, Failure> {
        Ok(Checked(match self.servers.source()? {
            Some(mut group) => group.load()?,
            None => PolicyFile::new(self.file.unwrap_or_default()).load()?,
        }))
    }
}

/// Each policy that subjects have, with how many have it. Their names may be secrets.
fn subject_counts(settings: &RuleSettings) -> impl Iterator<Item = (&Policy, u64)> {
    let mut counts = BTreeMap::new();
    for policy in settings.subject_policies() {
        counts.entry(policy.to_string()).or_insert((policy, 0)).1 += 1;
    }
    counts.into_values()
}

/// A setting as a file writes it, and its meaning.
type Setting = (&'static str, &'static str);

fn mode(settings: &RuleSettings) -> Option<Setting> {
    Some(match settings.mode()? {
        Mode::Enforce => ("enforce", "calls over the limit are refused"),
        Mode::Shadow => ("shadow", "calls are counted, and none is refused"),
    })
}

fn on_store_failure(settings: &RuleSettings) -> Option<Setting> {
    Some(match settings.on_store_failure()? {
        OnStoreFailure::Local => ("local", "each process enforces its share"),
        OnStoreFailure::Refuse => ("refuse", "every call is refused"),
        OnStoreFailure::Allow => ("allow", "every call passes"),
    })
}

/// The rows of one rule, without its name.
fn rows(settings: &RuleSettings) -> Vec<[String; 4]> {
    let base = settings.limit().map(|policy| ("any key".to_owned(), policy));
    let tiers =
        settings.tiers().into_iter().map(|(tier, policy)| (format!("tier {}", tier.escape_debug()), policy));
    let subjects = subject_counts(settings).map(|(policy, count)| (counted(count, "subject"), policy));

    let mut rows = Vec::new();
    if base.is_none() {
        rows.push(
            ["any key", "-", "", "not set here; it must come from the code or another source"]
                .map(String::from),
        );
    }
    for (mut whom, policy) in base.into_iter().chain(tiers).chain(subjects) {
        let mut burst = worst_burst(policy).map_or_else(|| "any".to_owned(), number);
        for (limit, meaning) in meanings(policy) {
            rows.push([std::mem::take(&mut whom), limit, std::mem::take(&mut burst), meaning]);
        }
    }
    for (title, setting) in [("mode", mode(settings)), ("store failure", on_store_failure(settings))] {
        rows.extend(setting.map(|(word, meaning)| [title, word, "", meaning].map(String::from)));
    }
    rows
}

fn policy_json(policy: &Policy) -> Value {
    let meanings: Vec<_> = meanings(policy).into_iter().map(|(_, meaning)| meaning).collect();
    json!({ "policy": policy.to_string(), "meaning": meanings.join("; "), "worst_burst": worst_burst(policy) })
}

impl Report for Checked {
    fn text(&self) -> String {
        let mut table = Table::new([
            ("RULE", Left),
            ("FOR", Left),
            ("LIMIT", Left),
            ("WORST BURST", Right),
            ("MEANING", Left),
        ]);
        for (name, settings) in self.0.iter() {
            let mut name = name.escape_debug().to_string();
            for [whom, limit, burst, meaning] in rows(settings) {
                table.row([std::mem::take(&mut name), whom, limit, burst, meaning]);
            }
        }
        format!("{}\nValid: {}.\n", table.render(), counted(self.0.iter().len() as u64, "rule"))
    }

    fn json(&self) -> Value {
        let rule = |(name, settings): (&str, &RuleSettings)| {
            let tiers = settings.tiers().into_iter().map(|(tier, policy)| (tier, policy_json(policy)));
            let subjects = subject_counts(settings)
                .map(|(policy, count)| json!({ "count": count, "limit": policy_json(policy) }));
            json!({
                "name": name,
                "limit": settings.limit().map(policy_json),
                "tiers": Value::from_iter(tiers),
                "subjects": Value::from_iter(subjects),
                "mode": mode(settings).map(|(word, _)| word),
                "on_store_failure": on_store_failure(settings).map(|(word, _)| word),
            })
        };
        json!({ "rules": Value::from_iter(self.0.iter().map(rule)) })
    }
}
