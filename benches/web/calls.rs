//! The time per request with no socket: the router is called directly, on one thread.

use std::hint::black_box;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use tower::Service as _;

use crate::services::{Service, UNLIMITED};
use crate::{median, rounds};

const CLIENTS: u32 = 1_024;
const REQUESTS: u32 = 2 * CLIENTS;
const ROUNDS: usize = 501;

async fn nanoseconds_per_request(mut router: Router) -> anyhow::Result<f64> {
    let start = Instant::now();
    for number in 0..REQUESTS {
        let client = Ipv4Addr::from_bits(0xc612_0000 + number * 389 % CLIENTS);
        let mut request = Request::new(Body::empty());
        request.extensions_mut().insert(ConnectInfo(SocketAddr::from((client, 40_000))));
        let response = router.call(request).await?;
        anyhow::ensure!(black_box(&response).status() == 200, "a request was refused");
    }
    Ok(start.elapsed().as_nanos() as f64 / f64::from(REQUESTS))
}

pub fn print_table(services: &[Service]) -> anyhow::Result<()> {
    let measure = |index: usize| pollster::block_on(nanoseconds_per_request(services[index].router.clone()));
    let rounds = rounds(ROUNDS, services.len(), measure)?;
    let added = |index: usize| median(&rounds, |round| round[index] - round[UNLIMITED]);

    println!("| {CLIENTS} clients, no socket | ns per request | ns added | Of what tower_governor adds |");
    println!("|---|--:|--:|--:|");
    for (index, Service { name, rival, .. }) in services.iter().enumerate() {
        let share = rival.map(|rival| format!("{:.0}%", 100.0 * added(index) / added(rival)));
        let total = median(&rounds, |round| round[index]);
        println!("| {name} | {total:.0} | {:.0} | {} |", added(index), share.unwrap_or_default());
    }
    println!();
    Ok(())
}
