use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;
use zookeeper_client::{Acls, Client, CreateMode};

use crate::eventually;

/// A real ZooKeeper server on a free loopback port, which stops when this is dropped.
pub struct ZooKeeper {
    port: u16,
    folder: TempDir,
    process: Option<Child>,
}

impl ZooKeeper {
    /// Starts a server with an empty tree.
    pub fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server = Self { port, folder: TempDir::new().unwrap(), process: None };
        server.restart();
        server
    }

    /// `host:port`
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Kills the server. Its tree stays on disk.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Kills the server and discards its tree and its sessions.
    pub fn wipe(&mut self) {
        self.stop();
        self.folder = TempDir::new().unwrap();
    }

    /// Starts the server again on the same port, and waits until it serves.
    pub fn restart(&mut self) {
        self.stop();
        let config = self.folder.path().join("zoo.cfg");
        // Sessions last at most twenty ticks.
        let settings = format!(
            "dataDir={}\nclientPortAddress=127.0.0.1\nclientPort={}\ntickTime=200\nmaxClientCnxns=0\n\
             forceSync=no\npreAllocSize=1024\nadmin.enableServer=false\n4lw.commands.whitelist=srvr\n",
            self.folder.path().display(),
            self.port
        );
        std::fs::write(&config, settings).unwrap();
        let mut java = Command::new("java");
        java.args(["-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", &classpath()]);
        java.arg("org.apache.zookeeper.server.ZooKeeperServerMain").arg(config);
        let process = java.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        self.process = Some(process.expect("cannot run `java`; scripts/test.sh installs ZooKeeper"));
        eventually(|| {
            let exit = self.process.as_mut().and_then(|process| process.try_wait().unwrap());
            assert_eq!(exit, None, "ZooKeeper did not start");
            std::thread::sleep(Duration::from_millis(50));
            self.ask("srvr").is_ok_and(|answer| answer.contains("Mode: standalone"))
        });
    }

    /// Sends the server a signal, such as `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        crate::signal(self.process.as_ref().expect("the server is stopped"), name);
    }

    /// The answer to one of the server's four-letter commands.
    pub fn ask(&self, command: &str) -> std::io::Result<String> {
        let (mut stream, mut answer) = (TcpStream::connect(self.address())?, String::new());
        stream.set_read_timeout(Some(Duration::from_secs(1)))?;
        stream.write_all(command.as_bytes())?;
        stream.read_to_string(&mut answer)?;
        Ok(answer)
    }

    /// Runs `work` with a client of its own, as an operator's tool would.
    pub fn with_client<T>(&self, work: impl AsyncFnOnce(&Client) -> T) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(async { work(&Client::connect(&self.address()).await.unwrap()).await })
    }

    /// Sets a node's data, making it and its parents if need be.
    pub fn put(&self, path: &str, data: impl AsRef<[u8]>) {
        self.with_client(async |client| {
            let open = CreateMode::Persistent.with_acls(Acls::anyone_all());
            if client.set_data(path, data.as_ref(), None).await.is_err() {
                client.mkdir(path.rsplit_once('/').unwrap().0, &open).await.unwrap();
                client.create(path, data.as_ref(), &open).await.unwrap();
            }
        });
    }

    /// Deletes a node that has no children.
    pub fn delete(&self, path: &str) {
        self.with_client(async |client| client.delete(path, None).await.unwrap());
    }
}

impl Drop for ZooKeeper {
    fn drop(&mut self) {
        self.stop();
    }
}

fn classpath() -> String {
    const DEBIAN: &str = "/usr/share/java/zookeeper.jar";
    std::env::var("ZOOKEEPER_CLASSPATH").unwrap_or_else(|_| {
        assert!(Path::new(DEBIAN).exists(), "ZooKeeper is not installed; run scripts/test.sh");
        DEBIAN.to_owned()
    })
}
