//! Without the `metrics` feature, recording compiles to nothing.

use std::sync::Arc;

use super::Decision;
use crate::limiter::Inner;
use crate::rules::Ledger;

#[derive(Default)]
pub(crate) struct RuleMeters {}

#[derive(Default)]
pub(crate) struct Evictions {}

impl Evictions {
    pub(crate) const fn count(&self, _: &str) {}
}

pub(crate) const fn may_record() -> bool {
    false
}

pub(crate) const fn sample(_: &Arc<Inner>) {}

pub(crate) const fn decided(_: Option<&Ledger>, _: Decision, _: bool) {}

pub(crate) const fn locked(_: &Ledger) {}

pub(crate) const fn reloaded(_: &str, _: bool) {}

#[cfg(feature = "redis")]
pub(crate) const fn store_answered(_: std::time::Instant) {}

#[cfg(feature = "redis")]
pub(crate) const fn store_failed(_: super::StoreFailure) {}
