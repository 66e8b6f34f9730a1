//! The layers on a bare tower service, with no framework.

use std::convert::Infallible;
use std::net::SocketAddr;

use http::{Request, Response};
use http_body_util::BodyExt;
use ratelimit_core::{RateLimitHeadersLayer, RateLimited};
use tower::{ServiceBuilder, ServiceExt};

use crate::harness::Setup;

#[derive(Clone)]
struct User(&'static str);

#[tokio::test]
async fn extensions_give_the_peer_and_the_subject_and_return_the_refusal() {
    let Setup { layer, limiter, .. } = Setup::site("1/min");
    let service = ServiceBuilder::new()
        .layer(RateLimitHeadersLayer.limiter(&limiter))
        .layer(layer.key(|request| request.extension().map(|User(name)| name.to_owned())))
        .service_fn(async |_: Request<()>| Ok::<_, Infallible>(Response::new(String::from("ok"))));
    let anonymous = || Request::builder().extension(SocketAddr::from(([192, 0, 2, 1], 80)));
    let alice = || Request::builder().extension(User("alice"));

    for (request, key) in [(&anonymous as &dyn Fn() -> _, "site:anonymous:192.0.2.1"), (&alice, "site:alice")]
    {
        let passed = service.clone().oneshot(request().body(()).unwrap()).await.unwrap();
        assert_eq!(passed.headers()["x-ratelimit-remaining"], "0");
        assert_eq!(passed.collect().await.unwrap().to_bytes(), "ok");

        let refused = service.clone().oneshot(request().body(()).unwrap()).await.unwrap();
        assert_eq!(refused.status(), 429);
        assert_eq!(refused.extensions().get::<RateLimited>().unwrap().key(), key);
    }
}
