//! Finds the span of time in which the calls that one counter passed came nearest to its limit.

use crate::call::Call;
use crate::limits::{PERIOD_US, Rule};

/// An edit applies within a second. This allows a starved process as much again.
const EDIT_LAG_US: u64 = 2_000_000;

/// How far a replica's own clock may be from the wall clock over one span.
const CLOCK_ERROR_US: u64 = 500;

const LONGEST_SPAN_US: u64 = 3 * PERIOD_US;

/// What passed in one span, and the most that should have.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub passed: u64,
    pub allowed: u64,
    pub from_us: u64,
    pub to_us: u64,
}

impl Span {
    pub fn fullness(&self) -> f64 {
        self.passed as f64 / self.allowed as f64
    }
}

pub fn fullest(spans: impl IntoIterator<Item = Span>) -> Option<Span> {
    spans.into_iter().max_by(|one, other| one.fullness().total_cmp(&other.fullness()))
}

/// A count of one key: Redis's between two restarts, or a replica's own.
pub struct Counter<'a> {
    pub rule: Rule,
    /// When each count was written.
    pub edits: &'a [(u64, u64)],
    /// It enforces the policy divided by this, rounded up.
    pub divisor: u64,
}

impl Counter<'_> {
    pub fn fullest_span(&self, mut calls: Vec<Call>) -> Option<Span> {
        calls.sort_by_key(|call| call.answered_us);
        fullest((0..calls.len()).filter_map(|last| {
            let to_us = calls[last].answered_us;
            let recent = calls[..=last].iter().rev();
            let recent = recent.take_while(|call| call.answered_us + LONGEST_SPAN_US > to_us);
            let is_slot = self.rule == Rule::Concurrent;
            let (mut passed, mut from_us) = (0, to_us);
            fullest(recent.filter(|call| !is_slot || call.ended_us > to_us).map(|call| {
                passed += if is_slot { 1 } else { call.cost };
                from_us = from_us.min(call.asked_us);
                self.span(passed, from_us - CLOCK_ERROR_US, to_us + CLOCK_ERROR_US)
            }))
        }))
    }

    /// Holds `passed` against the highest count that any replica may have had in the span.
    fn span(&self, passed: u64, from_us: u64, to_us: u64) -> Span {
        let written_by = |us: u64| self.edits.partition_point(|&(written_us, _)| written_us <= us).max(1);
        let in_force = &self.edits[written_by(from_us.saturating_sub(EDIT_LAG_US)) - 1..written_by(to_us)];
        let highest = in_force.iter().map(|&(_, count)| self.rule.count(count)).max().unwrap();
        let allowed = self.rule.allowance(highest.div_ceil(self.divisor), from_us, to_us);
        Span { passed, allowed, from_us, to_us }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Passed and allowed in the fullest span of calls, each a time in ms and a cost, that last a second.
    /// The count is 50, and from 20 s on 25.
    fn tally(rule: Rule, divisor: u64, calls: &[(u64, u64)]) -> (u64, u64) {
        let call = |&(ms, cost): &(u64, u64)| {
            let us = ms * 1_000;
            Call { cost, asked_us: us, answered_us: us, ended_us: us + 1_000_000, ..Call::default() }
        };
        let counter = Counter { rule, edits: &[(0, 50), (20_000_000, 25)], divisor };
        let span = counter.fullest_span(calls.iter().map(call).collect()).unwrap();
        (span.passed, span.allowed)
    }

    #[test]
    fn one_unit_too_many_is_found_under_each_rule() {
        assert_eq!(tally(Rule::Sliding, 1, &[(1_000, 50), (2_990, 1)]), (51, 50));
        assert_eq!(tally(Rule::Bucket, 1, &[(1_000, 50), (2_000, 26)]), (76, 75));
        assert_eq!(tally(Rule::Fixed, 1, &[(2_010, 50), (3_990, 1)]), (51, 50));
        assert_eq!(tally(Rule::Stepped, 1, &[(1_000, 50), (2_000, 50), (2_990, 1)]), (101, 100));
        assert_eq!(tally(Rule::Concurrent, 1, &[(1_000, 1), (1_500, 1), (1_990, 1)]), (3, 2));
    }

    #[test]
    fn calls_that_keep_to_the_limit_fill_it_exactly() {
        for (rule, calls) in [
            (Rule::Sliding, &[(1_000, 50), (3_000, 50)][..]),
            (Rule::Fixed, &[(1_990, 50), (2_010, 50)]),
            (Rule::Concurrent, &[(1_000, 1), (1_500, 1), (2_010, 1)]),
        ] {
            let (passed, allowed) = tally(rule, 1, calls);
            assert_eq!(passed, allowed, "{rule:?}");
        }
    }

    #[test]
    fn a_lowered_count_binds_once_it_has_had_time_to_apply() {
        assert_eq!(tally(Rule::Sliding, 1, &[(21_000, 50)]), (50, 50));
        assert_eq!(tally(Rule::Sliding, 1, &[(23_000, 50)]), (50, 25));
    }

    #[test]
    fn a_replica_is_held_to_its_share() {
        assert_eq!(tally(Rule::Sliding, 3, &[(1_000, 18)]), (18, 17));
    }
}
