//! The policy grammar of `ratelimit-core`, shared by its macros and its run time.
//!
//! ```
//! use ratelimit_policy::{Algorithm, Policy};
//!
//! let policy: Policy = "120 per minute burst 240".parse()?;
//! assert_eq!(policy.to_string(), "120/min burst 240");
//! assert_eq!(policy.limits()[0].algorithm(), Algorithm::TokenBucket);
//! # Ok::<(), ratelimit_policy::ParseError>(())
//! ```

mod duration;
mod error;
mod limit;
mod parse;
mod policy;
mod rule_name;
mod words;

pub use duration::{Span, parse_duration};
pub use error::ParseError;
pub use limit::{Algorithm, Limit, MAX_COUNT, MAX_SPAN_US};
pub use policy::{MAX_LIMITS, Policy};
pub use rule_name::check_rule_name;
