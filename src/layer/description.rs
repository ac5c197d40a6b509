//! Layers as constant values. Summaries, initialisation, files and fingerprints all read these tables.

use super::aligned;
use crate::Dims;
use crate::kernel::matrix::{PANEL, Sizes};
use core::{fmt, ops::Range};

/// A layer's name with its sizes and options, such as `Conv<1, 4, 5, 5, Stride<4, 4>>`.
#[derive(Clone, Copy)]
pub struct Name {
    text: [u8; Self::LONGEST],
    len: usize,
}

impl Name {
    /// Longer names do not compile.
    const LONGEST: usize = 160;

    /// `kind<sizes>`, or `kind` alone if there are no sizes.
    pub const fn new(kind: &str, sizes: &[usize]) -> Self {
        let (mut name, mut index) = (Self { text: [0; Self::LONGEST], len: 0 }.push(kind.as_bytes()), 0);
        while index < sizes.len() {
            name = name.open().number(sizes[index] as u64).push(b">");
            index += 1;
        }
        name
    }

    /// `kind<numerator, denominator>`
    pub(crate) const fn with_ratio(kind: &str, ratio: [u64; 2]) -> Self {
        Self::new(kind, &[]).open().number(ratio[0]).push(b", ").number(ratio[1]).push(b">")
    }

    /// Adds an option to the list if it is `present`.
    pub const fn option(self, present: bool, option: Self) -> Self {
        if present { self.open().push(option.as_str().as_bytes()).push(b">") } else { self }
    }

    /// The name as text.
    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.text.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => "",
        }
    }

    /// Makes room for one more item in the angle brackets.
    const fn open(mut self) -> Self {
        if self.len > 0 && self.text[self.len - 1] == b'>' {
            self.len -= 1;
            self.push(b", ")
        } else {
            self.push(b"<")
        }
    }

    const fn number(self, number: u64) -> Self {
        let leading = if number >= 10 { self.number(number / 10) } else { self };
        leading.push(&[b'0' + (number % 10) as u8])
    }

    const fn push(mut self, text: &[u8]) -> Self {
        assert!(self.len + text.len() <= Self::LONGEST, "a layer's name is longer than 160 bytes");
        self.text.split_at_mut(self.len).1.split_at_mut(text.len()).0.copy_from_slice(text);
        self.len += text.len();
        self
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// What changes a tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Role {
    /// The optimiser.
    Trained,
    /// Each step moves it by `momentum` toward what the step measured. `backward` adds its measurement in place of
    /// a gradient, and adds 1 to the layer's [`Role::Counter`].
    Running {
        /// The share of the way, from 0 to 1.
        momentum: f64,
    },
    /// It counts the steps that measured the layer's running tensors.
    Counter,
    /// Only the user.
    Fixed,
}

/// How a tensor starts.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Start {
    /// Uniform within ±1/√fan-in, as in PyTorch.
    Random {
        fan_in: usize,
    },
    Filled(f64),
}

/// One tensor of a layer.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// Its name in a `state_dict`, without the layer's.
    pub name: &'static str,
    /// Its shape in a `state_dict`.
    pub dims: Dims,
    /// What changes it.
    pub role: Role,
    /// The distance in memory between neighbours along each axis.
    pub(crate) strides: [usize; 4],
    pub(crate) start: Start,
    /// Whether it is a matrix in panels, for which the strides mean nothing.
    pub(crate) is_in_panels: bool,
    /// Whether it is the weight of a dense layer, whose gradient may be kept as factors.
    pub(crate) is_dense: bool,
    is_present: bool,
}

impl Parameter {
    /// A trained tensor in row-major order, which starts as zeros.
    pub const fn new(name: &'static str, sizes: &[usize]) -> Self {
        let dims = Dims::new(sizes);
        let strides = [dims.positions(), dims.size(2) * dims.size(3), dims.size(3), 1];
        Self {
            name,
            dims,
            role: Role::Trained,
            strides,
            start: Start::Filled(0.0),
            is_in_panels: false,
            is_dense: false,
            is_present: true,
        }
    }

    /// Starts uniform within ±1/√`fan_in`, where `fan_in` is how many inputs each output sums.
    pub const fn random(self, fan_in: usize) -> Self {
        Self { start: Start::Random { fan_in }, ..self }
    }

