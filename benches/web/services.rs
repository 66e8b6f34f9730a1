//! One hello-world router, limited by client address in each way.

use anyhow::Context;
use axum::Router;
use axum::response::IntoResponse;
use axum::routing::get;
use ratelimit_core::{ClientIp, Limiter, RateLimitHeadersLayer, RateLimitLayer, rate_limit};
use tower::layer::util::Identity;
use tower_governor::GovernorLayer;
use tower_governor::governor::GovernorConfigBuilder;

/// Deep and slow to refill, so that every request passes and every key stays live.
const BURST: u32 = 1_000_000_000;

pub const UNLIMITED: usize = 0;
const GOVERNOR: usize = 3;
const GOVERNOR_WITH_HEADERS: usize = 7;

pub struct Service {
    pub name: &'static str,
    pub router: Router,
    /// The position of the tower_governor service that does the same job.
    pub rival: Option<usize>,
}

async fn hello() -> impl IntoResponse {
    "Hello, world!"
}

#[rate_limit(key = "hello:{ip}")]
async fn limited_hello(ip: ClientIp) -> impl IntoResponse {
    "Hello, world!"
}

pub fn all() -> anyhow::Result<Vec<Service>> {
    let policy = format!("1/s burst {BURST}");
    let limiter = Limiter::builder().policy("hello", &policy).policy("site", &policy).build()?;
    limiter.install()?;
    let mut builder = GovernorConfigBuilder::default();
    builder.per_second(1).burst_size(BURST);
    let governor = GovernorLayer::new(builder.finish().context("no quota")?);
    let governor_with_headers = GovernorLayer::new(builder.use_headers().finish().context("no quota")?);

    let plain = || Router::new().route("/", get(hello));
    let annotated = || Router::new().route("/", get(limited_hello));
    let layer = || RateLimitLayer::new("site");
    let services = [
        ("no limit", plain(), None),
        ("a layer that does nothing", plain().layer(Identity::new()), None),
        ("an extractor that does nothing", Router::new().route("/", get(|(): ()| hello())), None),
        ("tower_governor", plain().layer(governor), None),
        ("#[rate_limit]", annotated(), Some(GOVERNOR)),
        ("RateLimitLayer", plain().layer(layer()), Some(GOVERNOR)),
        ("RateLimitLayer with .limiter(..)", plain().layer(layer().limiter(&limiter)), Some(GOVERNOR)),
        ("tower_governor, with headers", plain().layer(governor_with_headers), None),
        (
            "#[rate_limit], with headers",
            annotated().layer(RateLimitHeadersLayer),
            Some(GOVERNOR_WITH_HEADERS),
        ),
        (
            "RateLimitLayer, with headers",
            plain().layer((RateLimitHeadersLayer, layer())),
            Some(GOVERNOR_WITH_HEADERS),
        ),
    ];
    // `with_state` builds the routes once, as `axum::serve` does, instead of for each request.
    Ok(services.map(|(name, router, rival)| Service { name, router: router.with_state(()), rival }).into())
}
