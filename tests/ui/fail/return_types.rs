use std::pin::Pin;

use ratelimit_core::{RateLimited, rate_limit};

struct MyError;

#[rate_limit(limit = "10/s")]
fn nothing() {}

#[rate_limit(key = "a", limit = "10/s")]
#[rate_limit(key = "b", limit = "10/s")]
async fn option() -> Option<u32> { None }

#[rate_limit(limit = "10/s")]
fn foreign_error() -> Result<u32, MyError> { Ok(1) }

#[async_trait::async_trait]
trait Service {
    #[rate_limit(limit = "10/s")]
    async fn number(&self) -> u32 { 1 }
}

type Reply = Pin<Box<dyn Future<Output = Result<u32, RateLimited>>>>;

#[rate_limit(limit = "10/s")]
fn early_return(cached: bool) -> Reply {
    if cached {
        return Box::pin(async { Ok(0) });
    }
    Box::pin(async { Ok(1) })
}

macro_rules! reply_if {
    ($condition:expr) => {
        if $condition {
            return Box::pin(async { Ok(0) }) as Reply;
        }
    };
}

#[rate_limit(limit = "10/s")]
fn early_return_in_a_macro(cached: bool) -> Reply {
    reply_if!(cached);
    Box::pin(async { Ok(1) })
}

fn main() {}
