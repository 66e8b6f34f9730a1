//! Rate limit any function with one attribute.
//!
//! ```
//! use ratelimit_core::{RateLimited, rate_limit};
//!
//! #[rate_limit(key = "search:{user}", limit = "2/min")]
//! fn search(user: &str, query: &str) -> Result<String, RateLimited> {
//!     Ok(format!("results for {query}"))
//! }
//!
//! assert!(search("alice", "rust").is_ok());
//! assert!(search("alice", "tokio").is_ok());
//! assert!(search("alice", "axum").is_err());
//! assert!(search("bob", "axum").is_ok());
//! ```
//!
//! [`macro@rate_limit`] lists the attribute's options. [`Limiter`] is the same thing as plain
//! calls, and where policies, the store and the clock are set.
//!
//! # Features
//!
//! All are off by default. With none, no runtime is started and `async fn`s work on any executor.
//!
//! | Feature | Adds |
//! |---|---|
//! | `file` | Policies from a TOML file that is followed as it changes. |
//! | `zookeeper` | Policies from a ZooKeeper group. |
//! | `redis` | Counts shared through Redis, Redis Cluster or Sentinel. |
//! | `redis-tls` | `rediss://` URLs. |
//! | `axum`, `actix`, `tonic` | Responses for refused handlers, client addresses, and layers. |
//! | `tower` | The layers alone, for any service on the `http` crate. |
//! | `metrics` | Counters and gauges through the `metrics` crate. |

#![cfg_attr(docsrs, feature(doc_cfg))]

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod algorithm;
mod builder;
mod call;
mod callback;
mod clock;
mod current;
mod error;
mod event;
mod explain;
mod handler;
mod key;
mod limiter;
mod loose;
mod meters;
mod observe;
mod permit;
mod queue;
mod refusal;
mod report;
mod rules;
mod source;
mod status;
mod store;
mod throttle;
mod watch;
#[cfg(any(feature = "actix", feature = "tower"))]
pub mod web;

pub use builder::LimiterBuilder;
pub use callback::RateLimitCallback;
pub use clock::ManualClock;
pub use current::DefaultGuard;
pub use error::{Error, ErrorKind};
pub use event::{Event, EventKind};
pub use explain::Explanation;
pub use key::{AsKey, Key, client_text};
pub use limiter::Limiter;
pub use permit::Permit;
pub use ratelimit_macros::rate_limit;
pub use ratelimit_policy::Policy;
pub use refusal::{RateLimited, Reason};
pub use rules::{Mode, OnStoreFailure, Origin, Rule, RuleInfo, RuleSet, RuleSettings};
#[cfg(feature = "file")]
pub use source::PolicyFile;
#[cfg(feature = "zookeeper")]
pub use source::ZooKeeperGroup;
pub use source::{PolicySource, SourceError, SourceStatus};
pub use status::Status;
#[cfg(feature = "redis")]
pub use store::redis::RedisOptions;
#[cfg(all(fuzzing, feature = "redis"))]
#[doc(hidden)]
pub use store::redis::fuzzing as __fuzzing;
#[cfg(any(feature = "actix", feature = "tower"))]
pub use web::{ClientIp, RateLimitHeadersLayer, RateLimitLayer, TooManyRequests, TrustedProxies};

/// Builds a [`Key`] from a template, as the attribute's `key` does.
///
/// ```
/// use ratelimit_core::{Limiter, key};
///
/// let limiter = Limiter::builder().policy("login", "1/min").build()?;
/// let email = "Alice@Example.com";
/// limiter.check(key!("login:{email.to_lowercase()}"))?;
/// assert_eq!(limiter.peek("login:alice@example.com")?.remaining(), 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[macro_export]
macro_rules! key {
    ($($template:tt)*) => {
        $crate::__private::key!($crate $($template)*)
    };
}
