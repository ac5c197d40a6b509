//! One layer of the network that is being built, with its tensors.

use super::array::Array;
use super::refusal::Result;
use alloc::string::{String, ToString};
use alloc::{format, rc::Rc, vec, vec::Vec};

/// Layers in the order that they run. Two values of a graph share the layers that both passed through.
pub type Chain = Vec<Rc<Layer>>;

#[derive(Clone, Default)]
pub struct Layer {
    /// The name of its type.
    pub kind: &'static str,
    pub sizes: Vec<u64>,
    /// In the order of `Options::name_window`. `NoBias` and `NoAffine` follow from the tensors.
    pub options: Vec<(&'static str, Vec<u64>)>,
    pub tensors: Vec<(&'static str, Array)>,
    /// What the graph calls it, unchecked.
    pub label: Option<String>,
    /// The block and the shortcut of a `Residual`.
    pub paths: Vec<Chain>,
}

impl Layer {
    pub fn new(kind: &'static str, sizes: &[usize]) -> Self {
        Self { kind, sizes: sizes.iter().map(|&size| size as u64).collect(), ..Self::default() }
    }

    /// An activation with a coefficient.
    pub fn with_fraction(mut self, fraction: [u64; 2]) -> Self {
        self.sizes = fraction.into();
        self
    }

    pub fn option(mut self, is_present: bool, name: &'static str, sizes: &[usize]) -> Self {
        self.options.extend(is_present.then(|| (name, sizes.iter().map(|&size| size as u64).collect())));
        self
    }

    /// Adds an option that is a fraction, unless it has its default.
    pub fn fraction_option(mut self, name: &'static str, fraction: [u64; 2], default: [u64; 2]) -> Self {
        self.options.extend((fraction != default).then(|| (name, fraction.into())));
        self
    }

    /// Adds or replaces a tensor, if there is one.
    pub fn tensor(mut self, name: &'static str, tensor: impl Into<Option<Array>>) -> Self {
        if let Some(tensor) = tensor.into() {
            self.tensors.retain(|(own, _)| *own != name);
            self.tensors.push((name, tensor));
        }
        self
    }

    pub fn labelled(self, label: Option<String>) -> Self {
        Self { label: self.label.or(label), ..self }
    }

    pub fn get(&self, name: &str) -> Option<&Array> {
        self.tensors.iter().find(|(own, _)| *own == name).map(|(_, tensor)| tensor)
    }

    /// This layer and all inside it.
    pub fn nested(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.paths.iter().flatten().flat_map(|layer| layer.nested())).collect()
    }

    /// How many `Residual`s lie inside each other here.
    pub fn depth(&self) -> usize {
        self.paths.iter().flatten().map(|layer| layer.depth() + 1).max().unwrap_or(0)
    }

    fn options(&self) -> Vec<(&'static str, Vec<u64>)> {
        let lacks = match self.kind {
            "LayerNorm" if self.tensors.is_empty() => Some("NoAffine"),
            "Dense" | "Conv" | "Conv1d" | "LayerNorm" if self.get("bias").is_none() => Some("NoBias"),
            "Rnn" | "Gru" | "Lstm" if self.get("bias_ih_l0").is_none() => Some("NoBias"),
            _ => None,
        };
        let mut options = self.options.clone();
        let place = options.iter().position(|(name, _)| *name == "Epsilon").unwrap_or(options.len());
        options.splice(place..place, lacks.map(|name| (name, vec![])));
        options
    }

    /// Its [`Layer::NAME`](crate::layer::Layer::NAME), which model files note.
    pub fn name(&self) -> String {
        let options = self.options().into_iter().filter(|(name, _)| *name != "Momentum");
        generic(self.kind, &self.sizes, options.map(|(name, sizes)| generic(name, &sizes, [])))
    }

    /// Its type, as briefly as a person would write it.
    pub fn spelling(&self) -> String {
        let option = |(name, mut sizes): (&str, Vec<u64>)| {
            while matches!(name, "Stride" | "Pad" | "Dilation") && sizes[..sizes.len() / 2] == sizes[sizes.len() / 2..]
            {
                sizes.truncate(sizes.len() / 2);
            }
            generic(name, &sizes, [])
        };
        match (self.kind, &self.sizes[..]) {
            ("LeakyRelu", [1, 100]) | ("Elu", [1, 1]) => self.kind.into(),
            ("Reshape", sizes) => format!("Reshape<{}>", shape_type(sizes)),
            (kind, sizes) => generic(kind, sizes, self.options().into_iter().map(option)),
        }
    }
}

/// `name<sizes, options>`, or `name` alone.
fn generic(name: &str, sizes: &[impl ToString], options: impl IntoIterator<Item = String>) -> String {
    let arguments: Vec<String> = sizes.iter().map(ToString::to_string).chain(options).collect();
    if arguments.is_empty() { name.into() } else { format!("{name}<{}>", arguments.join(", ")) }
}

/// Such as `Shape3<1, 28, 28>`.
pub fn shape_type(sizes: &[impl ToString]) -> String {
    generic(&format!("Shape{}", sizes.len()), sizes, [])
}

/// A simple fraction that rounds to the same `f32` as `value`.
pub fn fraction(value: f64) -> Result<[u64; 2]> {
    let denominators = (1..=1000).chain((4..=19).map(|power| 10_u64.pow(power))).chain([1 << 63]);
    denominators
        .map(|denominator| [(value * denominator as f64).round() as u64, denominator])
        .find(|&[numerator, denominator]| (numerator as f64 / denominator as f64) as f32 == value as f32)
        .ok_or_else(|| format!("{} cannot be written as a fraction of two natural numbers", value as f32))
}
