//! What the tests, examples and benchmarks share.

mod allocations;
mod logs;
mod prometheus;
#[cfg(feature = "redis")]
mod redis;
pub mod report;
pub mod scenarios;
mod stores;
mod wait;
#[cfg(feature = "zookeeper")]
mod zookeeper;

#[cfg(feature = "redis")]
pub use self::redis::{RedisCluster, RedisSentinel, RedisServer};
pub use allocations::{Counting, HeapUse};
pub use logs::Logs;
pub use prometheus::series;
pub use stores::Store;
#[cfg(feature = "redis")]
pub use stores::apart;
pub use wait::{eventually, signal};
#[cfg(feature = "zookeeper")]
pub use zookeeper::ZooKeeper;

#[cfg(doctest)]
#[doc = include_str!("../../docs/attribute.md")]
mod attribute {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/policies.md")]
mod policies {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/beyond-yes-or-no.md")]
mod beyond_yes_or_no {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/testing.md")]
mod testing {}

#[cfg(all(doctest, feature = "file", feature = "zookeeper"))]
#[doc = include_str!("../../docs/live-policies.md")]
mod live_policies {}

#[cfg(all(doctest, feature = "actix", feature = "axum", feature = "tonic"))]
#[doc = include_str!("../../docs/web.md")]
mod web_docs {}

#[cfg(all(doctest, feature = "redis"))]
#[doc = include_str!("../../docs/redis.md")]
mod redis_page {}

#[cfg(all(doctest, feature = "metrics"))]
#[doc = include_str!("../../docs/operating.md")]
mod operating {}

#[cfg(all(doctest, feature = "redis", feature = "zookeeper"))]
#[doc = include_str!("../../docs/from-java.md")]
mod from_java {}

#[cfg(all(doctest, feature = "axum", feature = "file", feature = "redis"))]
#[doc = include_str!("../../README.md")]
mod readme {}
