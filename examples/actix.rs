//! An actix-web server with a limit on one handler and another on the whole site.
//!
//! ```text
//! cargo run --example actix --features actix
//! curl -i localhost:3000/hello/alice    # the third in a minute gets a 429
//! ```

use actix_web::{App, HttpServer, Responder, get, web};
use ratelimit_core::{ClientIp, Limiter, RateLimitHeadersLayer, RateLimitLayer, rate_limit};

#[get("/hello/{name}")]
#[rate_limit(key = "hello:{ip}", limit = "2/min")]
async fn hello(ip: ClientIp, name: web::Path<String>) -> impl Responder {
    format!("Hello, {name}!\n")
}

#[actix_web::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();
    Limiter::builder().policy("site", "100/min").build()?.install()?;

    let app = || App::new().service(hello).wrap(RateLimitLayer::new("site")).wrap(RateLimitHeadersLayer);

    let server = HttpServer::new(app).bind(std::env::args().nth(1).unwrap_or("127.0.0.1:3000".into()))?;
    println!("Try three times: curl -i {}/hello/alice", server.addrs()[0]);
    Ok(server.run().await?)
}
