//! The process's metrics, for Prometheus to scrape.

use std::time::Duration;

use axum::Router;
use axum::routing::get;
use metrics_exporter_prometheus::{BuildError, PrometheusBuilder};

/// For Redis's round trips, up to the default deadline.
const BUCKETS_SECONDS: [f64; 7] = [0.000_25, 0.000_5, 0.001, 0.002_5, 0.01, 0.025, 0.1];

/// Installs the recorder, which every limiter then finds by itself.
pub fn install() -> Result<Router, BuildError> {
    let recorder = PrometheusBuilder::new().set_buckets(&BUCKETS_SECONDS)?.install_recorder()?;
    let unscraped = recorder.clone();
    // Samples pile up between scrapes unless they are put in their buckets.
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            unscraped.run_upkeep();
        }
    });
    Ok(Router::new().route("/metrics", get(|| async move { recorder.render() })))
}
