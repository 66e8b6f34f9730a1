//! The login, gateway and SaaS examples, from end to end.

mod gateway;
mod login;
#[cfg(all(feature = "file", feature = "redis"))]
mod saas;

use axum::Router;
use tokio::net::TcpListener;

/// Serves `router` until the test ends, and returns its URL.
async fn serve(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}
