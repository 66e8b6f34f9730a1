//! The `#[rate_limit]` attribute and the `key!` macro. Use them through `ratelimit-core`.

mod body;
mod early_return;
mod expand;
mod function;
mod key;
mod options;
mod precedence;
mod recover;
mod stack;
mod template;
mod tokens;

use proc_macro::TokenStream;

/// Limits how often a function may be called.
///
/// ```
/// use ratelimit_core::{RateLimited, rate_limit};
///
/// #[rate_limit(key = "search:{user}", limit = "2/min")]
/// fn search(user: &str, query: &str) -> Result<String, RateLimited> {
///     Ok(format!("results for {query}"))
/// }
///
/// assert!(search("alice", "rust").is_ok());
/// assert!(search("alice", "tokio").is_ok());
/// assert!(search("alice", "axum").is_err());
/// assert!(search("bob", "axum").is_ok());
/// ```
///
/// It goes on any function or method with a body, sync or `async`, and leaves the signature as it is.
/// A refused call does not run the body. It returns its callback's value, or else `Err(limited.into())`.
///
/// # Options
///
/// All are optional. Expressions may use the function's arguments and `self`.
///
/// | Option | Meaning |
/// |---|---|
/// | `key = "rule:{expr}"` | The rule, which names the policy, then the subject. The whole key names the bucket. Without it, the function has one bucket and a rule named after its path. |
/// | `limit = "10/s"` | The rule's policy, checked at compile time. A policy given to the `Limiter` overrides it. |
/// | `callback = expr` | Makes the return value of a refused call: a closure, a function or a `RateLimitCallback`. |
/// | `cost = expr` | The units that the call takes, of any integer type. The default is 1. |
/// | `tier = expr` | A `&str` that chooses one of the rule's tiers. |
/// | `skip_if = expr` | When it is true, this key is not evaluated, checked or charged. |
/// | `wait = "2s"` | Waits up to this long for a turn instead of refusing. |
/// | `count_if = \|output\| bool` | Hands the charge back if this is false of `&output`. |
/// | `permit = name` | Binds this key's `Permit<'static>` in the body. Not with `count_if`. |
/// | `limiter = expr` | A `&Limiter` to use instead of the default one, for every attribute on the function. |
/// | `crate = path` | The path to `ratelimit_core`, if it is renamed or re-exported. |
///
/// # Several keys
///
/// Stacked attributes make one decision: every key is charged, or none is. The topmost key that
/// refuses gives the answer.
///
/// ```
/// use std::net::IpAddr;
///
/// use ratelimit_core::rate_limit;
///
/// #[rate_limit(key = "sms_by_user:{user}", limit = "1/min", callback = |_| "wait a minute")]
/// #[rate_limit(key = "sms_by_ip:{ip}", limit = "2/h", callback = |_| "too many from here")]
/// fn send_code(user: u64, ip: IpAddr) -> &'static str {
///     "sent"
/// }
///
/// let office = IpAddr::from([203, 0, 113, 7]);
/// let answers = [1, 1, 2, 3].map(|user| send_code(user, office));
/// assert_eq!(answers, ["sent", "wait a minute", "sent", "too many from here"]);
/// ```
#[proc_macro_attribute]
pub fn rate_limit(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(precedence::protect(options.into()), precedence::protect(item.into())).into()
}

/// What `ratelimit_core::key!` expands to.
#[doc(hidden)]
#[proc_macro]
pub fn key(input: TokenStream) -> TokenStream {
    key::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
