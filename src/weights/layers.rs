//! The notes that say which network a file is for: its layers, and how they are wired.

use super::Weights;
use crate::Error;
use crate::layer::{Description, Kind};
use alloc::string::{String, ToString};
use alloc::{collections::BTreeSet, format, vec, vec::Vec};

const VERSION_KEY: &str = "shapewise.version";
const VERSION: &str = "1";
/// A JSON list of `[name, layer]`.
const LAYERS_KEY: &str = "shapewise.layers";
/// What [`wiring`] gives, if that is anything.
const WIRING_KEY: &str = "shapewise.wiring";

/// Whether a layer changes what a model predicts.
fn is_listed(layer: &Description) -> bool {
    !matches!(layer.name.as_str(), "Identity" | "Dropout")
}

/// The layers that do. A residual block is followed by the number of layers in each path.
fn layer_list(network: &'static Description) -> Vec<[String; 2]> {
    let mut list = Vec::new();
    network.each_layer(&mut |path, layer, _| {
        if is_listed(layer) {
            let paths: String =
                layer.children.iter().map(|child| format!(" {}", layer_list(child.layer).len())).collect();
            list.push([path.to_string(), format!("{}{paths}", layer.name)]);
        }
    });
    list
}

/// Whether a declaration names what a layer takes or what the network returns.
fn is_wired(layer: &Description) -> bool {
    let names_inputs = !matches!(layer.kind, Kind::Residual);
    layer
        .children
        .iter()
        .any(|child| names_inputs && !child.inputs.is_empty() || child.output.is_some() || is_wired(child.layer))
}

/// A JSON list with the values that each input, listed layer and output takes. Each is numbered by its place in the list.
fn wiring(network: &Description) -> Option<String> {
    if !is_wired(network) {
        return None;
    }
    let mut list = vec![Vec::new(); network.inputs.len()];
    let values = wire(network, (0..list.len()).collect(), &mut list);
    let mut outputs = vec![vec![values[values.len() - 1]]; network.outputs.len()];
    for (child, &value) in network.graph.iter().zip(&values[network.inputs.len()..]) {
        if let Some(output) = child.output {
            outputs[output] = vec![value];
        }
    }
    Some(serde_json::json!([list, outputs].concat()).to_string())
}

/// Lists the leaves of a layer, given the values that it takes. Returns those followed by the value of each child.
fn wire(layer: &Description, mut values: Vec<usize>, list: &mut Vec<Vec<usize>>) -> Vec<usize> {
    if layer.graph.is_empty() && is_listed(layer) {
        list.push(values);
        return vec![list.len() - 1];
    }
    for child in layer.graph {
        let taken = match child.inputs {
            [] if child.layer.inputs.is_empty() => Vec::new(),
            [] => vec![values[values.len() - 1]],
            inputs => inputs.iter().map(|&input| values[input]).collect(),
        };
        values.extend(wire(child.layer, taken, list).last());
    }
    values
}

impl Weights {
    pub(super) fn note_network(&mut self, network: &'static Description) {
        self.note_layers(&layer_list(network));
        self.metadata.extend(wiring(network).map(|wiring| (WIRING_KEY.into(), wiring)));
    }

    /// Notes the format's version and the `[name, layer]` of each layer.
    pub(crate) fn note_layers(&mut self, layers: &[[String; 2]]) {
        self.metadata.insert("format".into(), "pt".into());
        self.metadata.insert(VERSION_KEY.into(), VERSION.into());
        self.metadata.insert(LAYERS_KEY.into(), serde_json::json!(layers).to_string());
    }

    /// Notes what [`wiring`] would give for a network that exists only as source.
    #[cfg(feature = "onnx")]
    pub(crate) fn note_wiring(&mut self, taken: &[Vec<usize>]) {
        self.metadata.insert(WIRING_KEY.into(), serde_json::json!(taken).to_string());
    }

    pub(super) fn check_version(&self) -> Result<(), Error> {
        match self.metadata.get(VERSION_KEY) {
            Some(version) if version != VERSION => Err(Error::Content(format!(
                "it has format version {version:?}, and this release reads version {VERSION}"
            ))),
            _ => Ok(()),
        }
    }

    fn noted_layers(&self) -> Result<Option<Vec<[String; 2]>>, Error> {
        let noted = self.metadata.get(LAYERS_KEY).map(|text| serde_json::from_str(text));
        noted.transpose().map_err(|_| Error::Invalid("its list of layers is damaged"))
    }

    /// The first difference between the layers that the file notes and the network's. Their names may differ.
    pub(super) fn differing_layer(&self, network: &'static Description) -> Result<Option<String>, Error> {
        let (Some(noted), own) = (self.noted_layers()?, layer_list(network)) else { return Ok(None) };
        let layer = (0..own.len().max(noted.len())).find_map(|index| match (noted.get(index), own.get(index)) {
            (Some([_, saved]), Some([name, layer])) if saved != layer => {
                Some(format!("layer `{name}` is `{saved}` in the file and `{layer}` in the network"))
            }
            (Some([name, saved]), None) => Some(format!("layer `{name}`, `{saved}`, is in the file only")),
            (None, Some([name, layer])) => Some(format!("layer `{name}`, `{layer}`, is in the network only")),
            _ => None,
        });
        let is_rewired = self.metadata.get(WIRING_KEY) != wiring(network).as_ref();
        Ok(layer.or_else(|| {
            is_rewired.then(|| "the layers are the same, but they take other inputs or give other outputs".into())
        }))
    }

    /// Refuses a file in which release 0.1 gave two layers' tensors one name, and so kept only the later.
    pub(super) fn check_nothing_lost(&self, network: &'static Description) -> Result<(), Error> {
        let Some(noted) = self.noted_layers()? else { return Ok(()) };
        let (mut noted, mut names, mut lost) = (noted.iter(), BTreeSet::new(), None);
        network.each_layer(&mut |_, layer, _| {
            if is_listed(layer)
                && let Some([path, _]) = noted.next().filter(|[_, saved]| saved == layer.name.as_str())
            {
                let mut own = layer.tensors_from(0).map(|(tensor, _)| format!("{path}.{}", tensor.name));
                lost = lost.take().or(own.find(|name| !names.insert(name.clone())));
            }
        });
        lost.map_or(Ok(()), |name| {
            Err(Error::Content(format!(
                "release 0.1 gave the name `{}` to two tensors of nested `Residual`s, so the file holds only the later: \
                 train or import the model again, or load a raw file of it",
                crate::error::plain(&name)
            )))
        })
    }
}
