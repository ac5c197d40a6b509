//! The body of `shapewise::network!`. It resolves names and writes one call for each layer. It knows no shapes: those
//! are left to constants, in `shapewise::network::declare` and the planner.

mod block;
mod network;
mod parse;
mod wiring;

use parse::{Declaration, Declarations, Header};
use proc_macro2::TokenStream;
use quote::quote;
use wiring::Wiring;

/// Takes the path of the `shapewise` crate, followed by declarations.
#[proc_macro]
pub fn network(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    match syn::parse::<Declarations>(input) {
        Ok(Declarations { root, list }) => list.iter().map(|it| expand(&root, it)).collect::<TokenStream>().into(),
        Err(error) => error.into_compile_error().into(),
    }
}

/// A declaration with a wrong name is expanded all the same, so that its uses give no further errors.
fn expand(root: &TokenStream, declaration: &Declaration) -> TokenStream {
    let wiring = Wiring::of(declaration);
    let items = match &declaration.header {
        Header::Network { inputs, outputs } => network::expand(root, declaration, inputs, outputs, &wiring),
        Header::Block { inputs } => block::expand(root, declaration, inputs.len(), &wiring),
    };
    let error = wiring.error.map(syn::Error::into_compile_error);
    quote!(#items #error)
}
