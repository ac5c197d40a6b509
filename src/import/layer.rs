//! One layer of the network that is being built, with its tensors and the layers that it takes.

use super::array::{Array, count};
use super::kind::Kind;
use super::prelude::*;

/// The most layers in a network.
pub const LAYER_LIMIT: usize = 1000;

/// A type with its sizes, and the types after those: `Conv<1, 8, 3, 3, Pad<1>>`.
#[derive(Clone, PartialEq)]
pub struct Type {
    pub kind: Kind,
    pub sizes: Vec<i128>,
    pub options: Vec<Type>,
}

impl Type {
    pub fn new(kind: Kind, sizes: &[usize]) -> Self {
        Self { kind, sizes: sizes.iter().map(|&size| size as i128).collect(), options: Vec::new() }
    }
}

/// A layer is never changed once another takes it. Whatever the outputs do not lead to falls away.
#[derive(Clone)]
pub struct Layer {
    pub kind: Kind,
    pub sizes: Vec<i128>,
    /// `NoBias` and `NoAffine` are left out, since they follow from the tensors.
    pub options: Vec<Type>,
    pub tensors: Vec<(&'static str, Array)>,
    /// What the graph calls it, unchecked.
    pub label: Option<String>,
    pub inputs: Vec<Rc<Layer>>,
    /// The shape of one sample of its output.
    pub dims: Vec<usize>,
    /// The layers on the longest path to it, itself included.
    depth: usize,
}

impl Layer {
    pub fn new(kind: Kind, sizes: &[usize]) -> Self {
        let Type { kind, sizes, options } = Type::new(kind, sizes);
        Self { kind, sizes, options, tensors: vec![], label: None, inputs: vec![], dims: vec![], depth: 0 }
    }

    /// A layer whose sizes are the terms of a fraction, or bounds.
    pub fn with_numbers(kind: Kind, numbers: &[i128]) -> Self {
        Self { sizes: numbers.into(), ..Self::new(kind, &[]) }
    }

    /// A tensor as a value.
    pub fn constant(tensor: Array) -> Result<Rc<Self>> {
        let dims = tensor.shape.clone();
        Self::new(Kind::Constant, &dims).tensor("weight", tensor).taking(&[], &dims)
    }

    pub fn option(mut self, is_present: bool, kind: Kind, sizes: &[usize]) -> Self {
        self.options.extend(is_present.then(|| Type::new(kind, sizes)));
        self
    }

    /// Adds an option that is a fraction, unless it has its default.
    pub fn fraction_option(mut self, kind: Kind, fraction: [i128; 2], default: Option<[i128; 2]>) -> Self {
        self.options.extend((Some(fraction) != default).then(|| Type {
            kind,
            sizes: fraction.into(),
            options: vec![],
        }));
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

    /// Connects the layer to its inputs. `dims` is the shape that it then gives.
    pub fn taking(self, inputs: &[&Rc<Self>], dims: &[usize]) -> Result<Rc<Self>> {
        ensure!(count(dims)? > 0, "its output is empty");
        for (name, tensor) in &self.tensors {
            let is_mask = self.kind == Kind::Constant && !tensor.values.iter().any(|value| value.is_nan());
            ensure!(
                is_mask || tensor.is_finite(),
                "the {name} of its `{}` layer would not be finite",
                self.kind.name()
            );
        }
        let depth = inputs.iter().map(|input| input.depth).max().unwrap_or(0) + usize::from(self.kind != Kind::Input);
        ensure!(depth <= LAYER_LIMIT, "it needs more layers than the limit of {LAYER_LIMIT}");
        Ok(Rc::new(Self { inputs: inputs.iter().copied().cloned().collect(), dims: dims.into(), depth, ..self }))
    }

    pub fn get(&self, name: &str) -> Option<&Array> {
        self.tensors.iter().find(|(own, _)| *own == name).map(|(_, tensor)| tensor)
    }

    pub fn size(&self, index: usize) -> usize {
        self.sizes[index] as usize
    }

    /// How many numbers a sample of its output has.
    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    /// Whether it remembers earlier time steps.
    pub fn has_state(&self) -> bool {
        matches!(self.kind, Kind::Rnn | Kind::Gru | Kind::Lstm | Kind::Scan | Kind::Conv1d) && self.dims.len() == 1
    }

    /// Its type, with all options.
    pub fn full_type(&self) -> Type {
        use Kind::*;
        let lacks = match self.kind {
            LayerNorm | RmsNorm if self.tensors.is_empty() => Some(NoAffine),
            Dense | Conv | Conv1d | ConvTranspose | ConvTranspose1d | LayerNorm if self.get("bias").is_none() => {
                Some(NoBias)
            }
            Rnn | Gru | Lstm if self.get("bias_ih_l0").is_none() => Some(NoBias),
            _ => None,
        };
        let mut options = self.options.clone();
        options.extend(lacks.map(|kind| Type::new(kind, &[])));
        options.sort_by_key(|option| option.kind);
        Type { kind: self.kind, sizes: self.sizes.clone(), options }
    }
}

/// The simplest denominator with which all `values` are fractions that round to the same `f32`, and their numerators.
pub fn fractions<const N: usize>(values: [f64; N]) -> Option<([i128; N], i128)> {
    let denominators = (1..=1000).chain((4..=19).map(|power| 10_i128.pow(power))).chain([1 << 63]);
    denominators
        .map(|denominator| (values.map(|value| (value * denominator as f64).round() as i128), denominator))
        .find(|(numerators, denominator)| {
            (numerators.iter().zip(values))
                .all(|(&own, value)| (own as f64 / *denominator as f64) as f32 == value as f32)
        })
}

/// A simple fraction of natural numbers that rounds to the same `f32` as `value`.
pub fn fraction(value: f64) -> Result<[i128; 2]> {
    match fractions([value]) {
        Some(([numerator], denominator)) if (0..=i64::MAX.into()).contains(&numerator) => Ok([numerator, denominator]),
        _ => Err(format!("{} cannot be written as a fraction of two natural numbers", value as f32)),
    }
}
