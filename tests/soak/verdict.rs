//! Holds a run against what `docs/redis.md` promises, and prints its figures.
//!
//! Between two restarts, Redis admits no more than a policy. Across every outage, a replica admits
//! no more than its share, and nothing under `refuse`. So neither is excused for the other's calls.

use crate::REPLICAS;
use crate::call::Call;
use crate::limits::{PERIOD_US, RULES, Rule};
use crate::replica::NEW_KEYS_A_SECOND;
use crate::run::{History, Report, Sample};
use crate::tally::{Counter, Span, fullest};

/// Returns what went wrong.
pub fn report(history: &History) -> Vec<String> {
    let mut faults = Vec::new();
    load(history, &mut faults);
    recovery(history, &mut faults);
    limits(history, &mut faults);
    memory(&history.samples, &mut faults);
    faults
}

fn load(history: &History, faults: &mut Vec<String>) {
    let total = |figure: fn(&Report) -> u64| history.replicas.iter().map(figure).sum::<u64>();
    let (new_keys, refused) = (total(|report| report.new_keys), total(|report| report.new_keys_refused));
    let restarts = history.lives_us.len() - 1;
    println!(
        "\n{} edits, {restarts} restarts, {} freezes; {} calls passed and {} were refused; {new_keys} new keys",
        history.edits.len() - 1,
        history.outages_us.len() - restarts,
        total(|report| report.calls.len() as u64),
        total(|report| report.refusals),
    );
    if refused > 0 {
        faults.push(format!("{refused} new keys were refused"));
    }
    if new_keys < history.samples.len() as u64 * REPLICAS as u64 * NEW_KEYS_A_SECOND / 2 {
        faults.push("the machine was too slow to bring half of the new keys".to_owned());
    }
}

/// Every replica must share its limits again after each outage, before the next.
fn recovery(History { replicas, outages_us, .. }: &History, faults: &mut Vec<String>) {
    let mut slowest_us = 0;
    for (number, outage) in outages_us.iter().enumerate() {
        let calm = outage.end..outages_us.get(number + 1).map_or(u64::MAX, |next| next.start);
        for Report { calls, .. } in replicas {
            match calls.iter().find(|call| !call.is_degraded && calm.contains(&call.answered_us)) {
                Some(call) => slowest_us = slowest_us.max(call.answered_us - outage.end),
                None => faults.push(format!("a replica did not go back to Redis after outage {number}")),
            }
        }
    }
    println!("Every replica that went back to Redis did so within {} ms", slowest_us / 1_000);
}

fn limits(History { replicas, edits, lives_us, .. }: &History, faults: &mut Vec<String>) {
    println!("\nThe fullest span of any counter, as passed/allowed:");
    println!("{:12}{:>12}{:>10}{:>16}{:>10}", "rule", "Redis calls", "fullest", "degraded calls", "fullest");
    for (position, rule) in RULES.into_iter().enumerate() {
        let calls = |report: &Report, is_degraded: bool| -> Vec<Call> {
            let is_wanted = |call: &Call| call.rule == position && call.is_degraded == is_degraded;
            report.calls.iter().copied().filter(is_wanted).collect()
        };
        let shared: Vec<_> = replicas.iter().flat_map(|report| calls(report, false)).collect();
        let degraded: Vec<_> = replicas.iter().map(|report| calls(report, true)).collect();
        let degraded_calls: usize = degraded.iter().map(Vec::len).sum();

        // A call that lasted from one Redis to the next could be either's, and is left out.
        let life = |call: &Call| lives_us.iter().position(|life| call.asked_us < life.end);
        let is_certain =
            |call: &Call| life(call) == lives_us.iter().rposition(|life| life.start <= call.answered_us);
        let on_redis = fullest((0..lives_us.len()).filter_map(|number| {
            let calls = shared.iter().copied().filter(|call| life(call) == Some(number) && is_certain(call));
            Counter { rule, edits, divisor: 1 }.fullest_span(calls.collect())
        }));
        let share = Counter { rule, edits, divisor: REPLICAS as u64 };
        let on_replicas = fullest(degraded.into_iter().filter_map(|calls| share.fullest_span(calls)));

        let name = rule.name();
        let show =
            |span: Option<Span>| span.map_or("-".into(), |span| format!("{}/{}", span.passed, span.allowed));
        println!(
            "{name:12}{:>12}{:>10}{degraded_calls:>16}{:>10}",
            shared.len(),
            show(on_redis),
            show(on_replicas)
        );
        for (counter, span) in [("Redis", on_redis), ("a replica", on_replicas)] {
            if let Some(Span { passed, allowed, from_us, to_us }) =
                span.filter(|span| span.passed > span.allowed)
            {
                faults.push(format!(
                    "{name}: {counter} passed {passed} of {allowed} from {from_us} to {to_us} µs"
                ));
            }
        }
        if on_redis.is_none_or(|span| span.fullness() < 0.6) {
            faults.push(format!("{name}: the load never came near the limit"));
        }
        if (degraded_calls == 0) != (rule == Rule::Strict) {
            faults
                .push(format!("{name}: {degraded_calls} degraded calls is not what `on_store_failure` says"));
        }
    }
}

fn memory(samples: &[Sample], faults: &mut Vec<String>) {
    let halves = <[_; 2]>::from(samples.split_at(samples.len() / 2));
    let peaks = |figure: &dyn Fn(&Sample) -> u64| halves.map(|half| half.iter().map(figure).max().unwrap());
    println!("\n{:24}{:>12}{:>13}", "Peak", "first half", "second half");
    let row = |name: &str, [first, second]: [u64; 2]| println!("{name:24}{first:>12}{second:>13}");
    for replica in 0..REPLICAS {
        let [first, second] = peaks(&|sample| sample.resident_kb[replica]);
        row(&format!("replica {replica}, resident kB"), [first, second]);
        if second > first + first / 5 {
            faults.push(format!("replica {replica} grew from {first} kB to {second} kB"));
        }
    }
    let keys = peaks(&|sample| sample.redis_keys);
    row("Redis, used kB", peaks(&|sample| sample.redis_kb));
    row("Redis, keys", keys);

    // Restarts would hide growth in Redis, so it is held to the keys that have yet to recover.
    // It removes expired keys lazily, hence the margin.
    let live_keys = REPLICAS as u64 * NEW_KEYS_A_SECOND * PERIOD_US / 1_000_000;
    if keys.iter().any(|&keys| keys > 3 * live_keys) {
        faults.push(format!("Redis held over three times the {live_keys} keys in use"));
    }
    if samples.iter().any(|sample| sample.redis_keys_without_ttl > 0) {
        faults.push("a key in Redis had no TTL".to_owned());
    }
}
