use pollster::block_on;
use ratelimit_core::{RateLimitCallback, RateLimited, rate_limit};

use crate::Fixture;

#[test]
fn a_callback_value_may_borrow_an_argument() {
    struct Stale<'a>(&'a str);
    impl<T: From<String>> RateLimitCallback<Vec<T>> for Stale<'_> {
        fn on_limited(self, limited: RateLimited) -> Vec<T> {
            vec![format!("{} {}", limited.rule(), self.0).into()]
        }
    }
    #[rate_limit(key = "stale", limit = "1/min", callback = Stale(&city))]
    fn weather(city: String) -> Vec<String> {
        vec![city]
    }
    let _fixture = Fixture::new();
    assert_eq!([weather("Oslo".into()), weather("Oslo".into())], [["Oslo"], ["stale Oslo"]]);
}

#[test]
fn a_callback_may_be_a_function_or_an_enum_variant() {
    #[derive(Debug)]
    enum Reply {
        Done,
        Busy(RateLimited),
    }
    fn nothing<T>(_: RateLimited) -> Option<T> {
        None
    }
    #[rate_limit(limit = "1/min", callback = nothing)]
    fn find() -> Option<u8> {
        Some(1)
    }
    #[rate_limit(limit = "blocked", callback = Reply::Busy)]
    fn reply() -> Reply {
        Reply::Done
    }
    let _fixture = Fixture::new();
    assert_eq!([find(), find()], [Some(1), None]);
    assert!(matches!(reply(), Reply::Busy(limited) if limited.retry_after().is_none()));
}

#[test]
fn a_closure_needs_no_types_and_may_move_the_argument_that_the_key_borrowed() {
    #[rate_limit(key = "job:{job}", limit = "1/min", callback = |limited| Err((job, limited.limit())))]
    fn submit(job: String) -> Result<String, (String, u64)> {
        Ok(job)
    }
    let _fixture = Fixture::new();
    assert_eq!([submit("a".into()), submit("a".into())], [Ok("a".into()), Err(("a".into(), 1))]);
}

#[test]
fn an_async_closure_is_awaited() {
    async fn cached(name: &str) -> String {
        format!("cached {name}")
    }
    #[rate_limit(limit = "1/min", callback = async |limited| cached(name).await + &limited.limit().to_string())]
    async fn fetch(name: &str) -> String {
        name.to_owned()
    }
    let _fixture = Fixture::new();
    assert_eq!([block_on(fetch("a")), block_on(fetch("a"))], ["a", "cached a1"]);
}

#[test]
fn a_callback_is_evaluated_only_on_refusal() {
    #[rate_limit(limit = "1/min", callback = { log.push("refused"); drop })]
    fn run(log: &mut Vec<&str>) {
        log.push("ran");
    }
    let (_fixture, mut log) = (Fixture::new(), Vec::new());
    run(&mut log);
    run(&mut log);
    assert_eq!(log, ["ran", "refused"]);
}

#[test]
fn each_callbacks_value_is_coerced_to_the_return_type() {
    #[rate_limit(key = "coerced_a:{id}", limit = "1/min", callback = |_| Box::new("user"))]
    #[rate_limit(key = "coerced_b", limit = "1/min", callback = |_| Box::new('*'))]
    fn run(id: u8) -> Box<dyn ToString> {
        Box::new(id)
    }
    let _fixture = Fixture::new();
    assert_eq!([1, 1, 2].map(|id| run(id).to_string()), ["1", "user", "*"]);
}
