//! Helpers over raw tokens and their spans.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::Expr;

/// A span that errors show at `place`, but that lints and name resolution treat as generated.
pub(crate) fn generated_at(place: Span) -> Span {
    Span::mixed_site().located_at(place)
}

/// `function(arguments)`, whose errors underline `blamed` from its first token to its last.
pub(crate) fn call_at(blamed: &impl ToTokens, function: &TokenStream, arguments: TokenStream) -> TokenStream {
    let mut places = blamed.to_token_stream().into_iter().map(|token| token.span());
    let first = places.next().unwrap_or_else(Span::call_site);
    let mut arguments = Group::new(Delimiter::Parenthesis, arguments);
    arguments.set_span(Span::call_site().located_at(places.last().unwrap_or(first)));
    shown_at(first, function).into_iter().chain([arguments.into()]).collect()
}

/// A path that resolves as it did, but that errors show at `place`.
pub(crate) fn shown_at(place: Span, path: &TokenStream) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        token.set_span(token.span().located_at(place));
        token
    };
    path.clone().into_iter().map(relocate).collect()
}

/// A local variable that the user's code cannot name.
pub(crate) fn local(name: &str) -> Ident {
    Ident::new(&format!("__rate_limit_{name}"), Span::mixed_site())
}

/// `group` around other tokens.
pub(crate) fn refill(group: &Group, tokens: TokenStream) -> Group {
    let mut refilled = Group::new(group.delimiter(), tokens);
    refilled.set_span(group.span());
    refilled
}

/// Replaces every identifier, at any depth.
pub(crate) fn map_idents(tokens: TokenStream, replace: &impl Fn(Ident) -> Ident) -> TokenStream {
    let map = |token| match token {
        TokenTree::Ident(ident) => replace(ident).into(),
        TokenTree::Group(group) => refill(&group, map_idents(group.stream(), replace)).into(),
        other => other,
    };
    tokens.into_iter().map(map).collect()
}

/// The first identifier called `name`, at any depth.
pub(crate) fn find_ident(tokens: TokenStream, name: &str) -> Option<Ident> {
    tokens.into_iter().find_map(|token| match token {
        TokenTree::Ident(ident) if ident == name => Some(ident),
        TokenTree::Group(group) => find_ident(group.stream(), name),
        _ => None,
    })
}

/// Looks through parentheses, and the invisible group that `macro_rules!` puts around `$expr`.
pub(crate) fn ungrouped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => ungrouped(&group.expr),
        Expr::Paren(paren) => ungrouped(&paren.expr),
        other => other,
    }
}
