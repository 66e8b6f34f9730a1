//! axum handlers as people write them.

use std::convert::Infallible;
use std::net::{SocketAddr, TcpListener};

use axum::body::{Body, Bytes};
use axum::extract::connect_info::MockConnectInfo;
use axum::extract::{ConnectInfo, Path, State};
use axum::http::{Request, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, debug_handler};
use ratelimit_core::{
    ClientIp, RateLimitCallback, RateLimitHeadersLayer, RateLimitLayer, RateLimited, TooManyRequests,
    TrustedProxies, rate_limit,
};
use ratelimit_workspace::Logs;
use tower::ServiceExt;
use tower::util::option_layer;
use tracing::instrument;

use crate::harness::{AppError, Client, Setup, Unrelated, listen};

impl IntoResponse for AppError {
    fn into_response(self) -> Response {
        (StatusCode::INTERNAL_SERVER_ERROR, [("x-request-id", "7")], self.to_string()).into_response()
    }
}

impl IntoResponse for Unrelated {
    fn into_response(self) -> Response {
        StatusCode::NOT_FOUND.into_response()
    }
}

/// A route for each `name: return type = body`, under the same options.
macro_rules! shapes {
    ($router:expr, $options:tt; $($name:ident: $output:ty = $body:expr;)*) => {{
        $(#[rate_limit $options]
        async fn $name() -> $output {
            $body
        })*
        $router$(.route(concat!("/shape/", stringify!($name)), get($name)))*
    }};
}

fn shapes() -> Router {
    let router = shapes! { Router::new(), (key = "api");
        response: Response = "ok".into_response();
        opaque: impl IntoResponse = Html("ok");
        limited: Result<String, RateLimited> = Ok("ok".into());
        err_response: Result<impl IntoResponse, Response> = Ok("ok");
        axum_result: axum::response::Result<Json<u8>> = Ok(Json(1));
        code: StatusCode = StatusCode::OK;
        err_code: Result<Json<u8>, StatusCode> = Ok(Json(1));
        err_pair: Result<Json<u8>, (StatusCode, String)> = Ok(Json(1));
        err_static: Result<Json<u8>, (StatusCode, &'static str)> = Ok(Json(1));
    };
    shapes! { router, (key = "api", callback = TooManyRequests);
        too_response: Response = "ok".into_response();
        too_opaque: impl IntoResponse = Html("ok");
        too_limited: Result<String, RateLimited> = Ok("ok".into());
        too_axum_result: axum::response::Result<Json<u8>> = Ok(Json(1));
        too_blanket: Result<Response, AppError> = Ok("1".parse::<u8>()?.to_string().into_response());
        too_blanket_opaque: Result<impl IntoResponse, AppError> = Ok(Json("1".parse::<u8>()?));
        too_unrelated: Result<Response, Unrelated> = Ok("ok".into_response());
        too_unrelated_opaque: Result<impl IntoResponse, Unrelated> = Ok(Some("ok").ok_or(Unrelated)?);
        too_code: StatusCode = StatusCode::OK;
        too_err_pair: Result<Json<u8>, (StatusCode, String)> = Ok(Json(1));
    }
}

#[rate_limit(key = "api:{ip}")]
async fn ip(ip: ClientIp) -> impl IntoResponse {
    ip.to_string()
}

async fn stream() -> Body {
    let (mut sender, body) = http_body_util::Channel::<Bytes, Infallible>::new(1);
    tokio::spawn(async move {
        while sender.send_data("chunk".into()).await.is_ok() {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    });
    Body::new(body)
}

#[rate_limit(key = "api")]
async fn blanket() -> Result<Json<u8>, AppError> {
    Ok(Json(1))
}

#[rate_limit(key = "api", callback = TooManyRequests)]
async fn opaque() -> Result<Json<u8>, AppError> {
    Ok(Json(1))
}

#[rate_limit(key = "api", callback = |_| "stale")]
async fn fallback() -> &'static str {
    "fresh"
}

#[debug_handler]
#[instrument(skip_all)]
#[rate_limit(key = "api:{id}:{peer}")]
async fn below(
    State(greeting): State<&'static str>,
    Path((id, _)): Path<(u64, String)>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
) -> impl IntoResponse {
    if id == 0 {
        return StatusCode::NOT_FOUND.into_response();
    }
    format!("{greeting} {id}").into_response()
}

#[rate_limit(key = "api:{id}")]
#[instrument(skip_all)]
#[debug_handler]
async fn above(Path(id): Path<u64>) -> impl IntoResponse {
    Json(id)
}

struct Teapot;

impl RateLimitCallback<(StatusCode, &'static str)> for Teapot {
    fn on_limited(self, _: RateLimited) -> (StatusCode, &'static str) {
        (StatusCode::IM_A_TEAPOT, "short and stout")
    }
}

#[rate_limit(key = "api:{first}", callback = Teapot)]
#[rate_limit(key = "api:{second}", callback = |limited| Json(limited.status_code()))]
#[rate_limit(key = "api:{third}", callback = TooManyRequests)]
async fn stacked(Path((first, second, third)): Path<(u8, u8, u8)>) -> impl IntoResponse {
    Html("ok")
}

#[rate_limit(key = "api", count_if = Result::is_err, callback = TooManyRequests)]
async fn login(Path(password): Path<String>) -> Result<impl IntoResponse, Unrelated> {
    if password != "right" {
        return Err(Unrelated);
    }
    Ok("welcome")
}

fn app(setup: Setup) -> Router {
    let router = Router::new()
        .route("/open", get(|| async { "open" }))
        .route("/ip", get(ip))
        .route("/login/{password}", get(login))
        .route("/stream", get(stream))
        .route("/blanket", get(blanket))
        .route("/opaque", get(opaque))
        .route("/fallback", get(fallback))
        .route("/below/{id}/{rest}", get(below))
        .route("/above/{id}", get(above))
        .route("/stacked/{first}/{second}/{third}", get(stacked))
        .with_state("hello")
        .merge(shapes())
        .layer(setup.layer);
    let router = setup.headers.into_iter().fold(router, Router::layer);
    router.layer(option_layer(setup.proxies))
}

pub fn serve(setup: Setup, listener: TcpListener) {
    let app = app(setup).into_make_service_with_connect_info::<SocketAddr>();
    tokio::spawn(axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app).into_future());
}