    /// Starts with every number equal to `value`.
    pub const fn filled(self, value: f64) -> Self {
        Self { start: Start::Filled(value), ..self }
    }

    /// Gives the tensor another role than being trained.
    pub const fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// Leaves the tensor out unless it is `present`. The layer then sees an empty slice.
    pub const fn only_if(self, present: bool) -> Self {
        Self { is_present: present, ..self }
    }

    /// Stores `[output][input][row][column]` as `[row][column][input][output]`, the order that kernels read.
    pub(crate) const fn outputs_last(self) -> Self {
        let (outputs, tap) = (self.dims.size(0), self.dims.size(0) * self.dims.size(1));
        Self { strides: [1, outputs, tap * self.dims.size(3), tap], ..self }
    }

    /// How many numbers it holds.
    pub(crate) const fn len(&self) -> usize {
        if self.is_present { self.dims.len() } else { 0 }
    }

    /// Stores `[output][input]` as the dense kernels read the matrix `W`.
    pub(crate) const fn as_matrix<W: Sizes>(self) -> Self {
        let dense = Self { is_dense: true, ..self };
        if W::IS_IN_PANELS { Self { is_in_panels: true, strides: [0; 4], ..dense } } else { dense.outputs_last() }
    }

    /// The place in memory of one number.
    #[inline]
    pub(crate) fn place(&self, index: [usize; 4]) -> usize {
        if !self.is_in_panels {
            return (0..4).map(|axis| index[axis] * self.strides[axis]).sum();
        }
        let first = index[0] - index[0] % PANEL;
        first * self.dims.size(1) + index[1] * PANEL.min(self.dims.size(0) - first) + index[0] - first
    }

    /// The place in memory of each number, in row-major order.
    pub(crate) fn places(&self) -> impl Iterator<Item = usize> + use<> {
        // Along the last axis the places are evenly spaced.
        let (tensor, last) = (*self, self.dims.rank().max(1) - 1);
        (0..self.len() / self.dims.size(last).max(1)).flat_map(move |mut line| {
            let mut index = [0; 4];
            for axis in (0..last).rev() {
                (index[axis], line) = (line % tensor.dims.size(axis), line / tensor.dims.size(axis));
            }
            let start = tensor.place(index);
            index[last] = 1;
            let step = tensor.place(index) - start;
            (0..tensor.dims.size(last)).map(move |along| start + along * step)
        })
    }
}

/// A layer inside another.
#[derive(Clone, Copy, Debug)]
pub struct Child {
    /// What it adds to the names of its tensors: this name, its position if there is none, or nothing if it is empty.
    pub name: Option<&'static str>,
    /// The layer.
    pub layer: &'static Description,
}

/// A layer or a network, as a value.
#[derive(Debug)]
#[non_exhaustive]
pub struct Description {
    /// Its name, sizes and options.
    pub name: Name,
    /// The shape that it takes.
    pub input: Dims,
    /// The shape that it returns.
    pub output: Dims,
    /// The layers inside it.
    pub children: &'static [Child],
    /// How many of its numbers are trained, those of its children included.
    pub parameters: usize,
    /// The multiplications of one sample's forward pass, those of its children included.
    pub multiply_adds: usize,
    /// A hash of the layers and their shapes. The names that were given to layers do not enter it.
    pub fingerprint: u64,
    pub(crate) tensors: &'static [Parameter],
    /// The length of its part of a model: its own tensors and then its children's, each aligned.
    pub(crate) block: usize,
    /// Whether it holds tensors that are not trained.
    pub(crate) has_buffers: bool,
}

/// One step of the FNV-1a hash for each byte.
const fn hash(mut state: u64, mut bytes: &[u8]) -> u64 {
    while let [byte, rest @ ..] = bytes {
        (state, bytes) = ((state ^ *byte as u64).wrapping_mul(0x100_0000_01b3), rest);
    }
    state
}

const fn hash_dims(mut state: u64, dims: &Dims) -> u64 {
    let mut sizes = dims.sizes();
    while let [size, rest @ ..] = sizes {
        (state, sizes) = (hash(state, &(*size as u64).to_le_bytes()), rest);
    }
    state
}

