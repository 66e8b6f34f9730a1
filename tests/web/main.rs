//! Servers on loopback sockets, asked by real clients.

mod actix;
mod addresses;
mod axum;
mod harness;
mod headers;
mod layer;
mod tonic;
mod tower;
