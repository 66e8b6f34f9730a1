use std::pin::Pin;
use std::task::{Context, Poll, ready};

use http::{Request, Response};
use pin_project_lite::pin_project;
use tower_layer::Layer;
use tower_service::Service;

use super::Parts;
use crate::Limiter;
use crate::call::{Entered, Rest, Step};
use crate::web::layer::{Granted, Held, hold, take_step, under};
use crate::web::problem::Problem;
use crate::web::request::Framework;
use crate::web::{NoPeerAddress, RateLimitLayer, RequestHead, ResponseBody};

/// A service under a [`RateLimitLayer`].
#[derive(Clone, Debug)]
pub struct RateLimit<S> {
    inner: S,
    layer: RateLimitLayer,
}

impl<S> Layer<S> for RateLimitLayer {
    type Service = RateLimit<S>;

    fn layer(&self, inner: S) -> RateLimit<S> {
        RateLimit { inner, layer: self.clone() }
    }
}

impl<S, In, Out> Service<Request<In>> for RateLimit<S>
where
    S: Service<Request<In>, Response = Response<Out>> + Clone,
{
    type Response = Response<ResponseBody<Out>>;
    type Error = S::Error;
    type Future = RateLimitFuture<S, In>;

    #[inline]
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    #[inline]
    fn call(&mut self, request: Request<In>) -> Self::Future {
        let head = RequestHead(Framework::Tower(Parts::of(&request), request.method(), request.uri()));
        match &mut self.layer.begin(head) {
            // Apart from the rest, so that the service's future is built where it is to stay.
            Ok(entered) if entered.is_bare() && self.layer.limiter.is_none() => RateLimitFuture {
                state: State::Running { response: self.inner.call(request), held: None },
                limiter: None,
            },
            entered => self.go_on(entered, request),
        }
    }
}

impl<S> RateLimit<S> {
    #[inline(never)]
    fn go_on<In>(
        &mut self,
        entered: &mut Result<Entered<Granted>, NoPeerAddress>,
        request: Request<In>,
    ) -> RateLimitFuture<S, In>
    where
        S: Service<Request<In>> + Clone,
    {
        let limiter = self.layer.limiter.clone();
        let state = match entered.as_mut().map(take_step) {
            Ok(Step::Done(Ok(granted))) => {
                State::running(&mut self.inner, request, granted, limiter.as_ref())
            }
            Ok(Step::Done(Err(limited))) => State::refused(Problem::Limited(limited), &request),
            Ok(Step::Pending(rest)) => {
                // The service that was polled ready goes with the request; its clone stays.
                let clone = self.inner.clone();
                let ready = std::mem::replace(&mut self.inner, clone);
                State::Waiting { call: Box::new((rest, ready, Some(request))) }
            }
            Err(missing) => State::refused(Problem::NoPeer(*missing), &request),
        };
        RateLimitFuture { state, limiter }
    }
}

#[cfg(feature = "tonic")]
impl<S: tonic::server::NamedService> tonic::server::NamedService for RateLimit<S> {
    const NAME: &'static str = S::NAME;
}

pin_project! {
    #[project = StateProjection]
    enum State<S: Service<Request<In>>, In> {
        Waiting { call: Box<(Rest<Granted>, S, Option<Request<In>>)> },
        Running { #[pin] response: S::Future, held: Held },
        Refused { response: Box<Response<Option<String>>> },
    }
}

impl<S: Service<Request<In>>, In> State<S, In> {
    #[inline(always)]
    fn running(service: &mut S, request: Request<In>, granted: Granted, limiter: Option<&Limiter>) -> Self {
        Self::Running { response: under(limiter, || service.call(request)), held: hold(granted) }
    }

    #[cfg_attr(not(feature = "tonic"), expect(unused_variables))]
    fn refused(problem: Problem, request: &Request<In>) -> Self {
        #[cfg(feature = "tonic")]
        if crate::web::tonic::is_grpc(request.headers()) {
            return Self::Refused { response: Box::new(problem.into_grpc().into_http()) };
        }
        Self::Refused { response: Box::new(problem.into_http().map(Some)) }
    }
}

pin_project! {
    /// The response of a [`RateLimit`] service.
    pub struct RateLimitFuture<S: Service<Request<In>>, In> {
        #[pin]
        state: State<S, In>,
        limiter: Option<Limiter>,
    }
}

impl<S, In, Out> Future for RateLimitFuture<S, In>
where
    S: Service<Request<In>, Response = Response<Out>>,
{
    type Output = Result<Response<ResponseBody<Out>>, S::Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        loop {
            let next = match this.state.as_mut().project() {
                StateProjection::Running { response, held } => {
                    let response = ready!(under(this.limiter.as_ref(), || response.poll(context)))?;
                    return Poll::Ready(Ok(response.map(|body| ResponseBody::passed(body, held.take()))));
                }
                StateProjection::Refused { response } => {
                    let body = |text: Option<String>| text.map(ResponseBody::text).unwrap_or_default();
                    return Poll::Ready(Ok(std::mem::take(&mut **response).map(body)));
                }
                StateProjection::Waiting { call } => {
                    let (decision, service, request) = &mut **call;
                    match (ready!(Pin::new(decision).poll(context)), request.take()) {
                        (Ok(granted), Some(request)) => {
                            State::running(service, request, granted, this.limiter.as_ref())
                        }
                        (Err(limited), Some(request)) => State::refused(Problem::Limited(limited), &request),
                        // Only after the service has panicked.
                        (_, None) => return Poll::Pending,
                    }
                }
            };
            this.state.set(next);
        }
    }
}
