//! A tonic server with a limited method, and a client that waits as long as it is told to.
//!
//! ```text
//! cargo run --example tonic --features tonic
//! ```
//!
//! The service is gRPC's health check, whose generated code comes in a crate and so needs no `protoc`.

use ratelimit_core::{ClientIp, rate_limit};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic::{Request, Response, Status, Streaming};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{HealthCheckRequest as Question, HealthCheckResponse as Answer};
use tonic_types::StatusExt;

struct Probe;

#[tonic::async_trait]
impl Health for Probe {
    #[rate_limit(key = "check:{ClientIp::try_from(&request)?}", limit = "2/s")]
    async fn check(&self, request: Request<Question>) -> Result<Response<Answer>, Status> {
        Ok(Response::new(Answer { status: ServingStatus::Serving.into() }))
    }

    type WatchStream = Streaming<Answer>;

    async fn watch(&self, _: Request<Question>) -> Result<Response<Self::WatchStream>, Status> {
        Err(Status::unimplemented("poll with Check"))
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse()?)?;
    let endpoint = Endpoint::new(format!("http://{}", incoming.local_addr()?))?;
    tokio::spawn(Server::builder().add_service(HealthServer::new(Probe)).serve_with_incoming(incoming));

    let mut client = HealthClient::new(endpoint.connect().await?);
    for call in 1..=4 {
        match client.check(Question::default()).await {
            Ok(answer) => println!("call {call}: {:?}", answer.get_ref().status()),
            Err(status) => {
                let delay = status.get_details_retry_info().and_then(|info| info.retry_delay);
                let delay = delay.ok_or_else(|| status.clone())?;
                println!("call {call}: {:?}; waiting {delay:?}", status.code());
                tokio::time::sleep(delay).await;
            }
        }
    }
    Ok(())
}
