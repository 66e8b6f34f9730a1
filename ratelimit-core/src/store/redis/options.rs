use std::fmt;
use std::time::Duration;

/// Where Redis is, and how to use it. A URL alone converts to one with the defaults.
///
/// ```no_run
/// use std::time::Duration;
/// use ratelimit_core::{Limiter, RedisOptions};
///
/// let redis = RedisOptions::new("redis://127.0.0.1:6379").prefix("shop").replicas(3).deadline(Duration::from_millis(50));
/// Limiter::builder().redis(redis).build()?.install()?;
/// # Ok::<(), ratelimit_core::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct RedisOptions {
    pub(super) url: String,
    pub(super) prefix: String,
    pub(super) replicas: u32,
    pub(super) deadline: Duration,
    #[cfg(feature = "redis-tls")]
    pub(super) root_certificate: Option<Vec<u8>>,
}

impl RedisOptions {
    /// Uses the server, Cluster or Sentinel group at `url`.
    ///
    /// | Kind | URL |
    /// |---|---|
    /// | One server | `redis://[user:password@]host[:port][/db]` |
    /// | Cluster | `redis+cluster://[user:password@]host:port,host:port` |
    /// | Sentinel | `redis+sentinel://[user:password@]host:port,host:port/service[/db]` |
    ///
    /// For TLS, enable the `redis-tls` feature and start with `rediss` in place of `redis`.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            prefix: "ratelimit".to_owned(),
            replicas: 1,
            deadline: Duration::from_millis(100),
            #[cfg(feature = "redis-tls")]
            root_certificate: None,
        }
    }

    /// Sets what every key in Redis starts with. The default is `ratelimit`.
    ///
    /// Limiters share their counts if and only if they have the same prefix.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = prefix.into();
        self
    }

    /// Sets how many processes share the limits. While Redis is failing, each enforces this
    /// fraction of a policy. The default is 1.
    pub fn replicas(mut self, replicas: u32) -> Self {
        self.replicas = replicas;
        self
    }

    /// Sets how long Redis may answer nothing before it counts as failed: from 1 ms to a minute.
    /// The default is 100 ms.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline;
        self
    }

    /// Trusts these PEM certificates in place of the system's.
    #[cfg(feature = "redis-tls")]
    pub fn root_certificate(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.root_certificate = Some(pem.into());
        self
    }
}

impl From<&str> for RedisOptions {
    fn from(url: &str) -> Self {
        Self::new(url)
    }
}

impl From<&String> for RedisOptions {
    fn from(url: &String) -> Self {
        Self::new(url)
    }
}

impl From<String> for RedisOptions {
    fn from(url: String) -> Self {
        Self::new(url)
    }
}

impl fmt::Debug for RedisOptions {
    /// Leaves out the URL, which may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisOptions")
            .field("prefix", &self.prefix)
            .field("replicas", &self.replicas)
            .field("deadline", &self.deadline)
            .finish_non_exhaustive()
    }
}
