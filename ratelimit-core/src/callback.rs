use crate::RateLimited;

/// Makes a limited function's return value when a call is refused.
///
/// Any function or closure from [`RateLimited`] to `T` is one already.
///
/// ```
/// use ratelimit_core::{RateLimitCallback, RateLimited, rate_limit};
///
/// struct Cached<'a>(&'a str);
///
/// impl RateLimitCallback<String> for Cached<'_> {
///     fn on_limited(self, _: RateLimited) -> String {
///         format!("yesterday's weather in {}", self.0)
///     }
/// }
///
/// #[rate_limit(key = "weather:{city}", limit = "1/min", callback = Cached(city))]
/// fn weather(city: &str) -> String {
///     format!("today's weather in {city}")
/// }
///
/// assert_eq!(weather("Oslo"), "today's weather in Oslo");
/// assert_eq!(weather("Oslo"), "yesterday's weather in Oslo");
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a callback that returns `{T}`",
    label = "this must make the function's return value from a `RateLimited`",
    note = "use a closure, a `fn(RateLimited) -> {T}`, or a value that implements `RateLimitCallback<{T}>`",
    note = "an `async fn` is called from a closure, as in `async |limited| fallback(limited).await`"
)]
pub trait RateLimitCallback<T> {
    /// The value to return in place of running the function.
    fn on_limited(self, limited: RateLimited) -> T;
}

#[diagnostic::do_not_recommend]
impl<T, F: FnOnce(RateLimited) -> T> RateLimitCallback<T> for F {
    fn on_limited(self, limited: RateLimited) -> T {
        self(limited)
    }
}
