//! The I/O thread. It has a runtime of its own, so callers may have any executor or none.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::join_all;
use redis::{ErrorKind as RedisErrorKind, RedisError, RedisResult};
use tokio::sync::{Notify, oneshot};
use tokio::task::{self, LocalSet};
use tokio::time::{sleep, timeout};

use super::batch::LEASE_MS;
use super::endpoint::{Access, Layout};
use super::link::{Link, patience};
use super::node::Node;
use super::router::{Inbox, Queue, Route, Router};
use super::topology::{Range, Topology};
use crate::{Error, ErrorKind};

/// How often the routes are looked up while a server is down, and always under Sentinel, where a
/// deposed master goes on taking writes for a while.
const LOOK_UP_EVERY: Duration = Duration::from_millis(250);

/// Stands in the health record for a Cluster or Sentinel group that has yet to answer.
const UNKNOWN: &str = "";

/// Dropping it sends the adjustments that are queued, and ends the thread.
pub(super) struct WorkerHandle {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl WorkerHandle {
    /// Returns once Redis has answered, or has failed to in a way that may pass.
    pub(super) fn start(router: Arc<Router>, prefix: &str) -> Result<Self, Error> {
        let no_thread = |cause| {
            Error::new(ErrorKind::Store, format!("cannot start the thread that talks to Redis: {cause}"))
        };
        let ((stop, stopped), (report, reported)) = (oneshot::channel(), mpsc::channel());
        let probe_key = format!("{prefix}:probe");
        let work = move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                let worker = Rc::new(Worker {
                    router,
                    probe_key,
                    nodes: RefCell::default(),
                    replaced: RefCell::default(),
                });
                LocalSet::new().block_on(&runtime, worker.run(&report, stopped));
                // A look-up of a host's name cannot be interrupted.
                runtime.shutdown_background();
            }
            Err(cause) => _ = report.send(Err(no_thread(cause))),
        };
        let thread = thread::Builder::new().name("ratelimit-redis".into()).spawn(work).map_err(no_thread)?;
        let handle = Self { stop: Some(stop), thread: Some(thread) };
        reported.recv().unwrap_or_else(|_| Err(no_thread(std::io::ErrorKind::Other.into()))).map(|()| handle)
    }
}

impl Drop for WorkerHandle {
    fn drop(&mut self) {
        self.stop = None;
        if let Some(thread) =
            self.thread.take().filter(|thread| thread.thread().id() != thread::current().id())
        {
            let _ = thread.join();
        }
    }
}

/// A server's inbox, and the task that empties it.
type Served = (Arc<Inbox>, task::JoinHandle<()>);

pub(super) struct Worker {
    pub(super) router: Arc<Router>,
    probe_key: String,
    nodes: RefCell<HashMap<String, Served>>,
    /// Addresses that were routed to and no longer are. If they had failed, Redis counts as back
    /// only when what took their place has answered.
    replaced: RefCell<Vec<String>>,
}

impl Worker {
    async fn run(self: Rc<Self>, report: &mpsc::Sender<Result<(), Error>>, stopped: oneshot::Receiver<()>) {
        let mut topology = Topology::default();
        let started = self.start(&mut topology).await;
        let is_running = started.is_ok();
        let _ = report.send(started);
        if is_running {
            tokio::select! {
                _ = stopped => {}
                () = self.follow(topology) => {}
                () = self.renew() => {}
            }
        }
        let nodes: Vec<_> = self.nodes.borrow_mut().drain().map(|(_, node)| node).collect();
        let working = nodes.into_iter().filter(|(inbox, _)| retire(inbox)).map(|(_, task)| task);
        let _ = timeout(patience(&self.router), join_all(working)).await;
    }

    async fn start(self: &Rc<Self>, topology: &mut Topology) -> Result<(), Error> {
        let router = &self.router;
        let ranges = match topology.look_up(router, Vec::new()).await {
            Ok(ranges) => ranges,
            Err(cause) => {
                return tolerate(&router.endpoint.seeds.join(","), &cause)
                    .map(|()| router.health.failed(UNKNOWN, &cause));
            }
        };
        let mut addresses: Vec<_> = ranges.iter().map(|(.., address)| address).collect();
        addresses.sort();
        addresses.dedup();
        for (address, link) in
            addresses.iter().zip(join_all(addresses.iter().map(|address| self.open(address))).await)
        {
            match &link {
                Ok(_) => self.refuse_lone_cluster_node(address).await?,
                Err(cause) => tolerate(address, cause).map(|()| router.health.failed(address, cause))?,
            }
            self.add_node(address, Some(link));
        }
        self.route(&ranges);
        Ok(())
    }

