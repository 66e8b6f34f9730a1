use std::sync::Arc;
use std::time::Duration;

use ratelimit_core::{Limiter, RateLimited, RedisOptions, rate_limit};
use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, Client, IntoConnectionInfo, Script};
use trypema::redis::{RedisKey, RedisRateLimiterProvider};
use trypema::{BucketSize, RateLimit, RateLimitDecision, RateLimiterBuilder, WindowSize};

/// A plain token bucket in one string, gaining a token a minute.
const BUCKET_SCRIPT: &str = "
local time = redis.call('TIME')
local now, capacity = time[1] * 1e6 + time[2], tonumber(ARGV[1])
local tokens, value = capacity, redis.call('GET', KEYS[1])
if value then
  local left, at = struct.unpack('<dd', value)
  tokens = math.min(capacity, left + (now - at) / 60e6)
end
if tokens < 1 then return 0 end
redis.call('SET', KEYS[1], struct.pack('<dd', tokens - 1, now), 'PX', '3600000')
return 1";

/// A sliding window of an hour in a sorted set, the layout that ours was chosen over.
const SORTED_SET_SCRIPT: &str = "
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
redis.call('ZREMRANGEBYSCORE', KEYS[1], '0', string.format('%d', now - 3600e6))
local count = redis.call('ZCARD', KEYS[1])
if count >= tonumber(ARGV[1]) then return 0 end
redis.call('ZADD', KEYS[1], string.format('%d', now), string.format('%d:%d', now, count))
redis.call('PEXPIRE', KEYS[1], '3600000')
return 1";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Bucket,
    Window,
    BucketScript,
    SortedSetScript,
    Trypema,
}

impl Kind {
    pub const ALL: [Self; 5] =
        [Self::Bucket, Self::Window, Self::BucketScript, Self::SortedSetScript, Self::Trypema];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bucket => "ours, token bucket",
            Self::Window => "ours, sliding window",
            Self::BucketScript => "script per call, bucket",
            Self::SortedSetScript => "script per call, sorted set",
            Self::Trypema => "trypema, exact",
        }
    }
}

pub enum Contender {
    Ours(Limiter),
    Script(MultiplexedConnection, Script, u64),
    Trypema(Arc<RedisRateLimiterProvider>, RateLimit),
}

#[rate_limit(key = "bench:{user}", limiter = limiter)]
async fn limited(limiter: &Limiter, user: u64) -> Result<(), RateLimited> {
    Ok(())
}

impl Contender {
    /// A limit that admits every call or, if not `admitted`, only a key's first.
    pub async fn new(kind: Kind, url: &str, admitted: bool) -> Self {
        let depth = if admitted { 50_000_000 } else { 1 };
        let info =
            url.into_connection_info().unwrap().set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let (client, config) =
            (Client::open(info).unwrap(), AsyncConnectionConfig::new().set_response_timeout(None));
        let ours = |policy: String| {
            // A call decided without Redis would flatter us.
            let options = RedisOptions::new(url).deadline(Duration::from_secs(30));
            Self::Ours(Limiter::builder().redis(options).policy("bench", policy).build().unwrap())
        };
        let script = async |source| {
            Self::Script(
                client.get_multiplexed_async_connection_with_config(&config).await.unwrap(),
                Script::new(source),
                depth,
            )
        };
        match kind {
            Kind::Bucket => ours(format!("1/min burst {depth}")),
            Kind::Window => ours(format!("{depth}/h")),
            Kind::BucketScript => script(BUCKET_SCRIPT).await,
            Kind::SortedSetScript => script(SORTED_SET_SCRIPT).await,
            Kind::Trypema => {
                let builder =
                    RedisRateLimiterProvider::builder(client.get_connection_manager().await.unwrap());
                let builder = builder
                    .window_size(WindowSize::hours_or_panic(1))
                    .bucket_size(BucketSize::seconds_or_panic(36));
                Self::Trypema(
                    builder.disable_cleanup().build().unwrap(),
                    RateLimit::per_hour_or_panic(depth as f64 + 0.01),
                )
            }
        }
    }

    pub async fn call(&self, user: u64) -> bool {
        match self {
            Self::Ours(limiter) => limited(limiter, user).await.is_ok(),
            Self::Script(connection, script, depth) => script
                .key(format!("bench:{user}"))
                .arg(depth)
                .invoke_async(&mut connection.clone())
                .await
                .unwrap(),
            Self::Trypema(provider, rate) => {
                let key = RedisKey::try_from(user.to_string()).unwrap();
                matches!(provider.absolute().inc(&key, rate, 1).await.unwrap(), RateLimitDecision::Allowed)
            }
        }
    }
}
