use ratelimit_core::{RateLimited, rate_limit};

#[rate_limit(key = "search:{user}", limit = "10/s")]
fn half_typed(user: &str) -> Result<usize, RateLimited> {
    let length = user.len() + ;
    Ok(length)
}

#[rate_limit(limit = "10/s")]
fn wrong_type() -> Result<usize, RateLimited> {
    "text"
}

#[rate_limit(limit = "10/s", count_if = |output| output.is_ok())]
async fn wrong_type_when_wrapped() -> Result<usize, RateLimited> {
    Ok("text")
}

fn main() {
    let _ = half_typed("alice");
}
