//! A layer's tensors: their names and shapes, how they start, and how they lie in memory.

use super::aligned;
use crate::Dims;
use crate::kernel::dense::{PANEL, Sizes};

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
    Normal,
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
    pub(crate) is_present: bool,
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

    /// Starts from the standard normal distribution, as PyTorch's embeddings do.
    pub const fn normal(self) -> Self {
        Self { start: Start::Normal, ..self }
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
    #[inline]
    pub(crate) const fn len(&self) -> usize {
        if self.is_present { self.dims.len() } else { 0 }
    }

    /// The length of some tensors in a model, where each is aligned.
    pub(crate) const fn block_len(tensors: &[Self]) -> usize {
        match tensors {
            [] => 0,
            [first, rest @ ..] => aligned(first.len()) + Self::block_len(rest),
        }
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
