//! Functions that are not `async`, but end in an `async` block.

use std::error::Error;
use std::future::Future;
use std::pin::Pin;

use pollster::{FutureExt, block_on};
use ratelimit_core::rate_limit;
use tracing::Instrument;

use crate::{Fixture, Limited, passes_once};

type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

#[test]
fn the_key_is_evaluated_at_the_call_and_checked_at_the_first_poll() {
    #[rate_limit(key = "deferred:{name}", limit = "1/min")]
    fn measure(name: &str) -> impl Future<Output = Limited<usize>> + Send + use<> {
        let length = name.len();
        async move { Ok(length) }
    }
    let fixture = Fixture::new();
    let (early, late) = (measure(&String::from("abc")), measure("abc"));
    assert_eq!(fixture.remaining("deferred:abc"), 1);
    assert_eq!(block_on(late).unwrap(), 3);
    assert_eq!(block_on(early).unwrap_err().key(), "deferred:abc");
}

#[test]
fn an_async_fn_that_is_never_polled_is_not_charged() {
    #[rate_limit(key = "unpolled", limit = "1/min")]
    async fn run() -> Limited {
        Ok(())
    }
    let fixture = Fixture::new();
    drop(run());
    assert_eq!(fixture.remaining("unpolled"), 1);
}

#[test]
fn the_block_may_be_boxed_or_adapted() {
    #[rate_limit(limit = "1/min", count_if = |output| output.is_ok())]
    fn boxed(text: &str) -> Boxed<'_, Result<u8, Box<dyn Error + Send + Sync>>> {
        Box::pin(async move { Ok(text.parse()?) })
    }
    #[rate_limit(limit = "1/min")]
    fn adapted() -> impl Future<Output = Limited> {
        async { Ok(()) }.instrument(tracing::info_span!("adapted"))
    }
    passes_once(7, || block_on(boxed("7")).map_err(|error| *error.downcast().unwrap()));
    passes_once((), || block_on(adapted()));
}

#[test]
fn closures_and_macros_may_come_before_the_block() {
    #[rate_limit(key = "prefixed:{name}", limit = "1/min")]
    fn run<'a>(name: String, total: &'a mut usize) -> Boxed<'a, Limited<usize>> {
        let length = |text: &str| {
            if text.is_empty() {
                return 1;
            }
            text.len()
        };
        let added = length(&format!("{name}!"));
        Box::pin(async move {
            *total += added + name.len();
            Ok(*total)
        })
    }
    passes_once(3, || block_on(run("a".into(), &mut 0)));
}

#[test]
fn instrument_may_come_first_or_second() {
    #[tracing::instrument]
    #[rate_limit(limit = "1/min")]
    fn above(id: u8) -> Boxed<'static, Limited<u8>> {
        Box::pin(async move { Ok(id) })
    }
    #[rate_limit(limit = "1/min")]
    #[tracing::instrument]
    fn below(id: u8) -> Boxed<'static, Limited<u8>> {
        Box::pin(async move { Ok(id) })
    }
    passes_once(1, || block_on(above(1)));
    passes_once(1, || block_on(below(1)));
}

#[test]
fn a_block_that_is_run_in_place_does_not_delay_the_check() {
    #[rate_limit(limit = "1/min")]
    fn run(started: &mut u8) -> Limited {
        *started += 1;
        async { Ok(()) }.block_on()
    }
    let mut started = 0;
    passes_once((), || run(&mut started));
    assert_eq!(started, 1);
}

#[test]
fn a_future_made_any_other_way_is_checked_at_the_call() {
    #[rate_limit(limit = "1/min", callback = |_| std::future::ready("busy"))]
    fn run() -> std::future::Ready<&'static str> {
        std::future::ready("done")
    }
    let _fixture = Fixture::new();
    let (early, late) = (run(), run());
    assert_eq!([block_on(late), block_on(early)], ["busy", "done"]);
}
