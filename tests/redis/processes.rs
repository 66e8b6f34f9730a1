//! Limiters in separate processes, each this test binary running [`replica`].

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use ratelimit_core::{Reason, RedisOptions};
use ratelimit_workspace::{RedisServer, eventually, signal};

use crate::load::COUNTED;
use crate::{admitted, on, patient};

const ORDERS: &str = "RATELIMIT_TEST_ORDERS";

fn rerun(test: &str, orders: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--include-ignored", "--nocapture"]).env(ORDERS, orders);
    command
}

/// Runs `test` in a process of its own and returns true, unless this is that process.
pub fn is_parent_of(test: &str) -> bool {
    std::env::var(ORDERS).is_err() && {
        let output = rerun(test, "").output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(report.contains("1 passed"), "{report}{}", String::from_utf8_lossy(&output.stderr));
        true
    }
}

struct Replica(Child);

impl Replica {
    fn start(job: &str, server: &RedisServer, policy: &str) -> Self {
        let mut command = rerun("processes::replica", &format!("{job}|{}|{policy}", server.url()));
        let mut replica =
            Self(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
        assert_eq!(replica.report(), "ready");
        replica
    }

    fn go(&mut self) {
        writeln!(self.0.stdin.as_mut().unwrap()).unwrap();
    }

    fn report(&mut self) -> String {
        BufReader::with_capacity(1, self.0.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap()
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "the other tests here run it as a child process"]
fn replica() {
    let orders = std::env::var(ORDERS).unwrap();
    let [job, url, policy] = orders.split('|').collect::<Vec<_>>()[..] else { panic!("{orders}") };
    let options = if job == "stall" {
        RedisOptions::new(url).deadline(Duration::from_millis(500))
    } else {
        patient(url)
    };
    let limiter = on(options, policy).build().unwrap();
    let _slot = (job == "hold").then(|| limiter.check("r").unwrap());
    eprintln!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    let call = || match job {
        "stall" => (0..)
            .take_while(|_| limiter.peek("r:done").unwrap().reset_after().is_zero())
            .map(|_| admitted(&limiter, "r", 5))
            .sum(),
        _ => (0..250).filter_map(|_| limiter.check("r").ok()).map(std::mem::forget).count(),
    };
    let count: usize = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(call)).map(|thread| thread.join().unwrap()).iter().sum()
    });
    eprintln!("{count}");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

#[test]
fn three_processes_racing_for_1000_units_get_exactly_1000() {
    for policy in [
        "1000/day",
        "1/day burst 1000",
        "1/day leaky 1000",
        "1/day burst 1000 stepped",
        "1000/366day fixed",
        "1000/day lockout",
        "1000 concurrent",
    ] {
        let server = RedisServer::start();
        let mut replicas = [(); 3].map(|()| Replica::start("race", &server, policy));
        replicas.iter_mut().for_each(Replica::go);
        let counts = replicas.each_mut().map(|replica| replica.report().parse::<u32>().unwrap());
        assert_eq!(counts.iter().sum::<u32>(), 1_000, "{policy}: {counts:?}");
    }
}

#[test]
fn a_killed_process_loses_its_slot_and_a_long_call_keeps_its_own() {
    let server = RedisServer::start();
    let limiter = on(patient(server.url()), "2 concurrent").build().unwrap();
    let _long_call = limiter.check("r").unwrap();
    let replica = Replica::start("hold", &server, "2 concurrent");
    assert_eq!(limiter.check("r").unwrap_err().reason(), Reason::Exceeded);

    drop(replica);
    eventually(|| limiter.peek("r").unwrap().remaining() > 0);
    // The long call began first, so by now its lease would have ended too.
    assert_eq!(limiter.peek("r").unwrap().remaining(), 1);
}

#[test]
fn a_stall_of_our_own_process_is_not_a_failure() {
    let server = RedisServer::start();
    let limiter = on(patient(server.url()), COUNTED).build().unwrap();
    let mut replica = Replica::start("stall", &server, COUNTED);
    replica.go();
    for _ in 0..3 {
        let before = limiter.peek("r").unwrap().remaining();
        eventually(|| limiter.peek("r").unwrap().remaining() + 50 < before);
        signal(&replica.0, "STOP");
        std::thread::sleep(Duration::from_millis(1_200));
        signal(&replica.0, "CONT");
    }
    limiter.check("r:done").unwrap();
    let calls: u64 = replica.report().parse().unwrap();
    assert_eq!(limiter.peek("r").unwrap().remaining(), 1_000_000_000 - calls);
}
