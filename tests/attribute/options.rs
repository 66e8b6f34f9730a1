use std::cell::Cell;
use std::num::NonZeroU8;
use std::panic::catch_unwind;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use pollster::block_on;
use ratelimit_core::{Limiter, ManualClock, Reason, Rule, rate_limit};
use ratelimit_workspace::Logs;

use crate::{Fixture, Limited, passes_once, poll};

#[test]
fn a_refused_call_does_not_run_and_passes_at_its_retry_time() {
    #[rate_limit(key = "ran", limit = "2/min")]
    fn run(runs: &mut u32) -> Limited {
        *runs += 1;
        Ok(())
    }
    let (fixture, mut runs) = (Fixture::new(), 0);
    run(&mut runs).unwrap();
    run(&mut runs).unwrap();
    assert_eq!(run(&mut runs).unwrap_err().retry_after(), Some(Duration::from_secs(60)));
    assert_eq!(runs, 2);
    fixture.clock.advance(Duration::from_secs(60));
    run(&mut runs).unwrap();
}

#[test]
fn the_limiters_policy_overrides_limit() {
    #[rate_limit(key = "overridden", limit = "1/min")]
    fn run() -> Limited {
        Ok(())
    }
    let _fixture = Fixture::with(Limiter::builder().policy("overridden", "3/min"));
    assert_eq!((0..5).filter(|_| run().is_ok()).count(), 3);
}

#[test]
fn a_rule_without_a_policy_is_refused_and_logged_with_its_line() {
    const LINE: u32 = line!() + 1;
    #[rate_limit(key = "no_policy:{id}")]
    fn run(id: u8) -> Limited {
        Ok(())
    }
    let (_fixture, (logs, _guard)) = (Fixture::new(), Logs::on_this_thread());
    assert_eq!(run(1).unwrap_err().reason(), Reason::Misconfigured);
    assert_eq!(logs.containing(&format!("options.rs:{LINE}")).len(), 1);
}

#[test]
fn cost_takes_any_integer_type() {
    #[rate_limit(key = "cost", limit = "100/min", cost = items.len())]
    #[rate_limit(key = "cost", cost = signed)]
    #[rate_limit(key = "cost", cost = borrowed)]
    #[rate_limit(key = "cost", cost = NonZeroU8::MIN)]
    #[rate_limit(key = "cost", cost = 10)]
    fn run(items: Vec<u8>, signed: i16, borrowed: &u128) -> Limited<Vec<u8>> {
        Ok(items)
    }
    let fixture = Fixture::new();
    run(vec![0; 3], 4, &5).unwrap();
    assert_eq!(fixture.remaining("cost"), 100 - 3 - 4 - 5 - 1 - 10);
}

#[test]
fn a_literal_cost_may_exceed_an_i32() {
    #[rate_limit(key = "bytes", limit = "5000000000/min fixed", cost = 3_000_000_000)]
    fn run() -> Limited {
        Ok(())
    }
    assert_eq!(passes_once((), run).remaining(), 2_000_000_000);
}

#[test]
fn a_negative_or_oversized_cost_is_too_high_and_zero_is_free() {
    #[rate_limit(key = "odd_cost", limit = "5/min", cost = cost)]
    fn run(cost: i128) -> Limited {
        Ok(())
    }
    let fixture = Fixture::new();
    for cost in [-1, i128::MIN, 6, 1 << 64, i128::MAX] {
        assert_eq!(run(cost).unwrap_err().reason(), Reason::CostTooHigh, "cost {cost}");
    }
    run(0).unwrap();
    assert_eq!(fixture.remaining("odd_cost"), 5);
}

#[test]
fn tier_chooses_a_policy_and_an_unknown_one_gets_the_base_with_a_warning() {
    #[rate_limit(key = "tiered:{id}", limit = "1/min", tier = plan.to_lowercase())]
    fn by_plan(id: u8, plan: &str) -> Limited {
        Ok(())
    }
    #[rate_limit(key = "tiered:{id}", tier = "pro")]
    fn always_pro(id: u8) -> Limited {
        Ok(())
    }
    let _fixture = Fixture::with(Limiter::builder().rule("tiered", Rule::new().tier("pro", "3/min")));
    let (logs, _guard) = Logs::on_this_thread();
    assert_eq!((0..5).filter(|_| by_plan(1, "PRO").is_ok()).count(), 3);
    assert_eq!((0..5).filter(|_| always_pro(2).is_ok()).count(), 3);
    assert_eq!((0..5).filter(|_| by_plan(3, "gold").is_ok()).count(), 1);
    assert!(!logs.containing("tiered").is_empty());
}

#[test]
fn skip_if_leaves_the_key_cost_and_tier_unevaluated() {
    #[rate_limit(
        key = "skipped:{user.unwrap()}",
        limit = "3/min",
        cost = user.unwrap().len(),
        tier = user.unwrap(),
        skip_if = user.is_none(),
    )]
    fn run(user: Option<&str>) -> Limited {
        Ok(())
    }
    assert_eq!(passes_once((), || run(None).and(run(Some("al")))).key(), "skipped:al");
}

