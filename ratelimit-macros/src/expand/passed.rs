//! What an admitted call does: runs the body, and then judges its output if it must.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::Expansion;
use crate::body::Timing;
use crate::function::Binding;
use crate::tokens::{call_at, local, refill};

impl Expansion<'_> {
    /// The pattern that holds the call's permits, and the expression that runs the body.
    pub(super) fn passed(&self) -> (TokenStream, TokenStream) {
        let private = &self.private;
        let output = local("output");
        let mut permits = Vec::new();
        let mut settle = TokenStream::new();
        for (position, layer) in self.stack.layers.iter().enumerate() {
            let permit = layer.permit.clone().unwrap_or_else(|| local(&format!("permit_{position}")));
            if let Some(expr) = &layer.count_if {
                let counts = self.user(expr);
                let call = call_at(expr, &quote!(#private::count_if), quote!(#permit, &#output, #counts));
                settle.extend(quote!(#call;));
            }
            permits.push(if layer.permit.is_some() { quote!(#permit) } else { quote!(ref #permit) });
        }
        let held = quote!([#(#permits),*]);
        if settle.is_empty() && self.response.is_none() && self.ok_response.is_none() {
            return (held, self.body.block.to_token_stream());
        }

        let declare = self.witness_of(&self.returned(&local("never")));
        let (run, result) = (self.wrapped_body(), self.returned(&output));
        let wrapped = quote!({
            #declare
            let #output = #run;
            #settle
            #result
        });
        (held, wrapped)
    }

    /// Declares a variable that carries the function's return type.
    pub(super) fn witness(&self) -> TokenStream {
        self.witness_of(&local("never"))
    }

    /// Declares a variable that carries the type of a `never` for which the function can return `returned`.
    fn witness_of(&self, returned: &impl ToTokens) -> TokenStream {
        let (private, witness) = (&self.private, local("witness"));
        // A response's body has a type of its own, which is not the function's.
        let tie = self.response.is_none().then(|| tie_witness(returned));
        quote!(let #witness = #private::Witness::new(); #tie)
    }

    // Input:   { BODY }
    // Output:  witness.call(|| { BODY }), or witness.of_future(async move { BODY }).await,
    //          which `return` and `?` come back to
    fn wrapped_body(&self) -> TokenStream {
        let (private, witness, block) = (&self.private, local("witness"), &self.body.block);
        let arguments = match self.body.timing {
            Timing::Sync => return quote!(#witness.call(|| #block)),
            Timing::Async => self.function.bindings(),
            Timing::Deferred { .. } => Vec::new(),
        };
        // `#[async_trait]` has already destructured the arguments that it renamed.
        let is_whole = |binding: &&Binding<'_>| !binding.name.to_string().starts_with("__arg");
        // A future drops what it captured in order of first mention; a function drops its
        // arguments last to first.
        let mention = arguments.iter().rev().filter(is_whole).map(|Binding { name, cfgs }| {
            let name = self.user(name);
            // On the left of `=`, clippy does not count an `_unused` argument as used.
            quote!(#(#cfgs)* { *#private::mention(&#name) = (); })
        });
        let tie = tie_witness(&local("never"));
        let inner = refill(block, quote!(#(#mention)* #tie match () { () => #block }));
        quote!(#witness.of_future(async move #inner).await)
    }
}

/// Gives the witness the type that `return` takes here, without naming it, so that coercions and
/// `?` infer in a wrapped body as they did.
fn tie_witness(returned: &impl ToTokens) -> TokenStream {
    let (witness, never) = (local("witness"), local("never"));
    quote!(if let ::core::option::Option::Some(#never) = #witness.none() { return #returned; })
}
