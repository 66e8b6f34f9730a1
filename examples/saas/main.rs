//! Three replicas of an API with plans, sharing their counts in Redis. Edit `limits.toml` while it runs.
//!
//! ```text
//! redis-server &
//! cargo run --example saas --features axum,file,metrics,redis -- redis://127.0.0.1
//! curl -i localhost:3001/report -H 'x-api-key: acme-1'    # or 3002, 3003
//! curl -X POST localhost:3002/upgrade -H 'x-api-key: acme-1'
//! curl localhost:3000/metrics
//! ```

mod api;
mod prometheus;

use std::sync::Arc;

use anyhow::Context;
use ratelimit_core::{Limiter, RedisOptions};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

const LIMITS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/saas/limits.toml");

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();
    let redis_url = std::env::args().nth(1).context("give Redis's URL, such as redis://127.0.0.1")?;
    let (customers, mut servers) = (Arc::new(api::Customers::default()), JoinSet::new());
    // On a port of its own, which customers do not reach.
    let listener = TcpListener::bind("127.0.0.1:3000").await?;
    servers.spawn(axum::serve(listener, prometheus::install()?).into_future());
    for port in 3001..=3003 {
        // Each has a limiter and a connection of its own, as it would on a machine of its own.
        let redis = RedisOptions::new(&redis_url).replicas(3);
        let limiter = Limiter::builder().policy_file(LIMITS).redis(redis).build()?;
        let listener = TcpListener::bind(("127.0.0.1", port)).await?;
        println!("Try: curl -i localhost:{port}/report -H 'x-api-key: acme-1'");
        servers.spawn(axum::serve(listener, api::router(limiter, Arc::clone(&customers))).into_future());
    }
    while let Some(stopped) = servers.join_next().await {
        stopped??;
    }
    Ok(())
}
