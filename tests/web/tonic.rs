//! gRPC, with the health service standing in for any generated one.

use std::time::Duration;

use ratelimit_core::{ClientIp, Limiter, RateLimitHeadersLayer, TooManyRequests, TrustedProxies, rate_limit};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Code, Request, Response, Status};
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};
use tonic_types::StatusExt;

use crate::harness::{Setup, listen};

struct Service;

#[tonic::async_trait]
impl Health for Service {
    #[tracing::instrument(skip_all)]
    #[rate_limit(key = "api:{ClientIp::try_from(&request)?}")]
    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        Ok(Response::new(HealthCheckResponse { status: 1 }))
    }

    type WatchStream = tonic::codegen::tokio_stream::Once<Result<HealthCheckResponse, Status>>;

    #[rate_limit(key = "api:{request.get_ref().service}", callback = TooManyRequests)]
    #[tracing::instrument(skip_all)]
    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        Ok(Response::new(tonic::codegen::tokio_stream::once(Ok(HealthCheckResponse { status: 1 }))))
    }
}

async fn start(setup: Setup) -> HealthClient<Channel> {
    let (listener, address) = listen();
    let incoming = TcpIncoming::from(tokio::net::TcpListener::from_std(listener).unwrap());
    let server = Server::builder()
        .layer(TrustedProxies::private_networks())
        .layer(RateLimitHeadersLayer)
        .layer(setup.layer.limiter(&setup.limiter))
        .add_service(HealthServer::new(Service));
    tokio::spawn(server.serve_with_incoming(incoming));
    HealthClient::new(Endpoint::new(format!("http://{address}")).unwrap().connect().await.unwrap())
}

fn from(client: &str) -> Request<HealthCheckRequest> {
    let mut request = Request::new(HealthCheckRequest { service: "s3cret".into() });
    request.metadata_mut().insert("x-forwarded-for", client.parse().unwrap());
    request
}

fn retry_delay(status: &Status) -> Option<Duration> {
    status.get_details_retry_info()?.retry_delay
}

#[tokio::test]
async fn a_method_and_the_layer_refuse_alike() {
    for setup in [Setup::handlers("5/s burst 1"), Setup::site("5/s burst 1")] {
        let mut client = start(setup).await;
        let passed = client.check(from("192.0.2.1")).await.unwrap();
        assert_eq!(passed.metadata().get("x-ratelimit-remaining").unwrap(), "0");

        let status = client.check(from("192.0.2.9, 192.0.2.1:80")).await.unwrap_err();
        assert_eq!(status.code(), Code::ResourceExhausted);
        assert_eq!(retry_delay(&status), Some(Duration::from_millis(200)));
        for (name, value) in
            [("retry-after", "1"), ("grpc-retry-pushback-ms", "200"), ("x-ratelimit-limit", "1")]
        {
            assert_eq!(status.metadata().get(name).unwrap(), value);
        }
        assert!(client.check(from("192.0.2.2")).await.is_ok());
    }
}

#[tokio::test]
async fn a_stream_passes_whole_and_its_refusal_holds_no_subject() {
    let mut client = start(Setup::handlers("1/min")).await;
    let mut stream = client.watch(from("192.0.2.1")).await.unwrap().into_inner();
    assert_eq!(stream.message().await.unwrap().unwrap().status, 1);
    assert_eq!(stream.message().await.unwrap(), None);

    let status = client.watch(from("192.0.2.2")).await.unwrap_err();
    assert_eq!(status.code(), Code::ResourceExhausted);
    assert!(!format!("{status:?}").contains("s3cret"));
}

#[tokio::test]
async fn a_client_that_obeys_the_retry_delay_succeeds() {
    let limiter = Limiter::builder().policy("site", "unlimited").policy("api", "1/s").build().unwrap();
    let mut client = start(Setup { limiter, ..Setup::site("unlimited") }).await;
    client.check(from("192.0.2.1")).await.unwrap();
    let status = client.check(from("192.0.2.1")).await.unwrap_err();
    tokio::time::sleep(retry_delay(&status).unwrap()).await;
    assert!(client.check(from("192.0.2.1")).await.is_ok());
}

#[tokio::test]
async fn faults_of_the_server_have_their_own_codes() {
    let full = Limiter::builder().policy("site", "1/min").max_keys(1).build().unwrap();
    full.check("site:192.0.2.9").unwrap();
    for (limiter, code) in [(full, Code::Unavailable), (Limiter::default(), Code::Internal)] {
        let mut client = start(Setup { limiter, ..Setup::site("unlimited") }).await;
        let status = client.check(from("192.0.2.1")).await.unwrap_err();
        assert_eq!((status.code(), retry_delay(&status)), (code, None));
    }

    let status = Service.check(from("192.0.2.1")).await.unwrap_err();
    assert_eq!(status.code(), Code::Internal);
    assert!(status.message().contains("no peer address"));
}
