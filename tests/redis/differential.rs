//! The Lua scripts and the Rust algorithms give the same answers, to the microsecond.

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use fastrand::Rng;
use ratelimit_core::{Key, Limiter, LimiterBuilder, ManualClock, Mode, Permit, Rule};
use ratelimit_workspace::{RedisCluster, RedisServer, scenarios};

fn apart(url: &str) -> LimiterBuilder {
    Limiter::builder().redis(ratelimit_workspace::apart(url))
}

#[test]
fn the_scenario_table_holds_on_one_server() {
    let server = RedisServer::start();
    scenarios::run_all(|| apart(&server.url()));
}

#[test]
fn the_scenario_table_holds_on_a_cluster() {
    let cluster = RedisCluster::start();
    scenarios::run_all(|| apart(&cluster.url()));
}

const COUNTS: [u64; 10] = [1, 2, 3, 7, 100, 101, 6_007, 999_999_937, 999_999_999_989, 1_000_000_000_000];
const PERIODS_MS: [u64; 9] =
    [1, 7, 1_000, 60_000, 86_400_000, 604_800_000, 2_591_999_999, 31_622_399_999, 31_622_400_000];

fn pick<T: Copy>(rng: &mut Rng, from: &[T]) -> T {
    from[rng.usize(..from.len())]
}

/// A policy of one to three limits with periods from `periods`, so that states pair up.
fn policy(rng: &mut Rng, periods: &[u64]) -> String {
    let limit = |rng: &mut Rng| {
        let (count, size) = (pick(rng, &COUNTS), pick(rng, &COUNTS));
        let rate = format!("{count}{}/{}ms", pick(rng, &["", "", " calls"]), pick(rng, periods));
        match rng.u8(..9) {
            0 | 1 => rate,
            2 | 3 => format!("{rate} burst {size}"),
            4 => format!("{rate} burst {size} stepped"),
            5 => format!("{rate} fixed"),
            6 => format!("{count}/month fixed"),
            7 => format!("{rate} lockout {}", pick(rng, &["1ms", "90s", "36525day"])),
            _ => format!("{} concurrent", rng.u8(1..4)),
        }
    };
    loop {
        let text = (0..pick(rng, &[1, 1, 1, 2, 3])).map(|_| limit(rng)).collect::<Vec<_>>().join("; ");
        if Limiter::builder().policy("r", &text).build().is_ok() {
            return text;
        }
    }
}

fn amount(rng: &mut Rng, capacity: u64) -> u64 {
    let capacity = capacity.min(1 << 40);
    let part = rng.u64(..=capacity);
    pick(rng, &[0, 1, 1, 1, capacity / 3, part, part / 50, capacity, capacity + 1])
}

/// Starts every call before awaiting any, so that on Redis they share runs of the script.
fn at_once(limiter: &Limiter, calls: &[(&str, u64)]) -> String {
    let start = |&(rule, cost): &(&str, u64)| {
        let mut call = Box::pin(limiter.check_async(Key::from(rule).cost(cost)));
        (call.as_mut().poll(&mut Context::from_waker(Waker::noop())), call)
    };
    let started: Vec<_> = calls.iter().map(start).collect();
    let answers = started.into_iter().map(|(poll, call)| match poll {
        Poll::Ready(answer) => answer,
        Poll::Pending => pollster::block_on(call),
    });
    format!("at once {calls:?}: {:?}", answers.collect::<Vec<_>>())
}

