//! `ratelimitctl peek`

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use ratelimit_core::{Error, ErrorKind, Explanation, Key, Mode, Policy, Reason};
use serde_json::{Value, json};

use crate::Report;
use crate::failure::Failure;
use crate::policies::ZooKeeperArgs;
use crate::table::Align::{Left, Right};
use crate::table::Table;
use crate::target::Target;
use crate::words::{number, wait};

const OTHER_COUNTS: &str = "\nThe key also has counts under limits that this policy lacks. \
    Check that the policy and --tier are the ones that the program uses.\n";

#[derive(Args)]
#[command(group(ArgGroup::new("policy").args(["limit", "file", "zookeeper"]).required(true).multiple(true)))]
pub struct Peek {
    #[command(flatten)]
    pub target: Target,
    /// The policy that the code gives the key's rule
    #[arg(long, value_name = "POLICY")]
    limit: Option<Policy>,
    /// The rule that --limit is for [default: the key up to its first colon]
    #[arg(long, requires = "limit")]
    rule: Option<String>,
    /// Read policies from this file, above --limit
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
    #[command(flatten)]
    servers: ZooKeeperArgs,
    /// The tier that the program names for this key
    #[arg(long)]
    tier: Option<String>,
}

pub struct Peeked(Explanation);

impl Peek {
    pub fn run(self) -> Result<Peeked, Failure> {
        let (text, mut builder) = (&self.target.key, self.target.builder());
        if let Some(policy) = self.limit {
            let rule = self.rule.as_deref().or(text.split(':').next()).unwrap_or_default();
            builder = builder.policy(rule, policy.to_string());
        }
        if let Some(path) = self.file {
            builder = builder.policy_file(path);
        }
        if let Some(group) = self.servers.source()? {
            builder = builder.source(group);
        }
        let limiter = builder.build()?;
        let explanation =
            limiter.explain(self.tier.iter().fold(Key::from(text), Key::tier)).map_err(failure)?;

        let rules = limiter.rules();
        let rule = rules.iter().find(|rule| rule.name() == explanation.rule);
        if let Some((tier, rule)) = self.tier.zip(rule)
            && !rule.settings().tiers().contains_key(&*tier)
        {
            let (rule, tier) = (rule.name().escape_debug(), tier.escape_debug());
            return Err(Failure::invalid(format!("rule `{rule}` has no tier `{tier}`")));
        }
        Ok(Peeked(explanation))
    }
}

/// The library's advice on a missing policy is for programmers, and names no option.
fn failure(error: Error) -> Failure {
    match error.kind() {
        ErrorKind::Misconfigured => Failure::invalid(
            "no rule with a policy matches the key; check its spelling, or give the code's policy with --limit"
                .to_owned(),
        ),
        _ => error.into(),
    }
}

/// A reason as scripts and as people read it.
fn describe(reason: Reason) -> (&'static str, &'static str) {
    match reason {
        Reason::Exceeded => ("exceeded", "a limit is used up"),
        Reason::LockedOut => ("locked_out", "the key is locked"),
        Reason::Blocked => ("blocked", "its policy is `blocked`, which a reset does not change"),
        _ => ("other", "no call can pass"),
    }
}

impl Report for Peeked {
    fn text(&self) -> String {
        let Explanation { rule, mode, policy, limits, refusal, retry_after, .. } = &self.0;
        let verdict = match (refusal.map(|reason| describe(reason).1), mode) {
            (None, _) => "A call would pass".to_owned(),
            (Some(cause), Mode::Shadow) => {
                format!("A call would pass, but only because of shadow mode: {cause}")
            }
            (Some(cause), Mode::Enforce) => format!("A call would be refused: {cause}"),
        };
        let retry = retry_after.map_or_else(String::new, |time| format!(" That ends in {}.", wait(time)));
        let mut text = format!("{verdict}.{retry}\nRule `{}`, policy `{policy}`\n", rule.escape_debug());

        let mut table = Table::new([("LIMIT", Left), ("USED", Right), ("LEFT", Right), ("FRESH IN", Right)]);
        for (limit, status) in policy.limits().iter().zip(limits) {
            let used = status.limit() - status.remaining();
            table.row([
                limit.to_string(),
                number(used),
                number(status.remaining()),
                wait(status.reset_after()),
            ]);
        }
        text.extend((!limits.is_empty()).then(|| format!("\n{}", table.render())));
        if self.0.has_other_counts {
            text.push_str(OTHER_COUNTS);
        }
        text
    }

    fn json(&self) -> Value {
        let Explanation { rule, mode, policy, limits, refusal, retry_after, has_other_counts, .. } = &self.0;
        let limits = policy.limits().iter().zip(limits).map(|(limit, status)| {
            json!({
                "limit": limit.to_string(),
                "capacity": status.limit(),
                "remaining": status.remaining(),
                "reset_after_seconds": status.reset_after().as_secs_f64(),
            })
        });
        json!({
            "rule": rule,
            "policy": policy.to_string(),
            "shadow": *mode == Mode::Shadow,
            "refusal": refusal.map(|reason| describe(reason).0),
            "retry_after_seconds": retry_after.map(|time| time.as_secs_f64()),
            "limits": Value::from_iter(limits),
            "has_other_counts": has_other_counts,
        })
    }
}
