//! What the limiter records through the `metrics` crate. No label holds a subject.

#[cfg(feature = "metrics")]
mod handle;
#[cfg(not(feature = "metrics"))]
mod off;
#[cfg(feature = "metrics")]
mod sampler;
#[cfg(feature = "metrics")]
mod series;

#[cfg(not(feature = "metrics"))]
pub(crate) use self::off::*;
#[cfg(feature = "metrics")]
pub(crate) use self::{handle::may_record, sampler::sample, series::*};
use crate::Reason;

/// What one key did with a call.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "metrics"), expect(dead_code))]
pub(crate) enum Decision {
    Admitted,
    ShadowRefused,
    Refused(Reason),
}

/// Why the shared store did not decide.
#[cfg(feature = "redis")]
#[derive(Clone, Copy)]
pub(crate) enum StoreFailure {
    Down,
    QueueFull,
    Unreadable,
}
