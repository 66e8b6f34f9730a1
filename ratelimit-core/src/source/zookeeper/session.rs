//! One connection to ZooKeeper, driven by the source's own thread.
//!
//! A session is given up at its first disconnection. A new one reads everything again, so events
//! lost in between and the session's expiry need no handling of their own.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use zookeeper_client::{self as zk, AddWatchMode, Client, EventType, PersistentWatcher};

use super::Address;
use crate::source::text::check_size;
use crate::{Error, ErrorKind};

const MAX_NODES: usize = 10_000;

/// Reads in flight at once. A node holds up to 1 MiB, so this bounds how far past the limit a group is read.
const BATCH: usize = 32;

/// How often a group that is edited while it is read is read again.
const ATTEMPTS: usize = 20;

pub(super) struct Node {
    pub(super) name: String,
    pub(super) data: Vec<u8>,
}

/// The client's I/O, which it expects a runtime to run; `None` once the connection is lost.
struct Io(Option<Pin<Box<dyn Future<Output = ()> + Send>>>);

impl Io {
    /// Makes what progress it can, and says whether it goes on.
    fn advance(&mut self, context: &mut Context<'_>) -> bool {
        self.0.take_if(|task| task.as_mut().poll(context).is_ready());
        self.0.is_some()
    }

    /// Blocks until `request` is answered.
    fn run<T>(&mut self, request: impl Future<Output = Result<T, zk::Error>>) -> Result<T, zk::Error> {
        let mut request = pin!(request);
        pollster::block_on(poll_fn(|context| {
            if self.advance(context) {
                request.as_mut().poll(context)
            } else {
                Poll::Ready(Err(zk::Error::ConnectionLoss))
            }
        }))
    }
}

/// Catches the task that the client spawns as it connects.
#[derive(Default)]
struct Catcher(Cell<Option<spawns_core::Task>>);

impl spawns_core::Spawn for Catcher {
    fn spawn(&self, task: spawns_core::Task) {
        self.0.set(Some(task));
    }
}

pub(super) struct Session {
    client: Client,
    watcher: PersistentWatcher,
    io: Io,
}

impl Session {
    pub(super) fn open(address: &Address) -> Result<Self, Error> {
        let mut connector = Client::connector().with_fail_eagerly();
        if let Some(digest) = &address.digest {
            connector = connector.with_auth("digest", digest.as_bytes());
        }
        let open = || {
            let catcher = Catcher::default();
            let _scope = spawns_core::enter(&catcher);
            let client = pollster::block_on(connector.connect(&address.servers))?;
            let mut io = Io(catcher.0.take().map(|task| Box::into_pin(task.future)));
            let watcher = io.run(client.watch(&address.path, AddWatchMode::PersistentRecursive))?;
            // This server may lag behind the one that the last session read from.
            io.run(client.sync(&address.path))?;
            Ok(Self { client, watcher, io })
        };
        open().map_err(|cause| explain(&address.name(), &cause))
    }

    pub(super) fn is_connected(&self) -> bool {
        self.io.0.is_some()
    }

    /// Says whether the group has been edited, or the connection lost, since this was last asked.
    pub(super) fn take_events(&mut self) -> bool {
        let mut context = Context::from_waker(Waker::noop());
        let mut has_events = false;
        while self.io.advance(&mut context) {
            match pin!(self.watcher.changed()).poll(&mut context) {
                Poll::Pending => return has_events,
                Poll::Ready(event) if event.event_type == EventType::Session => self.io.0 = None,
                Poll::Ready(_) => has_events = true,
            }
        }
        true
    }

    /// The group's children as they were at one moment, in order of name.
    ///
    /// The server sends an edit's event before any reply that shows the edit, so a read that no
    /// event came during holds all of a transaction or none of it.
    pub(super) fn read(&mut self, address: &Address) -> Result<Vec<Node>, Error> {
        for _ in 0..ATTEMPTS {
            self.take_events();
            let nodes = self.read_once(address);
            if !self.take_events() {
                return nodes;
            }
            if !self.is_connected() {
                return Err(explain(&address.name(), &zk::Error::ConnectionLoss));
            }
        }
        Err(Error::new(
            ErrorKind::Source,
            format!("{}: the group changes faster than it can be read", address.name()),
        ))
    }

    fn read_once(&mut self, address: &Address) -> Result<Vec<Node>, Error> {
        let group = address.name();
        let mut names =
            self.io.run(self.client.list_children(&address.path)).map_err(|cause| explain(&group, &cause))?;
        if names.len() > MAX_NODES {
            return Err(Error::invalid(format!(
                "{group}: it has {} nodes; the most is {MAX_NODES}",
                names.len()
            )));
        }
        names.sort_unstable();
        let (mut nodes, mut bytes) = (Vec::new(), 0);
        for batch in names.chunks(BATCH) {
            let requests: Vec<_> =
                batch.iter().map(|name| self.client.get_data(&address.child(name))).collect();
            for (name, request) in batch.iter().zip(requests) {
                let (data, _) =
                    self.io.run(request).map_err(|cause| explain(&address.name_of_child(name), &cause))?;
                bytes += data.len();
                check_size(&group, bytes)?;
                nodes.push(Node { name: name.clone(), data });
            }
        }
        Ok(nodes)
    }
}

/// Every way of losing the server reads the same, so that an outage is logged once.
fn explain(place: &str, cause: &zk::Error) -> Error {
    use zk::Error::{
        AuthFailed, BadArguments, ConnectionLoss, Custom, NoAuth, NoHosts, NoNode, SessionExpired, Timeout,
        Unimplemented,
    };
    let cause = match cause {
        BadArguments(cause) => return Error::invalid(format!("{place}: invalid servers or path: {cause}")),
        NoNode => "there is no such node".to_owned(),
        NoAuth | AuthFailed => "ZooKeeper denies access; check the user and password".to_owned(),
        Unimplemented => "the server is too old; it must be ZooKeeper 3.6 or later".to_owned(),
        ConnectionLoss | Custom(_) | NoHosts | SessionExpired | Timeout => {
            "cannot reach ZooKeeper".to_owned()
        }
        other => other.to_string(),
    };
    Error::new(ErrorKind::Source, format!("{place}: {cause}"))
}
