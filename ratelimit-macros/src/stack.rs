//! Every `#[rate_limit]` on one function, which together make one decision.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, Meta};

use crate::options::Options;

pub(crate) struct Stack {
    /// Topmost first.
    pub(crate) layers: Vec<Options>,
}

impl Stack {
    /// Parses the attribute being expanded, and those that were written below it.
    pub(crate) fn parse(top: TokenStream, below: &[Attribute]) -> darling::Result<Self> {
        let mut errors = darling::Error::accumulator();
        let below = below.iter().map(|attribute| match &attribute.meta {
            Meta::Path(path) => Options::parse(TokenStream::new(), path.span()),
            meta => Options::parse(meta.require_list()?.tokens.clone(), meta.path().span()),
        });
        let all = std::iter::once(Options::parse(top, Span::call_site())).chain(below);
        let layers = all.filter_map(|options| errors.handle(options)).collect();
        let stack = errors.finish_with(Self { layers })?;
        stack.validate()?;
        Ok(stack)
    }

    fn validate(&self) -> syn::Result<()> {
        let text = |expr: &Expr| expr.to_token_stream().to_string();
        for (position, layer) in self.layers.iter().enumerate() {
            if let (Some(own), Some(first)) = (&layer.limiter, self.limiter())
                && text(own) != text(first)
            {
                let fix = "stacked attributes make one decision on one limiter; give `limiter` once";
                return Err(Error::new_spanned(own, fix));
            }
            self.layers[..position].iter().try_for_each(|above| agree(above, layer))?;
        }
        Ok(())
    }

    pub(crate) fn limiter(&self) -> Option<&Expr> {
        self.layers.iter().find_map(|layer| layer.limiter.as_ref())
    }

    /// The path to what generated code needs from `ratelimit-core`.
    pub(crate) fn private(&self) -> TokenStream {
        match self.layers.iter().find_map(|layer| layer.krate.as_ref()) {
            Some(path) => quote!(#path::__private),
            None => quote!(::ratelimit_core::__private),
        }
    }

    /// Whether the function needs its permits, rather than only their slots.
    pub(crate) fn keeps_permits(&self) -> bool {
        self.layers.iter().any(|layer| layer.permit.is_some() || layer.count_if.is_some())
    }
}

/// Rejects two attributes that give one rule different limits.
fn agree(above: &Options, below: &Options) -> syn::Result<()> {
    let rule = |layer: &Options| layer.key.as_ref().map(|key| key.head.clone());
    match (&above.limit, &below.limit) {
        (Some((_, first)), Some((text, second))) if first != second && rule(above) == rule(below) => {
            let rule =
                rule(below).map_or("this function's rule".to_owned(), |name| format!("the rule `{name}`"));
            let fix = format!(
                "{rule} is given two different limits; write both in one attribute, `limit = \"{first}; {second}\"`, or give each key a rule name of its own"
            );
            Err(Error::new(text.span(), fix))
        }
        _ => Ok(()),
    }
}
