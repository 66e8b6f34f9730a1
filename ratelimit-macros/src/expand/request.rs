//! What a call asks of the limiter.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprLit, Lit};

use super::Expansion;
use crate::key;
use crate::options::Options;
use crate::tokens::{call_at, generated_at, local, map_idents, ungrouped};

impl Expansion<'_> {
    /// The statements that come first, then the arguments of the core's `enter`.
    pub(super) fn requests(&self) -> (TokenStream, TokenStream) {
        let private = &self.private;
        let layers = || self.stack.layers.iter().enumerate();

        // Attributes with no key share one site, since the core gives each such site its own rule.
        let keyless = self.stack.layers.iter().filter(|layer| layer.key.is_none());
        let mut prelude = TokenStream::new();
        if let Some(layer) = keyless.min_by_key(|layer| layer.limit.is_none()) {
            let (name, site) = (local("site"), self.site(layer));
            prelude.extend(quote!(let #name = #site;));
        }
        prelude.extend(layers().map(|(position, layer)| self.evaluate_first(position, layer)));

        let limiter = match self.stack.limiter() {
            Some(expr) => call_at(expr, &quote!(#private::limiter), self.user(expr)),
            None => quote!(::core::option::Option::None),
        };
        let requests = layers().map(|(position, layer)| self.request(position, layer));
        (prelude, quote!(#limiter, &[#(#requests),*]))
    }

    fn site(&self, layer: &Options) -> TokenStream {
        let limit = match &layer.limit {
            Some((text, _)) => quote!(::core::option::Option::Some(#text)),
            None => quote!(::core::option::Option::None),
        };
        let own_limiter = self.stack.limiter().is_some();
        let role = quote!(Attribute { limit: #limit, own_limiter: #own_limiter });
        key::site(&self.private, layer.key.as_ref(), &role, layer.span)
    }

    /// Evaluates `skip_if` and `cost` before any key borrows the arguments.
    fn evaluate_first(&self, position: usize, layer: &Options) -> TokenStream {
        let private = &self.private;
        let (skip, cost) = (local(&format!("skip_{position}")), local(&format!("cost_{position}")));
        let mut statements = TokenStream::new();
        if let Some(condition) = &layer.skip_if {
            let condition = self.user(condition);
            statements.extend(quote!(let #skip: ::core::primitive::bool = #condition;));
        }
        if let Some(expr) = &layer.cost {
            // Left to inference, a bare literal would be an `i32`.
            let is_bare = matches!(ungrouped(expr), Expr::Lit(ExprLit { lit: Lit::Int(int), .. }) if int.suffix().is_empty());
            let kind = if is_bare { quote!(::core::primitive::i128) } else { quote!(_) };
            let units = call_at(expr, &quote!(#private::cost::<#kind>), self.user(expr));
            statements.extend(match layer.skip_if {
                Some(_) => quote!(let #cost = if #skip { 0 } else { #units };),
                None => quote!(let #cost = #units;),
            });
        }
        statements
    }

    /// An `Option<Request>`, which is `None` if the key is skipped.
    fn request(&self, position: usize, layer: &Options) -> TokenStream {
        let private = &self.private;
        let site = if layer.key.is_some() { self.site(layer) } else { local("site").into_token_stream() };
        let resolve = |value| self.user(map_idents(value, &|ident| self.function.resolve(ident)));
        let mut request = key::request(private, &site, layer.key.as_ref(), resolve);

        if layer.cost.is_some() {
            let cost = local(&format!("cost_{position}"));
            request.extend(quote!(.cost(#cost)));
        }
        if let Some(expr) = &layer.tier {
            let (span, expr) = (generated_at(expr.span()), self.user(expr));
            request.extend(quote_spanned!(span=> .tier(&(#expr))));
        }
        if let Some(wait_us) = layer.wait_us {
            request.extend(quote!(.wait_us(#wait_us)));
        }
        if layer.skip_if.is_none() {
            return quote!(::core::option::Option::Some(#request));
        }
        // Temporaries end with the branch, so a key that may be skipped is copied out of it.
        let skip = local(&format!("skip_{position}"));
        quote! {
            #private::unless_skipped(&if #skip {
                ::core::option::Option::None
            } else {
                ::core::option::Option::Some(#request.to_key())
            })
        }
    }
}
