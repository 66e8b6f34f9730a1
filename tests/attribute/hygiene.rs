use pollster::block_on;
use ratelimit_core::rate_limit;

use crate::{Fixture, Limited, passes_once};

#[test]
fn a_macro_may_be_handed_the_key_and_write_the_signature() {
    struct Shop(u8);
    macro_rules! method {
        ($key:literal, $limit:expr) => {
            #[rate_limit(key = $key, limit = $limit)]
            fn run(&self, id: u8) -> Limited {
                Ok(())
            }
        };
    }
    impl Shop {
        method!("handed:{self.0}:{id}", "1/min");
    }
    assert_eq!(passes_once((), || Shop(1).run(2)).key(), "handed:1:2");
}

#[test]
fn a_macro_may_write_the_key_and_be_handed_the_function() {
    macro_rules! limited {
        ($function:item) => {
            #[rate_limit(key = "written:{id}", limit = "1/min")]
            $function
        };
    }
    limited! {
        fn run(id: u8) -> Limited {
            Ok(())
        }
    }
    assert_eq!(passes_once((), || run(2)).key(), "written:2");
}

#[test]
fn a_macro_may_be_handed_every_part() {
    macro_rules! limited {
        ($visibility:vis $argument:ident, $cost:expr, $callback:expr, $permit:ident, $output:ty, $body:block) => {
            #[rate_limit(key = "parts", limit = "10/min", cost = $cost * 2, callback = $callback, permit = $permit)]
            $visibility async fn run($argument: u64) -> $output $body
        };
    }
    limited!(units, units + 1, async |limited| limited.limit() + units, granted, u64, {
        granted.remaining()
    });
    let _fixture = Fixture::new();
    assert_eq!([block_on(run(3)), block_on(run(3))], [2, 13]);
}

#[test]
fn arguments_may_have_the_names_of_options_and_of_generated_variables() {
    #[rate_limit(key = "names:{key}:{limited}:{permit}", limit = "1/min", cost = cost, count_if = |_| true)]
    fn run(
        key: u8,
        limited: u8,
        permit: u8,
        cost: u8,
        __rate_limit_slots: u8,
        __rate_limit_witness: u8,
    ) -> Limited<u8> {
        Ok(key + limited + permit + cost + __rate_limit_slots + __rate_limit_witness)
    }
    assert_eq!(passes_once(18, || run(1, 2, 3, 1, 5, 6)).key(), "names:1:2:3");
}

#[test]
fn items_in_the_body_do_not_capture_names_in_the_options() {
    const NAME: &str = "outer";
    #[rate_limit(key = "items:{NAME}", limit = "1/min")]
    fn run() -> Limited<&'static str> {
        use std::convert::identity as drop;
        const NAME: &str = "inner";
        #[rate_limit(key = "items_nested", limit = "9/min")]
        fn nested() -> Limited<&'static str> {
            Ok(NAME)
        }
        drop(nested())
    }
    assert_eq!(passes_once("inner", run).key(), "items:outer");
}

#[no_implicit_prelude]
#[expect(dead_code, unused_macros, non_camel_case_types, reason = "these only shadow the standard names")]
mod shadowed {
    mod core {}
    mod std {}
    mod ratelimit_core {}
    struct Ok;
    struct Err;
    struct Some;
    struct None;
    struct bool;
    struct i128;
    macro_rules! line {
        () => {};
    }

    trait Convert: ::core::marker::Sized {
        fn convert(self) {}
    }
    impl<T> Convert for T {}

    #[::ratelimit_core::rate_limit(key = "shadowed:{id}:{'c'}", limit = "1/min", cost = 1, skip_if = id == 0)]
    #[::ratelimit_core::rate_limit(limit = "9/min", count_if = |_| true)]
    pub(super) async fn run(id: u8) -> crate::Limited {
        ::core::result::Result::Ok(())
    }
}

#[test]
fn standard_names_may_be_shadowed() {
    assert_eq!(passes_once((), || block_on(shadowed::run(1))).key(), "shadowed:1:c");
}

#[test]
fn an_expression_from_a_macro_keeps_its_precedence_in_the_body() {
    macro_rules! doubled {
        ($sum:expr, $negative:expr) => {{
            #[rate_limit(limit = "1/min")]
            fn run() -> Limited<(i32, i32, &'static str)> {
                let doubled = $sum * 2;
                Ok((doubled, $negative.pow(2), stringify!($sum)))
            }
            run
        }};
    }
    passes_once((6, 9, "1 + 2"), doubled!(1 + 2, -3_i32));
}
