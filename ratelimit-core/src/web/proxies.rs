use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use ipnet::IpNet;

use super::forwarded;
use super::request::Head;
use crate::Error;
use crate::report::printable;

pub(super) const FORWARDED_FOR: &str = "x-forwarded-for";

/// The proxies whose word on a client's address is believed. Without it, none is.
///
/// Give it to a tower router with `.layer(proxies)`, outside any [`RateLimitLayer`](super::RateLimitLayer),
/// or to an actix-web app with `.app_data(proxies)`.
///
/// The forwarding header is read from the right, starting at the connection's peer, and the first
/// address that is not a trusted proxy's is the client. So whatever a client writes into the
/// header itself is never reached. If a proxy's entry is missing or is not an address, that proxy
/// counts as the client.
///
/// ```
/// use ratelimit_core::TrustedProxies;
///
/// let load_balancers = TrustedProxies::new(["10.0.0.0/8", "192.0.2.7"])?;
/// let nginx = TrustedProxies::new(["127.0.0.1"])?.header("X-Real-IP")?;
/// # Ok::<(), ratelimit_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TrustedProxies(Arc<Trust>);

#[derive(Clone, Debug)]
struct Trust {
    networks: Vec<IpNet>,
    hops: usize,
    header: String,
}

impl TrustedProxies {
    /// Trusts these addresses and networks, such as `"192.0.2.7"` and `"10.0.0.0/8"`.
    ///
    /// # Errors
    ///
    /// If one is neither, or is a network that holds every address.
    pub fn new(networks: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let networks = networks.into_iter().map(|text| network(text.as_ref()));
        Ok(Self::trusting(networks.collect::<Result<_, _>>()?, 0))
    }

    /// Trusts loopback, private and link-local addresses. It suits a server whose clients all
    /// come from the internet, since a client on such an address could claim any other.
    pub fn private_networks() -> Self {
        const NETWORKS: &str =
            "127.0.0.0/8 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 169.254.0.0/16 ::1 fc00::/7 fe80::/10";
        static PRIVATE: LazyLock<TrustedProxies> =
            LazyLock::new(|| TrustedProxies::trusting(NETWORKS.split(' ').flat_map(network).collect(), 0));
        PRIVATE.clone()
    }

    /// Trusts the nearest `count` proxies whatever their addresses, even over a Unix socket.
    ///
    /// Use it only if every request must pass through that many: a client that can go round one
    /// can claim any address.
    pub fn hops(count: usize) -> Self {
        Self::trusting(Vec::new(), count)
    }

    fn trusting(networks: Vec<IpNet>, hops: usize) -> Self {
        Self(Arc::new(Trust { networks, hops, header: FORWARDED_FOR.to_owned() }))
    }

    /// Reads this header instead of `X-Forwarded-For`: `Forwarded`, or any that holds addresses,
    /// such as `X-Real-IP` or `CF-Connecting-IP`. Name one that the proxy sets on every request.
    ///
    /// # Errors
    ///
    /// If `name` is not a header's name.
    pub fn header(mut self, name: &str) -> Result<Self, Error> {
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        {
            let name = printable(name);
            return Err(Error::invalid(format!(
                "trusted proxies: `{name}` is not a header's name; write one such as `X-Real-IP`"
            )));
        }
        Arc::make_mut(&mut self.0).header = name.to_ascii_lowercase();
        Ok(self)
    }

    /// Whether to believe whoever is at `address`, with `distance` proxies between it and the server.
    pub(super) fn is_proxy(&self, address: Option<IpAddr>, distance: usize) -> bool {
        distance < self.0.hops
            || address.is_some_and(|address| self.0.networks.iter().any(|network| network.contains(&address)))
    }

    pub(super) fn client(&self, peer: Option<IpAddr>, request: &impl Head) -> Option<IpAddr> {
        let is_rfc_7239 = self.0.header == "forwarded";
        let lines = request.lines(&self.0.header).rev();
        let mut entries = lines.flat_map(|line| forwarded::from_the_right(line, is_rfc_7239));
        let (mut client, mut distance) = (peer, 0);
        while self.is_proxy(client, distance)
            && let Some(Some(address)) = entries.next()
        {
            (client, distance) = (Some(address), distance + 1);
        }
        client
    }
}

fn network(text: &str) -> Result<IpNet, Error> {
    let invalid = |cause| Error::invalid(format!("trusted proxies: `{}` {cause}", printable(text)));
    let address = text.trim().parse().map(|address: IpAddr| address.to_canonical().into());
    match address.or_else(|_| text.trim().parse::<IpNet>()) {
        Ok(network) if network.prefix_len() == 0 => Err(invalid(
            "would let any client claim any address; list the proxies, or count them with `TrustedProxies::hops`",
        )),
        Ok(network) => Ok(network),
        Err(_) => {
            Err(invalid("is not an address or a network; write one such as `192.0.2.7` or `10.0.0.0/8`"))
        }
    }
}
