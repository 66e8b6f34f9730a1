//! Stands between a limiter and a real server, to cut the connection at a chosen moment.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use ratelimit_workspace::RedisServer;

pub struct Proxy {
    pub url: String,
    cut: Arc<AtomicBool>,
}

impl Proxy {
    pub fn to(server: &RedisServer) -> Self {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.address());
        let proxy = Self { url: format!("redis://{}", listener.local_addr().unwrap()), cut: Arc::default() };
        let cut = Arc::clone(&proxy.cut);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(&target).unwrap();
                relay(client.try_clone().unwrap(), server.try_clone().unwrap(), Arc::default());
                relay(server, client, Arc::clone(&cut));
            }
        });
        proxy
    }

    /// Lets the next request reach the server, and closes the connection in place of its reply.
    pub fn lose_next_reply(&self) {
        self.cut.store(true, Ordering::SeqCst);
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, cut: Arc<AtomicBool>) {
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let mut buffer = [0; 65_536];
        while let Ok(count @ 1..) = from.read(&mut buffer)
            && !cut.swap(false, Ordering::SeqCst)
            && to.write_all(&buffer[..count]).is_ok()
        {}
        let _ = to.shutdown(Shutdown::Both);
    });
}
