//! Asks a Cluster or a Sentinel group which server has which keys.

use futures_util::stream::{FuturesUnordered, StreamExt};
use redis::aio::MultiplexedConnection;
use redis::{ErrorKind, RedisError, RedisResult, Value};

use super::endpoint::{Access, Layout, address};
use super::link::patience;
use super::name::SLOTS;
use super::router::Router;

/// The first and last of a run of slots, and their server's address.
pub(super) type Range = (u16, u16, String);

#[derive(Default)]
pub(super) struct Topology {
    /// The server that answered last time.
    informant: Option<(String, MultiplexedConnection)>,
}

impl Topology {
    /// The first answer from the URL's servers and, on a Cluster, the others `known`. They are asked
    /// together, so that a frozen one holds nothing up.
    pub(super) async fn look_up(&mut self, router: &Router, known: Vec<String>) -> RedisResult<Vec<Range>> {
        let mut asked = router.endpoint.seeds.clone();
        match router.endpoint.layout {
            Layout::Single => return Ok(asked.into_iter().map(|only| (0, SLOTS - 1, only)).collect()),
            Layout::Cluster => asked.extend(known),
            Layout::Sentinel { .. } => {}
        }
        asked.sort();
        asked.dedup();
        // While all is well one informant is enough. In a failure it may be the one that is cut off.
        if let Some((address, connection)) = self.informant.take().filter(|_| router.health.is_sound())
            && let Ok(Ok(ranges)) =
                tokio::time::timeout(router.deadline, ask(router, &address, connection.clone())).await
        {
            self.informant = Some((address, connection));
            return Ok(ranges);
        }
        let attempts = asked.iter().map(|address| async move {
            let connection = connect(router, address).await?;
            RedisResult::Ok((ask(router, address, connection.clone()).await?, address, connection))
        });
        let (mut attempts, mut failure) = (attempts.collect::<FuturesUnordered<_>>(), None);
        while let Some(attempt) = attempts.next().await {
            match attempt {
                Ok((ranges, address, connection)) => {
                    self.informant = Some((address.clone(), connection));
                    return Ok(ranges);
                }
                // A server's objection says more than another's silence.
                Err(error) => {
                    failure = failure.filter(|first: &RedisError| !first.is_io_error()).or(Some(error))
                }
            }
        }
        Err(failure.unwrap_or_else(|| (ErrorKind::Client, "there is no server to ask").into()))
    }
}

async fn connect(router: &Router, address: &str) -> RedisResult<MultiplexedConnection> {
    let connect = |access| router.endpoint.connect(address, access, patience(router), Some(patience(router)));
    if let Layout::Cluster = router.endpoint.layout {
        return connect(Access::Data).await;
    }
    let mut connection = connect(Access::Sentinel { with_credentials: false }).await?;
    match redis::cmd("PING").exec_async(&mut connection).await {
        Err(error) if error.code() == Some("NOAUTH") => {
            connect(Access::Sentinel { with_credentials: true }).await
        }
        answer => answer.map(|()| connection),
    }
}

async fn ask(router: &Router, asked: &str, mut connection: MultiplexedConnection) -> RedisResult<Vec<Range>> {
    if let Layout::Sentinel { service } = &router.endpoint.layout {
        let master: Option<(String, u16)> = redis::cmd("SENTINEL")
            .arg("GET-MASTER-ADDR-BY-NAME")
            .arg(service)
            .query_async(&mut connection)
            .await?;
        let unknown = || {
            RedisError::from((
                ErrorKind::InvalidClientConfig,
                "the Sentinel monitors no service with the URL's name",
            ))
        };
        return master
            .map(|(host, port)| vec![(0, SLOTS - 1, address(&host, port, asked))])
            .ok_or_else(unknown);
    }
    let rows: Vec<Vec<Value>> = redis::cmd("CLUSTER").arg("SLOTS").query_async(&mut connection).await?;
    let mut ranges: Vec<_> = rows.iter().filter_map(|row| range(row, asked)).collect();
    ranges.sort();
    if ranges.is_empty() { Err((ErrorKind::Client, "the Cluster has no slots").into()) } else { Ok(ranges) }
}

fn range(row: &[Value], asked: &str) -> Option<Range> {
    let [Value::Int(first), Value::Int(last), Value::Array(master), ..] = row else { return None };
    let (host, port) = match &master[..] {
        [Value::BulkString(host), Value::Int(port), ..] => (str::from_utf8(host).ok()?, port),
        [Value::Nil, Value::Int(port), ..] => ("", port),
        _ => return None,
    };
    Some((
        (*first).try_into().ok()?,
        (*last).try_into().ok()?,
        address(host, (*port).try_into().ok()?, asked),
    ))
}
