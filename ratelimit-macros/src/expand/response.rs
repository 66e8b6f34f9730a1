//! Web handlers, whose return types hide the response behind `impl` or an error type.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, GenericArgument, PathArguments, Type, TypeParamBound};

use super::Expansion;
use crate::tokens::{local, ungrouped};

/// The core's module for `impl IntoResponse` or `impl Responder`, by any path.
pub(super) fn module(private: &TokenStream, written: &Type) -> Option<TokenStream> {
    let Type::ImplTrait(opaque) = bare(written) else { return None };
    opaque.bounds.iter().find_map(|bound| {
        let TypeParamBound::Trait(bound) = bound else { return None };
        match &*bound.path.segments.last()?.ident.to_string() {
            "IntoResponse" => Some(quote!(#private::into_response)),
            "Responder" => Some(quote!(#private::responder)),
            _ => None,
        }
    })
}

/// The `T` of a `Result<T, ..>`, under any alias.
pub(super) fn ok_type(written: &Type) -> Option<&Type> {
    let Type::Path(result) = bare(written) else { return None };
    let PathArguments::AngleBracketed(generics) = &result.path.segments.last()?.arguments else {
        return None;
    };
    let GenericArgument::Type(ok) = generics.args.first()? else { return None };
    Some(ok)
}

fn bare(written: &Type) -> &Type {
    if let Type::Group(group) = written { bare(&group.elem) } else { written }
}

/// The name only decides that the core is asked: a user's own type of that name is left as it is.
pub(super) fn is_too_many_requests(callback: &Expr) -> bool {
    let Expr::Path(written) = ungrouped(callback) else { return false };
    written.path.segments.last().is_some_and(|last| last.ident == "TooManyRequests")
}

impl Expansion<'_> {
    /// The function's return value, given the body's.
    pub(super) fn returned(&self, output: &syn::Ident) -> TokenStream {
        match (&self.response, &self.ok_response) {
            (Some(module), _) => quote!(#module::passed(#output)),
            (None, Some(module)) => quote!(::core::result::Result::map(#output, #module::passed)),
            (None, None) => quote!(#output),
        }
    }

    // Input:   TooManyRequests
    // Output:  adapter(&TooManyRequests, witness).adapt(TooManyRequests)
    pub(super) fn callback(&self, written: &Expr) -> TokenStream {
        let (private, callback, witness) = (&self.private, self.user(written), local("witness"));
        if !is_too_many_requests(written) {
            return callback;
        }
        let witness = match (&self.response, &self.ok_response) {
            (Some(_), _) => quote!(#private::Witness::<#private::AnyResponse>::new()),
            // The body may not yet have told the compiler what `impl` stands for.
            (None, Some(module)) => quote!(#module::in_ok(#witness)),
            (None, None) => quote!(#witness),
        };
        quote!(#private::adapter(&#callback, #witness).adapt(#callback))
    }
}