#[test]
fn each_expression_is_evaluated_once() {
    fn noted<T>(count: &Cell<u32>, value: T) -> T {
        count.set(count.get() + 1);
        value
    }
    #[rate_limit(
        key = "once:{noted(count, 1)}",
        limit = "1/min",
        cost = noted(count, 1),
        tier = noted(count, "base"),
        skip_if = noted(count, false),
        limiter = noted(count, limiter),
    )]
    fn run(count: &Cell<u32>, limiter: &Limiter) -> Limited {
        Ok(())
    }
    let (fixture, count) = (Fixture::new(), Cell::new(0));
    run(&count, &fixture.limiter).unwrap();
    run(&count, &fixture.limiter).unwrap_err();
    assert_eq!(count.get(), 10);
}

#[rate_limit(key = "login:{password.len()}", limit = "2/min", count_if = |outcome| outcome.is_err())]
fn login(password: &str) -> anyhow::Result<u8> {
    assert_ne!(password, "!!");
    if password == "ok" {
        return Ok(0);
    }
    Ok(password.parse()?)
}

#[test]
fn count_if_hands_back_the_charge_of_an_output_that_does_not_count() {
    let fixture = Fixture::new();
    for password in ["ok", "17", "ok"] {
        login(password).unwrap();
    }
    assert_eq!(fixture.remaining("login:2"), 2);
    login("no").unwrap_err();
    assert_eq!(fixture.remaining("login:2"), 1);
}

#[test]
fn count_if_keeps_the_charge_of_a_panic_or_a_dropped_future() {
    #[rate_limit(key = "login:2", count_if = |_| false)]
    async fn hang() -> Limited {
        std::future::pending().await
    }
    let fixture = Fixture::new();
    catch_unwind(|| login("!!")).unwrap_err();
    assert!(poll(pin!(hang())).is_pending());
    assert_eq!(fixture.remaining("login:2"), 0);
}

#[test]
fn count_if_takes_a_function() {
    #[rate_limit(key = "by_path", limit = "1/min", count_if = Result::is_ok)]
    async fn run() -> Limited {
        Ok(())
    }
    assert_eq!(passes_once((), || block_on(run())).rule(), "by_path");
}

#[test]
fn permit_is_bound_in_the_body_and_settles_the_true_cost() {
    #[rate_limit(key = "tokens", limit = "100/min", cost = 50, permit = estimate)]
    fn run() -> Limited<u64> {
        let remaining = estimate.remaining();
        estimate.settle(20);
        Ok(remaining)
    }
    let fixture = Fixture::new();
    assert_eq!(run().unwrap(), 50);
    assert_eq!(fixture.remaining("tokens"), 80);
}

#[test]
fn a_permit_that_is_returned_keeps_its_slot() {
    #[rate_limit(key = "stream", limit = "1 concurrent", permit = permit)]
    fn open() -> Limited<ratelimit_core::Permit<'static>> {
        Ok(permit)
    }
    let _fixture = Fixture::new();
    let stream = open().unwrap();
    assert!(open().is_err());
    drop(stream);
    assert!(open().is_ok());
}

#[test]
fn a_slot_is_held_until_the_function_returns() {
    #[rate_limit(limit = "2 concurrent")]
    fn depth() -> Limited<u32> {
        Ok(depth().unwrap_or(0) + 1)
    }
    let _fixture = Fixture::new();
    assert_eq!([depth().unwrap(), depth().unwrap()], [2, 2]);
}

#[test]
fn limiter_replaces_the_default_for_the_whole_stack_and_does_not_stay_borrowed() {
    struct Service {
        limiter: Limiter,
        calls: u32,
    }
    impl Service {
        #[rate_limit(key = "own_a", limit = "1/min")]
        #[rate_limit(key = "own_b", limit = "1 concurrent", limiter = &self.limiter)]
        async fn call(&mut self) -> Limited {
            self.count();
            Ok(())
        }

        fn count(&mut self) {
            self.calls += 1;
        }
    }
    let default = Fixture::new();
    let limiter = Limiter::builder().clock(ManualClock::new()).build().unwrap();
    let mut service = Service { limiter, calls: 0 };
    block_on(service.call()).unwrap();
    block_on(service.call()).unwrap_err();
    assert_eq!((service.calls, default.remaining("own_a")), (1, 1));
}

#[test]
fn crate_names_a_re_export() {
    mod facade {
        pub(super) use ratelimit_core as limits;
    }
    #[facade::limits::rate_limit(key = "facade:{id}", limit = "1/min", crate = facade::limits)]
    fn run(id: u8) -> Limited {
        Ok(())
    }
    assert_eq!(passes_once((), || run(1)).key(), "facade:1");
}

#[test]
fn wait_holds_a_call_until_its_turn_unless_that_is_too_far_off() {
    #[rate_limit(key = "patient", limit = "1/3s", wait = "2s")]
    async fn run() -> Limited {
        Ok(())
    }
    let fixture = Fixture::new();
    block_on(run()).unwrap();
    assert!(matches!(poll(pin!(run())), Poll::Ready(Err(_))));

    fixture.clock.advance(Duration::from_secs(2));
    let mut waiting = pin!(run());
    assert!(poll(waiting.as_mut()).is_pending());
    fixture.clock.advance(Duration::from_secs(1));
    assert!(matches!(poll(waiting), Poll::Ready(Ok(()))));
}