/// Takes one seeded walk through calls, refunds, edits and time on both stores.
fn walk(seed: u64, url: &str) {
    let (rng, clock) = (&mut Rng::with_seed(seed), ManualClock::new());
    let both = [Limiter::builder(), apart(url)].map(|builder| builder.clock(clock.clone()).build().unwrap());
    let periods = [pick(rng, &PERIODS_MS), pick(rng, &PERIODS_MS)];
    let (mut held, mut history) = (Vec::<[Permit<'_>; 2]>::new(), Vec::new());
    let (mut retry_us, mut years_left_us) = (0, 100 * 365 * 86_400_000_000_u64);
    for step in 0..150 {
        let rule = if step < 2 { ["a", "b"][step] } else { pick(rng, &["a", "a", "b"]) };
        let capacity = both[0].peek(rule).map_or(0, |status| status.limit());
        let said: [String; 2] = match if step < 2 { 0 } else { rng.u8(..32) } {
            0 | 1 => {
                let (text, mode) =
                    (policy(rng, &periods), if rng.u8(..8) == 0 { Mode::Shadow } else { Mode::Enforce });
                both.each_ref().map(|limiter| {
                    format!(
                        "{text} {mode:?} {:?}",
                        limiter.set_rule(rule, Rule::new().limit(&text).mode(mode))
                    )
                })
            }
            2..=9 => {
                let period_us = pick(rng, &periods) * 1_000;
                let part_us = rng.u64(..period_us);
                let us = pick(
                    rng,
                    &[
                        1,
                        part_us,
                        part_us / 100,
                        part_us / 7,
                        period_us,
                        retry_us,
                        retry_us.saturating_sub(1),
                    ],
                )
                .min(years_left_us);
                years_left_us -= us;
                clock.advance(Duration::from_micros(us));
                [(); 2].map(|()| format!("advance {us}"))
            }
            10..=14 if !held.is_empty() => {
                let (way, cost) = (rng.u8(..8), amount(rng, capacity));
                held.swap_remove(rng.usize(..held.len())).map(|permit| {
                    match way {
                        0 => drop(permit),
                        1 | 2 => permit.refund(),
                        3 if cost == capacity => permit.settle(u64::MAX),
                        _ => permit.settle(cost),
                    }
                    format!("settle {way} {cost}")
                })
            }
            15 if rng.bool() => both.each_ref().map(|limiter| format!("reset {:?}", limiter.reset(rule))),
            15 => both
                .each_ref()
                .map(|limiter| format!("lock {:?}", limiter.lock(rule, Duration::from_millis(periods[0])))),
            20 | 21 => {
                let like = (rule, pick(rng, &[0, 1, capacity / 40, capacity / 7]).min(1 << 40));
                // Unlike calls on one key may rightly be answered in another order.
                let other = if rule == "a" { "b" } else { "a" };
                let calls: Vec<_> =
                    (0..rng.u8(2..80)).map(|_| if rng.u8(..6) == 0 { (other, 1) } else { like }).collect();
                both.each_ref().map(|limiter| at_once(limiter, &calls))
            }
            way => {
                let (cost, other) = (amount(rng, capacity), pick(rng, &["a", "b"]));
                let answers = both.each_ref().map(|limiter| match way {
                    16..=19 => limiter
                        .check_all([Key::from(rule).cost(cost), Key::from(other)])
                        .map(|[first, _]| first),
                    _ => limiter.check(Key::from(rule).cost(cost)),
                });
                let said = answers.each_ref().map(|answer| format!("check {way} {cost} {other}: {answer:?}"));
                match answers {
                    [Ok(first), Ok(second)] => held.push([first, second]),
                    [Err(refusal), _] => {
                        retry_us = refusal.retry_after().map_or(0, |wait| wait.as_micros() as u64)
                    }
                    _ => {}
                }
                said
            }
        };
        let [memory, redis] = [0, 1].map(|store| {
            format!("{rule}: {} -> {:?}", said[store], ["a", "b"].map(|rule| both[store].peek(rule).ok()))
        });
        assert_eq!(memory, redis, "seed {seed}, after\n{}", history.join("\n"));
        history.push(memory);
    }
}

#[test]
fn lua_and_rust_agree_at_the_extremes_of_the_range() {
    let server = RedisServer::start();
    let seeds = std::env::var("RATELIMIT_SEEDS").map_or(120, |seeds| seeds.parse().unwrap());
    (0..seeds).for_each(|seed| walk(seed, &server.url()));
}
