use std::any::{TypeId, type_name};
use std::sync::LazyLock;

use super::seen;
use crate::report::printable;
use crate::throttle::Throttle;
use crate::{RateLimitCallback, RateLimited};

/// The callback that answers with the standard refusal, whatever the handler's error type would do.
///
/// An error type that is made from any error, as one that wraps `anyhow::Error` is, takes a
/// refusal for a fault and answers 500. This callback goes round it:
///
/// | The handler returns | The refusal is sent |
/// |---|---|
/// | A response, `impl IntoResponse` or `impl Responder` | as the return value |
/// | `Result<T, E>`, where `T` is one of those | as `Ok`, so `E` can be anything |
/// | `Result<T, E>`, where `E` is [`RateLimited`] or the framework's response, error or `Status` | as `Err` |
/// | Anything else that a [`RateLimited`] converts into, such as `Result<Json<User>, AppError>` | by [`RateLimitHeadersLayer`](struct@super::RateLimitHeadersLayer), in place of the response |
///
/// In the last case no value of the return type can hold the response. Without the layer, the
/// converted value is sent and a warning is logged. Write the callback under this name: the
/// attribute looks for it.
#[derive(Clone, Copy, Debug, Default)]
pub struct TooManyRequests;

#[diagnostic::do_not_recommend]
impl<T, E: From<RateLimited> + 'static> RateLimitCallback<Result<T, E>> for TooManyRequests {
    fn on_limited(self, limited: RateLimited) -> Result<T, E> {
        Err(convert(limited))
    }
}

/// Makes an `R` of a refusal, and has the layer above make up for whatever that loses.
pub(super) fn convert<R: From<RateLimited> + 'static>(limited: RateLimited) -> R {
    static WARNING: LazyLock<Throttle> = LazyLock::new(Throttle::default);
    let lossless = [
        TypeId::of::<RateLimited>(),
        #[cfg(feature = "actix")]
        TypeId::of::<actix_web::Error>(),
        #[cfg(feature = "actix")]
        TypeId::of::<actix_web::HttpResponse>(),
        #[cfg(feature = "axum")]
        TypeId::of::<axum::response::ErrorResponse>(),
        #[cfg(feature = "axum")]
        TypeId::of::<axum::response::Response>(),
        #[cfg(feature = "tonic")]
        TypeId::of::<tonic::Status>(),
    ];
    if !lossless.contains(&TypeId::of::<R>()) && !seen::answer_with(&limited) && WARNING.allows() {
        tracing::warn!(
            rule = %printable(limited.rule()),
            "`TooManyRequests` cannot send its response through `{}`; add `RateLimitHeadersLayer` to the router, or have the handler's `Result` hold `impl IntoResponse` or `impl Responder`",
            type_name::<R>(),
        );
    }
    limited.into()
}

/// Lets a handler return each of these types with no callback, or with [`TooManyRequests`].
#[cfg(any(feature = "actix", feature = "axum"))]
macro_rules! return_types {
    ($($name:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl $crate::__private::FromRefusal for $name {
            fn from_refusal(limited: $crate::RateLimited) -> Self {
                limited.into()
            }
        }

        #[diagnostic::do_not_recommend]
        impl $crate::RateLimitCallback<$name> for $crate::TooManyRequests {
            fn on_limited(self, limited: $crate::RateLimited) -> $name {
                $crate::web::callback::convert(limited)
            }
        }
    )*};
}
#[cfg(any(feature = "actix", feature = "axum"))]
pub(super) use return_types;
