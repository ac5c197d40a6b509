//! Layers as constant values. The planner, summaries, initialisation, files and fingerprints all read these tables.

use super::{Framing, Kind, Layer, Layout, Memory, Name, Parameter, Reads, Role, aligned};
use crate::{Dims, Shape};
use core::{fmt, ops::Range};

/// A layer inside another.
#[derive(Clone, Copy, Debug)]
pub struct Child {
    /// What it adds to the names of its tensors: this name, its position if there is none, or nothing if it is empty.
    pub name: Option<&'static str>,
    /// The layer.
    pub layer: &'static Description,
    /// What it takes, counting the parent's inputs and then its children. Empty means the output before it.
    pub(crate) inputs: &'static [usize],
    /// The same as it was written, such as `(up, skip)`.
    input_names: &'static str,
    /// Which output it is, of a network that has several.
    pub(crate) output: Option<usize>,
    /// How many leaves, and how much of the model, its earlier siblings have.
    pub(crate) first_leaf: usize,
    pub(crate) start: usize,
}

#[doc(hidden)]
impl Child {
    pub const fn new(layer: &'static Description) -> Self {
        Self { name: None, layer, inputs: &[], input_names: "", output: None, first_leaf: 0, start: 0 }
    }

    pub const fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    pub const fn taking(self, inputs: &'static [usize], input_names: &'static str) -> Self {
        Self { inputs, input_names, ..self }
    }

    pub const fn as_output(self, output: usize) -> Self {
        Self { output: Some(output), ..self }
    }

    /// Places children one after another.
    pub const fn in_order<const N: usize>(mut children: [Self; N]) -> [Self; N] {
        let mut index = 1;
        while index < N {
            children[index] = children[index].after(&children[index - 1]);
            index += 1;
        }
        children
    }

    pub const fn multiply_adds(mut children: &[Self]) -> usize {
        let mut sum = 0_usize;
        while let [child, rest @ ..] = children {
            (sum, children) = (sum.saturating_add(child.layer.multiply_adds), rest);
        }
        sum
    }

    pub const fn mix_samples(mut children: &[Self]) -> bool {
        while let [Self { layer: Description { mixes_samples: false, .. }, .. }, rest @ ..] = children {
            children = rest;
        }
        !children.is_empty()
    }

    pub const fn after(self, sibling: &Self) -> Self {
        Self {
            first_leaf: sibling.first_leaf + sibling.layer.leaves,
            start: sibling.start + sibling.layer.block,
            ..self
        }
    }
}

/// A layer or a network, as a value.
#[derive(Debug)]
#[non_exhaustive]
pub struct Description {
    /// Its name, sizes and options.
    pub name: Name,
    /// The shape that it takes, or the first of them.
    pub input: Dims,
    /// The shape that it returns, or the first of them.
    pub output: Dims,
    /// Every shape that it takes.
    pub inputs: &'static [Dims],
    /// Every shape that it returns.
    pub outputs: &'static [Dims],
    /// The layers inside it.
    pub children: &'static [Child],
    /// How many of its numbers are trained, those of its children included.
    pub parameters: usize,
    /// The multiplications of one sample's forward pass, those of its children included.
    pub multiply_adds: usize,
    /// A hash of the layers, their shapes and their wiring. The names that were given to layers do not enter it.
    pub fingerprint: u64,
    pub(crate) kind: Kind,
    /// That of its inputs, and that of its output.
    pub(crate) layouts: [Layout; 2],
    pub(crate) reads: Reads,
    pub(crate) framing: Framing,
    pub(crate) memory: Memory,
    pub(crate) mixes_samples: bool,
    pub(crate) tensors: &'static [Parameter],
    /// The children that run, which for a `Residual` include its sum.
    pub(crate) graph: &'static [Child],
    /// How many layers in it are not made of others.
    pub(crate) leaves: usize,
    /// The length of its part of a model: its own tensors and then its children's, each aligned.
    pub(crate) block: usize,
    /// Whether it holds tensors that are not trained.
    pub(crate) has_buffers: bool,
    /// Whether a step of training can change it.
    pub(crate) learns: bool,
}

/// One step of the FNV-1a hash for each byte.
const fn hash(mut state: u64, mut bytes: &[u8]) -> u64 {
    while let [byte, rest @ ..] = bytes {
        (state, bytes) = ((state ^ *byte as u64).wrapping_mul(0x100_0000_01b3), rest);
    }
    state
}

const fn hash_sizes(mut state: u64, mut sizes: &[usize]) -> u64 {
    while let [size, rest @ ..] = sizes {
        (state, sizes) = (hash(state, &(*size as u64).to_le_bytes()), rest);
    }
    state
}

impl Description {
    pub(crate) const fn of<L: Layer<In>, In: Shape>() -> Self {
        let leaf = Self {
            name: L::NAME,
            input: In::DIMS,
            output: L::Out::DIMS,
            inputs: In::EACH,
            outputs: L::Out::EACH,
            children: &[],
            parameters: 0,
            multiply_adds: L::MULTIPLY_ADDS,
            fingerprint: 0,
            kind: L::KIND,
            layouts: [L::LAYOUT, L::OUTPUT_LAYOUT],
            reads: L::READS,
            framing: L::FRAMING,
            memory: L::MEMORY,
            mixes_samples: L::MIXES_SAMPLES,
            tensors: L::PARAMETERS,
            graph: &[],
            leaves: 0,
            block: 0,
            has_buffers: false,
            learns: false,
        };
        leaf.holding(L::CHILDREN)
    }

