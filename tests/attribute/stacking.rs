use std::time::Duration;

use pollster::block_on;
use ratelimit_core::rate_limit;
use ratelimit_workspace::Logs;

use crate::{Fixture, Limited, passes_once};

#[rate_limit(key = "by_user:{user}", limit = "1/min", callback = |limited| ("user", limited.retry_after()))]
#[rate_limit(key = "by_team:{team}", limit = "2/h", callback = |limited| ("team", limited.retry_after()))]
fn book(user: u8, team: u8) -> (&'static str, Option<Duration>) {
    ("booked", None)
}

#[test]
fn a_refusal_by_either_key_charges_neither() {
    let fixture = Fixture::new();
    assert_eq!([1, 1, 2, 3].map(|user| book(user, 7).0), ["booked", "user", "booked", "team"]);
    assert_eq!(fixture.remaining("by_user:3"), 1);
}

#[test]
fn the_topmost_refusing_key_answers_with_the_time_for_the_whole_call() {
    let _fixture = Fixture::new();
    book(1, 7);
    book(2, 7);
    assert_eq!(book(1, 7), ("user", Some(Duration::from_secs(3600))));
}

#[test]
fn keys_with_and_without_a_callback_mix() {
    #[rate_limit(key = "mixed_a:{a}", limit = "1/min")]
    #[rate_limit(key = "mixed_b:{b}", limit = "1/min", callback = |_| Ok("b"))]
    #[rate_limit(key = "mixed_c:{c}", limit = "1/min")]
    fn run(a: u8, b: u8, c: u8) -> Limited<&'static str> {
        Ok("ran")
    }
    let _fixture = Fixture::new();
    assert_eq!(run(0, 0, 0).unwrap(), "ran");
    assert_eq!(run(0, 1, 1).unwrap_err().rule(), "mixed_a");
    assert_eq!(run(1, 0, 1).unwrap(), "b");
    assert_eq!(run(1, 1, 0).unwrap_err().rule(), "mixed_c");
}

#[test]
fn attributes_stack_by_path_under_cfg_attr_and_around_others() {
    #[rate_limit(key = "spelled_a", limit = "5/min")]
    #[inline]
    /// Documentation is an attribute too.
    #[ratelimit_core::rate_limit(key = "spelled_b", limit = "1/min")]
    #[tracing::instrument]
    #[cfg_attr(test, rate_limit(key = "spelled_c", limit = "5/min"))]
    #[cfg_attr(not(test), rate_limit(key = "spelled_d", limit = "blocked"))]
    fn run() -> Limited {
        Ok(())
    }
    let fixture = Fixture::new();
    run().unwrap();
    assert_eq!(run().unwrap_err().rule(), "spelled_b");
    assert_eq!([fixture.remaining("spelled_a"), fixture.remaining("spelled_c")], [4, 4]);
}

#[test]
fn a_skipped_key_leaves_the_others_their_own_callbacks() {
    #[rate_limit(key = "skip_a", limit = "blocked", skip_if = true, callback = |_| 'a')]
    #[rate_limit(key = "skip_b", limit = "1/min", callback = |_| 'b')]
    #[rate_limit(key = "skip_c", limit = "9/min", callback = |_| 'c')]
    fn run() -> char {
        '-'
    }
    let _fixture = Fixture::new();
    assert_eq!([run(), run()], ['-', 'b']);
}

#[test]
fn count_if_and_permit_settle_only_their_own_keys() {
    #[rate_limit(key = "own_refund", limit = "9/min", count_if = |_| false)]
    #[rate_limit(key = "own_plain", limit = "9/min")]
    #[rate_limit(key = "own_settle", limit = "9/min", permit = permit)]
    async fn run() -> Limited {
        permit.settle(4);
        Ok(())
    }
    let fixture = Fixture::new();
    block_on(run()).unwrap();
    assert_eq!(["own_refund", "own_plain", "own_settle"].map(|key| fixture.remaining(key)), [9, 8, 5]);
}

#[test]
fn instrument_above_or_below_leaves_the_limit_on() {
    macro_rules! both_orders {
        ($($asyncness:ident)?, $run:expr) => {{
            #[tracing::instrument]
            #[rate_limit(key = "traced:{id}", limit = "1/min")]
            $($asyncness)? fn above(id: u8) -> Limited<u8> {
                tracing::info!("in the body");
                Ok(id)
            }
            #[rate_limit(key = "traced:{id}", count_if = |_| true)]
            #[tracing::instrument(err)]
            $($asyncness)? fn below(id: u8) -> Limited<u8> {
                tracing::info!("in the body");
                Ok(id)
            }
            passes_once(1, || $run(above(1)));
            passes_once(2, || $run(below(2)));
        }};
    }
    let (logs, _guard) = Logs::on_this_thread();
    both_orders!(, std::convert::identity);
    both_orders!(async, block_on);
    let lines = logs.containing("in the body");
    let within = |span| lines.iter().filter(|line| line.contains(span)).count();
    assert_eq!([within("above"), within("below")], [2, 2]);
}
