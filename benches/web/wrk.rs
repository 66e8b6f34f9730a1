//! Requests per second under wrk on loopback: one thread serves, and one asks.

use std::net::SocketAddr;
use std::process::Command;

use anyhow::{Context, ensure};

use crate::services::{Service, UNLIMITED};
use crate::{median, rounds};

const ROUNDS: usize = 15;
const CONNECTIONS: usize = 64;

fn requests_per_second(address: SocketAddr) -> anyhow::Result<f64> {
    let arguments = ["-t1", "-d1s", &format!("-c{CONNECTIONS}"), &format!("http://{address}/")];
    let output = Command::new("wrk").args(arguments).output().context("cannot run `wrk`; install it")?;
    let report = String::from_utf8_lossy(&output.stdout);
    ensure!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "requests failed:\n{report}");
    let rate = report.lines().find_map(|line| line.strip_prefix("Requests/sec:"));
    Ok(rate.with_context(|| format!("wrk gave no rate: {output:?}"))?.trim().parse()?)
}

pub fn print_table(services: &[Service]) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let mut servers = Vec::new();
    let again = [("no limit again, to show the noise", &services[UNLIMITED].router)];
    for (name, router) in services.iter().map(|service| (service.name, &service.router)).chain(again) {
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        servers.push((name, listener.local_addr()?));
        let app = router.clone().into_make_service_with_connect_info::<SocketAddr>();
        runtime.spawn(axum::serve(listener, app).into_future());
    }
    eprintln!("Running wrk for about {} seconds", ROUNDS * servers.len());
    let rounds = rounds(ROUNDS, servers.len(), |index| requests_per_second(servers[index].1))?;

    println!("| wrk, {CONNECTIONS} connections | Requests per second | Of unlimited |");
    println!("|---|--:|--:|");
    for (index, (name, _)) in servers.iter().enumerate() {
        let kept = median(&rounds, |round| 100.0 * round[index] / round[UNLIMITED]);
        println!("| {name} | {:.0} | {kept:.1}% |", median(&rounds, |round| round[index]));
    }
    Ok(())
}
