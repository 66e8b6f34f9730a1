//! What the tests, examples and benchmarks share.

mod logs;

pub use logs::Logs;
