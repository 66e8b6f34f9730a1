use std::pin::Pin;
use std::task::{Context, Poll, ready};

use http::Response;
use pin_project_lite::pin_project;
use tower_layer::Layer;
use tower_service::Service;

use crate::web::headers_layer::Watch;
use crate::web::{RateLimitHeadersLayer, ResponseBody};

/// A service under a [`RateLimitHeadersLayer`](struct@RateLimitHeadersLayer).
#[derive(Clone, Debug)]
pub struct RateLimitHeaders<S> {
    inner: S,
    layer: RateLimitHeadersLayer,
}

impl<S> Layer<S> for RateLimitHeadersLayer {
    type Service = RateLimitHeaders<S>;

    fn layer(&self, inner: S) -> RateLimitHeaders<S> {
        RateLimitHeaders { inner, layer: self.clone() }
    }
}

impl<S: Service<R, Response = Response<Out>>, R, Out> Service<R> for RateLimitHeaders<S> {
    type Response = Response<ResponseBody<Out>>;
    type Error = S::Error;
    type Future = RateLimitHeadersFuture<S::Future>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    #[inline]
    fn call(&mut self, request: R) -> Self::Future {
        let mut watch = self.layer.watch();
        RateLimitHeadersFuture { response: watch.during(|| self.inner.call(request)), watch }
    }
}

#[cfg(feature = "tonic")]
impl<S: tonic::server::NamedService> tonic::server::NamedService for RateLimitHeaders<S> {
    const NAME: &'static str = S::NAME;
}

pin_project! {
    /// The response of a [`RateLimitHeaders`] service.
    pub struct RateLimitHeadersFuture<F> {
        #[pin]
        response: F,
        watch: Watch,
    }
}

impl<F: Future<Output = Result<Response<Out>, E>>, Out, E> Future for RateLimitHeadersFuture<F> {
    type Output = Result<Response<ResponseBody<Out>>, E>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let mut response = ready!(this.watch.during(|| this.response.poll(context)))?;
        Poll::Ready(Ok(match this.watch.finish(response.status().as_u16(), response.headers_mut()) {
            None => response.map(|body| ResponseBody::passed(body, None)),
            #[cfg(feature = "tonic")]
            Some(problem) if crate::web::tonic::is_grpc(response.headers()) => {
                problem.into_grpc().into_http()
            }
            Some(problem) => problem.replace_http(response).map(ResponseBody::text),
        }))
    }
}
