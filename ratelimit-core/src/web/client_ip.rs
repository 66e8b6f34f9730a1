use std::cell::Cell;
use std::fmt;
use std::net::IpAddr;
use std::ops::Deref;
use std::sync::LazyLock;

use super::TrustedProxies;
use super::proxies::FORWARDED_FOR;
use super::request::Head;
use crate::throttle::Throttle;

/// The address of the client that sent a request.
///
/// It is an extractor in axum and actix-web, and is made with `ClientIp::try_from(&request)` from
/// a tonic or `http` request. It is the connection's peer unless [`TrustedProxies`] says that the
/// peer is a proxy.
///
/// In a key it stands for "this client", as an [`IpAddr`] does: IPv6 addresses are grouped by /64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClientIp(pub IpAddr);

impl ClientIp {
    #[inline(always)]
    pub(super) fn of(request: &impl Head) -> Result<Self, NoPeerAddress> {
        thread_local!(static REQUESTS: Cell<u8> = const { Cell::new(0) });
        // One request in 256 is enough to notice a proxy, and spares the rest a header lookup.
        let is_sampled = REQUESTS.replace(REQUESTS.get().wrapping_add(1)) == 0;
        if !is_sampled
            && request.proxies().is_none()
            && let Some(peer) = request.peer()
        {
            return Ok(Self(peer.to_canonical()));
        }
        Self::behind_any_proxy(request)
    }

    #[inline(never)]
    fn behind_any_proxy(request: &impl Head) -> Result<Self, NoPeerAddress> {
        let peer = request.peer().map(|peer| peer.to_canonical());
        let client = match request.proxies() {
            Some(proxies) => proxies.client(peer, request),
            None => peer.inspect(|&peer| warn_of_untrusted_proxy(peer, request)),
        };
        client.map(Self).ok_or_else(NoPeerAddress::logged)
    }
}

/// Behind a proxy that is not declared, every client shares the proxy's allowance.
fn warn_of_untrusted_proxy(peer: IpAddr, request: &impl Head) {
    static WARNING: LazyLock<Throttle> = LazyLock::new(Throttle::default);
    if request.lines(FORWARDED_FOR).next().is_some()
        && TrustedProxies::private_networks().is_proxy(Some(peer), 0)
        && WARNING.allows()
    {
        tracing::warn!(
            "ignoring X-Forwarded-For from a private address; if that is your proxy, its clients share one allowance until `TrustedProxies` is added outside the rate limit layers"
        );
    }
}

impl Deref for ClientIp {
    type Target = IpAddr;

    #[inline]
    fn deref(&self) -> &IpAddr {
        &self.0
    }
}

impl From<ClientIp> for IpAddr {
    fn from(client: ClientIp) -> Self {
        client.0
    }
}

impl fmt::Display for ClientIp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The server gave no address for a request's connection, so there is no [`ClientIp`].
///
/// It is logged, and answered with a 500 (`INTERNAL` in gRPC) that names the fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NoPeerAddress;

impl NoPeerAddress {
    /// It needs no escaping in JSON.
    pub(super) const TEXT: &str = "The server gives no peer address to limit by. With axum, serve \
        `app.into_make_service_with_connect_info::<SocketAddr>()`. In an actix-web test, set \
        `TestRequest::peer_addr`. Behind a proxy on a Unix socket, add `TrustedProxies::hops(1)`. Otherwise \
        enable the framework's feature of ratelimit-core, or put a `SocketAddr` in the request's extensions.";

    #[cold]
    fn logged() -> Self {
        static ERROR: LazyLock<Throttle> = LazyLock::new(Throttle::default);
        if ERROR.allows() {
            tracing::error!("refusing requests: {}", Self::TEXT);
        }
        Self
    }
}

impl fmt::Display for NoPeerAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::TEXT)
    }
}

impl std::error::Error for NoPeerAddress {}
