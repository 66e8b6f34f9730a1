//! Generates the expressions that build a key, for the attribute and for `key!`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::{Error, LitStr, Result, Token};

use crate::template::Template;
use crate::tokens::{generated_at, shown_at};

// Input:   $crate "login:{user}"
// Output:  Request::new(&SITE, &[user]).to_key()
pub(crate) fn expand(input: TokenStream) -> Result<TokenStream> {
    let parts = |input: ParseStream<'_>| {
        let fix = "`key!` takes one string literal with the values inside it, as in `key!(\"login:{user}\")`; for text made at run time, use `Key::from`";
        let krate: TokenTree = input.parse()?;
        let source: LitStr = input.parse().map_err(|error| Error::new(error.span(), fix))?;
        input.parse::<Option<Token![,]>>()?;
        if input.is_empty() { Ok((krate, source)) } else { Err(input.error(fix)) }
    };
    let (krate, source) = parts.parse2(input)?;
    let private = quote!(#krate::__private);
    let template = Template::parse(&source)?;
    let site = site(&private, Some(&template), &quote!(Direct), source.span());
    let request = request(&private, &site, Some(&template), |value| value);
    Ok(quote!(#request.to_key()))
}

/// A reference to a static that describes the key, registered before `main` runs.
///
/// `role` is a variant of the core's `Role`.
pub(crate) fn site(
    private: &TokenStream,
    key: Option<&Template>,
    role: &TokenStream,
    place: Span,
) -> TokenStream {
    let (head, literals) = match key {
        Some(Template { head, literals, .. }) => (quote!(Written(#head)), quote!(#(#literals),*)),
        // The type of a closure is named after the path of the function around it.
        None => (quote!(Function(|| ::core::any::type_name_of_val(&|| ()))), quote!("")),
    };
    // `file!` and `line!` report the attribute's own place.
    let place = quote_spanned!(place=> ::core::file!(), ::core::line!());
    quote!({
        static RATE_LIMIT_SITE: #private::Site =
            #private::Site::new(#private::Head::#head, &[#literals], #private::Role::#role, #place);
        #private::register!(RATE_LIMIT_SITE);
        &RATE_LIMIT_SITE
    })
}

/// A `Request` that borrows the key's values until the end of the statement.
pub(crate) fn request(
    private: &TokenStream,
    site: &TokenStream,
    key: Option<&Template>,
    resolve: impl Fn(TokenStream) -> TokenStream,
) -> TokenStream {
    let Some(key) = key else {
        return quote!(#private::Request::new(#site, &[]));
    };
    let span = generated_at(key.source.span());
    let probe = shown_at(span, &quote!(#private::Probe));
    let values = key.values.iter().map(|value| {
        let value = resolve(value.to_token_stream());
        // Method resolution picks the first of the core's conversions that fits the type.
        quote_spanned!(span=> #probe::new(&(#value)).to_key_part().value())
    });
    quote!(#private::Request::new(#site, &[#(#values),*]))
}
