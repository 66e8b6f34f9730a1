//! actix-web handlers as people write them.

use std::convert::Infallible;
use std::net::TcpListener;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use actix_web::body::{BodySize, MessageBody};
use actix_web::http::StatusCode;
use actix_web::middleware::Condition;
use actix_web::web::{self, Bytes, Json, Path, ServiceConfig};
use actix_web::{App, HttpResponse, HttpServer, Responder, ResponseError, get};
use ratelimit_core::{ClientIp, RateLimited, TooManyRequests, rate_limit};
use tracing::instrument;

use crate::harness::{AppError, Setup, Unrelated};

impl ResponseError for AppError {
    fn error_response(&self) -> HttpResponse {
        HttpResponse::InternalServerError().insert_header(("x-request-id", "7")).body(self.to_string())
    }
}

impl ResponseError for Unrelated {}

/// A route for each `name: return type = body`, under the same options.
macro_rules! shapes {
    ($config:ident, $options:tt; $($name:ident: $output:ty = $body:expr;)*) => {$(
        #[rate_limit $options]
        async fn $name() -> $output {
            $body
        }
        $config.route(concat!("/shape/", stringify!($name)), web::get().to($name));
    )*};
}

fn shapes(config: &mut ServiceConfig) {
    shapes! { config, (key = "api");
        response: HttpResponse = HttpResponse::Ok().finish();
        responder: impl Responder = "ok";
        result: actix_web::Result<Json<u8>> = Ok(Json(1));
        result_responder: actix_web::Result<impl Responder> = Ok("ok");
        limited: Result<String, RateLimited> = Ok("ok".into());
    }
    shapes! { config, (key = "api", callback = TooManyRequests);
        too_response: HttpResponse = HttpResponse::Ok().finish();
        too_responder: impl Responder = "ok";
        too_result: actix_web::Result<Json<u8>> = Ok(Json(1));
        too_result_responder: actix_web::Result<impl Responder> = Ok("ok");
        too_blanket: Result<HttpResponse, AppError> = Ok(HttpResponse::Ok().json("1".parse::<u8>()?));
        too_blanket_responder: Result<impl Responder, AppError> = Ok(Json("1".parse::<u8>()?));
        too_unrelated: Result<HttpResponse, Unrelated> = Ok(HttpResponse::Ok().finish());
    }
}

#[get("/ip")]
#[rate_limit(key = "api:{ip}")]
async fn client_ip(ip: ClientIp) -> impl Responder {
    ip.to_string()
}

struct Endless(tokio::time::Interval);

impl MessageBody for Endless {
    type Error = Infallible;

    fn size(&self) -> BodySize {
        BodySize::Stream
    }

    fn poll_next(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Bytes, Infallible>>> {
        ready!(self.0.poll_tick(context));
        Poll::Ready(Some(Ok("chunk".into())))
    }
}

#[get("/stream")]
async fn stream() -> HttpResponse {
    HttpResponse::Ok().body(Endless(tokio::time::interval(Duration::from_millis(5))))
}

#[get("/blanket")]
#[rate_limit(key = "api")]
async fn blanket() -> Result<Json<u8>, AppError> {
    Ok(Json(1))
}

#[get("/opaque")]
#[rate_limit(key = "api", callback = TooManyRequests)]
async fn opaque() -> Result<Json<u8>, AppError> {
    Ok(Json(1))
}

#[get("/fallback")]
#[rate_limit(key = "api", callback = |_| "stale")]
async fn fallback() -> &'static str {
    "fresh"
}

#[get("/below/{id}")]
#[instrument(skip_all)]
#[rate_limit(key = "api:{id}")]
async fn below(id: Path<u64>) -> impl Responder {
    id.to_string()
}

#[rate_limit(key = "api:{id}")]
#[instrument(skip_all)]
#[get("/above/{id}")]
async fn above(id: Path<u64>) -> impl Responder {
    id.to_string()
}

fn teapot(_: RateLimited) -> (&'static str, StatusCode) {
    ("short and stout", StatusCode::IM_A_TEAPOT)
}

#[rate_limit(key = "api:{path.0}", callback = teapot)]
#[get("/stacked/{first}/{second}/{third}")]
#[rate_limit(key = "api:{path.1}", callback = |limited| Json(limited.status_code()))]
#[rate_limit(key = "api:{path.2}")]
async fn stacked(path: Path<(u8, u8, u8)>) -> impl Responder {
    "ok"
}

pub fn serve(setup: Setup, listener: TcpListener) {
    let app = move || {
        let Setup { layer, headers, proxies, .. } = setup.clone();
        (proxies.into_iter().fold(App::new(), App::app_data))
            .route("/open", web::get().to(|| async { "open" }))
            .service((client_ip, stream, blanket, opaque, fallback, below, above, stacked))
            .configure(shapes)
            .wrap(layer)
            .wrap(Condition::new(headers.is_some(), headers.unwrap_or_default()))
    };
    tokio::spawn(HttpServer::new(app).workers(1).disable_signals().listen(listener).unwrap().run());
}

#[tokio::test]
async fn each_return_type_sends_the_whole_refusal() {
    let shapes = "response responder result result_responder limited too_response too_responder too_result \
        too_result_responder too_blanket too_blanket_responder too_unrelated";
    for shape in shapes.split(' ') {
        Setup::handlers("1/min").start(serve).second(&format!("/shape/{shape}")).await.assert_standard(shape);
    }
}

#[tokio::test]
async fn the_attribute_works_in_either_order_with_the_route() {
    let server = Setup::handlers("1/min").start(serve);
    server.second("/below/1").await.assert_standard("below");
    server.second("/above/2").await.assert_standard("above");
    assert_eq!(server.get("/above/3").await.body, "3");
}

#[tokio::test]
async fn stacked_callbacks_each_return_a_type_of_their_own() {
    let server = Setup::handlers("1/min").start(serve);
    assert_eq!(server.get("/stacked/1/2/3").await.body, "ok");
    assert_eq!(server.get("/stacked/1/5/6").await.body, "short and stout");
    assert_eq!(server.get("/stacked/4/2/6").await.body, "429");
    server.get("/stacked/4/5/3").await.assert_standard("third");
}

#[actix_web::test]
async fn a_request_with_no_peer_address_names_the_fix() {
    let logs = ratelimit_workspace::Logs::everywhere();
    let app = actix_web::test::init_service(App::new().service(client_ip)).await;
    let request = actix_web::test::TestRequest::with_uri("/ip").to_request();
    let response = actix_web::test::call_service(&app, request).await;
    assert_eq!(response.status(), 500);
    let body = actix_web::test::read_body(response).await;
    assert!(str::from_utf8(&body).unwrap().contains("TestRequest::peer_addr"));
    ratelimit_workspace::eventually(|| !logs.containing("no peer address").is_empty());
}
