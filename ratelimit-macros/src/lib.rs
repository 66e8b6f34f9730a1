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
