use ratelimit_core::{RateLimited, key, rate_limit};

struct Request {
    user_id: u64,
}

#[rate_limit(key = "login:{usr}", limit = "10/s")]
fn unknown_name(user: &str) -> Result<(), RateLimited> { Ok(()) }

#[rate_limit(key = "login:{request.userid}", limit = "10/s")]
fn unknown_field(request: Request) -> Result<(), RateLimited> { Ok(()) }

#[rate_limit(key = "login:{request}", limit = "10/s")]
fn not_display(request: Request) -> Result<(), RateLimited> { Ok(()) }

fn main() {
    let user = Some("alice");
    let _ = key!("login:{user}");
}
