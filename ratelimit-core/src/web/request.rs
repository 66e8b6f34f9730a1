use std::fmt;
use std::net::IpAddr;

use super::{ClientIp, NoPeerAddress, TrustedProxies};

/// What a client's address is worked out from, in any framework's request.
pub(super) trait Head {
    fn peer(&self) -> Option<IpAddr>;

    fn proxies(&self) -> Option<&TrustedProxies>;

    /// The header's lines, in the order they were sent.
    fn lines(&self, name: &str) -> impl DoubleEndedIterator<Item = &[u8]>;
}

/// A request before its body is read, as the closures of a [`RateLimitLayer`](super::RateLimitLayer)
/// see it in any framework.
#[derive(Clone, Copy)]
pub struct RequestHead<'a>(pub(super) Framework<'a>);

#[derive(Clone, Copy)]
pub(super) enum Framework<'a> {
    #[cfg(feature = "actix")]
    Actix(&'a actix_web::HttpRequest),
    #[cfg(feature = "tower")]
    Tower(super::tower::Parts<'a>, &'a http::Method, &'a http::Uri),
}

impl<'a> RequestHead<'a> {
    /// The method, such as `"GET"`.
    pub fn method(&self) -> &'a str {
        match self.0 {
            #[cfg(feature = "actix")]
            Framework::Actix(request) => request.method().as_str(),
            #[cfg(feature = "tower")]
            Framework::Tower(_, method, _) => method.as_str(),
        }
    }

    /// The path as it was sent, not decoded and without the query.
    pub fn path(&self) -> &'a str {
        match self.0 {
            #[cfg(feature = "actix")]
            Framework::Actix(request) => request.path(),
            #[cfg(feature = "tower")]
            Framework::Tower(_, _, uri) => uri.path(),
        }
    }

    /// The first header of this name, if there is one and it is printable ASCII.
    pub fn header(&self, name: &str) -> Option<&'a str> {
        match self.0 {
            #[cfg(feature = "actix")]
            Framework::Actix(request) => request.headers().get(name)?.to_str().ok(),
            #[cfg(feature = "tower")]
            Framework::Tower(parts, ..) => parts.headers.get(name)?.to_str().ok(),
        }
    }

    /// A copy of the extension of this type, such as the user that an outer layer authenticated.
    pub fn extension<T: Clone + Send + Sync + 'static>(&self) -> Option<T> {
        match self.0 {
            #[cfg(feature = "actix")]
            Framework::Actix(request) => actix_web::HttpMessage::extensions(request).get().cloned(),
            #[cfg(feature = "tower")]
            Framework::Tower(parts, ..) => parts.extensions.get().cloned(),
        }
    }

    /// The client's address.
    ///
    /// # Errors
    ///
    /// If the server does not say where the connection came from.
    #[inline(always)]
    pub fn client_ip(&self) -> Result<ClientIp, NoPeerAddress> {
        match self.0 {
            #[cfg(feature = "actix")]
            Framework::Actix(request) => ClientIp::of(request),
            #[cfg(feature = "tower")]
            Framework::Tower(parts, ..) => ClientIp::of(&parts),
        }
    }
}

impl fmt::Debug for RequestHead<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RequestHead").field("method", &self.method()).finish_non_exhaustive()
    }
}
