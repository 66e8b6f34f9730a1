//! The options that name one key on one Redis.

use std::net::Ipv6Addr;
use std::time::Duration;

use clap::Args;
use ratelimit_core::{Limiter, LimiterBuilder, RedisOptions, client_text};

/// Longer than a service would wait, since an operator may be far from the server.
const DEADLINE: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct Target {
    /// The whole key, such as `login:alice`
    pub key: String,
    /// The URL that the program uses; if it holds a password, prefer the variable
    #[arg(long, value_name = "URL", env = "RATELIMIT_REDIS_URL", hide_env_values = true)]
    redis: String,
    /// The prefix that the program uses, if it sets one
    #[arg(long)]
    prefix: Option<String>,
}

impl Target {
    /// Advice for a key that ends in an IPv6 address, as one that is pasted from a log does.
    pub fn address_note(&self) -> Option<String> {
        let (start, address) = self.key.match_indices(':').find_map(|(colon, _)| {
            Some((&self.key[..colon], self.key[colon + 1..].parse::<Ipv6Addr>().ok()?))
        })?;
        let client = client_text(address.into());
        Some(format!(
            "if the program keys by client address, this client's key is `{}:{client}`",
            start.escape_debug()
        ))
    }

    pub fn builder(&self) -> LimiterBuilder {
        let options = RedisOptions::new(&self.redis).deadline(DEADLINE);
        Limiter::builder().redis(self.prefix.iter().fold(options, |options, prefix| options.prefix(prefix)))
    }
}
