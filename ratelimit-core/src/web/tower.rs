//! The `http` crate's requests and responses, which axum, tonic and hyper share.

pub(super) mod headers;
pub(super) mod limit;
pub(super) mod proxies;

use std::net::{IpAddr, SocketAddr};

use http::{Extensions, HeaderMap, Request, Response, StatusCode};

use super::problem::{self, Problem};
use super::request::Head;
use super::{ClientIp, NoPeerAddress, TrustedProxies};
use crate::RateLimited;

#[derive(Clone, Copy)]
pub(super) struct Parts<'a> {
    pub(super) headers: &'a HeaderMap,
    pub(super) extensions: &'a Extensions,
}

impl<'a> Parts<'a> {
    fn of<B>(request: &'a Request<B>) -> Self {
        Self { headers: request.headers(), extensions: request.extensions() }
    }
}

impl Head for Parts<'_> {
    #[inline(always)]
    fn peer(&self) -> Option<IpAddr> {
        let finders = [
            #[cfg(feature = "axum")]
            super::axum::peer,
            #[cfg(feature = "tonic")]
            super::tonic::peer,
            |extensions: &Extensions| extensions.get::<SocketAddr>().map(SocketAddr::ip),
        ];
        finders.iter().find_map(|find| find(self.extensions))
    }

    #[inline]
    fn proxies(&self) -> Option<&TrustedProxies> {
        self.extensions.get()
    }

    fn lines(&self, name: &str) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.headers.get_all(name).into_iter().map(http::HeaderValue::as_bytes)
    }
}

impl<B> TryFrom<&Request<B>> for ClientIp {
    type Error = NoPeerAddress;

    fn try_from(request: &Request<B>) -> Result<Self, NoPeerAddress> {
        Self::of(&Parts::of(request))
    }
}

fn status(code: u16) -> StatusCode {
    StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

impl Problem {
    pub(super) fn into_http(self) -> Response<String> {
        self.replace_http(Response::new(()))
    }

    /// This problem, with the headers that other layers have put on `response`.
    fn replace_http<B>(self, response: Response<B>) -> Response<String> {
        let (mut parts, _) = response.into_parts();
        parts.status = status(self.status_code());
        let body = self.write(&mut parts.headers);
        if let Self::Limited(limited) = self {
            parts.extensions.insert(limited);
        }
        Response::from_parts(parts, body)
    }
}

impl From<RateLimited> for StatusCode {
    fn from(limited: RateLimited) -> Self {
        status(limited.status_code())
    }
}

impl From<RateLimited> for (StatusCode, &'static str) {
    fn from(limited: RateLimited) -> Self {
        (status(limited.status_code()), problem::detail(&limited))
    }
}

impl From<RateLimited> for (StatusCode, String) {
    fn from(limited: RateLimited) -> Self {
        (status(limited.status_code()), problem::detail(&limited).to_owned())
    }
}

/// The standard refusal, for any body that can be made from text.
impl<B: From<String>> From<RateLimited> for Response<B> {
    fn from(limited: RateLimited) -> Self {
        Problem::Limited(limited).into_http().map(B::from)
    }
}
