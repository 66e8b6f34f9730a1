use pollster::block_on;
use ratelimit_core::{Limiter, rate_limit};

use crate::{Fixture, Limited, passes_once};

macro_rules! limited {
    () => {
        #[rate_limit(limit = "1/min")]
        pub(crate) fn run() -> Limited {
            Ok(())
        }
    };
}

limited!();

mod inner {
    use super::{Limited, rate_limit};
    limited!();
}

struct Wrapper<T>(T);

impl Wrapper<u8> {
    limited!();
}

impl Wrapper<u16> {
    limited!();
}

impl<T> Wrapper<T> {
    #[tracing::instrument(skip_all)]
    #[rate_limit(limit = "1/min")]
    async fn generic(_: impl Sized) -> Limited {
        Ok(())
    }
}

/// The rule of each function, once all have passed on one limiter.
fn rules<const N: usize>(functions: [fn() -> Limited; N]) -> [String; N] {
    let _fixture = Fixture::new();
    functions.iter().for_each(|function| function().unwrap());
    functions.map(|function| function().unwrap_err().rule().to_owned())
}

#[test]
fn the_rule_is_named_after_the_functions_path() {
    assert_eq!(rules([run, inner::run]), ["attribute::keyless::run", "attribute::keyless::inner::run"]);
}

#[test]
fn impls_for_two_instances_of_a_type_have_two_rules() {
    let [first, second] = rules([Wrapper::<u8>::run, Wrapper::<u16>::run]);
    assert_ne!(first, second);
}

#[test]
fn functions_with_one_path_are_numbered_in_source_order() {
    let first = {
        limited!();
        run
    };
    let second = {
        #[rate_limit(limit = "1/h")]
        fn run() -> Limited {
            Ok(())
        }
        run
    };
    let [first, second] = rules([first, second]);
    assert_eq!(second, format!("{first}#2"));
}

#[test]
fn functions_with_one_path_on_one_line_have_two_rules() {
    macro_rules! twins {
        ($($twin:tt)*) => { [$({ limited!(); let _ = $twin; run }),*] };
    }
    let [first, second] = rules(twins!(1 2));
    assert_ne!(first, second);
}

#[test]
fn generic_instances_share_a_bucket() {
    let _fixture = Fixture::new();
    block_on(Wrapper::<u8>::generic(1)).unwrap();
    let refusal = block_on(Wrapper::<char>::generic(true)).unwrap_err();
    assert!(refusal.rule().ends_with(">::generic"), "{refusal}");
}

#[test]
fn the_path_takes_a_policy_and_a_reset_but_its_module_does_not() {
    let builder =
        Limiter::builder().policy("attribute::keyless::run", "2/min").policy("attribute", "blocked");
    let fixture = Fixture::with(builder);
    assert_eq!((0..5).filter(|_| run().is_ok()).count(), 2);
    assert!(fixture.limiter.reset("attribute::keyless::run").unwrap());
    run().unwrap();
}

#[test]
fn keyless_attributes_on_one_function_share_its_bucket() {
    #[rate_limit(cost = 2)]
    #[rate_limit(limit = "5/min")]
    fn run() -> Limited {
        Ok(())
    }
    assert_eq!(passes_once((), run).remaining(), 2);
}
