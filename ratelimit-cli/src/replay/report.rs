//! What a replay found.

use std::cmp::Reverse;

use jiff::Timestamp;
use ratelimit_policy::Limit;
use serde_json::{Value, json};

use super::chart;
use super::clients::Clients;
use super::order::HELD_CALLS;
use super::trial::{Trial, Trials};
use crate::Report;
use crate::table::Align::{Left, Right};
use crate::table::Table;
use crate::words::{counted, number, period};

pub struct Replayed {
    pub(super) trials: Trials,
    pub(super) clients: Clients,
    pub(super) unreadable: u64,
    pub(super) first_unreadable: Option<String>,
    pub(super) too_late: u64,
    pub(super) top: usize,
}

struct Refused<'a> {
    client: &'a str,
    calls: u64,
    refused: u64,
}

fn time(us: u64) -> String {
    Timestamp::from_microsecond(us as i64).unwrap_or(Timestamp::MAX).to_string()
}

fn share(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole as f64 {
        percent if part > 0 && percent < 0.1 => "<0.1%".to_owned(),
        percent => format!("{percent:.1}%"),
    }
}

fn nonzero(counts: &[u64]) -> u64 {
    counts.iter().filter(|&&count| count > 0).count() as u64
}

/// Whether a limit lets more through in a second than at one instant, which a log in whole seconds cannot show.
fn is_finer_than_a_second(limit: &Limit) -> bool {
    let period_us = u128::from(limit.period_us());
    period_us > 0 && u128::from(limit.count()) * 1_000_000 > u128::from(limit.capacity()) * period_us
}

impl Replayed {
    fn most_refused(&self, trial: &Trial) -> Vec<Refused<'_>> {
        let mut clients: Vec<_> = (self.clients.names.iter().zip(&self.trials.calls).zip(&trial.refused))
            .filter(|&(_, &refused)| refused > 0)
            .map(|((client, &calls), &refused)| Refused { client, calls, refused })
            .collect();
        clients.sort_unstable_by_key(|client| (Reverse(client.refused), client.client));
        clients.truncate(self.top);
        clients
    }

    fn warnings(&self) -> Vec<String> {
        let unreadable = (self.first_unreadable.iter()).map(|first| {
            format!(
                "Left out {} that cannot be read; the first is {first}.",
                counted(self.unreadable, "line")
            )
        });
        let too_late = (self.too_late > 0).then(|| {
            format!(
                "Left out {} over {} lines out of order.",
                counted(self.too_late, "call"),
                number(HELD_CALLS as u64)
            )
        });
        let too_fine = (self.trials.all.iter())
            .filter(|trial| trial.policy.limits().iter().any(is_finer_than_a_second))
            .map(|trial| {
                format!(
                    "`{}` refills within a second; a log in whole seconds overstates its refusals.",
                    trial.policy
                )
            });
        unreadable.chain(too_late).chain(too_fine).collect()
    }

    fn chart(&self, title: &str, series: usize, scale: u64) -> String {
        let timeline = &self.trials.timeline;
        let totals = timeline.series(series);
        let (peak, end_us) =
            (totals.iter().max().unwrap_or(&0), timeline.start_us + totals.len() as u64 * timeline.step_us);
        let (bars, ends) =
            (chart::bars(&totals, scale), chart::ends(totals.len(), &time(timeline.start_us), &time(end_us)));
        format!("\n{title} per {}, peak {}\n{bars}{ends}", period(timeline.step_us), number(*peak))
    }
}

impl Report for Replayed {
    fn text(&self) -> String {
        let Trials { all, calls, timeline, first_us, now_us, .. } = &self.trials;
        let (total, clients) = (calls.iter().sum(), nonzero(calls));
        let (first, last) = (time(first_us.unwrap_or(0)), time(*now_us));
        let mut text =
            format!("{} from {}, {first} to {last}\n", counted(total, "call"), counted(clients, "client"));
        text.extend(self.warnings().into_iter().map(|warning| warning + "\n"));

        let mut summary = Table::new([
            ("POLICY", Left),
            ("CALLS REFUSED", Right),
            ("", Right),
            ("CLIENTS REFUSED", Right),
            ("", Right),
        ]);
        for Trial { policy, refused, .. } in all {
            let (sum, hit) = (refused.iter().sum(), nonzero(refused));
            summary.row([
                policy.to_string(),
                number(sum),
                share(sum, total),
                number(hit),
                share(hit, clients),
            ]);
        }
        let peak = |series| timeline.series(series).into_iter().max().unwrap_or(0);
        text += &format!("\n{}{}", summary.render(), self.chart("Calls", 0, peak(0)));

        let scale = (1..=all.len()).map(peak).max().unwrap_or(0);
        for (series, trial) in (1..).zip(all).filter(|(_, trial)| !trial.refused.is_empty()) {
            text += &self.chart(&format!("`{}`: refusals", trial.policy), series, scale);
            let mut table = Table::new([("CLIENT", Left), ("CALLS", Right), ("REFUSED", Right), ("", Right)]);
            for Refused { client, calls, refused } in self.most_refused(trial) {
                table.row([client.to_owned(), number(calls), number(refused), share(refused, calls)]);
            }
            text.extend((self.top > 0).then(|| format!("\n{}", table.render())));
        }
        text
    }

    fn json(&self) -> Value {
        let Trials { all, calls, timeline, first_us, now_us, .. } = &self.trials;
        let client = |Refused { client, calls, refused }| json!({ "client": client, "calls": calls, "refused": refused });
        let policy = |(series, trial): (usize, &Trial)| {
            json!({
                "policy": trial.policy.to_string(),
                "refused": trial.refused.iter().sum::<u64>(),
                "clients_refused": nonzero(&trial.refused),
                "top": Value::from_iter(self.most_refused(trial).into_iter().map(client)),
                "refused_per_step": timeline.series(series),
            })
        };
        json!({
            "calls": calls.iter().sum::<u64>(),
            "clients": nonzero(calls),
            "first": first_us.map(time),
            "last": time(*now_us),
            "unreadable": self.unreadable,
            "too_late": self.too_late,
            "warnings": self.warnings(),
            "timeline": { "start": time(timeline.start_us), "step_seconds": timeline.step_us / 1_000_000, "calls_per_step": timeline.series(0) },
            "policies": Value::from_iter((1..).zip(all).map(policy)),
        })
    }
}
