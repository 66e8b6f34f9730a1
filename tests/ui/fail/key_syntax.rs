use ratelimit_core::{RateLimited, key, rate_limit};

type Limited = Result<(), RateLimited>;

#[rate_limit(key = "login_{user}", limit = "10/s")]
fn placeholder_in_rule(user: &str) -> Limited { Ok(()) }

#[rate_limit(key = "login:{user}{ip}", limit = "10/s")]
fn adjacent(user: &str, ip: &str) -> Limited { Ok(()) }

#[rate_limit(key = "login:{user", limit = "10/s")]
fn unclosed(user: &str) -> Limited { Ok(()) }

#[rate_limit(key = "login:user}", limit = "10/s")]
fn unopened(user: &str) -> Limited { Ok(()) }

fn main() {
    let user = "alice";
    let _ = key!("");
    let _ = key!("login:{}");
    let _ = key!("login:{user:?}");
    let _ = key!("login:{user.}");
    let _ = key!(r"login:{user}\{user}");
    let _ = key!("login:{}", user);
    let _ = key!(user);
    println!("{user}");
}
