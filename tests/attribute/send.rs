use std::cell::Cell;
use std::future::Future;
use std::rc::Rc;

use ratelimit_core::rate_limit;

use crate::{Fixture, Limited};

/// Runs `call` twice, each time on another thread, and says whether each passed.
fn on_other_threads<F: Future<Output = Limited> + Send>(call: impl Fn() -> F) -> [bool; 2] {
    let fixture = Fixture::new();
    [call(), call()].map(|future| {
        let future = fixture.limiter.scope(future);
        std::thread::scope(|threads| threads.spawn(|| pollster::block_on(future).is_ok()).join().unwrap())
    })
}

#[test]
fn options_may_borrow_what_is_not_sync_and_make_what_is_not_send() {
    #[rate_limit(key = "cell:{id.get()}:{format_args!(\"{id:?}\")}", limit = "1/min", tier = Rc::<str>::from("a"))]
    #[rate_limit(key = "rc:{Rc::new(1)}", limit = "1/min", cost = *Rc::new(1), skip_if = *Rc::new(false))]
    async fn run(id: Cell<u8>) -> Limited {
        tokio::task::yield_now().await;
        Ok(())
    }
    assert_eq!(on_other_threads(|| run(Cell::new(1))), [true, false]);
}

#[test]
fn count_if_keeps_a_future_send() {
    #[rate_limit(limit = "1/min", count_if = |output| output.is_ok())]
    async fn run(id: Cell<u8>) -> Limited {
        tokio::task::yield_now().await;
        id.set(2);
        Ok(())
    }
    assert_eq!(on_other_threads(|| run(Cell::new(1))), [true, false]);
}

#[test]
fn a_permit_and_an_async_callback_keep_a_future_send() {
    #[rate_limit(limit = "1/min", permit = permit, callback = async |limited| {
        tokio::task::yield_now().await;
        assert_eq!(name, "a");
        Err(limited)
    })]
    async fn run(name: &str) -> Limited {
        tokio::task::yield_now().await;
        permit.settle(1);
        Ok(())
    }
    assert_eq!(on_other_threads(|| run("a")), [true, false]);
}
