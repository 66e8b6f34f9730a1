//! A limited function drops its values in the order that it would without the attribute.

use std::cell::RefCell;

use pollster::block_on;
use ratelimit_core::rate_limit;

use crate::Fixture;

struct Noisy<'a>(char, &'a RefCell<String>);

impl Drop for Noisy<'_> {
    fn drop(&mut self) {
        self.1.borrow_mut().push(self.0);
    }
}

/// The order in which a function with these attributes drops its values.
macro_rules! order {
    ($(#[$attribute:meta])* $($asyncness:ident)?, $run:expr) => {{
        $(#[$attribute])*
        $($asyncness)? fn run(a: Noisy<'_>, _b: Noisy<'_>, (c, _d): (Noisy<'_>, Noisy<'_>), e: Noisy<'_>) -> char {
            let _local = Noisy('l', a.1);
            let _ = (e.0, c.0);
            Noisy('t', a.1).0
        }
        let (_fixture, log) = (Fixture::new(), RefCell::new(String::new()));
        let [a, b, c, d, e] = ['a', 'b', 'c', 'd', 'e'].map(|name| Noisy(name, &log));
        assert_eq!($run(run(a, b, (c, d), e)), 't');
        log.take()
    }};
}

#[test]
fn in_a_function() {
    use std::convert::identity;
    let plain = order!(, identity);
    assert_eq!(order!(#[rate_limit(limit = "1/min", callback = |_| '!')], identity), plain);
    assert_eq!(
        order!(#[rate_limit(limit = "1/min", callback = |_| '!', count_if = |_| true)], identity),
        plain
    );
}

#[test]
fn in_an_async_function() {
    let plain = order!(async, block_on);
    assert_eq!(order!(#[rate_limit(limit = "1/min", callback = |_| '!')] async, block_on), plain);
    assert_eq!(
        order!(#[rate_limit(limit = "1/min", callback = |_| '!', count_if = |_| true)] async, block_on),
        plain
    );
}

#[test]
fn a_slot_outlasts_the_bodys_locals() {
    struct Probe<'a>(&'a Fixture, &'a mut u64);
    impl Drop for Probe<'_> {
        fn drop(&mut self) {
            *self.1 = self.0.remaining("outlasts");
        }
    }
    #[rate_limit(key = "outlasts", limit = "2 concurrent", callback = drop)]
    fn run(fixture: &Fixture, seen: &mut u64) {
        let _probe = Probe(fixture, seen);
    }
    let (fixture, mut seen) = (Fixture::new(), 0);
    run(&fixture, &mut seen);
    assert_eq!((seen, fixture.remaining("outlasts")), (1, 2));
}
