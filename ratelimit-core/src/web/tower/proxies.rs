use std::task::{Context, Poll};

use http::Request;
use tower_layer::Layer;
use tower_service::Service;

use crate::web::TrustedProxies;

/// A service whose requests are given [`TrustedProxies`].
#[derive(Clone, Debug)]
pub struct WithTrustedProxies<S> {
    inner: S,
    proxies: TrustedProxies,
}

impl<S> Layer<S> for TrustedProxies {
    type Service = WithTrustedProxies<S>;

    fn layer(&self, inner: S) -> WithTrustedProxies<S> {
        WithTrustedProxies { inner, proxies: self.clone() }
    }
}

impl<S: Service<Request<B>>, B> Service<Request<B>> for WithTrustedProxies<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<B>) -> S::Future {
        request.extensions_mut().insert(self.proxies.clone());
        self.inner.call(request)
    }
}
