//! A stand-in provider. It enforces its limits with a plain list, and none of the library.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::header::RETRY_AFTER;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use http_body_util::Channel;

const MINUTE: Duration = Duration::from_secs(60);
const CALLS_A_MINUTE: usize = 500;
const TOKENS_A_MINUTE: usize = 200_000;

pub struct Served {
    pub at: Duration,
    pub tokens: usize,
    model: Option<HeaderValue>,
}

pub struct Provider {
    now: Box<dyn Fn() -> Duration + Send + Sync>,
    pub served: Mutex<Vec<Served>>,
    pub refusals: AtomicU64,
    /// Replies stall while this is held for writing.
    pub generating: tokio::sync::RwLock<()>,
}

impl Provider {
    pub fn new(now: impl Fn() -> Duration + Send + Sync + 'static) -> Self {
        Self { now: Box::new(now), served: Mutex::default(), refusals: 0.into(), generating: ().into() }
    }

    pub fn router(self: Arc<Self>) -> Router {
        Router::new().route("/complete", post(complete)).with_state(self)
    }

    /// Counts a call, or says how long until the model's oldest one leaves the minute.
    fn admit(&self, model: Option<HeaderValue>, tokens: usize) -> Result<(), Duration> {
        let mut served = self.served.lock().unwrap();
        let at = (self.now)();
        let recent: Vec<_> =
            served.iter().filter(|call| call.model == model && at < call.at + MINUTE).collect();
        let used: usize = recent.iter().map(|call| call.tokens).sum();
        if recent.len() >= CALLS_A_MINUTE || used + tokens > TOKENS_A_MINUTE {
            self.refusals.fetch_add(1, Ordering::Relaxed);
            return Err(recent.first().map_or(MINUTE, |oldest| oldest.at + MINUTE - at));
        }
        served.push(Served { at, tokens, model });
        Ok(())
    }
}

/// Replies with up to 150 of the prompt's words, last first, one a line.
async fn complete(State(provider): State<Arc<Provider>>, headers: HeaderMap, prompt: String) -> Response {
    let reply: Vec<_> = prompt.split_whitespace().rev().take(150).map(|word| format!("{word}\n")).collect();
    let tokens = prompt.split_whitespace().count() + reply.len();
    if let Err(wait) = provider.admit(headers.get("model").cloned(), tokens) {
        return (StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, wait.as_secs_f64().ceil() as u64)])
            .into_response();
    }
    let (mut sender, body) = Channel::<Bytes>::new(1);
    tokio::spawn(async move {
        let _generating = provider.generating.read().await;
        for lines in reply.chunks(50) {
            sender.send_data(lines.concat().into()).await.ok()?;
        }
        Some(())
    });
    Body::new(body).into_response()
}