/// Whether these children run one after another. Those of a residual block do not; its first has an empty name.
const fn is_sequence(children: &[Child]) -> bool {
    match children {
        [Child { name: Some(name), .. }, ..] => !name.is_empty(),
        _ => !children.is_empty(),
    }
}

impl Description {
    #[doc(hidden)]
    pub const fn new(
        name: Name,
        [input, output]: [Dims; 2],
        tensors: &'static [Parameter],
        children: &'static [Child],
        multiply_adds: usize,
    ) -> Self {
        // The name of a network or block is only a label.
        let label = if is_sequence(children) { "" } else { name.as_str() };
        let fingerprint = hash_dims(hash(0xcbf2_9ce4_8422_2325, label.as_bytes()), &input);
        let (parameters, block, has_buffers) = (0, 0, false);
        let mut all =
            Self { name, input, output, children, parameters, multiply_adds, fingerprint, tensors, block, has_buffers };
        let (mut tensors, mut children) = (tensors, children);
        while let [tensor, rest @ ..] = tensors {
            let is_trained = matches!(tensor.role, Role::Trained);
            all.parameters += if is_trained { tensor.len() } else { 0 };
            all.has_buffers |= !is_trained;
            all.block += aligned(tensor.len());
            all.fingerprint = hash_dims(all.fingerprint, &tensor.dims);
            tensors = rest;
        }
        while let [Child { layer, .. }, rest @ ..] = children {
            all.parameters += layer.parameters;
            all.has_buffers |= layer.has_buffers;
            all.block += layer.block;
            all.multiply_adds = all.multiply_adds.saturating_add(layer.multiply_adds);
            all.fingerprint = hash(all.fingerprint, &layer.fingerprint.to_le_bytes());
            children = rest;
        }
        all
    }

    /// Visits every layer in order, with its path and the start of its part of the model. Networks and tuples are
    /// only entered.
    pub(crate) fn each_layer(&'static self, visit: &mut dyn FnMut(&Path, &'static Self, usize)) {
        self.descend(&Path { parent: None, name: Some(""), position: 0 }, 0, visit);
    }

    fn descend(&'static self, path: &Path, mut start: usize, visit: &mut dyn FnMut(&Path, &'static Self, usize)) {
        if !is_sequence(self.children) {
            visit(path, self, start);
        }
        for (position, child) in self.children.iter().enumerate() {
            child.layer.descend(&Path { parent: Some(path), name: child.name, position }, start, visit);
            start += child.layer.block;
        }
    }

    /// The layer's own tensors, each with its place in a model where the layer's part begins at `start`.
    pub(crate) fn tensors_from(
        &self,
        mut start: usize,
    ) -> impl Iterator<Item = (&'static Parameter, Range<usize>)> + use<> {
        self.tensors.iter().filter(|tensor| tensor.is_present).map(move |tensor| {
            let place = start..start + tensor.len();
            start += aligned(tensor.len());
            (tensor, place)
        })
    }

    /// Visits every tensor, in order, with the path of its layer and its place in the model.
    pub(crate) fn each_tensor(&'static self, mut visit: impl FnMut(&Path, &'static Parameter, Range<usize>)) {
        self.each_layer(&mut |path, layer, start| {
            layer.tensors_from(start).for_each(|(tensor, place)| visit(path, tensor, place));
        });
    }
}

/// The dotted name of a layer, such as `trunk.2`.
pub(crate) struct Path<'a> {
    parent: Option<&'a Path<'a>>,
    name: Option<&'static str>,
    position: usize,
}

impl Path<'_> {
    fn is_empty(&self) -> bool {
        self.name == Some("") && self.parent.is_none_or(Self::is_empty)
    }

    /// The name of one of the layer's tensors.
    #[cfg(feature = "alloc")]
    pub(crate) fn join<'a>(&'a self, tensor: &Parameter) -> Path<'a> {
        Path { parent: Some(self), name: Some(tensor.name), position: 0 }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(parent) = self.parent.filter(|parent| !parent.is_empty()) {
            write!(f, "{parent}{}", if self.name == Some("") { "" } else { "." })?;
        }
        match self.name {
            Some(name) => f.write_str(name.trim_start_matches("r#")),
            None => write!(f, "{}", self.position),
        }
    }
}
