//! HTTP and gRPC: responses for refusals, client addresses, and layers.
//!
//! The attribute works on handlers once the `axum`, `actix` or `tonic` feature is on. The names
//! that applications write are also at the crate's root; the rest are what the layers return.

// What is decided and what is sent is written once. The modules named after frameworks only carry
// it into their types.

#[cfg(feature = "actix")]
pub(crate) mod actix;
#[cfg(feature = "axum")]
pub(crate) mod axum;
mod body;
mod callback;
mod client_ip;
mod forwarded;
mod header_map;
mod headers;
mod headers_layer;
mod layer;
mod problem;
mod proxies;
mod request;
pub(crate) mod seen;
mod sites;
#[cfg(feature = "tonic")]
mod tonic;
#[cfg(feature = "tower")]
mod tower;

#[cfg(feature = "actix")]
pub use self::actix::middleware::{RateLimitHeadersMiddleware, RateLimitMiddleware};
pub use self::body::ResponseBody;
pub use self::callback::TooManyRequests;
pub use self::client_ip::{ClientIp, NoPeerAddress};
pub use self::headers_layer::RateLimitHeadersLayer;
pub use self::layer::RateLimitLayer;
pub use self::proxies::TrustedProxies;
pub use self::request::RequestHead;
#[cfg(feature = "tower")]
pub use self::tower::{
    headers::{RateLimitHeaders, RateLimitHeadersFuture},
    limit::{RateLimit, RateLimitFuture},
    proxies::WithTrustedProxies,
};
