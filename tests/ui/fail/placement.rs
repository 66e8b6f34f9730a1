use ratelimit_core::{Limiter, RateLimited, rate_limit, rate_limit as throttle};

type Limited = Result<(), RateLimited>;

#[rate_limit(limit = "10/s")]
const fn constant() -> Limited { Ok(()) }

#[rate_limit(limit = "10/s")]
struct Service;

#[rate_limit(limit = "10/s")]
impl Service {
    fn method(&self) {}
}

trait Search {
    #[rate_limit(limit = "10/s")]
    fn search(&self) -> Limited;
}

#[rate_limit(key = "search:{user}", limit = "10/s")]
#[rate_limit(key = "search:{user}", limit = "1000/h")]
fn one_rule_twice(user: &str) -> Limited { Ok(()) }

#[rate_limit(limit = "10/s")]
#[rate_limit(limit = "1000/h")]
fn keyless_twice() -> Limited { Ok(()) }

#[rate_limit(key = "a", limit = "10/s", limiter = first)]
#[rate_limit(key = "b", limit = "10/s", limiter = second)]
fn two_limiters(first: &Limiter, second: &Limiter) -> Limited { Ok(()) }

#[throttle(key = "a", limit = "10/s")]
#[throttle(key = "b", limit = "10/s")]
fn stacked_under_another_name() -> Limited { Ok(()) }

fn main() {
    Service.method();
}
