use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use pin_project_lite::pin_project;

use super::layer::Held;

pin_project! {
    /// The body of a response that came through a layer: the service's own, or a refusal's.
    ///
    /// It holds the request's `concurrent` slot until it has been sent or dropped.
    pub struct ResponseBody<B> {
        #[pin]
        inner: Option<B>,
        // Sent if there is no inner body.
        text: Option<Box<str>>,
        held: Held,
    }
}

impl<B> ResponseBody<B> {
    pub(super) const fn passed(inner: B, held: Held) -> Self {
        Self { inner: Some(inner), text: None, held }
    }

    pub(super) fn text(text: String) -> Self {
        Self { inner: None, text: Some(text.into()), held: None }
    }

    fn text_len(&self) -> u64 {
        self.text.as_ref().map_or(0, |text| text.len() as u64)
    }

    #[inline]
    fn poll_with<T, E>(
        self: Pin<&mut Self>,
        poll: impl FnOnce(Pin<&mut B>) -> Poll<Option<Result<T, E>>>,
        chunk: fn(Bytes) -> T,
    ) -> Poll<Option<Result<T, E>>> {
        let this = self.project();
        let next = match this.inner.as_pin_mut() {
            Some(inner) => ready!(poll(inner)),
            None => this.text.take().map(|text| Ok(chunk(text.into_string().into()))),
        };
        if next.is_none() {
            *this.held = None;
        }
        Poll::Ready(next)
    }
}

/// An empty body.
impl<B> Default for ResponseBody<B> {
    fn default() -> Self {
        Self { inner: None, text: None, held: None }
    }
}

impl<B> std::fmt::Debug for ResponseBody<B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}

#[cfg(feature = "tower")]
impl<B: http_body::Body<Data = Bytes>> http_body::Body for ResponseBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<http_body::Frame<Bytes>, B::Error>>> {
        self.poll_with(|inner| inner.poll_frame(context), http_body::Frame::data)
    }

    fn is_end_stream(&self) -> bool {
        self.inner.as_ref().map_or(self.text.is_none(), B::is_end_stream)
    }

    fn size_hint(&self) -> http_body::SizeHint {
        self.inner.as_ref().map_or_else(|| http_body::SizeHint::with_exact(self.text_len()), B::size_hint)
    }
}

#[cfg(feature = "actix")]
impl<B: actix_web::body::MessageBody> actix_web::body::MessageBody for ResponseBody<B> {
    type Error = B::Error;

    fn size(&self) -> actix_web::body::BodySize {
        self.inner.as_ref().map_or_else(|| actix_web::body::BodySize::Sized(self.text_len()), B::size)
    }

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Bytes, B::Error>>> {
        self.poll_with(|inner| inner.poll_next(context), std::convert::identity)
    }
}
