//! axum's extractor and response traits.

#![expect(missing_docs, reason = "only generated code uses the public functions")]

use std::net::{IpAddr, SocketAddr};

use axum::extract::connect_info::MockConnectInfo;
use axum::extract::{ConnectInfo, FromRequestParts};
use axum::response::{IntoResponse, Response};
use http::{Extensions, StatusCode, request};

use super::callback::return_types;
use super::problem::Problem;
use super::tower::Parts;
use super::{ClientIp, NoPeerAddress, TooManyRequests};
use crate::__private::Adapter;
use crate::{RateLimitCallback, RateLimited};

#[inline]
pub(super) fn peer(extensions: &Extensions) -> Option<IpAddr> {
    let real = extensions.get().map(|ConnectInfo(peer)| SocketAddr::ip(peer));
    real.or_else(|| extensions.get().map(|MockConnectInfo(peer)| SocketAddr::ip(peer)))
}

impl<S: Sync> FromRequestParts<S> for ClientIp {
    type Rejection = NoPeerAddress;

    #[inline]
    fn from_request_parts(
        parts: &mut request::Parts,
        _: &S,
    ) -> impl Future<Output = Result<Self, NoPeerAddress>> {
        std::future::ready(Self::of(&Parts { headers: &parts.headers, extensions: &parts.extensions }))
    }
}

impl IntoResponse for RateLimited {
    fn into_response(self) -> Response {
        self.into()
    }
}

impl IntoResponse for NoPeerAddress {
    fn into_response(self) -> Response {
        Problem::NoPeer(self).into_http().map(Into::into)
    }
}

return_types!(Response, StatusCode, (StatusCode, String), (StatusCode, &'static str));

impl<E> Adapter<TooManyRequests, Result<Response, E>> {
    pub fn adapt(&self, _: TooManyRequests) -> fn(RateLimited) -> Result<Response, E> {
        |limited| Ok(limited.into())
    }
}

/// What generated code calls in a function that returns `impl IntoResponse`.
pub mod into_response {
    use super::{IntoResponse, RateLimitCallback, RateLimited, Response};
    use crate::__private::Witness;

    #[inline]
    pub fn passed(output: impl IntoResponse) -> Response {
        output.into_response()
    }

    pub use self::passed as refused;

    pub const fn in_ok<E>(witness: Witness<Result<Response, E>>) -> Witness<Result<Response, E>> {
        witness
    }

    pub fn call_back<R: IntoResponse>(callback: impl RateLimitCallback<R>, limited: RateLimited) -> Response {
        refused(callback.on_limited(limited))
    }
}