#[tokio::test]
async fn each_return_type_that_can_hold_the_refusal_sends_all_of_it() {
    let shapes = "response opaque limited err_response axum_result too_response too_opaque too_limited \
        too_axum_result too_blanket too_blanket_opaque too_unrelated too_unrelated_opaque";
    for shape in shapes.split(' ') {
        Setup::handlers("1/min").start(serve).second(&format!("/shape/{shape}")).await.assert_standard(shape);
    }
}

#[tokio::test]
async fn a_status_code_is_a_429_and_the_headers_layer_completes_it() {
    for path in ["/shape/code", "/shape/err_code", "/shape/err_pair", "/shape/err_static"] {
        let bare = Setup::handlers("1/min").start(serve).second(path).await;
        assert_eq!((bare.status, bare.header("retry-after")), (429, ""), "{path}");

        let whole = Setup::handlers("1/min").headers(RateLimitHeadersLayer).start(serve).second(path).await;
        assert_eq!(
            (whole.status, whole.header("retry-after"), whole.figures()),
            (429, "60", ["1", "0", "60"])
        );
    }
    for path in ["/shape/too_code", "/shape/too_err_pair"] {
        let server = Setup::handlers("1/min").headers(RateLimitHeadersLayer).start(serve);
        server.second(path).await.assert_standard(path);
    }
}

#[tokio::test]
async fn destructured_extractors_work_in_either_order_with_other_attributes() {
    let server = Setup::handlers("1/min").start(serve);
    assert_eq!(server.get("/below/1/a").await.body, "hello 1");
    server.get("/below/1/b").await.assert_standard("below");
    assert_eq!(server.get("/below/0/a").await.status, 404);
    server.second("/above/1").await.assert_standard("above");
    assert_eq!(server.get("/above/2").await.body, "2");
}

#[tokio::test]
async fn stacked_callbacks_each_return_a_type_of_their_own() {
    let server = Setup::handlers("1/min").start(serve);
    assert_eq!(server.get("/stacked/1/2/3").await.body, "ok");
    assert_eq!(server.get("/stacked/1/5/6").await.status, 418);
    assert_eq!(server.get("/stacked/4/2/6").await.body, "429");
    server.get("/stacked/4/5/3").await.assert_standard("third");
}

#[tokio::test]
async fn a_server_with_no_peer_address_names_the_fix() {
    let logs = Logs::everywhere();
    for path in ["/ip", "/open"] {
        let (listener, address) = listen();
        let limited = Router::new().route("/open", get(|| async {})).layer(RateLimitLayer::new("site"));
        let app = limited.route("/ip", get(ip));
        tokio::spawn(axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app).into_future());

        let reply = Client::new(address).get_with(path, "x-forwarded-for", &["192.0.2.1"]).await;
        assert_eq!(reply.status, 500);
        assert!(reply.body.contains("into_make_service_with_connect_info::<SocketAddr>()"), "{reply:?}");
    }
    ratelimit_workspace::eventually(|| !logs.containing("no peer address").is_empty());
}

#[tokio::test]
async fn tests_and_unix_sockets_have_ways_to_give_an_address() {
    let setup = Setup::handlers("1/min");
    let app = Router::new().route("/", get(ip)).layer(RateLimitHeadersLayer.limiter(&setup.limiter));
    let mocked = app.clone().layer(MockConnectInfo(SocketAddr::from(([192, 0, 2, 1], 80))));
    for (app, expected) in [(mocked, "192.0.2.1"), (app.layer(TrustedProxies::hops(1)), "192.0.2.2")] {
        let request = Request::get("/").header("x-forwarded-for", "192.0.2.2").body(Body::empty()).unwrap();
        let body = app.oneshot(request).await.unwrap().into_body();
        assert_eq!(axum::body::to_bytes(body, 100).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn count_if_sees_the_handlers_own_output() {
    let server = Setup::handlers("1/min").start(serve);
    assert_eq!(server.second("/login/right").await.body, "welcome");
    assert_eq!(server.get("/login/wrong").await.status, 404);
    server.get("/login/right").await.assert_standard("after a wrong guess");
}

#[test]
fn a_users_own_too_many_requests_is_called_like_any_callback() {
    struct TooManyRequests;

    impl RateLimitCallback<Result<Response, u16>> for TooManyRequests {
        fn on_limited(self, _: RateLimited) -> Result<Response, u16> {
            Err(7)
        }
    }

    #[rate_limit(key = "api", callback = TooManyRequests)]
    fn handler() -> Result<Response, u16> {
        Ok(Response::default())
    }

    let _guard = Setup::handlers("blocked").limiter.set_default();
    assert_eq!(handler().unwrap_err(), 7);
}
