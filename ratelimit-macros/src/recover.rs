//! What is emitted beside an error in the options, so that it is the only one reported.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;

use crate::function::{Binding, Function};

/// The function as written, with its permits declared and its arguments used, as the options might have.
pub(crate) fn unlimited(function: &Function, top: TokenStream) -> TokenStream {
    let below = function.stacked.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    let permits = std::iter::once(top).chain(below.map(|list| list.tokens.clone())).filter_map(permit_name);
    let arguments =
        function.bindings().into_iter().map(|Binding { name, cfgs }| quote!(#(#cfgs)* let _ = &#name;));
    let statements = function.body.stream();
    function.with_body(&quote! {
        #(#arguments)*
        #(let #permits = ::ratelimit_core::__private::stand_in(); let _ = &#permits;)*
        #statements
    })
}

/// Finds `permit = name` among options that may not parse.
fn permit_name(options: TokenStream) -> Option<Ident> {
    options.into_iter().collect::<Vec<_>>().windows(3).find_map(|window| match window {
        [TokenTree::Ident(option), TokenTree::Punct(equals), TokenTree::Ident(name)]
            if option == "permit" && equals.as_char() == '=' =>
        {
            Some(name.clone())
        }
        _ => None,
    })
}
