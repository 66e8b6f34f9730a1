//! Real Redis servers on free loopback ports, which stop when they are dropped.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use redis::{Connection, FromRedisValue, RedisResult};
use tempfile::TempDir;

use crate::eventually;

/// One `redis-server`.
pub struct RedisServer {
    port: u16,
    folder: TempDir,
    arguments: Vec<String>,
    process: Option<Child>,
}

/// A port below those that the kernel hands out, so that nothing takes it while its server restarts.
fn free_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next =
        || 10_000 + ((std::process::id() * 211 + TRIED.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16;
    std::iter::repeat_with(next).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

impl RedisServer {
    /// Starts an empty server.
    pub fn start() -> Self {
        Self::with("")
    }

    /// Starts a server with these lines of configuration, in which `{port}` stands for a second free port.
    pub fn with(settings: &str) -> Self {
        Self::launch(&format!("save \"\"\n{settings}"), &[])
    }

    fn launch(settings: &str, flags: &[&str]) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let config = folder.path().join("redis.conf");
        let settings = settings.replace("{port}", &free_port().to_string());
        std::fs::write(
            &config,
            format!("bind 127.0.0.1\nport {port}\ndir {:?}\n{settings}\n", folder.path()),
        )
        .unwrap();
        let arguments = [config.to_str().unwrap()].iter().chain(flags).map(ToString::to_string).collect();
        let mut server = Self { port, folder, arguments, process: None };
        server.restart();
        server
    }

    /// The port that takes plain connections.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// `host:port`
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// `redis://host:port`
    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    /// Kills the server, and with it its keys.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
        let _ = std::fs::remove_file(self.folder.path().join("dump.rdb"));
    }

    /// Starts the server again on the same port, and waits until it listens.
    pub fn restart(&mut self) {
        self.stop();
        let process = Command::new("redis-server").args(&self.arguments).stdout(Stdio::null()).spawn();
        let process =
            self.process.insert(process.expect("cannot run `redis-server`; scripts/test.sh installs it"));
        eventually(|| {
            assert_eq!(process.try_wait().unwrap(), None, "redis-server did not start");
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
    }

    /// Sends the server a signal, such as `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        crate::signal(self.process.as_ref().expect("the server is stopped"), name);
    }

    /// A connection of the test's own.
    pub fn connection(&self) -> Connection {
        redis::Client::open(self.url()).unwrap().get_connection().unwrap()
    }

    /// Runs a command whose words are separated by spaces.
    pub fn try_run<T: FromRedisValue>(&self, command: &str) -> RedisResult<T> {
        let mut connection = redis::Client::open(self.url())?.get_connection()?;
        redis::Cmd::new().arg(command.split(' ').collect::<Vec<_>>()).query(&mut connection)
    }

    /// The same, for a command that must succeed.
    pub fn run<T: FromRedisValue>(&self, command: &str) -> T {
        self.try_run(command).unwrap_or_else(|error| panic!("{command}: {error}"))
    }

    /// One figure from `INFO everything`, such as `used_memory`, or `cmdstat_set` for its number of calls.
    pub fn figure(&self, name: &str) -> u64 {
        // A Sentinel that promotes a server cuts its connections.
        let info: String = self.try_run("INFO everything").unwrap_or_else(|_| self.run("INFO everything"));
        let line = info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        line.map_or(0, |line| line.trim_start_matches("calls=").split(',').next().unwrap().parse().unwrap())
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A Cluster of three masters.
pub struct RedisCluster {
    /// The masters, in order of their slots, and then any replica.
    pub nodes: Vec<RedisServer>,
}

impl RedisCluster {
    /// Starts the masters, and waits until each knows every slot's server.
    pub fn start() -> Self {
        let mut cluster = Self { nodes: Vec::new() };
        for slots in ["0 5460", "5461 10922", "10923 16383"] {
            cluster.join().run::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
        }
        cluster.settle();
        cluster
    }

    fn join(&mut self) -> &RedisServer {
        let node = RedisServer::with(
            "cluster-enabled yes\ncluster-port {port}\ncluster-node-timeout 1000\ncluster-require-full-coverage no\n\
             cluster-replica-validity-factor 0\nrepl-diskless-sync-delay 0",
        );
        let (_, bus): (String, u16) = node.run("CONFIG GET cluster-port");
        self.nodes.iter().for_each(|other| other.run(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", node.port)));
        self.nodes.push(node);
        &self.nodes[self.nodes.len() - 1]
    }

    fn settle(&self) {
        let known = format!("cluster_known_nodes:{}", self.nodes.len());
        for node in &self.nodes {
            eventually(|| {
                let info: String = node.run("CLUSTER INFO");
                ["cluster_state:ok", "cluster_slots_ok:16384", &known].iter().all(|line| info.contains(line))
            });
        }
    }

    /// Gives a master a replica, and waits until every node knows of it.
    pub fn add_replica(&mut self, master: usize) {
        let id: String = self.nodes[master].run("CLUSTER MYID");
        let replica = self.join();
        eventually(|| replica.try_run::<()>(&format!("CLUSTER REPLICATE {id}")).is_ok());
        eventually(|| replica.run::<String>("INFO replication").contains("master_link_status:up"));
        self.nodes
            .iter()
            .for_each(|node| _ = eventually(|| node.run::<String>("CLUSTER NODES").contains("slave")));
    }

    /// Names the first two masters, and leaves the third to be found.
    pub fn url(&self) -> String {
        format!("redis+cluster://{},{}", self.nodes[0].address(), self.nodes[1].address())
    }
}

/// A master, its replica, and a Sentinel that knows them as `limits`.
pub struct RedisSentinel {
    /// The first master.
    pub master: RedisServer,
    /// Its replica.
    pub replica: RedisServer,
    /// The one Sentinel, which is a quorum by itself.
    pub sentinel: RedisServer,
}

impl RedisSentinel {
    /// Starts the three, and waits until a failover is possible.
    pub fn start() -> Self {
        let master = RedisServer::with("repl-diskless-sync-delay 0");
        let replica = RedisServer::with(&format!("replicaof 127.0.0.1 {}", master.port));
        eventually(|| replica.run::<String>("INFO replication").contains("master_link_status:up"));
        let settings = format!(
            "sentinel monitor limits 127.0.0.1 {} 1\nsentinel down-after-milliseconds limits 1000\nsentinel failover-timeout limits 3000",
            master.port
        );
        let sentinel = RedisServer::launch(&settings, &["--sentinel"]);
        eventually(|| {
            sentinel
                .run::<Vec<Vec<String>>>("SENTINEL REPLICAS limits")
                .concat()
                .windows(2)
                .any(|pair| pair == ["master-link-status", "ok"])
        });
        Self { master, replica, sentinel }
    }

    /// `redis+sentinel://host:port/limits`
    pub fn url(&self) -> String {
        format!("redis+sentinel://{}/limits", self.sentinel.address())
    }
}
