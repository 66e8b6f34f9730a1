//! What generated code calls in a web handler, whichever frameworks are enabled.

#![expect(missing_docs, reason = "only generated code uses these")]

use std::marker::PhantomData;
use std::ops::Deref;

use crate::__private::Witness;
#[cfg(feature = "actix")]
pub use crate::web::actix::responder;
#[cfg(feature = "axum")]
pub use crate::web::axum::into_response;

/// Lets `TooManyRequests` choose its way out by the function's return type, `T`.
///
/// Trait implementations for `Result<Response, E>` and for `Result<T, E>` would overlap. Methods
/// do not: the special cases have an `adapt` here, and the rest fall through to `Unchanged`.
pub struct Adapter<C, T>(PhantomData<(C, T)>);

pub const fn adapter<C, T>(_: &C, _: Witness<T>) -> Adapter<C, T> {
    Adapter(PhantomData)
}

/// Stands for `impl IntoResponse` or `impl Responder`.
pub struct AnyResponse;

#[cfg(any(feature = "actix", feature = "tower"))]
impl Adapter<crate::TooManyRequests, AnyResponse> {
    pub fn adapt(&self, _: crate::TooManyRequests) -> fn(crate::RateLimited) -> crate::RateLimited {
        std::convert::identity
    }
}

pub struct Unchanged;

impl Unchanged {
    pub const fn adapt<C>(&self, callback: C) -> C {
        callback
    }
}

impl<C, T> Deref for Adapter<C, T> {
    type Target = Unchanged;

    fn deref(&self) -> &Unchanged {
        &Unchanged
    }
}

/// Stands in for a framework's module. A callback can still return the body's own type.
#[cfg(not(all(feature = "actix", feature = "axum")))]
macro_rules! without_feature {
    ($module:ident, $message:literal) => {
        pub mod $module {
            use crate::{RateLimitCallback, RateLimited};

            #[diagnostic::on_unimplemented(message = $message, label = "a refusal cannot be returned here")]
            pub trait Answer<T> {
                fn answer(self) -> T;
            }

            #[diagnostic::do_not_recommend]
            impl<T> Answer<T> for T {
                fn answer(self) -> T {
                    self
                }
            }

            pub enum Never {}

            /// With only one implementation to choose, the compiler would report a mismatch instead.
            #[diagnostic::do_not_recommend]
            impl Answer<Never> for RateLimited {
                fn answer(self) -> Never {
                    unreachable!("no function returns `Never`")
                }
            }

            pub const fn passed<T>(output: T) -> T {
                output
            }

            pub use self::passed as in_ok;

            pub fn refused<T>(answer: impl Answer<T>) -> T {
                answer.answer()
            }

            pub fn call_back<T>(callback: impl RateLimitCallback<T>, limited: RateLimited) -> T {
                callback.on_limited(limited)
            }
        }
    };
}
#[cfg(not(feature = "axum"))]
without_feature!(
    into_response,
    "limiting a function that returns `impl IntoResponse` needs the `axum` feature of ratelimit-core"
);
#[cfg(not(feature = "actix"))]
without_feature!(
    responder,
    "limiting a function that returns `impl Responder` needs the `actix` feature of ratelimit-core"
);
