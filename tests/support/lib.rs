//! What the tests, examples and benchmarks share.

mod allocations;
mod logs;
pub mod report;
pub mod scenarios;
mod wait;
#[cfg(feature = "zookeeper")]
mod zookeeper;

pub use allocations::{Counting, HeapUse};
pub use logs::Logs;
pub use wait::eventually;
#[cfg(feature = "zookeeper")]
pub use zookeeper::ZooKeeper;

#[cfg(doctest)]
#[doc = include_str!("../../docs/attribute.md")]
mod attribute {}

#[cfg(all(doctest, feature = "file", feature = "zookeeper"))]
#[doc = include_str!("../../docs/live-policies.md")]
mod live_policies {}

#[cfg(all(doctest, feature = "actix", feature = "axum", feature = "tonic"))]
#[doc = include_str!("../../docs/web.md")]
mod web_docs {}
