//! What the URL says: which servers to ask first, and how to connect to any of them.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, Client, IntoConnectionInfo, RedisResult};

use super::RedisOptions;
use crate::Error;

pub(super) enum Layout {
    Single,
    Cluster,
    Sentinel { service: String },
}

pub(super) struct Endpoint {
    pub(super) layout: Layout,
    /// `host:port`, as every address here is.
    pub(super) seeds: Vec<String>,
    scheme: &'static str,
    /// Empty, or ends with `@`.
    credentials: String,
    /// The database and any parameters.
    path: String,
    #[cfg(feature = "redis-tls")]
    root_certificate: Option<Vec<u8>>,
}

/// What a connection is for. A Sentinel has no databases, and may have no password.
#[derive(Clone, Copy)]
pub(super) enum Access {
    Data,
    Sentinel { with_credentials: bool },
}

impl Endpoint {
    /// No error repeats any of the URL, since a mistyped one may have its password anywhere.
    pub(super) fn parse(options: &RedisOptions) -> Result<Self, Error> {
        const SCHEMES: &str =
            "it must start with `redis://`, `rediss://`, `redis+cluster://` or `redis+sentinel://`";
        let invalid = |cause: &str| Error::invalid(format!("invalid Redis URL: {cause}"));
        let (scheme, rest) = options.url.trim().split_once("://").ok_or_else(|| invalid(SCHEMES))?;
        let scheme = scheme.to_ascii_lowercase();
        let (transport, layout) = scheme.split_once('+').unwrap_or((&scheme, ""));
        let (credentials, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (layout, default_port, path) = match (layout, path.split_once('/').unwrap_or((path, ""))) {
            ("", _) if hosts.contains(',') => {
                return Err(invalid("several hosts need `redis+cluster://` or `redis+sentinel://`"));
            }
            ("", _) => (Layout::Single, 6379, path),
            ("cluster", _) => (Layout::Cluster, 6379, path),
            ("sentinel", ("", _)) => {
                return Err(invalid(
                    "end it with the service's name, as in `redis+sentinel://host:26379/mymaster`",
                ));
            }
            ("sentinel", (service, path)) => (Layout::Sentinel { service: service.to_owned() }, 26379, path),
            _ => return Err(invalid(SCHEMES)),
        };
        let scheme = match transport {
            "redis" => "redis",
            "rediss" if cfg!(feature = "redis-tls") => "rediss",
            "rediss" => return Err(invalid("`rediss` needs the `redis-tls` feature of ratelimit-core")),
            _ => return Err(invalid(SCHEMES)),
        };
        if credentials.contains(['/', '?', '#']) {
            return Err(invalid(
                "percent-encode `/`, `?` and `#` in the password, as `%2F`, `%3F` and `%23`",
            ));
        }
        let with_port = |host: &str| {
            if host.ends_with(']') || !host.contains(':') {
                format!("{host}:{default_port}")
            } else {
                host.to_owned()
            }
        };
        let endpoint = Self {
            layout,
            seeds: hosts.split(',').map(|host| with_port(host.trim())).collect(),
            scheme,
            credentials: credentials.to_owned(),
            path: path.to_owned(),
            #[cfg(feature = "redis-tls")]
            root_certificate: options.root_certificate.clone(),
        };
        for seed in &endpoint.seeds {
            endpoint
                .client(seed, Access::Data)
                .map_err(|cause| invalid(&format!("check its host, port and database ({cause})")))?;
        }
        Ok(endpoint)
    }

    fn client(&self, address: &str, access: Access) -> RedisResult<Client> {
        let (credentials, path) = match access {
            Access::Data => (&*self.credentials, &*self.path),
            Access::Sentinel { with_credentials } => {
                (if with_credentials { &*self.credentials } else { "" }, "")
            }
        };
        let info = format!("{}://{credentials}{address}/{path}", self.scheme).into_connection_info()?;
        let info = info.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        #[cfg(feature = "redis-tls")]
        if self.scheme == "rediss" {
            // rustls panics unless the program has chosen a provider or built in exactly one.
            let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
            if let Some(pem) = &self.root_certificate {
                return Client::build_with_tls(
                    info,
                    redis::TlsCertificates { client_tls: None, root_cert: Some(pem.clone()) },
                );
            }
        }
        Client::open(info)
    }

    /// The connection never reconnects or resends, and times out only if `response_timeout` says so.
    pub(super) async fn connect(
        &self,
        address: &str,
        access: Access,
        timeout: Duration,
        response_timeout: Option<Duration>,
    ) -> RedisResult<MultiplexedConnection> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(timeout))
            .set_response_timeout(response_timeout);
        self.client(address, access)?.get_multiplexed_async_connection_with_config(&config).await
    }
}

/// The address of a server that `asked` has named. An empty host means the same as its own.
pub(super) fn address(host: &str, port: u16, asked: &str) -> String {
    match host {
        "" => format!("{}:{port}", asked.rsplit_once(':').map_or(asked, |(host, _)| host)),
        _ if host.contains(':') && !host.starts_with('[') => format!("[{host}]:{port}"),
        _ => format!("{host}:{port}"),
    }
}
