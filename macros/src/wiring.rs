//! Which values each layer takes. The inputs are numbered first, and the layers' outputs after them.

use crate::parse::{Declaration, Header, text};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use std::collections::HashMap;
use syn::{Error, Ident};

pub struct Wiring {
    pub input_count: usize,
    /// The values that each layer takes.
    pub inputs: Vec<Vec<usize>>,
    /// Each layer's name, unless it has none or repeats one.
    pub names: Vec<Option<Ident>>,
    /// The layer of each output.
    pub outputs: Vec<usize>,
    /// The first mistake.
    pub error: Option<Error>,
}

impl Wiring {
    pub fn of(Declaration { header, layers, .. }: &Declaration) -> Self {
        let (input_names, output_names): (Vec<_>, Vec<_>) = match header {
            Header::Network { inputs, outputs } => (
                inputs.iter().map(|end| end.name.as_ref()).collect(),
                outputs.iter().map(|end| end.name.as_ref()).collect(),
            ),
            Header::Block { inputs } => (inputs.iter().map(Some).collect(), vec![None]),
        };
        let input_count = input_names.len();
        let mut wiring = Self { input_count, inputs: Vec::new(), names: Vec::new(), outputs: Vec::new(), error: None };
        let mut values = HashMap::new();
        for (value, name) in input_names.iter().enumerate() {
            wiring.define(&mut values, *name, value);
        }
        for (value, layer) in (input_count..).zip(layers) {
            let mut find = |name: &Ident| {
                values.get(&text(name)).copied().unwrap_or_else(|| {
                    let is_later =
                        layers.iter().any(|later| later.name.as_ref().is_some_and(|later| text(later) == text(name)));
                    let cure = if is_later { ": a layer can take only what comes before it" } else { "" };
                    wiring.fail(name, format!("no input or earlier layer is named `{name}`{cure}"));
                    value - 1
                })
            };
            let inputs = layer.inputs.as_ref().map_or(vec![value - 1], |names| names.iter().map(&mut find).collect());
            wiring.inputs.push(inputs);
            let is_new = wiring.define(&mut values, layer.name.as_ref(), value);
            wiring.names.push(layer.name.clone().filter(|_| is_new));
        }
        for name in output_names {
            let layer = wiring.find_output(&values, name);
            wiring.outputs.push(layer);
        }

        let mut is_used = vec![false; input_count + layers.len()];
        wiring.inputs.iter().flatten().for_each(|&value| is_used[value] = true);
        wiring.outputs.iter().for_each(|&layer| is_used[input_count + layer] = true);
        match is_used.iter().position(|is_used| !is_used) {
            Some(value) if value < input_count => match input_names[value] {
                Some(name) => wiring.fail(
                    name,
                    format!("nothing uses the input `{name}`: write `({name})` after a layer that takes it"),
                ),
                None => wiring.fail(
                    &layers[0].kind,
                    "nothing uses the input: name it, as in `(x: Shape1<4>)`, and give it to a layer".into(),
                ),
            },
            Some(value) => wiring.fail(
                &layers[value - input_count].kind,
                "nothing uses this layer's output: name it, and give it to a later layer or declare it as an output"
                    .into(),
            ),
            None => {}
        }
        wiring
    }

    fn fail(&mut self, place: impl ToTokens, message: String) {
        self.error.get_or_insert_with(|| Error::new_spanned(place, message));
    }

    /// Gives a value its name, unless that is taken.
    fn define(&mut self, values: &mut HashMap<String, usize>, name: Option<&Ident>, value: usize) -> bool {
        let Some(name) = name else { return false };
        let is_new = *values.entry(text(name)).or_insert(value) == value;
        if !is_new {
            self.fail(name, format!("the name `{name}` is used twice: give each input and layer its own"));
        }
        is_new
    }

    /// An output without a name is the last layer's. After a mistake, so is any other.
    fn find_output(&mut self, values: &HashMap<String, usize>, name: Option<&Ident>) -> usize {
        let last = self.inputs.len() - 1;
        let Some(name) = name else { return last };
        let message = match values.get(&text(name)).map(|value| value.checked_sub(self.input_count)) {
            Some(Some(layer)) if !self.outputs.contains(&layer) => return layer,
            Some(Some(_)) => format!("`{name}` is declared as an output twice"),
            Some(None) => format!("`{name}` is an input: to return it, name a layer `Identity({name})`"),
            None => format!("no layer is named `{name}`: write `{name}:` before the layer that gives this output"),
        };
        self.fail(name, message);
        last
    }

    /// The type of a layer's input, given that of each value.
    pub fn input_type(&self, layer: usize, value_type: impl Fn(usize) -> TokenStream) -> TokenStream {
        one_or_tuple(self.inputs[layer].iter().map(|&value| value_type(value)).collect())
    }

    /// A layer's entry in `Layer::CHILDREN`.
    pub fn child(
        &self,
        root: &TokenStream,
        layer: usize,
        written: &Option<Vec<Ident>>,
        kind: &TokenStream,
        input: &TokenStream,
    ) -> TokenStream {
        let named = self.names[layer].as_ref().map(text).map(|name| quote!(.named(#name)));
        let inputs = &self.inputs[layer];
        let taking = (*inputs != [self.input_count + layer - 1]).then(|| {
            let names = format!("({})", written.iter().flatten().map(text).collect::<Vec<_>>().join(", "));
            quote!(.taking(&[#(#inputs),*], #names))
        });
        let output = self.outputs.iter().position(|&output| output == layer).filter(|_| self.outputs.len() > 1);
        let output = output.map(|output| quote!(.as_output(#output)));
        quote!(#root::layer::Child::new(<#kind as #root::layer::Layer<#input>>::DESCRIPTION) #named #taking #output)
    }
}

pub fn one_or_tuple(types: Vec<TokenStream>) -> TokenStream {
    if let [only] = &types[..] { only.clone() } else { quote!((#(#types),*)) }
}

/// `Layer::visit` for a parent that takes `input`, given each child's type and input.
pub fn visit(root: &TokenStream, input: &TokenStream, children: &[(TokenStream, TokenStream)]) -> TokenStream {
    let forward: Vec<_> =
        children.iter().enumerate().map(|(position, (kind, input))| quote!((#position, #kind, #input))).collect();
    let reversed = forward.iter().rev();
    quote!(#root::__visit_children!(#input, [#(#forward)*], [#(#reversed)*]);)
}
