//! An LLM gateway that keeps within its provider's limits, in front of a stand-in provider.
//!
//! ```text
//! cargo run --example gateway --features axum
//! curl -N localhost:3000/acme/small -d 'tell me a story'    # /tenant/model
//! ```

mod gateway;
mod provider;

use std::sync::Arc;
use std::time::Instant;

use ratelimit_core::Limiter;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();
    let (start, upstream) = (Instant::now(), TcpListener::bind("127.0.0.1:0").await?);
    let provider = Arc::new(provider::Provider::new(move || start.elapsed()));
    let gateway = gateway::router(Limiter::default(), format!("http://{}", upstream.local_addr()?))?;

    let listener = TcpListener::bind(std::env::args().nth(1).unwrap_or("127.0.0.1:3000".into())).await?;
    println!("Try: curl -N {}/acme/small -d 'tell me a story'", listener.local_addr()?);
    tokio::try_join!(axum::serve(upstream, provider.router()), axum::serve(listener, gateway))?;
    Ok(())
}
