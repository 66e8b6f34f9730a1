//! Finds the block that the check goes in front of.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};

use crate::function::Function;
use crate::tokens::{find_ident, refill};

/// When the user's statements run.
pub(crate) enum Timing {
    /// At the call.
    Sync,
    /// At the first poll, in a future that owns the arguments.
    Async,
    /// At the first poll, in an `async` block that may not own the arguments.
    Deferred {
        /// Whether the block itself is returned, so that no other value has the function's type.
        is_bare: bool,
    },
}

/// The user's statements, and the way back from them to the function's body.
pub(crate) struct Body {
    pub(crate) timing: Timing,
    pub(crate) block: Group,
    /// What `#[async_trait]` has renamed `self` to.
    pub(crate) renamed_self: Option<Ident>,
    /// The position of `block` among the tokens of each enclosing group, outermost first.
    path: Vec<usize>,
}

impl Body {
    pub(crate) fn locate(function: &Function) -> Self {
        let statements = function.body.stream();
        let whole = |timing| (timing, (Vec::new(), function.body.clone()));

        let mut renamed_self = None;
        let (timing, (path, block)) = if function.sig.asyncness.is_some() {
            whole(Timing::Async)
        } else if let Some(found) =
            function.is_async_trait().then(|| async_trait_block(&statements)).flatten()
        {
            renamed_self = find_ident(statements, "__self");
            (Timing::Async, found)
        } else if let Some(found) = tail_async_block(&statements) {
            let is_bare = found.0 == [statements.into_iter().count() - 1];
            (Timing::Deferred { is_bare }, found)
        } else {
            whole(Timing::Sync)
        };
        Self { timing, block, renamed_self, path }
    }

    /// The function's statements, with those of the located block replaced.
    pub(crate) fn replace(&self, function: &Function, statements: TokenStream) -> TokenStream {
        splice(function.body.stream(), &self.path, statements)
    }
}

fn splice(tokens: TokenStream, path: &[usize], statements: TokenStream) -> TokenStream {
    let Some((&position, deeper)) = path.split_first() else {
        return statements;
    };
    let mut tokens: Vec<_> = tokens.into_iter().collect();
    if let TokenTree::Group(group) = &mut tokens[position] {
        *group = refill(group, splice(group.stream(), deeper, statements));
    }
    tokens.into_iter().collect()
}

type Found = (Vec<usize>, Group);

fn within(position: usize, (mut path, block): Found) -> Found {
    path.insert(0, position);
    (path, block)
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

// Input:   Box::pin(async move { let __self = self; ..; let __ret: T = { BODY }; __ret })
//          with `let _: () = { BODY };` for a unit, and deeper if `#[instrument]` ran first
// Output:  { BODY }
fn async_trait_block(statements: &TokenStream) -> Option<Found> {
    let tokens: Vec<_> = statements.clone().into_iter().collect();
    let mut in_let = false;
    for (position, window) in tokens.windows(3).enumerate() {
        match window {
            [first, name, colon] if is(first, "let") => {
                in_let = (is(name, "__ret") || is(name, "_")) && is(colon, ":")
            }
            [equals, TokenTree::Group(block), end] if in_let && is(equals, "=") && is(end, ";") => {
                return Some((vec![position + 1], block.clone()));
            }
            _ => {}
        }
    }
    tokens.iter().enumerate().find_map(|(position, token)| match token {
        TokenTree::Group(group) => Some(within(position, async_trait_block(&group.stream())?)),
        _ => None,
    })
}

// Input:   ..; async move { BODY }
//          also inside `Box::pin(..)`, or followed by calls such as `.boxed()`
// Output:  { BODY }
fn tail_async_block(statements: &TokenStream) -> Option<Found> {
    let tokens: Vec<_> = statements.clone().into_iter().collect();
    let tail = tokens.iter().rposition(|token| is(token, ";")).map_or(0, |end| end + 1);
    // `async { .. }.block_on()` gives a value, not a future.
    if tokens[tail..].iter().any(|token| is(token, "block_on")) {
        return None;
    }
    let starts_expression = |position: usize| {
        position == tail
            || matches!(&tokens[position - 1], TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
    };
    (tail..tokens.len()).rev().find_map(|position| {
        let TokenTree::Group(group) = &tokens[position] else {
            return None;
        };
        let before =
            |distance: usize, text| position >= tail + distance && is(&tokens[position - distance], text);
        let opens = |distance| before(distance, "async") && starts_expression(position - distance);
        let is_last = position + 1 == tokens.len();
        match group.delimiter() {
            Delimiter::Brace if opens(1) || (before(1, "move") && opens(2)) => {
                Some((vec![position], group.clone()))
            }
            Delimiter::Parenthesis if is_last && before(1, "pin") && before(4, "Box") => {
                Some(within(position, tail_async_block(&group.stream())?))
            }
            Delimiter::None if is_last && starts_expression(position) => {
                Some(within(position, tail_async_block(&group.stream())?))
            }
            _ => None,
        }
    })
}
