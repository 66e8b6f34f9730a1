//! What a refused call returns.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;
use syn::{Expr, ReturnType};

use super::Expansion;
use crate::options::Options;
use crate::tokens::{call_at, local, ungrouped};

impl Expansion<'_> {
    /// Returns the answer of the key that `refusal` names.
    pub(super) fn refused(&self, refusal: &Ident) -> TokenStream {
        let layers = &self.stack.layers;
        // One plain answer serves every key without a callback, so that its error is reported once.
        let plain = layers.iter().rposition(|layer| layer.callback.is_none());
        let fallback = plain.unwrap_or(layers.len() - 1);
        let otherwise = self.answer(&layers[fallback], refusal);
        let arms: Vec<_> = (layers.iter().enumerate())
            .filter(|(position, layer)| *position != fallback && layer.callback.is_some())
            .map(|(position, layer)| {
                let (position, answer) = (Literal::usize_unsuffixed(position), self.answer(layer, refusal));
                quote!(#position => return #answer,)
            })
            .collect();
        if arms.is_empty() {
            return quote!(return #otherwise);
        }
        quote!(match #refusal.position() { #(#arms)* _ => return #otherwise })
    }

    fn answer(&self, layer: &Options, refusal: &Ident) -> TokenStream {
        let private = &self.private;
        let Some(written) = &layer.callback else {
            let (sig, refuse) = (&self.function.sig, quote!(#private::refuse));
            return match (&self.response, &sig.output) {
                (Some(module), _) => quote!(#module::refused(#refusal)),
                (None, ReturnType::Type(_, output)) if !self.function.is_async_trait() => {
                    call_at(output, &refuse, quote!(#refusal))
                }
                (None, _) => call_at(&sig.ident, &refuse, quote!(#refusal)),
            };
        };
        let callback = self.callback(written);
        let call = |function| call_at(written, &function, quote!(#callback, #refusal));
        let answer = match (ungrouped(written), &self.response) {
            (Expr::Closure(closure), _) if closure.asyncness.is_some() => {
                let future = call(quote!(#private::call_async));
                quote!(#future.await)
            }
            (Expr::Closure(_), _) => call(quote!(#private::call_closure)),
            (_, Some(module)) => return call(quote!(#module::call_back)),
            // With the return type known first, an error can say what the callback should make.
            (_, None) => {
                let (witness, declare) = (local("witness"), self.witness());
                let answer =
                    call_at(written, &quote!(#private::call_back), quote!(#witness, #callback, #refusal));
                quote!({ #declare #answer })
            }
        };
        match &self.response {
            Some(module) => call_at(written, &quote!(#module::refused), answer),
            None => answer,
        }
    }
}
