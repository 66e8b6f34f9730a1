use super::header_map::{Headers, Name};
use super::headers;
use super::layer::under;
use super::problem::Problem;
use super::seen::Seen;
use crate::Limiter;

/// Adds `X-RateLimit-Limit`, `-Remaining` and `-Reset` to responses, from the tightest limit that
/// the request met in the layers and handlers beneath.
///
/// It is a tower layer and an actix-web middleware; add it last, so that it is outside any
/// [`RateLimitLayer`](super::RateLimitLayer). It also completes refusals whose return type cannot
/// carry headers, such as `StatusCode`. Headers that a response already has are left alone.
///
/// ```
/// use ratelimit_core::RateLimitHeadersLayer;
///
/// let usual = RateLimitHeadersLayer;
/// let with_the_ietf_fields = RateLimitHeadersLayer.ietf_draft_10();
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RateLimitHeadersLayer {
    limiter: Option<Limiter>,
    draft_10: bool,
}

/// The [layer](struct@RateLimitHeadersLayer) with no option set.
#[expect(non_upper_case_globals, reason = "it stands in for a unit struct's constructor")]
pub const RateLimitHeadersLayer: RateLimitHeadersLayer = RateLimitHeadersLayer::new();

impl RateLimitHeadersLayer {
    /// The layer with no option set.
    pub const fn new() -> Self {
        Self { limiter: None, draft_10: false }
    }

    /// Makes this limiter the default for the layers and handlers beneath.
    pub fn limiter(self, limiter: &Limiter) -> Self {
        Self { limiter: Some(limiter.clone()), ..self }
    }

    /// Also sends `RateLimit` and `RateLimit-Policy`, in the syntax of the IETF's draft 10. They
    /// show clients the rule's name.
    pub fn ietf_draft_10(self) -> Self {
        Self { draft_10: true, ..self }
    }

    #[inline]
    pub(super) fn watch(&self) -> Watch {
        Watch { layer: self.clone(), seen: Seen::default() }
    }
}

/// The layer's work on one request.
pub(super) struct Watch {
    layer: RateLimitHeadersLayer,
    seen: Seen,
}

impl Watch {
    #[inline(always)]
    pub(super) fn during<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.seen.during(|| under(self.layer.limiter.as_ref(), work))
    }

    /// Adds the headers, and returns the refusal that is to replace the response, if any.
    pub(super) fn finish(&mut self, status_code: u16, headers: &mut impl Headers) -> Option<Problem> {
        let Seen { standing, refusal, is_the_answer } = std::mem::take(&mut self.seen);
        if let Some(standing) = &standing {
            if !headers.has(Name::Limit) {
                headers::write_status(standing.status, headers);
            }
            if self.layer.draft_10 {
                headers::write_draft_10(standing, headers);
            }
        }
        let limited = refusal?;
        // A handler that got over a refusal, and answered anyway, is not asking for a retry.
        if limited.status_code() == status_code && !headers.has(Name::RetryAfter) {
            headers::write_retry_after(&limited, headers);
        }
        is_the_answer.then(|| Problem::Limited(*limited))
    }
}
