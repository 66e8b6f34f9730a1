//! Puts the check in front of the body.

mod passed;
mod refused;
mod request;
mod response;

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Error, Expr, ReturnType};

use crate::body::{Body, Timing};
use crate::early_return::{self, EarlyReturn};
use crate::function::Function;
use crate::recover;
use crate::stack::Stack;
use crate::tokens::{find_ident, local, map_idents, refill, ungrouped};

/// Expands the attribute. On an error the item is emitted too, so that errors do not cascade.
pub(crate) fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    let function: Function = match syn::parse2(item.clone()) {
        Ok(function) => function,
        Err(error) => return error.into_compile_error().into_iter().chain(item).collect(),
    };
    let limited = Stack::parse(options.clone(), &function.stacked).and_then(|stack| {
        let expansion = Expansion::new(&function, stack);
        expansion.validate()?;
        Ok(expansion.statements()?)
    });
    match limited {
        Ok(statements) => function.with_body(&statements),
        Err(error) => {
            error.write_errors().into_iter().chain(recover::unlimited(&function, options)).collect()
        }
    }
}

struct Expansion<'a> {
    function: &'a Function,
    stack: Stack,
    body: Body,
    private: TokenStream,
    /// The core's module for a return type that the body and a refusal must both be turned into.
    response: Option<TokenStream>,
    /// The same for the `Ok` of a `Result`, if `TooManyRequests` is to return its refusal there.
    ok_response: Option<TokenStream>,
}

impl<'a> Expansion<'a> {
    fn new(function: &'a Function, stack: Stack) -> Self {
        let private = stack.private();
        let output = match &function.sig.output {
            ReturnType::Type(_, output) => Some(&**output),
            ReturnType::Default => None,
        };
        let module = |written| response::module(&private, written);
        let needs_ok =
            stack.layers.iter().flat_map(|layer| &layer.callback).any(response::is_too_many_requests);
        let ok_response = output.filter(|_| needs_ok).and_then(response::ok_type).and_then(module);
        let response = output.and_then(module);
        Self { function, stack, body: Body::locate(function), private, response, ok_response }
    }

    fn is_async(&self) -> bool {
        !matches!(self.body.timing, Timing::Sync)
    }

    fn validate(&self) -> syn::Result<()> {
        if let Some(constness) = &self.function.sig.constness {
            return Err(Error::new(constness.span, "a `const fn` cannot be rate limited; remove `const`"));
        }
        if find_ident(self.function.body.stream(), &local("step").to_string()).is_some() {
            let fix = "stacked attributes make one decision, so each must be called `rate_limit`; import it without renaming it";
            return Err(Error::new(Span::call_site(), fix));
        }
        let callbacks = self.stack.layers.iter().filter_map(|layer| layer.callback.as_ref());
        for callback in callbacks.filter(|_| !self.is_async()) {
            if let Expr::Closure(closure) = ungrouped(callback)
                && let Some(asyncness) = closure.asyncness
            {
                return Err(Error::new(
                    asyncness.span,
                    "an `async` callback needs an `async fn`; remove `async`",
                ));
            }
        }
        Ok(())
    }

    // Input:   { BODY }
    // Output:  let mut step = enter(limiter, [request, ..]);
    //          if !step.is_bare() && step.is_refused_blocking() { return callback(step.refusal()) }
    //          let [permit, ..] = step.granted();
    //          { BODY }
    fn statements(&self) -> syn::Result<TokenStream> {
        let private = &self.private;
        let (step, keys, refusal) = (local("step"), local("keys"), local("refusal"));
        let (prelude, requests) = self.requests();
        let is_refused = if self.is_async() {
            quote!(#step.is_refused().await)
        } else {
            quote!(#step.is_refused_blocking())
        };
        let ((permits, passed), refused) = (self.passed(), self.refused(&refusal));
        let take_permits = self.stack.keeps_permits().then(|| quote!(let #permits = #step.granted();));

        // `step` has a statement to itself, so that what the keys borrow is let go before `.await`.
        let checked = |prelude, enter| {
            let statements = quote! {
                #prelude
                let mut #step = #enter;
                if !#step.is_bare() && #is_refused {
                    let #refusal = #step.refusal();
                    #refused
                }
                #take_permits
                match () { () => #passed }
            };
            self.body.replace(self.function, statements)
        };
        let Timing::Deferred { is_bare } = self.body.timing else {
            let enter = if take_permits.is_some() {
                quote!(enter::<#private::Permits, _, _>)
            } else {
                quote!(enter_bare)
            };
            return Ok(checked(&prelude, quote!(#private::#enter(#requests))));
        };
        let grant = if take_permits.is_some() { quote!(Permits) } else { quote!(Slots) };
        let mut body = checked(&TokenStream::new(), quote!(#keys.enter::<#private::#grant, _>()));
        if !is_bare {
            body = self.without_early_return(body)?;
        }
        Ok(quote!(#prelude let #keys = #private::defer(#requests); #body))
    }

    /// Makes sure that the function returns no future but the one with the check in it.
    fn without_early_return(&self, statements: TokenStream) -> syn::Result<TokenStream> {
        match early_return::find(self.body.replace(self.function, TokenStream::new())) {
            EarlyReturn::None => Ok(statements),
            EarlyReturn::Written(place) => Err(Error::new(
                place,
                "this `return` would skip the rate limit, which is checked in the final `async` block; move it into that block",
            )),
            // Inside this closure, any `return` has the wrong type.
            EarlyReturn::MaybeInMacro => {
                let (witness, declare) = (local("witness"), self.witness());
                let block = refill(&self.function.body, statements);
                Ok(quote! {
                    #declare
                    #witness.to_the_end(|| #witness.end(match () { () => #block }))
                })
            }
        }
    }

    /// An expression of the user's, as it must be spelled where the check goes.
    fn user(&self, expr: impl ToTokens) -> TokenStream {
        let tokens = map_idents(expr.into_token_stream(), &|ident| match &self.body.renamed_self {
            Some(renamed) if ident == "self" => {
                Ident::new("__self", ident.span().resolved_at(renamed.span()))
            }
            _ if ident == "self" => self.function.resolve(ident),
            _ => ident,
        });
        Group::new(Delimiter::None, tokens).into_token_stream()
    }
}
