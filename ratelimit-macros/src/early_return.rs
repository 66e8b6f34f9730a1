//! Looks for a way out of a function that does not go through its final `async` block.

use proc_macro2::{Span, TokenStream};
use syn::parse::Parser;
use syn::visit::Visit;
use syn::{Block, ExprAsync, ExprClosure, ExprReturn, Item, Macro};

pub(crate) enum EarlyReturn {
    None,
    /// There is a macro call, or code that could not be parsed.
    MaybeInMacro,
    Written(Span),
}

pub(crate) fn find(statements: TokenStream) -> EarlyReturn {
    let Ok(statements) = Block::parse_within.parse2(statements) else {
        return EarlyReturn::MaybeInMacro;
    };
    let mut found = EarlyReturn::None;
    statements.iter().for_each(|statement| found.visit_stmt(statement));
    found
}

impl Visit<'_> for EarlyReturn {
    fn visit_expr_return(&mut self, exit: &ExprReturn) {
        if !matches!(self, Self::Written(_)) {
            *self = Self::Written(exit.return_token.span);
        }
    }

    fn visit_macro(&mut self, _: &Macro) {
        if matches!(self, Self::None) {
            *self = Self::MaybeInMacro;
        }
    }

    // A `return` in one of these does not leave the function.
    fn visit_expr_async(&mut self, _: &ExprAsync) {}
    fn visit_expr_closure(&mut self, _: &ExprClosure) {}
    fn visit_item(&mut self, _: &Item) {}
}
