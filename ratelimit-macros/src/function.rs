//! The annotated function. Its body stays raw tokens, so that half-typed code still expands.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, FnArg, Pat, Result, Signature, Token, Visibility};

use crate::tokens::{find_ident, refill};

pub(crate) struct Function {
    /// The other `#[rate_limit]`s on the function, which are not emitted again.
    pub(crate) stacked: Vec<Attribute>,
    attrs: Vec<Attribute>,
    vis: Visibility,
    pub(crate) sig: Signature,
    inner_attrs: Vec<Attribute>,
    /// The braces and statements, without inner attributes.
    pub(crate) body: Group,
}

/// A name that the signature binds.
pub(crate) struct Binding<'a> {
    pub(crate) name: Ident,
    pub(crate) cfgs: Vec<&'a Attribute>,
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        let (stacked, attrs) = attrs.into_iter().partition(is_rate_limit);
        let vis = input.parse()?;
        let start = input.span();
        let sig: Signature = input.parse().map_err(|_| {
            Error::new(
                start,
                "`#[rate_limit]` goes on a function or method; put it on each one that needs a limit",
            )
        })?;
        if input.peek(Token![;]) {
            let fix = "`#[rate_limit]` needs a function with a body; put it on each implementation";
            return Err(Error::new(sig.ident.span(), fix));
        }
        let braces = braces(input.parse()?)?;
        let split = |body: ParseStream<'_>| Ok((body.call(Attribute::parse_inner)?, body.parse()?));
        let (inner_attrs, statements) = syn::parse::Parser::parse2(split, braces.stream())?;
        Ok(Self { stacked, attrs, vis, sig, inner_attrs, body: refill(&braces, statements) })
    }
}

impl Function {
    /// The function as written, with `statements` as its body.
    pub(crate) fn with_body(&self, statements: &TokenStream) -> TokenStream {
        let Self { attrs, vis, sig, inner_attrs, .. } = self;
        let body = refill(&self.body, quote!(#(#inner_attrs)* #statements));
        quote!(#(#attrs)* #vis #sig #body)
    }

    /// The names that the arguments bind, `self` included, in order.
    pub(crate) fn bindings(&self) -> Vec<Binding<'_>> {
        let mut bindings = Vec::new();
        for input in &self.sig.inputs {
            let mut names = Vec::new();
            let attrs = match input {
                FnArg::Receiver(receiver) => {
                    names.push(Ident::new("self", receiver.self_token.span));
                    &receiver.attrs
                }
                FnArg::Typed(typed) => {
                    collect_names(&typed.pat, &mut names);
                    &typed.attrs
                }
            };
            let cfgs = || attrs.iter().filter(|attr| attr.path().is_ident("cfg")).collect();
            bindings.extend(names.into_iter().map(|name| Binding { name, cfgs: cfgs() }));
        }
        bindings
    }

    /// Gives `ident` the hygiene of the argument with its name, if there is one.
    ///
    /// A `macro_rules!` may be handed the key but write the signature, or the reverse.
    pub(crate) fn resolve(&self, mut ident: Ident) -> Ident {
        if let Some(binding) = self.bindings().iter().find(|binding| binding.name.unraw() == ident.unraw()) {
            ident.set_span(ident.span().resolved_at(binding.name.span()));
        }
        ident
    }

    /// Whether `#[async_trait]` has rewritten the function.
    pub(crate) fn is_async_trait(&self) -> bool {
        find_ident(self.sig.output.to_token_stream(), "async_trait").is_some()
    }
}

fn is_rate_limit(attribute: &Attribute) -> bool {
    attribute.path().segments.last().is_some_and(|last| last.ident == "rate_limit")
}

/// The body's braces, inside the invisible group of a `$body:block` if there is one.
fn braces(token: TokenTree) -> Result<Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => Ok(group),
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            braces(syn::parse2(group.stream())?)
        }
        other => Err(Error::new_spanned(other.into_token_stream(), "expected the function's body")),
    }
}

fn collect_names(pattern: &Pat, names: &mut Vec<Ident>) {
    let mut each =
        |patterns: &mut dyn Iterator<Item = &Pat>| patterns.for_each(|inner| collect_names(inner, names));
    match pattern {
        Pat::Ident(binding) => names.push(binding.ident.clone()),
        Pat::Paren(inner) => collect_names(&inner.pat, names),
        Pat::Reference(inner) => collect_names(&inner.pat, names),
        Pat::Slice(slice) => each(&mut slice.elems.iter()),
        Pat::Tuple(tuple) => each(&mut tuple.elems.iter()),
        Pat::TupleStruct(tuple) => each(&mut tuple.elems.iter()),
        Pat::Struct(record) => each(&mut record.fields.iter().map(|field| &*field.pat)),
        _ => {}
    }
}
