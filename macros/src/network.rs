//! A network, whose shapes are all known. Constants check its layers one after another.
//!
//! Items in a macro are not hygienic, so their names start with `__` to stay clear of the user's.

use crate::parse::{Declaration, End, Layer, text};
use crate::wiring::{Wiring, one_or_tuple, visit};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Ident;

pub fn expand(
    root: &TokenStream,
    declaration: &Declaration,
    inputs: &[End],
    outputs: &[End],
    wiring: &Wiring,
) -> TokenStream {
    let Declaration { attributes, visibility, name, layers, .. } = declaration;
    let (input_count, count, label) = (inputs.len(), layers.len(), text(name));
    let children: Vec<_> = (0..count)
        .map(|position| {
            (format_ident!("__Layer{position}").into_token_stream(), wiring.input_type(position, value_type))
        })
        .collect();

    let (start, is_wired) = (found(0), wiring.error.is_none());
    let (input_values, input_shapes) = ((0..input_count).map(value_type), inputs.iter().map(|end| &end.shape));
    let checks = layers
        .iter()
        .enumerate()
        .map(|(position, layer)| check_layer(layer, position, &children[position].1, input_count));
    let output_checks = outputs.iter().zip(&wiring.outputs).map(|(End { name, shape }, &layer)| {
        let (name, own, last) = (optional_text(name.as_ref()), found(layer + 1), found(count));
        report(shape, quote!(#own.output_error::<#shape>(#name, &#last)), quote!())
    });
    let prefixes = (0..=count).map(|layers| {
        let shape = value_type(input_count - 1 + layers);
        quote!(impl __p::Prefix<#layers> for #name { type Shape = #shape; })
    });
    let handles = wiring.names.iter().enumerate().filter_map(|(position, handle)| {
        let (handle, given, input) = (handle.as_ref()?, format_ident!("__Given{position}"), &children[position].1);
        let doc = format!("The layer `{}`.", text(handle));
        Some(quote! {
            #[doc = #doc]
            #visibility const #handle: #root::Named<Self, #given, #input> = #root::Named::child_of(__DESCRIPTION, #position);
        })
    });
    let entries = layers
        .iter()
        .zip(&children)
        .enumerate()
        .map(|(position, (layer, (kind, input)))| wiring.child(root, position, &layer.inputs, kind, input));
    let [input, output] =
        [inputs, outputs].map(|ends| one_or_tuple(ends.iter().map(|end| end.shape.to_token_stream()).collect()));
    let visit = visit(root, &quote!(__Received), &children);
    let frame_check = report(name, quote!(__p::frame_error::<__NODES>(__DESCRIPTION)), quote!());
    let conveniences = if input_count == 1 && outputs.len() == 1 {
        // One of the two applies. A bound with a lifetime may be false.
        quote! {
            impl #root::Network for #name where for<'a> __Inputs: #root::TensorShape { type Input = __Inputs; type Output = __Outputs; }
            #[allow(dead_code)] impl #name where for<'a> __Inputs: __p::TokenShape { #root::__network_items!(#visibility); }
        }
    } else {
        quote!(#[allow(dead_code)] impl #name { #root::__network_items!(#visibility); })
    };

    quote! {
        #(#attributes)*
        #visibility struct #name;

        const _: () = {
            use #root::__private::{self as __p, NotALayer as _};
            const #start: __p::Found = __p::Found::start(#is_wired);
            #(type #input_values = #input_shapes;)*
            #(#checks)*
            #(#output_checks)*
            #(#prefixes)*

            type __Inputs = #input;
            type __Outputs = #output;
            const __CHILDREN: &[#root::layer::Child] = &#root::layer::Child::in_order([#(#entries),*]);
            impl<__Received: #root::Shape> #root::layer::Layer<__Received> for #name {
                type Out = __Outputs;
                const NAME: #root::layer::Name = #root::layer::Name::new(#label, &[]);
                const KIND: __p::Kind = __p::Kind::Block { inputs: #input_count };
                const CHILDREN: &'static [#root::layer::Child] = __CHILDREN;
                const FAULT: #root::layer::Fault = #root::layer::Fault::unless_same::<__Inputs, __Received>();
                #visit
            }

            const __DESCRIPTION: &#root::layer::Description = <#name as #root::layer::Layer<__Inputs>>::DESCRIPTION;
            const __NODES: usize = __p::nodes_of(__DESCRIPTION);
            #frame_check
            const __SIZES: __p::Sizes = __p::Sizes::of::<__p::Planned<#name, __Inputs, __NODES, { __p::ALL_LAYERS }>>();
            impl #root::Graph for #name {
                type Inputs = __Inputs;
                type Outputs = __Outputs;
                type Plan<const __LAYERS: usize> = __p::Planned<Self, __Inputs, __NODES, __LAYERS>;
                type Block<__T: #root::Real> = [__T; __SIZES.block];
                type PreparedBlock<__T: #root::Real> = [__T; __SIZES.prepared_block];
                type PredictionArena<__T: #root::Real> = [__T; __SIZES.prediction_arena];
                type TrainingArena<__T: #root::Real> = [__T; __SIZES.training_arena];
                type State<__T: #root::Real> = [__T; __SIZES.state];
            }
            #conveniences

            #[allow(dead_code, non_upper_case_globals, private_interfaces)]
            impl #name {
                #(#handles)*
            }
        };
    }
}

/// The shape of an input or of a layer's output.
fn value_type(value: usize) -> TokenStream {
    format_ident!("__Value{value}").into_token_stream()
}

/// What is known after so many layers.
fn found(layers: usize) -> Ident {
    format_ident!("__FOUND{layers}")
}

fn optional_text(name: Option<&Ident>) -> TokenStream {
    match name.map(text) {
        Some(name) => quote!(::core::option::Option::Some(#name)),
        None => quote!(::core::option::Option::None),
    }
}

fn check_layer(layer: &Layer, position: usize, input: &TokenStream, input_count: usize) -> TokenStream {
    let (kind, given, checked) = (&layer.kind, format_ident!("__Given{position}"), format_ident!("__Layer{position}"));
    let (before, own, output) = (found(position), found(position + 1), value_type(input_count + position));
    // The compiler may ask for the last constant first. Going there by halves keeps its recursion shallow.
    let halves = (3..usize::BITS).rev().filter(|bit| position >> bit & 1 == 1).map(|bit| found(position >> bit << bit));
    let name = optional_text(layer.name.as_ref());
    let if_checked = with_span_of(kind, quote!(<__p::Rank<{ #own.is_checked as usize }> as __p::Pick>::Layer<#given>));
    let report =
        report(kind, quote!(#own.error(#name, #position)), quote!(__p::require_layer::<#if_checked, #input>();));
    quote! {
        type #given = #kind;
        const #own: __p::Found = {
            #(let _ = #halves.fits;)*
            let before = #before;
            __p::Probe::<#given, #input>::FOUND.after(&before)
        };
        type #checked = <__p::Rank<{ #own.rank() }> as __p::Pick>::Layer<#given>;
        type #output = <__p::Rank<{ #own.rank() }> as __p::Pick>::Shape<{ #own.output.size(0) }, { #own.output.size(1) }, { #own.output.size(2) }>;
        #report
    }
}

/// A constant that panics at `place` if there is a message.
fn report(place: &impl ToTokens, message: TokenStream, also: TokenStream) -> TokenStream {
    let text = Ident::new("text", Span::mixed_site());
    let panic = with_span_of(place, quote!(::core::panic!("{}", #text.as_str())));
    quote! {
        const _: () = {
            #also
            if let ::core::option::Option::Some(#text) = #message { #panic }
        };
    }
}

/// Makes the first token start where `place` does, and the last end where it does.
fn with_span_of(place: &impl ToTokens, tokens: TokenStream) -> TokenStream {
    let spans: Vec<Span> = place.to_token_stream().into_iter().map(|token| token.span()).collect();
    let mut tokens: Vec<_> = tokens.into_iter().collect();
    let last = tokens.len() - 1;
    for (index, token) in tokens.iter_mut().enumerate() {
        token.set_span(spans[if index == last { spans.len() - 1 } else { 0 }]);
    }
    quote_spanned!(spans[0]=> #(#tokens)*)
}