    async fn refuse_lone_cluster_node(&self, address: &str) -> Result<(), Error> {
        let (endpoint, patience) = (&self.router.endpoint, patience(&self.router));
        if let Layout::Single = endpoint.layout
            && let Ok(mut connection) =
                endpoint.connect(address, Access::Data, patience, Some(patience)).await
            && redis::cmd("CLUSTER").arg("MYID").exec_async(&mut connection).await.is_ok()
        {
            return Err(Error::invalid(format!(
                "Redis at {address} is part of a Cluster; start the URL with `redis+cluster://`"
            )));
        }
        Ok(())
    }

    async fn follow(self: &Rc<Self>, mut topology: Topology) {
        let router = &self.router;
        loop {
            let is_told = timeout(LOOK_UP_EVERY, router.outdated.notified()).await.is_ok();
            if is_told
                || !router.health.is_sound()
                || matches!(router.endpoint.layout, Layout::Sentinel { .. })
            {
                let known = self.nodes.borrow().keys().cloned().collect();
                if let Ok(ranges) = topology.look_up(router, known).await {
                    self.route(&ranges);
                }
                sleep(LOOK_UP_EVERY / 10).await;
            }
        }
    }

    async fn renew(&self) {
        loop {
            sleep(Duration::from_millis(LEASE_MS / 4)).await;
            self.router.renew_leases();
        }
    }

    /// Sends calls to these servers from now on, and retires the rest.
    fn route(self: &Rc<Self>, ranges: &[Range]) {
        let routes = ranges
            .iter()
            .map(|(first, last, address)| Route { first: *first, last: *last, inbox: self.inbox(address) })
            .collect();
        *self.router.routes.write() = routes;
        let is_unused = |address: &String, _: &mut _| ranges.iter().all(|(.., used)| used != address);
        let mut replaced = self.replaced.borrow_mut();
        for (address, (inbox, _)) in self.nodes.borrow_mut().extract_if(is_unused) {
            retire(&inbox);
            replaced.push(address);
        }
        replaced.push(UNKNOWN.to_owned());
        replaced.sort();
        replaced.dedup();
        if self.nodes.borrow().values().all(|(inbox, _)| inbox.queue.lock().is_up) {
            replaced.drain(..).for_each(|address| self.router.health.recovered(&address));
        }
    }

    pub(super) fn connected(&self, address: &str) {
        self.router.health.recovered(address);
        if !self.replaced.borrow().is_empty() {
            self.router.outdated.notify_one();
        }
    }

    pub(super) async fn open(&self, address: &str) -> RedisResult<Link> {
        Link::open(&self.router, address, &self.probe_key).await
    }

    /// The inbox of the server at `address`, which is connected to if it is new.
    pub(super) fn inbox(self: &Rc<Self>, address: &str) -> Arc<Inbox> {
        let known = self.nodes.borrow().get(address).map(|(inbox, _)| Arc::clone(inbox));
        known.unwrap_or_else(|| self.add_node(address, None))
    }

    fn add_node(self: &Rc<Self>, address: &str, opened: Option<RedisResult<Link>>) -> Arc<Inbox> {
        let queue = Queue { is_down: matches!(opened, Some(Err(_))), ..Queue::default() };
        let inbox =
            Arc::new(Inbox { address: address.to_owned(), queue: queue.into(), arrived: Notify::new() });
        let task =
            task::spawn_local(Node { worker: Rc::clone(self), inbox: Arc::clone(&inbox) }.serve(opened));
        self.nodes.borrow_mut().insert(address.to_owned(), (Arc::clone(&inbox), task));
        inbox
    }
}

/// Has a server's task end once it is idle, and says whether it may still have work.
fn retire(inbox: &Inbox) -> bool {
    let mut queue = inbox.queue.lock();
    queue.is_retired = true;
    inbox.arrived.notify_one();
    !queue.is_down
}

/// Passes a fault that may go away by itself; any other is the caller's to fix.
fn tolerate(address: &str, cause: &RedisError) -> Result<(), Error> {
    let source = std::error::Error::source(cause).and_then(|source| {
        source.downcast_ref::<Arc<dyn std::error::Error + Send + Sync>>()?.downcast_ref::<std::io::Error>()
    });
    let may_pass = match (cause.kind(), cause.code()) {
        // Invalid data is how a certificate that is not trusted is reported.
        (RedisErrorKind::Io, _) => {
            source.is_none_or(|source| source.kind() != std::io::ErrorKind::InvalidData)
        }
        (RedisErrorKind::Client, _) => true,
        (_, Some("ERR")) => cause.detail().is_some_and(|detail| detail.contains("max number of clients")),
        (_, code) => matches!(
            code,
            Some(
                "LOADING"
                    | "BUSY"
                    | "OOM"
                    | "READONLY"
                    | "MASTERDOWN"
                    | "CLUSTERDOWN"
                    | "MISCONF"
                    | "NOREPLICAS"
            )
        ),
    };
    if may_pass { Ok(()) } else { Err(Error::invalid(format!("cannot use Redis at {address}: {cause}"))) }
}
