//! Refusals as gRPC statuses.

use std::net::IpAddr;

use http::header::CONTENT_TYPE;
use http::{Extensions, HeaderMap};
use tonic::metadata::MetadataMap;
use tonic::transport::server::TcpConnectInfo;
use tonic::{Code, Request, Status};
use tonic_types::{ErrorDetails, StatusExt};

use super::problem::Problem;
use super::tower::Parts;
use super::{ClientIp, NoPeerAddress};
use crate::RateLimited;

/// tonic provides this over TLS too.
pub(super) fn peer(extensions: &Extensions) -> Option<IpAddr> {
    extensions.get::<TcpConnectInfo>()?.remote_addr().map(|peer| peer.ip())
}

pub(super) fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

impl Problem {
    pub(super) fn into_grpc(self) -> Status {
        let code = match self.status_code() {
            429 => Code::ResourceExhausted,
            503 => Code::Unavailable,
            _ => Code::Internal,
        };
        let (mut details, mut headers) = (ErrorDetails::new(), HeaderMap::new());
        self.write_limit(&mut headers);
        if let Some(wait) = self.limited().and_then(RateLimited::retry_after) {
            details.set_retry_info(Some(wait));
            // What a channel's own retry policy obeys.
            headers.insert("grpc-retry-pushback-ms", (wait.as_micros().div_ceil(1_000) as u64).into());
        }
        Status::with_error_details_and_metadata(
            code,
            self.detail(),
            details,
            MetadataMap::from_headers(headers),
        )
    }
}

/// `RESOURCE_EXHAUSTED`, with a `google.rpc.RetryInfo` detail and the HTTP headers as metadata.
impl From<RateLimited> for Status {
    fn from(limited: RateLimited) -> Self {
        Problem::Limited(limited).into_grpc()
    }
}

impl From<NoPeerAddress> for Status {
    fn from(missing: NoPeerAddress) -> Self {
        Problem::NoPeer(missing).into_grpc()
    }
}

impl<T> TryFrom<&Request<T>> for ClientIp {
    type Error = NoPeerAddress;

    fn try_from(request: &Request<T>) -> Result<Self, NoPeerAddress> {
        Self::of(&Parts { headers: request.metadata().as_ref(), extensions: request.extensions() })
    }
}
