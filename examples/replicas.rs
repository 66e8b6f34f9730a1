//! Two processes share one limit through Redis: `cargo run --example replicas --features redis`.
//!
//! It starts a `redis-server` of its own, and runs itself twice as the replicas.

use std::process::Command;
use std::time::Duration;

use ratelimit_core::{Limiter, RateLimited, rate_limit};
use ratelimit_workspace::RedisServer;

#[rate_limit(key = "export:{user}", limit = "5/min")]
fn export(user: &str) -> Result<(), RateLimited> {
    Ok(())
}

fn replica(name: &str, url: &str) -> Result<(), ratelimit_core::Error> {
    // The only line that knows about Redis.
    Limiter::builder().redis(url).build()?.install()?;

    for _ in 0..4 {
        match export("alice") {
            Ok(()) => println!("{name}: exported"),
            Err(limited) => println!("{name}: {limited}"),
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if let [_, name, url] = &std::env::args().collect::<Vec<_>>()[..] {
        return Ok(replica(name, url)?);
    }
    let (redis, program) = (RedisServer::start(), std::env::current_exe()?);
    let replicas =
        ["replica A", "replica B"].map(|name| Command::new(&program).args([name, &redis.url()]).spawn());
    for replica in replicas {
        replica?.wait()?;
    }
    Ok(())
}
