//! What Redis itself allows: batches that only read and write each key, with no calls to hand back to.

use std::time::Instant;

use ratelimit_workspace::RedisServer;
use ratelimit_workspace::report::median;
use redis::Script;

use crate::{ROUND, ROUNDS};

const SCRIPT: &str = "
local values = redis.call('MGET', unpack(KEYS))
for index, key in ipairs(KEYS) do
  redis.call('SET', key, values[index] or string.rep('x', 51), 'PX', '3600000')
end
return values";

/// As many keys in each batch, and in flight, as the limiter has under 256 callers.
const BATCH: usize = 64;
const IN_FLIGHT: usize = 4;

pub async fn keys_per_second(keys: u64) -> f64 {
    let server = RedisServer::start();
    let connection =
        redis::Client::open(server.url()).unwrap().get_multiplexed_async_connection().await.unwrap();
    let mut rates = Vec::new();
    // The first rounds create the keys.
    for _ in 0..2 * ROUNDS {
        let began = Instant::now();
        let send = |_| {
            let (mut connection, script, mut done) = (connection.clone(), Script::new(SCRIPT), 0);
            tokio::spawn(async move {
                while began.elapsed() < ROUND {
                    let names = (0..BATCH).map(|_| format!("ratelimit:bench:{:032x}", fastrand::u64(..keys)));
                    let run = script.key(names.collect::<Vec<_>>());
                    done += run.invoke_async::<Vec<redis::Value>>(&mut connection).await.unwrap().len();
                }
                done
            })
        };
        let mut done = 0;
        for sender in (0..IN_FLIGHT).map(send).collect::<Vec<_>>() {
            done += sender.await.unwrap();
        }
        rates.push(done as f64 / began.elapsed().as_secs_f64());
    }
    median(rates.split_off(ROUNDS))
}
