//! The two layers as actix-web middleware.

use std::future::{Ready, poll_fn, ready};
use std::pin::{Pin, pin};
use std::rc::Rc;

use actix_web::Error;
use actix_web::dev::{Service, ServiceRequest, ServiceResponse, Transform, forward_ready};

use crate::call::Step;
use crate::web::layer::{hold, take_step, under};
use crate::web::problem::Problem;
use crate::web::request::Framework;
use crate::web::{RateLimitHeadersLayer, RateLimitLayer, RequestHead, ResponseBody};

type Answer<B> = Result<ServiceResponse<ResponseBody<B>>, Error>;

/// Makes `$layer` wrap a service in `$middleware`, which answers each request with `$respond`.
macro_rules! middleware {
    ($(#[$doc:meta])* $middleware:ident, $layer:ty, $respond:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $middleware<S> {
            service: Rc<S>,
            layer: Rc<$layer>,
        }

        impl<S, B> Transform<S, ServiceRequest> for $layer
        where
            S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error> + 'static,
        {
            type Response = ServiceResponse<ResponseBody<B>>;
            type Error = Error;
            type Transform = $middleware<S>;
            type InitError = ();
            type Future = Ready<Result<$middleware<S>, ()>>;

            fn new_transform(&self, service: S) -> Self::Future {
                ready(Ok($middleware { service: Rc::new(service), layer: Rc::new(self.clone()) }))
            }
        }

        impl<S, B> Service<ServiceRequest> for $middleware<S>
        where
            S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error> + 'static,
        {
            type Response = ServiceResponse<ResponseBody<B>>;
            type Error = Error;
            type Future = Pin<Box<dyn Future<Output = Answer<B>>>>;

            forward_ready!(service);

            fn call(&self, request: ServiceRequest) -> Self::Future {
                let (layer, service) = (Rc::clone(&self.layer), Rc::clone(&self.service));
                Box::pin(async move { $respond(&layer, &*service, request).await })
            }
        }
    };
}

middleware! {
    /// An actix-web service under a [`RateLimitLayer`].
    RateLimitMiddleware, RateLimitLayer, limit
}

middleware! {
    /// An actix-web service under a [`RateLimitHeadersLayer`](struct@RateLimitHeadersLayer).
    RateLimitHeadersMiddleware, RateLimitHeadersLayer, add_headers
}

async fn limit<B>(
    layer: &RateLimitLayer,
    service: &impl Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error>,
    request: ServiceRequest,
) -> Answer<B> {
    let step = layer
        .begin(RequestHead(Framework::Actix(request.request())))
        .map(|mut entered| take_step(&mut entered));
    let decision = match step {
        Ok(Step::Done(decided)) => decided.map_err(Problem::Limited),
        Ok(Step::Pending(rest)) => rest.await.map_err(Problem::Limited),
        Err(missing) => Err(Problem::NoPeer(missing)),
    };
    let held = match decision {
        Ok(granted) => hold(granted),
        // As `Ok`, so that the middleware outside, such as CORS, still gets to add its headers.
        Err(problem) => {
            let response = problem.into_actix().map_body(|_, text| ResponseBody::text(text));
            return Ok(ServiceResponse::new(request.into_parts().0, response));
        }
    };
    let mut response = pin!(async { service.call(request).await });
    let response =
        poll_fn(|context| under(layer.limiter.as_ref(), || response.as_mut().poll(context))).await?;
    Ok(response.map_body(|_, body| ResponseBody::passed(body, held)))
}

async fn add_headers<B>(
    layer: &RateLimitHeadersLayer,
    service: &impl Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error>,
    request: ServiceRequest,
) -> Answer<B> {
    let mut watch = layer.watch();
    let mut response = pin!(async { service.call(request).await });
    let (request, mut response) =
        poll_fn(|context| watch.during(|| response.as_mut().poll(context))).await?.into_parts();
    let response = match watch.finish(response.status().as_u16(), response.headers_mut()) {
        Some(problem) => problem.replace_actix(response).map_body(|_, text| ResponseBody::text(text)),
        None => response.map_body(|_, body| ResponseBody::passed(body, None)),
    };
    Ok(ServiceResponse::new(request, response))
}
