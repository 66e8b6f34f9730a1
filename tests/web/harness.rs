//! One app, built in each HTTP framework, and a client for it.
//!
//! | Route | |
//! |---|---|
//! | `/open` | No attribute |
//! | `/ip` | Returns the `ClientIp`, under `api:{ip}` |
//! | `/stream` | Sends a chunk, and never ends |
//! | `/opaque`, `/blanket` | `Result<Json<_>, AppError>` under `api`, with and without `TooManyRequests` |
//! | `/fallback` | Gets over a refusal by `api` |
//! | `/shape/..` | Each return type, under `api` |

use std::net::{SocketAddr, TcpListener};

use ratelimit_core::{Limiter, ManualClock, RateLimitHeadersLayer, RateLimitLayer, TrustedProxies};
use reqwest::header::{HeaderMap, HeaderValue};

/// Runs each `async fn(Framework)` as a test for each HTTP framework.
macro_rules! in_each_framework {
    ($(async fn $name:ident($framework:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            async fn run($framework: $crate::harness::Framework) $body

            #[tokio::test]
            async fn axum() {
                run($crate::axum::serve).await;
            }

            #[tokio::test]
            async fn actix() {
                run($crate::actix::serve).await;
            }
        }
    )*};
}
pub(crate) use in_each_framework;

pub type Framework = fn(Setup, TcpListener);

#[derive(Clone)]
pub struct Setup {
    pub limiter: Limiter,
    pub clock: ManualClock,
    pub layer: RateLimitLayer,
    pub headers: Option<RateLimitHeadersLayer>,
    pub proxies: Option<TrustedProxies>,
}

impl Setup {
    /// The layer's rule is `site`, and the handlers' is `api`.
    pub fn new(site: &str, api: &str) -> Self {
        // Repeats of an event are held back, so no test may cause one before the log is collected.
        ratelimit_workspace::Logs::everywhere();
        let clock = ManualClock::new();
        let limiter = Limiter::builder().clock(clock.clone()).policy("site", site).policy("api", api);
        Self {
            limiter: limiter.build().unwrap(),
            clock,
            layer: RateLimitLayer::new("site"),
            headers: None,
            proxies: None,
        }
    }

    pub fn handlers(api: &str) -> Self {
        Self::new("unlimited", api)
    }

    pub fn site(site: &str) -> Self {
        Self::new(site, "unlimited")
    }

    pub fn layer(self, change: impl FnOnce(RateLimitLayer) -> RateLimitLayer) -> Self {
        Self { layer: change(self.layer), ..self }
    }

    pub fn headers(self, layer: RateLimitHeadersLayer) -> Self {
        Self { headers: Some(layer), ..self }
    }

    pub fn proxies(self, proxies: TrustedProxies) -> Self {
        Self { proxies: Some(proxies), ..self }
    }

    pub fn start(mut self, framework: Framework) -> Server {
        self.layer = self.layer.limiter(&self.limiter);
        let (listener, address) = listen();
        let (limiter, clock) = (self.limiter.clone(), self.clock.clone());
        framework(self, listener);
        Server { client: Client::new(address), limiter, clock }
    }
}

pub fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

pub struct Server {
    pub client: Client,
    pub limiter: Limiter,
    pub clock: ManualClock,
}

impl std::ops::Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

#[derive(Clone)]
pub struct Client(reqwest::Client, SocketAddr);

impl Client {
    pub fn new(address: SocketAddr) -> Self {
        let builder = reqwest::Client::builder().no_proxy().timeout(std::time::Duration::from_secs(30));
        Self(builder.build().unwrap(), address)
    }

    pub fn request(&self, path: &str) -> reqwest::RequestBuilder {
        self.0.get(format!("http://{}{path}", self.1))
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.get_with(path, "", &[""; 0]).await
    }

    /// Sends the header once for each of `lines`.
    pub async fn get_with(&self, path: &str, header: &str, lines: &[impl AsRef<[u8]>]) -> Reply {
        let request = lines.iter().fold(self.request(path), |request, line| {
            request.header(header, HeaderValue::from_bytes(line.as_ref()).unwrap())
        });
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Reply { status, headers, body: response.text().await.unwrap() }
    }

    /// The second answer from a route whose first is a 200.
    pub async fn second(&self, path: &str) -> Reply {
        assert_eq!(self.get(path).await.status, 200, "{path}");
        self.get(path).await
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    /// Empty if the header is missing.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The limit, what remains and the reset.
    pub fn figures(&self) -> [&str; 3] {
        ["limit", "remaining", "reset"].map(|name| self.header(&format!("x-ratelimit-{name}")))
    }

    /// Asserts that this is the whole standard answer to a second call under `1/min`.
    #[track_caller]
    pub fn assert_standard(&self, case: &str) {
        let body = r#"{"title":"Too Many Requests","status":429,"detail":"The rate limit has been exceeded.","retry_after":60}"#;
        assert_eq!((self.status, &*self.body), (429, body), "{case}");
        assert_eq!(self.header("content-type"), "application/problem+json", "{case}");
        assert_eq!((self.header("retry-after"), self.figures()), ("60", ["1", "0", "60"]), "{case}");
    }
}

/// The error type of many apps: whatever goes wrong is a 500.
#[derive(Debug)]
pub struct AppError(pub anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for AppError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl std::fmt::Display for AppError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "something went wrong: {}", self.0)
    }
}

/// An error type that has never heard of rate limits.
#[derive(Debug)]
pub struct Unrelated;

impl std::fmt::Display for Unrelated {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("unrelated")
    }
}
