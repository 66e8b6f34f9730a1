use ratelimit_core::{Limiter, RateLimitCallback, RateLimited, rate_limit};

type Limited = Result<(), RateLimited>;

struct Busy;

impl RateLimitCallback<String> for Busy {
    fn on_limited(self, _: RateLimited) -> String { "busy".to_owned() }
}

async fn later(_: RateLimited) -> u32 { 0 }

#[rate_limit(limit = "10/s", callback = Busy)]
fn callback_of_another_type() -> u32 { 1 }

#[rate_limit(limit = "10/s", callback = 0_u32)]
fn value_as_callback() -> u32 { 1 }

#[rate_limit(limit = "10/s", callback = |_| "busy")]
fn closure_of_another_type() -> u32 { 1 }

#[rate_limit(limit = "10/s", callback = || 0)]
fn closure_without_argument() -> u32 { 1 }

#[rate_limit(limit = "10/s", callback = later)]
async fn async_function_as_callback() -> u32 { 1 }

#[rate_limit(limit = "10/s", cost = megabytes * 2.0)]
fn fractional_cost(megabytes: f64) -> Limited { Ok(()) }

#[rate_limit(limit = "10/s", tier = plan)]
fn tier_not_text(plan: u8) -> Limited { Ok(()) }

#[rate_limit(limit = "10/s", skip_if = admin)]
fn condition_not_bool(admin: Option<u8>) -> Limited { Ok(()) }

#[rate_limit(limit = "10/s", count_if = |output| output.is_err() as u8)]
fn count_if_not_bool() -> Limited { Ok(()) }

#[rate_limit(limit = "10/s", limiter = limiter)]
fn limiter_not_borrowed(limiter: Limiter) -> Limited { Ok(()) }

fn main() {}
