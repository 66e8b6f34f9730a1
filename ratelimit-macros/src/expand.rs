//! Puts the check in front of the body.

use proc_macro2::{Delimiter, Group, Ident, Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprLit, Lit, ReturnType};

use crate::body::{Body, Timing};
use crate::function::{Binding, Function};
use crate::key;
use crate::options::Options;
use crate::stack::Stack;
use crate::tokens::{find_ident, generated_at, local, map_idents, refill, ungrouped};

/// Expands the attribute. On an error the item is emitted too, so that errors do not cascade.
pub(crate) fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    let function: Function = match syn::parse2(item.clone()) {
        Ok(function) => function,
        Err(error) => return error.into_compile_error().into_iter().chain(item).collect(),
    };
    let limited = Stack::parse(options, &function.stacked).and_then(|stack| {
        let expansion = Expansion::new(&function, stack);
        expansion.validate()?;
        Ok(expansion.statements())
    });
    match limited {
        Ok(statements) => function.with_body(&statements),
        Err(error) => {
            error.write_errors().into_iter().chain(function.with_body(&function.body.stream())).collect()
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
}

impl<'a> Expansion<'a> {
    fn new(function: &'a Function, stack: Stack) -> Self {
        let private = stack.private();
        let response = [("IntoResponse", quote!(into_response)), ("Responder", quote!(responder))]
            .into_iter()
            .find(|(name, _)| function.returns_impl(name))
            .map(|(_, module)| quote!(#private::#module));
        Self { function, stack, body: Body::locate(function), private, response }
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
    // Output:  let step = enter(limiter, [request, ..]);
    //          match step.block() {
    //              Ok(held) => { BODY }
    //              Err(refusal) => return callback(refusal),
    //          }
    fn statements(&self) -> TokenStream {
        let private = &self.private;
        let (step, limiter) = (local("step"), local("limiter"));
        let grant = if self.stack.keeps_permits() { quote!(Permits) } else { quote!(Slots) };
        let layers = || self.stack.layers.iter().enumerate();
        let prelude: TokenStream =
            layers().map(|(position, layer)| self.evaluate_first(position, layer)).collect();
        let requests: Vec<_> = layers().map(|(position, layer)| self.request(position, layer)).collect();
        let chosen = match self.stack.limiter() {
            Some(expr) => {
                let (span, expr) = (generated_at(expr.span()), self.user(expr));
                quote_spanned!(span=> #private::limiter(#expr))
            }
            None => quote!(::core::option::Option::None),
        };

        // Everything that the requests borrow is let go before the first `.await`.
        let (at_call, begin) = if let Timing::Deferred = self.body.timing {
            let at_call = quote!(#prelude let #limiter = #private::defer(#chosen, [#(#requests),*]););
            (at_call, quote!(let #step = #limiter.enter::<#private::#grant, _>();))
        } else {
            let enter = quote!(#private::enter::<#private::#grant, _, _>(#chosen, [#(#requests),*]));
            (TokenStream::new(), quote!(#prelude let #step = #enter;))
        };
        let finish = if self.is_async() { quote!(#step.await) } else { quote!(#step.block()) };
        let (held, passed) = self.passed();
        let refusal = local("refusal");
        let refused = self.refused(&refusal);
        let checked = quote! {
            #begin
            match #finish {
                ::core::result::Result::Ok(#held) => #passed,
                ::core::result::Result::Err(#refusal) => return #refused,
            }
        };
        let body = self.body.replace(self.function, checked);
        quote!(#at_call #body)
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
            let (span, expr) = (generated_at(expr.span()), self.user(expr));
            let units = quote_spanned!(span=> #private::cost::<#kind>(#expr));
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
        let limit = match &layer.limit {
            Some((text, _)) => quote!(::core::option::Option::Some(#text)),
            None => quote!(::core::option::Option::None),
        };
        let own_limiter = self.stack.limiter().is_some();
        let role = quote!(Attribute { limit: #limit, own_limiter: #own_limiter });
        let site = key::site(private, layer.key.as_ref(), &role, layer.span);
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

    /// The pattern that holds what the call was granted, and the expression that runs the body.
    fn passed(&self) -> (TokenStream, TokenStream) {
        let private = &self.private;
        let block = &self.body.block;
        let output = local("output");
        let mut permits = Vec::new();
        let mut settle = TokenStream::new();
        for (position, layer) in self.stack.layers.iter().enumerate() {
            let permit = layer.permit.clone().unwrap_or_else(|| local(&format!("permit_{position}")));
            if let Some(expr) = &layer.count_if {
                let (span, expr) = (generated_at(expr.span()), self.user(expr));
                settle.extend(quote_spanned!(span=> #private::count_if(#permit, &#output, #expr);));
            }
            permits.push(permit);
        }
        let held = if self.stack.keeps_permits() {
            quote!([#(#permits),*])
        } else {
            local("slots").into_token_stream()
        };
        if settle.is_empty() && self.response.is_none() {
            return (held, block.to_token_stream());
        }

        // `return` and `?` must come back here. The witness gives the wrapped body the function's
        // return type without naming it, so that coercions and `?` infer as they did.
        let (witness, never) = (local("witness"), local("never"));
        let infer = quote!(if let ::core::option::Option::Some(#never) = #witness.none() { return #never; });
        let (tie, result) = match &self.response {
            Some(module) => (TokenStream::new(), quote!(#module::passed(#output))),
            None => (infer.clone(), output.to_token_stream()),
        };
        let run = if self.is_async() {
            // A future drops what it captured in order of first mention; a function drops its
            // arguments last to first.
            let mention = self.function.bindings().into_iter().rev().map(|Binding { name, cfgs }| {
                let name = self.user(name);
                quote!(#(#cfgs)* let _ = &#name;)
            });
            let mention = mention.filter(|_| matches!(self.body.timing, Timing::Async));
            let inner = refill(block, quote!(#(#mention)* #infer match () { () => #block }));
            quote!(#witness.of_future(async move #inner).await)
        } else {
            quote!(#witness.call(|| #block))
        };
        let wrapped = quote!({
            let #witness = #private::Witness::new();
            #tie
            let #output = #run;
            #settle
            #result
        });
        (held, wrapped)
    }

    /// The function's return value when `refusal` says which key refused, and why.
    fn refused(&self, refusal: &Ident) -> TokenStream {
        let answers: Vec<_> = self.stack.layers.iter().map(|layer| self.answer(layer, refusal)).collect();
        let Some((last, above @ [_, ..])) = answers.split_last() else {
            return quote!(#(#answers)*);
        };
        let positions = (0..above.len()).map(Literal::usize_unsuffixed);
        quote!(match #refusal.position() { #(#positions => #above,)* _ => #last })
    }

    fn answer(&self, layer: &Options, refusal: &Ident) -> TokenStream {
        let private = &self.private;
        let Some(written) = &layer.callback else {
            let place = match &self.function.sig.output {
                ReturnType::Type(_, output) if self.body.renamed_self.is_none() => output.span(),
                _ => self.function.sig.ident.span(),
            };
            return match &self.response {
                Some(module) => quote!(#module::refused(#refusal)),
                None => quote_spanned!(generated_at(place)=> #private::refuse(#refusal)),
            };
        };
        let (span, callback) = (generated_at(written.span()), self.user(written));
        let answer = match ungrouped(written) {
            Expr::Closure(closure) if closure.asyncness.is_some() => {
                quote_spanned!(span=> #private::call_async(#callback, #refusal).await)
            }
            Expr::Closure(_) => quote_spanned!(span=> #private::call_closure(#callback, #refusal)),
            _ => match &self.response {
                Some(module) => return quote_spanned!(span=> #module::call_back(#callback, #refusal)),
                None => quote_spanned!(span=> #private::call_back(#callback, #refusal)),
            },
        };
        match &self.response {
            Some(module) => quote_spanned!(span=> #module::refused(#answer)),
            None => answer,
        }
    }
}
