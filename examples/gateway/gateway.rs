//! The gateway. A token is a word of the prompt or a line of the reply.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use http_body_util::channel::{Channel, Sender};
use ratelimit_core::{Limiter, key, rate_limit};

/// The most tokens that the provider replies with.
const LONGEST_REPLY: u64 = 200;

struct Gateway {
    limiter: Limiter,
    client: reqwest::Client,
    provider_url: String,
}

pub fn router(limiter: Limiter, provider_url: String) -> anyhow::Result<Router> {
    let gateway = Gateway { limiter, client: reqwest::Client::builder().no_proxy().build()?, provider_url };
    Ok(Router::new().route("/{tenant}/{model}", post(complete)).with_state(Arc::new(gateway)))
}

#[rate_limit(
    key = "model:{model}",
    limit = "500 calls/min; 200000/min",
    cost = words(&prompt) + LONGEST_REPLY,
    wait = "2min",
    permit = tokens,
    limiter = &gateway.limiter
)]
#[rate_limit(key = "tenant:{tenant}", limit = "20 concurrent", wait = "2min", permit = slot)]
async fn complete(
    State(gateway): State<Arc<Gateway>>,
    Path((tenant, model)): Path<(String, String)>,
    prompt: String,
) -> Response {
    let prompt_tokens = words(&prompt);
    let request = gateway.client.post(format!("{}/complete", gateway.provider_url));
    let Ok(reply) = request.header("model", model.as_bytes()).body(prompt).send().await else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    if reply.status() == StatusCode::TOO_MANY_REQUESTS {
        // Something else is using the allowance, so every caller of this model waits.
        let seconds = retry_seconds(&reply).unwrap_or(1);
        let pause = gateway.limiter.lock_async(key!("model:{model}"), Duration::from_secs(seconds));
        if let Err(error) = pause.await {
            tracing::warn!(%error, "could not pause the model");
        }
        tokens.refund();
        return (reply.status(), [(RETRY_AFTER, seconds)]).into_response();
    }

    // The permits outlive this function. If the stream breaks, the estimate stays charged.
    let (status, (mut caller, body)) = (reply.status(), Channel::new(1));
    tokio::spawn(async move {
        match relay(reply, &mut caller).await {
            Ok(reply_tokens) => tokens.settle(prompt_tokens + reply_tokens),
            Err(error) => return caller.abort(error),
        }
        drop(slot);
    });
    (status, Body::new(body)).into_response()
}

/// Passes the reply on as it comes, and counts its tokens.
async fn relay(
    mut reply: reqwest::Response,
    caller: &mut Sender<Bytes, anyhow::Error>,
) -> anyhow::Result<u64> {
    let mut lines = 0;
    while let Some(chunk) = reply.chunk().await? {
        lines += chunk.iter().filter(|&&byte| byte == b'\n').count() as u64;
        caller.send_data(chunk).await?;
    }
    Ok(lines)
}

fn retry_seconds(reply: &reqwest::Response) -> Option<u64> {
    reply.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()
}

fn words(prompt: &str) -> u64 {
    prompt.split_whitespace().count() as u64
}
