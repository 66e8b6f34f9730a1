//! An axum server with a limit on one handler and another on the whole site.
//!
//! ```text
//! cargo run --example axum --features axum
//! curl -i localhost:3000/hello/alice    # the third in a minute gets a 429
//! ```

use std::net::SocketAddr;

use axum::Router;
use axum::extract::Path;
use axum::response::IntoResponse;
use axum::routing::get;
use ratelimit_core::{ClientIp, Limiter, RateLimitHeadersLayer, RateLimitLayer, rate_limit};

#[rate_limit(key = "hello:{ip}", limit = "2/min")]
async fn hello(ip: ClientIp, Path(name): Path<String>) -> impl IntoResponse {
    format!("Hello, {name}!\n")
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();
    Limiter::builder().policy("site", "100/min").build()?.install()?;

    let app = Router::new()
        .route("/hello/{name}", get(hello))
        .layer(RateLimitLayer::new("site"))
        .layer(RateLimitHeadersLayer);

    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:3000".into());
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("Try three times: curl -i {}/hello/alice", listener.local_addr()?);
    axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await?;
    Ok(())
}
