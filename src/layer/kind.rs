//! What the planner may assume about a layer.
#![allow(missing_docs, reason = "`Kind` is public only for the macros")]

use super::activation::Activation;
use super::{Scratch, aligned};
use crate::kernel::fused::Linear;
use crate::kernel::pool::Pool;
use crate::shape::MOST_SHAPES;

/// What a layer does, as far as the planner cares.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// Nothing is assumed. A user's layer is this.
    Other,
    /// The output is the input as it lies in memory.
    Copy,
    /// It moves, repeats or drops numbers, or puts zeros among them.
    Slice,
    /// A dense layer or a convolution.
    Linear {
        layer: &'static Linear,
        /// The scratch of its backward pass from a sparse gradient, if it takes one.
        sparse_scratch: Option<Scratch>,
    },
    MaxPool(&'static Pool),
    /// Each output is a mean of inputs.
    AveragePool,
    /// It can work in place.
    Activation(Activation),
    /// It can work in place.
    Softmax {
        is_log: bool,
        /// How many numbers it normalises together. They are neighbours in memory.
        width: usize,
    },
    /// It can work in place unless it is training.
    Dropout,
    /// It can work in place, and apply a ReLU.
    BatchNorm(Norm),
    Standardize(Norm),
    /// It can work in place of its first input. A join's passes are called once for each input.
    Arithmetic(Operation),
    Concat,
    /// The product of two matrices.
    Product,
    /// It takes tokens below this number.
    Embedding {
        words: usize,
    },
    /// It takes no input.
    Source,
    /// Its children, with so many inputs.
    Block {
        inputs: usize,
    },
    /// A block whose last child, the sum, is not shown.
    Residual,
    /// An input of the network, which the planner adds.
    Input,
    /// One that is tokens, which have no gradient.
    Tokens,
    /// The transposition of a matrix of this size, which the planner adds to change a layout.
    Transpose([usize; 2]),
    /// A norm whose scale has been prepared. It can work in place, and apply a ReLU.
    Scale,
}

pub use crate::kernel::elementwise::Operation;

impl Kind {
    /// The fewest and the most inputs.
    pub(crate) const fn inputs(&self) -> [usize; 2] {
        match self {
            Self::Arithmetic(Operation::Add) | Self::Concat => [2, MOST_SHAPES],
            Self::Arithmetic(_) | Self::Product => [2, 2],
            Self::Source => [0, 0],
            Self::Block { inputs } => [*inputs, *inputs],
            _ => [1, 1],
        }
    }

    pub(crate) const fn activation(&self) -> Option<Activation> {
        if let Self::Activation(activation) = *self { Some(activation) } else { None }
    }
}

/// A layer that predicts `(x - mean) / deviation * weight + bias` for each channel.
#[derive(Clone, Copy, Debug)]
pub struct Norm {
    pub channels: usize,
    pub is_affine: bool,
    /// What is added to the variance. Without it, the layer holds the deviation itself.
    pub epsilon: Option<f64>,
}

impl Norm {
    /// The weight, the bias, the mean, and the variance or deviation. The first two are empty unless it is affine.
    #[inline(always)]
    pub(crate) const fn tensors<'a, T>(&self, mut block: &'a [T]) -> [&'a [T]; 4] {
        let (mut tensors, mut tensor) = ([block.split_at(0).0; 4], if self.is_affine { 0 } else { 2 });
        while tensor < 4 {
            (tensors[tensor], block) = (block.split_at(self.channels).0, block.split_at(aligned(self.channels)).1);
            tensor += 1;
        }
        tensors
    }
}

/// What a layer does at the ends of a `Shape2` that is one [frame](crate::plan::frames) of a stream.
#[derive(Clone, Copy, Debug)]
pub enum Framing {
    /// Nothing that depends on where they are, or it sums the frame up.
    Indifferent,
    /// It remembers the frames before.
    Continues,
    /// It takes them for the ends of the signal. The text follows its name in the error, and gives the cure.
    Breaks(&'static str),
}

/// How the numbers of one sample lie in memory. The plan transposes a value for a layer that wants it the other way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// The first axis comes last: a picture is `[row][column][channel]`, and a signal is `[point][channel]`.
    ChannelsLast,
    /// As in a [`Tensor`](crate::Tensor): a sequence is `[step][feature]`.
    RowMajor,
    /// Either, because the layer treats all numbers alike. Its output lies as its inputs do.
    Any,
}

/// What a layer's backward pass reads of its forward pass. The rest need not be kept, and arrives as an empty slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reads {
    /// Both `x` and `y`.
    Both,
    /// Only `x`.
    Input,
    /// Only `x`, and only for the gradients of its parameters.
    InputToLearn,
    /// Only `y`.
    Output,
    /// Neither.
    Neither,
}
