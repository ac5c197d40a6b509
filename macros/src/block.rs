//! A block, whose shapes are known only where it is used. Each layer's output is a type parameter of its `impl`.

use crate::parse::{Declaration, text};
use crate::wiring::{Wiring, visit};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Generics, parse_quote};

pub fn expand(root: &TokenStream, declaration: &Declaration, input_count: usize, wiring: &Wiring) -> TokenStream {
    let Declaration { attributes, visibility, name, generics, layers, .. } = declaration;
    let (own_parameters, arguments, own_bounds) = generics.split_for_impl();
    let output = |layer: usize| format_ident!("__Out{layer}").into_token_stream();
    let value_type = |value: usize| match value.checked_sub(input_count) {
        Some(layer) => output(layer),
        None if input_count == 1 => quote!(__In),
        None => quote!(#root::__private::Nth<__In, #value>),
    };
    let children: Vec<_> = layers
        .iter()
        .enumerate()
        .map(|(position, layer)| (layer.kind.to_token_stream(), wiring.input_type(position, value_type)))
        .collect();

    // The block's own parameters, its input, and the outputs of some of its layers.
    let with_outputs = |positions: &[usize]| -> Generics {
        let mut all = generics.clone();
        all.type_params_mut().for_each(|parameter| parameter.bounds.push(parse_quote!('static)));
        all.params.push(parse_quote!(__In: #root::Shape));
        all.params.extend(
            positions
                .iter()
                .map(|&position| output(position))
                .map(|output| -> syn::GenericParam { parse_quote!(#output: #root::Shape) }),
        );
        all
    };
    let mut whole = with_outputs(&(0..layers.len()).collect::<Vec<_>>());
    for (position, (kind, input)) in children.iter().enumerate() {
        let output = output(position);
        let predicates = &mut whole.make_where_clause().predicates;
        predicates.push(parse_quote!(#kind: #root::layer::Layer<#input>));
        predicates.push(parse_quote!(#root::__private::Member<#position>: #root::__private::Applies<#kind, #input, Output = #output>));
    }
    let (parameters, _, bounds) = whole.split_for_impl();

    let has_children = children.iter().enumerate().map(|(position, (kind, input))| {
        let mut sources: Vec<_> =
            wiring.inputs[position].iter().filter_map(|value| value.checked_sub(input_count)).collect();
        sources.sort_unstable();
        sources.dedup();
        let mut generics = with_outputs(&sources);
        let predicates = &mut generics.make_where_clause().predicates;
        for (source, output) in sources.iter().map(|&source| (source, output(source))) {
            predicates.push(parse_quote!(Self: #root::__private::HasChild<__In, #source, Output = #output>));
        }
        predicates.push(parse_quote!(#kind: #root::layer::Layer<#input>));
        let (parameters, _, bounds) = generics.split_for_impl();
        quote! {
            #[allow(private_bounds)]
            impl #parameters #root::__private::HasChild<__In, #position> for #name #arguments #bounds {
                type Layer = #kind;
                type Input = #input;
                type Output = <#kind as #root::layer::Layer<#input>>::Out;
            }
        }
    });

    let handles = wiring.names.iter().enumerate().filter_map(|(position, handle)| {
        let (handle, doc) = (handle.as_ref()?, format!("The layer `{}`, for `Named::inner`.", text(handle.as_ref()?)));
        Some(quote! {
            #[doc = #doc]
            #visibility const #handle: #root::Named<Self, (), #root::__private::Member<#position>> = #root::Named::MEMBER;
        })
    });
    let entries = layers
        .iter()
        .zip(&children)
        .enumerate()
        .map(|(position, (layer, (kind, input)))| wiring.child(root, position, &layer.inputs, kind, input));
    // After a wrong name the shapes mean nothing.
    let checked = if wiring.error.is_some() { &[][..] } else { &children[..] };
    let faults = checked.iter().map(|(kind, input)| quote!(#root::layer::Fault::of::<#kind, #input>()));
    let types: Vec<_> = generics.type_params().map(|parameter| &parameter.ident).collect();
    let fields = (!types.is_empty()).then(|| quote!((::core::marker::PhantomData<(#(#types,)*)>)));
    let sizes =
        generics.const_params().filter(|size| size.ty.to_token_stream().to_string() == "usize").map(|size| &size.ident);
    let (label, visit) = (text(name), visit(root, &quote!(__In), &children));

    quote! {
        #(#attributes)*
        #visibility struct #name #generics #fields #own_bounds;

        #[allow(dead_code, non_upper_case_globals)]
        impl #own_parameters #name #arguments #own_bounds {
            #(#handles)*
        }

        #[allow(private_bounds)]
        impl #parameters #root::layer::Layer<__In> for #name #arguments #bounds {
            type Out = #root::__private::BlockOutput<Self, __In>;
            const NAME: #root::layer::Name = #root::layer::Name::new(#label, &[#(#sizes),*]);
            const KIND: #root::__private::Kind = #root::__private::Kind::Block { inputs: #input_count };
            const CHILDREN: &'static [#root::layer::Child] = &#root::layer::Child::in_order([#(#entries),*]);
            const FAULT: #root::layer::Fault =
                #root::layer::Fault::first(<Self as #root::layer::Layer<__In>>::CHILDREN, &[#(#faults),*]);
            #visit
        }

        #(#has_children)*
    }
}
