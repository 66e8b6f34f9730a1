//! actix-web's extractor and response traits.

#![expect(missing_docs, reason = "only generated code uses the public functions")]

pub(super) mod middleware;

use std::future::{Ready, ready};
use std::net::IpAddr;

use actix_web::body::BoxBody;
use actix_web::dev::Payload;
use actix_web::http::StatusCode;
use actix_web::http::header::HeaderValue;
use actix_web::web::Data;
use actix_web::{Either, FromRequest, HttpRequest, HttpResponse, Responder, ResponseError};

use self::responder::Refused;
use super::callback::return_types;
use super::problem::Problem;
use super::request::Head;
use super::{ClientIp, NoPeerAddress, TooManyRequests, TrustedProxies};
use crate::__private::Adapter;
use crate::{RateLimitCallback, RateLimited};

impl Head for HttpRequest {
    fn peer(&self) -> Option<IpAddr> {
        self.peer_addr().map(|peer| peer.ip())
    }

    fn proxies(&self) -> Option<&TrustedProxies> {
        self.app_data().or_else(|| self.app_data().map(Data::get_ref))
    }

    fn lines(&self, name: &str) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.headers().get_all(name).map(HeaderValue::as_bytes)
    }
}

impl FromRequest for ClientIp {
    type Error = NoPeerAddress;
    type Future = Ready<Result<Self, NoPeerAddress>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Self::of(request))
    }
}

fn status(code: u16) -> StatusCode {
    StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

impl Problem {
    fn into_actix(self) -> HttpResponse<String> {
        self.replace_actix(HttpResponse::new(StatusCode::OK))
    }

    /// This problem, with the headers that other middleware has put on `response`.
    fn replace_actix<B>(self, mut response: HttpResponse<B>) -> HttpResponse<String> {
        *response.status_mut() = status(self.status_code());
        let body = self.write(response.headers_mut());
        if let Self::Limited(limited) = self {
            response.extensions_mut().insert(limited);
        }
        response.set_body(body)
    }
}

impl From<RateLimited> for HttpResponse {
    fn from(limited: RateLimited) -> Self {
        Problem::Limited(limited).into_actix().map_into_boxed_body()
    }
}

impl Responder for RateLimited {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        self.into()
    }
}

impl ResponseError for RateLimited {
    fn status_code(&self) -> StatusCode {
        status(Self::status_code(self))
    }

    fn error_response(&self) -> HttpResponse {
        self.clone().into()
    }
}

impl ResponseError for NoPeerAddress {
    fn error_response(&self) -> HttpResponse {
        Problem::NoPeer(*self).into_actix().map_into_boxed_body()
    }
}

return_types!(HttpResponse);

impl<E> Adapter<TooManyRequests, Result<HttpResponse, E>> {
    pub fn adapt(&self, _: TooManyRequests) -> fn(RateLimited) -> Result<HttpResponse, E> {
        |limited| Ok(limited.into())
    }
}

impl<T, E> Adapter<TooManyRequests, Result<Either<T, Refused>, E>> {
    pub fn adapt(
        &self,
        _: TooManyRequests,
    ) -> impl RateLimitCallback<Result<Either<T, Refused>, E>> + use<T, E> {
        |limited| Ok(responder::refused(limited))
    }
}

/// What generated code calls in a function that returns `impl Responder`.
pub mod responder {
    use super::{BoxBody, Either, HttpRequest, HttpResponse, RateLimitCallback, RateLimited, Responder};
    use crate::__private::Witness;

    type InOk<T, E> = Witness<Result<Either<T, Refused>, E>>;

    /// Any responder, so that stacked callbacks may each return their own type.
    pub struct Refused(Box<dyn FnOnce(&HttpRequest) -> HttpResponse>);

    impl Responder for Refused {
        type Body = BoxBody;

        fn respond_to(self, request: &HttpRequest) -> HttpResponse {
            self.0(request)
        }
    }

    #[inline]
    pub fn passed<T: Responder>(output: T) -> Either<T, Refused> {
        Either::Left(output)
    }

    pub const fn in_ok<T, E>(witness: InOk<T, E>) -> InOk<T, E> {
        witness
    }

    pub fn refused<T>(answer: impl Responder + 'static) -> Either<T, Refused> {
        Either::Right(Refused(Box::new(|request| answer.respond_to(request).map_into_boxed_body())))
    }

    pub fn call_back<T, R: Responder + 'static>(
        callback: impl RateLimitCallback<R>,
        limited: RateLimited,
    ) -> Either<T, Refused> {
        refused(callback.on_limited(limited))
    }
}
