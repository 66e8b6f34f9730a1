//! Keeps the meaning of an expression that a `macro_rules!` passed in.
//!
//! The compiler ignores the invisible group around `$expr` once it has been through a procedural
//! macro, so `$sum * 2` would become `a + b * 2`.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::{Expr, ExprUnary};

use crate::tokens::{generated_at, refill};

// Input:   $sum * 2
// Output:  ($sum) * 2
pub(crate) fn protect(tokens: TokenStream) -> TokenStream {
    protected(tokens.clone()).unwrap_or(tokens)
}

/// `None` if there is nothing to change.
fn protected(tokens: TokenStream) -> Option<TokenStream> {
    let mut tokens: Vec<_> = tokens.into_iter().collect();
    let mut is_changed = false;
    for position in 0..tokens.len() {
        let TokenTree::Group(group) = &tokens[position] else { continue };
        let inner = protected(group.stream());
        let (before, after) = (tokens[..position].last(), tokens.get(position + 1));
        let replacement = match inner {
            _ if could_split(group, before, after) => {
                let mut parentheses =
                    Group::new(Delimiter::Parenthesis, inner.unwrap_or_else(|| group.stream()));
                parentheses.set_span(generated_at(group.span()));
                parentheses
            }
            Some(inner) => refill(group, inner),
            None => continue,
        };
        tokens[position] = replacement.into();
        is_changed = true;
    }
    is_changed.then(|| tokens.into_iter().collect())
}

/// Whether `group` is invisible, and a neighbour could bind more tightly than what is in it.
fn could_split(group: &Group, before: Option<&TokenTree>, after: Option<&TokenTree>) -> bool {
    let is_one_of = |token: &TokenTree, marks: &str| matches!(token, TokenTree::Punct(mark) if marks.contains(mark.as_char()));
    let is_alone = [before, after].into_iter().flatten().all(|token| is_one_of(token, ",;"));
    if group.delimiter() != Delimiter::None || is_alone {
        return false;
    }
    match syn::parse2(group.stream()) {
        // Another macro may need a negative number to stay a literal.
        Ok(Expr::Unary(ExprUnary { expr, .. })) if matches!(*expr, Expr::Lit(_)) => {
            after.is_some_and(|token| is_one_of(token, "."))
        }
        Ok(
            Expr::Binary(_)
            | Expr::Cast(_)
            | Expr::Closure(_)
            | Expr::Range(_)
            | Expr::Reference(_)
            | Expr::Struct(_)
            | Expr::Unary(_),
        ) => true,
        _ => false,
    }
}