    /// A block of children that are in order. The planner's tests make them at run time.
    #[doc(hidden)]
    pub const fn block(inputs: &'static [Dims], outputs: &'static [Dims], children: &'static [Child]) -> Self {
        let (kind, empty) = (Kind::Block { inputs: inputs.len() }, Self::of::<crate::Identity, crate::Shape1<1>>());
        let (multiply_adds, mixes_samples) = (Child::multiply_adds(children), Child::mix_samples(children));
        Self { input: inputs[0], output: outputs[0], inputs, outputs, kind, multiply_adds, mixes_samples, ..empty }
            .holding(children)
    }

    /// Works out all that follows from the tensors and these children.
    const fn holding(mut self, graph: &'static [Child]) -> Self {
        let is_residual = matches!(self.kind, Kind::Residual);
        (self.graph, self.children) = (graph, graph.split_at(graph.len() - is_residual as usize).0);
        self.leaves = match graph {
            [.., last] => last.first_leaf + last.layer.leaves,
            [] => 1,
        };
        // The name of a network or block is only a label.
        let label = if self.is_block() { "" } else { self.name.as_str() };
        let mut fingerprint = hash(0xcbf2_9ce4_8422_2325, label.as_bytes());
        let (mut inputs, mut tensors, mut children) = (self.inputs, self.tensors, self.children);
        while let [input, rest @ ..] = inputs {
            (fingerprint, inputs) = (hash_sizes(fingerprint, input.sizes()), rest);
        }
        while let [tensor, rest @ ..] = tensors {
            let is_trained = matches!(tensor.role, Role::Trained);
            self.parameters += if is_trained { tensor.len() } else { 0 };
            self.has_buffers |= !is_trained;
            self.learns |= tensor.is_present && !matches!(tensor.role, Role::Fixed);
            self.block += aligned(tensor.len());
            (fingerprint, tensors) = (hash_sizes(fingerprint, tensor.dims.sizes()), rest);
        }
        while let [child @ Child { layer, .. }, rest @ ..] = children {
            self.parameters += layer.parameters;
            self.has_buffers |= layer.has_buffers;
            self.learns |= layer.learns;
            self.block += layer.block;
            fingerprint = hash(fingerprint, &layer.fingerprint.to_le_bytes());
            if !is_residual {
                fingerprint = hash_sizes(fingerprint, child.inputs);
            }
            if let Some(output) = child.output {
                fingerprint = hash_sizes(hash(fingerprint, b"output"), &[output]);
            }
            children = rest;
        }
        Self { fingerprint, ..self }
    }

    const fn is_block(&self) -> bool {
        matches!(self.kind, Kind::Block { .. })
    }

    /// Where a child's part of the model starts within this layer's.
    pub(crate) const fn start_of(&self, child: &Child) -> usize {
        Parameter::block_len(self.tensors) + child.start
    }

    /// Visits every layer in order, with its path and the start of its part of the model. Networks, blocks and tuples
    /// are only entered.
    pub(crate) fn each_layer(&'static self, visit: &mut dyn FnMut(&Path, &'static Self, usize)) {
        self.descend(&Path { parent: None, name: Some(""), position: 0, input_names: "" }, 0, visit);
    }

    fn descend(&'static self, path: &Path, start: usize, visit: &mut dyn FnMut(&Path, &'static Self, usize)) {
        if !self.is_block() || !self.tensors.is_empty() {
            visit(path, self, start);
        }
        for (position, child) in self.children.iter().enumerate() {
            // A block's first layer takes what the block does.
            let is_inherited = position == 0 && child.inputs.is_empty() && self.is_block();
            let input_names = if is_inherited { path.input_names } else { child.input_names };
            let path = Path { parent: Some(path), name: child.name, position, input_names };
            child.layer.descend(&path, start + self.start_of(child), visit);
        }
    }

    /// The layer's own tensors, each with its range in a model where the layer's part begins at `start`.
    pub(crate) fn tensors_from(
        &self,
        mut start: usize,
    ) -> impl Iterator<Item = (&'static Parameter, Range<usize>)> + use<> {
        self.tensors.iter().filter(|tensor| tensor.is_present).map(move |tensor| {
            let range = start..start + tensor.len();
            start += aligned(tensor.len());
            (tensor, range)
        })
    }

    /// Visits every tensor, in order, with the path of its layer and its range in the model.
    pub(crate) fn each_tensor(&'static self, mut visit: impl FnMut(&Path, &'static Parameter, Range<usize>)) {
        self.each_layer(&mut |path, layer, start| {
            layer.tensors_from(start).for_each(|(tensor, range)| visit(path, tensor, range));
        });
    }
}

/// The dotted name of a layer, such as `trunk.2`.
pub(crate) struct Path<'a> {
    parent: Option<&'a Path<'a>>,
    name: Option<&'static str>,
    position: usize,
    /// The inputs that the layer names, in parentheses, if it names any.
    pub input_names: &'static str,
}

impl Path<'_> {
    fn is_empty(&self) -> bool {
        self.name == Some("") && self.parent.is_none_or(Self::is_empty)
    }

    /// The name of one of the layer's tensors.
    #[cfg(feature = "alloc")]
    pub(crate) fn join<'a>(&'a self, tensor: &Parameter) -> Path<'a> {
        Path { parent: Some(self), name: Some(tensor.name), position: 0, input_names: "" }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(parent) = self.parent.filter(|parent| !parent.is_empty()) {
            write!(f, "{parent}{}", if self.name == Some("") { "" } else { "." })?;
        }
        match self.name {
            Some(name) => f.write_str(name),
            None => write!(f, "{}", self.position),
        }
    }
}
