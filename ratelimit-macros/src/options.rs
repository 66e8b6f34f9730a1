//! The options of one `#[rate_limit(..)]`.

mod form;

use darling::FromMeta;
use darling::ast::NestedMeta;
use darling::util::parse_expr::preserve_str_literal;
use proc_macro2::{Span, TokenStream};
use ratelimit_policy::{Policy, parse_duration};
use syn::{Error, Expr, Ident, LitStr, Meta, Path};

use crate::template::Template;

#[derive(FromMeta)]
struct Written {
    key: Option<LitStr>,
    limit: Option<LitStr>,
    #[darling(default, with = expression)]
    callback: Option<Expr>,
    #[darling(default, with = expression)]
    cost: Option<Expr>,
    #[darling(default, with = expression)]
    tier: Option<Expr>,
    #[darling(default, with = expression)]
    skip_if: Option<Expr>,
    wait: Option<LitStr>,
    #[darling(default, with = expression)]
    count_if: Option<Expr>,
    permit: Option<Ident>,
    #[darling(default, with = expression)]
    limiter: Option<Expr>,
    #[darling(rename = "crate")]
    krate: Option<Path>,
}

/// Reads any expression. By default darling would parse the inside of `tier = "pro"`.
fn expression(meta: &Meta) -> darling::Result<Option<Expr>> {
    preserve_str_literal(meta).map(Some)
}

/// One attribute, with its texts parsed.
pub(crate) struct Options {
    /// Where the attribute is written.
    pub(crate) span: Span,
    pub(crate) key: Option<Template>,
    pub(crate) limit: Option<(LitStr, Policy)>,
    pub(crate) callback: Option<Expr>,
    pub(crate) cost: Option<Expr>,
    pub(crate) tier: Option<Expr>,
    pub(crate) skip_if: Option<Expr>,
    pub(crate) wait_us: Option<u64>,
    pub(crate) count_if: Option<Expr>,
    pub(crate) permit: Option<Ident>,
    pub(crate) limiter: Option<Expr>,
    pub(crate) krate: Option<Path>,
}

impl Options {
    pub(crate) fn parse(tokens: TokenStream, span: Span) -> darling::Result<Self> {
        let list = NestedMeta::parse_meta_list(tokens)?;
        form::check(&list)?;
        let written = Written::from_list(&list)?;
        if let (Some(permit), Some(_)) = (&written.permit, &written.count_if) {
            let fix = "`permit` and `count_if` both settle this key's charge; keep one of them";
            return Err(Error::new(permit.span(), fix).into());
        }
        Ok(Self {
            span,
            key: written.key.as_ref().map(Template::parse).transpose()?,
            limit: written.limit.map(policy).transpose()?,
            callback: written.callback,
            cost: written.cost,
            tier: written.tier,
            skip_if: written.skip_if,
            wait_us: written.wait.as_ref().map(wait_us).transpose()?,
            count_if: written.count_if,
            permit: written.permit,
            limiter: written.limiter,
            krate: written.krate,
        })
    }
}

fn policy(text: LitStr) -> syn::Result<(LitStr, Policy)> {
    match text.value().parse() {
        Ok(policy) => Ok((text, policy)),
        Err(error) => Err(Error::new(text.span(), format!("invalid policy: {error}"))),
    }
}

fn wait_us(text: &LitStr) -> syn::Result<u64> {
    match parse_duration(&text.value()) {
        Ok(wait) => Ok(u64::try_from(wait.as_micros()).unwrap_or(u64::MAX)),
        Err(error) => Err(Error::new(text.span(), format!("invalid `wait`: {error}"))),
    }
}
