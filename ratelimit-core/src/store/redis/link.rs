//! One connection to one server, and the meaning of its silence.

use std::cell::Cell;
use std::io;
use std::pin::pin;
use std::time::{Duration, Instant};

use redis::aio::MultiplexedConnection;
use redis::{ErrorKind, RedisError, RedisResult, Value};

use super::batch::Batch;
use super::endpoint::Access;
use super::router::Router;
use crate::clock::span_us;

/// The deadline is waited out in this many naps. One that overruns, because this process was
/// stalled, still counts as one, and the socket is read again before the next.
const NAPS: u32 = 4;

pub(super) struct Link {
    connection: MultiplexedConnection,
    deadline: Duration,
    replies: Cell<u64>,
    /// Redis's time in its last reply, and when that came.
    seen: Cell<(u64, Instant)>,
}

/// How long a connection may take to open, or a server to say where the keys are.
pub(super) fn patience(router: &Router) -> Duration {
    router.deadline.max(Duration::from_secs(1))
}

impl Link {
    /// Connects, and checks that the server takes writes and scripts.
    pub(super) async fn open(router: &Router, address: &str, probe_key: &str) -> RedisResult<Self> {
        let connection = router.endpoint.connect(address, Access::Data, patience(router), None).await?;
        let link = Self {
            connection,
            deadline: router.deadline,
            replies: Cell::new(0),
            seen: Cell::new((0, Instant::now())),
        };
        let mut connection = link.connection.clone();
        let (seconds, us): (u64, u64) =
            link.within(patience(router), redis::cmd("TIME").query_async(&mut connection)).await?;
        link.seen.set((seconds.saturating_mul(1_000_000).saturating_add(us), Instant::now()));
        // This changes nothing, but a replica or a server that is out of memory refuses it.
        let mut probe = redis::cmd("SETRANGE");
        match link
            .within(link.deadline, probe.arg(probe_key).arg(0).arg("").exec_async(&mut connection))
            .await
        {
            Err(error) if error.redirect_node().is_none() => Err(error),
            // Loads the script, and finds out now if the user may not run it.
            _ => link.run(&Batch::default(), false).await.map(|_| link),
        }
    }

    /// Fails if the server answers neither this request nor any other for `limit`.
    async fn within<T>(
        &self,
        limit: Duration,
        request: impl Future<Output = RedisResult<T>>,
    ) -> RedisResult<T> {
        let mut request = pin!(request);
        let (mut naps, mut replies) = (0, self.replies.get());
        while naps < NAPS {
            if let Ok(reply) = tokio::time::timeout(limit / NAPS, &mut request).await {
                self.replies.set(self.replies.get() + 1);
                return reply;
            }
            naps = if std::mem::replace(&mut replies, self.replies.get()) == self.replies.get() {
                naps + 1
            } else {
                0
            };
        }
        Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {limit:?}")).into())
    }

    /// Runs the script once, and returns its reply.
    ///
    /// It is sent again only when Redis has said that it did nothing.
    pub(super) async fn run(&self, batch: &Batch, is_asking: bool) -> RedisResult<Vec<Value>> {
        let (mut connection, mut with_source) = (self.connection.clone(), is_asking);
        loop {
            let (redis_us, at) = self.seen.get();
            let not_after_us = redis_us.saturating_add(span_us(at.elapsed() + 2 * self.deadline));
            let command = batch.command(not_after_us, with_source);
            let request = async {
                if is_asking {
                    redis::pipe()
                        .cmd("ASKING")
                        .add_command(command)
                        .query_async(&mut connection)
                        .await
                        .map(|((), reply)| reply)
                        .or_else(first_refusal)
                } else {
                    connection.send_packed_command(&command).await
                }
            };
            let reply = match self.within(self.deadline, request).await? {
                Value::ServerError(error) if error.code() == "NOSCRIPT" && !with_source => {
                    with_source = true;
                    continue;
                }
                Value::ServerError(error) => return Err(error.into()),
                Value::Array(reply) => reply,
                _ => Vec::new(),
            };
            let [Value::Int(now_us), rest @ ..] = &reply[..] else {
                return Err(unexpected_reply());
            };
            self.seen.set((now_us.unsigned_abs(), Instant::now()));
            if !rest.is_empty() {
                return Ok(reply);
            }
        }
    }
}

/// A pipeline's error as the reply of the command that Redis refused.
fn first_refusal(error: RedisError) -> RedisResult<Value> {
    let refusals = error.clone().into_server_errors();
    refusals.and_then(|refusals| Some(Value::ServerError(refusals.first()?.1.clone()))).ok_or(error)
}

pub(super) fn unexpected_reply() -> RedisError {
    (ErrorKind::UnexpectedReturnType, "the reply is not the script's").into()
}
