//! The [`Layer`] trait, and the layers, each with its forward and backward pass side by side.

mod activation;
mod batch_norm;
mod causal;
pub(crate) mod chain;
mod conv;
mod dense;
pub(crate) mod description;
mod dropout;
mod gru;
mod layer_norm;
mod lstm;
pub(crate) mod options;
mod pass;
mod pool;
mod recurrent;
pub(crate) mod reshape;
mod residual;
mod rnn;
pub(crate) mod softmax;
#[cfg(feature = "alloc")]
pub(crate) mod spread;
mod standardize;

pub use description::{Child, Description, Name, Parameter, Role};
pub use pass::{Backward, Context, Forward, Parameters, Trainable};
pub(crate) use pass::{carve, mix};

/// Every layer and option, for the crate's root and its prelude.
pub(crate) mod all {
    pub use super::activation::{
        Elu, Gelu, GeluTanh, HardSigmoid, HardSwish, LeakyRelu, Relu, Relu6, Sigmoid, Swish, Tanh,
    };
    pub use super::batch_norm::BatchNorm;
    pub use super::conv::{Conv, Conv1d};
    pub use super::dense::Dense;
    pub use super::dropout::Dropout;
    pub use super::gru::Gru;
    pub use super::layer_norm::LayerNorm;
    pub use super::lstm::Lstm;
    pub use super::options::{
        Causal, CeilMode, Dilation, Epsilon, ExcludePad, Groups, Momentum, NoAffine, NoBias, Pad, STRIDE1, STRIDE2,
        STRIDE3, STRIDE4, Same, Stride,
    };
    pub use super::pool::{AvgPool, AvgPool1d, AvgPool2d, GlobalAvgPool, MaxPool, MaxPool1d, MaxPool2d};
    pub use super::reshape::{ChannelsFirst, ChannelsLast, Flatten, Identity, Reshape};
    pub use super::residual::Residual;
    pub use super::rnn::Rnn;
    pub use super::softmax::{LogSoftmax, Softmax};
    pub use super::standardize::Standardize;
}

use crate::kernel::max;
use crate::{Dims, Real, Shape};

/// One stage of a network, for inputs of the shape `In`.
///
/// A layer is a type with no data. It is handed its parameters and a batch as plain slices.
///
/// # Layout
/// A batch is its samples one after another. Within a sample **the channels come last**: a picture is
/// `[row][column][channel]` and a signal is `[point][channel]`, so number `i` of any batch belongs to channel
/// `i % channels`. The network converts from and to the order of [`Tensor`](crate::Tensor) at its two ends.
///
/// ```
/// use shapewise::layer::{Backward, Forward, Layer, Name, Parameter};
/// use shapewise::prelude::*;
///
/// /// Multiplies each of `N` inputs by a gain that is learned.
/// struct Gain<const N: usize>;
///
/// impl<const N: usize> Layer<Shape1<N>> for Gain<N> {
///     type Out = Shape1<N>;
///     const NAME: Name = Name::new("Gain", &[N]);
///     const PARAMETERS: &[Parameter] = &[Parameter::new("gain", &[N]).filled(1.0)];
///
///     fn forward<T: Real>(Forward { parameters, x, y, .. }: Forward<T>) {
///         let [gain] = parameters.tensors();
///         (0..x.len()).for_each(|i| y[i] = x[i] * gain[i % N]);
///     }
///
///     fn backward<T: Real>(Backward { parameters, x, dy, dx, .. }: Backward<T>) {
///         let [gain] = parameters.tensors();
///         if let Some(dx) = dx {
///             (0..x.len()).for_each(|i| dx[i] = dy[i] * gain[i % N]);
///         }
///         if let Some([gain_gradient]) = parameters.gradients() {
///             (0..x.len()).for_each(|i| gain_gradient[i % N] += dy[i] * x[i]);
///         }
///     }
/// }
///
/// network! { struct Net: Shape1<3> -> Shape1<3> { Gain<3>, Tanh } }
/// shapewise::check_gradients::<Net>(1)?;
/// # Ok::<(), shapewise::Error>(())
/// ```
pub trait Layer<In: Shape>: 'static {
    /// The shape of the output.
    type Out: Shape;
    /// What summaries and model files call the layer. Include whatever changes its results.
    const NAME: Name;
    /// The layer's tensors, in the order of PyTorch's `state_dict`.
    const PARAMETERS: &'static [Parameter] = &[];
    /// The multiplications of one sample's forward pass. It also tells the trainer how to share out work.
    const MULTIPLY_ADDS: usize = 0;
    /// The memory that the passes need beside their input and output.
    const MEMORY: Memory = Memory::NONE;
    /// Why the layer cannot take `In`, if it cannot. [`network!`](crate::network) makes it a compiler error.
    const FAULT: Fault = Fault::None;
    /// Whether one sample's output depends on the others while training, so that a batch must stay in one piece.
    const MIXES_SAMPLES: bool = false;

    /// Writes `y`.
    fn forward<T: Real>(pass: Forward<'_, T>);

    /// Writes `dx` if it is wanted, and then adds to the gradients of the parameters.
    fn backward<T: Real>(pass: Backward<'_, T>);

    /// What a network may assume about the layer to save work.
    #[doc(hidden)]
    const TRAITS: Traits = Traits::NONE;

    /// The layers inside this one.
    #[doc(hidden)]
    const CHILDREN: &'static [Child] = &[];

    /// All that is known about the layer, as a value. It is derived from the other constants.
    #[doc(hidden)]
    const DESCRIPTION: &'static Description = &Description::new(
        Self::NAME,
        [In::DIMS, Self::Out::DIMS],
        Self::PARAMETERS,
        Self::CHILDREN,
        Self::MULTIPLY_ADDS,
    );

    /// Predicts over its input, and applies a ReLU too if asked. Called only if [`Traits::in_place`] is set.
    #[doc(hidden)]
    fn predict_in_place<T: Real, const RELU: bool>(_: Parameters<'_, T>, _values: &mut [T], _scratch: &mut [T]) {}

    /// [`backward`](Self::backward) that writes `dx` as picks. Called only if [`Traits::picks_maxima`] is set.
    #[doc(hidden)]
    fn backward_to_picks<T: Real>(_pass: Backward<'_, T>) {}

    /// [`backward`](Self::backward) whose `dy` is a pick for each number of `Pooled`. See [`Traits::takes_picks`].
    #[doc(hidden)]
    fn backward_from_picks<T: Real, Pooled: Shape>(_pass: Backward<'_, T>) {}
}

/// The memory that a layer asks for, in numbers. It holds leftovers, except for the state, which starts as zeros.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    /// For each sample: what `forward` leaves for `backward`.
    pub tape: usize,
    /// For each sequence: what one time step leaves for the next.
    pub state: usize,
    /// What `forward` needs while it runs.
    pub scratch: Scratch,
    /// What either pass needs while training, if that is more.
    pub training_scratch: Scratch,
}

impl Memory {
    /// Nothing. Write `Memory { tape: N, ..Memory::NONE }` to ask for one kind.
    pub const NONE: Self = Self { tape: 0, state: 0, scratch: Scratch::NONE, training_scratch: Scratch::NONE };

    /// The tape and scratch for so many samples.
    pub(crate) const fn to_train(self, samples: usize) -> usize {
        samples.saturating_mul(aligned(self.tape)).saturating_add(self.scratch_to_train().total(samples))
    }

    /// The scratch that suffices for both passes.
    pub(crate) const fn scratch_to_train(&self) -> Scratch {
        self.scratch.or(self.training_scratch)
    }
}

/// Memory that lasts for one call, in numbers.
#[derive(Clone, Copy, Debug)]
pub struct Scratch {
    /// For each sample of the batch.
    pub per_sample: usize,
    /// For the whole batch.
    pub shared: usize,
}

impl Scratch {
    /// Nothing.
    pub const NONE: Self = Self::new(0, 0);

    /// So much for each sample, and so much for the batch.
    pub const fn new(per_sample: usize, shared: usize) -> Self {
        Self { per_sample, shared }
    }

    /// Enough for either.
    pub(crate) const fn or(self, other: Self) -> Self {
        Self::new(aligned(max(self.per_sample, other.per_sample)), aligned(max(self.shared, other.shared)))
    }

    /// With room for one more buffer of `len` numbers a sample.
    pub(crate) const fn beside(self, len: usize) -> Self {
        Self::new(aligned(self.per_sample) + aligned(len), aligned(self.shared))
    }

    pub(crate) const fn total(self, samples: usize) -> usize {
        samples.saturating_mul(self.per_sample).saturating_add(self.shared)
    }
}

/// Rounds a length up so that whatever follows it starts on a cache line.
pub(crate) const fn aligned(len: usize) -> usize {
    len.next_multiple_of(16)
}

/// Why a layer does not fit its input. Each has its own compiler message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// It fits.
    None,
    /// The input has the wrong rank or size.
    Mismatch,
    /// The layer takes a vector, and the input is not one.
    NotFlat,
    /// The window is larger than the input.
    Window,
    /// The stride is zero.
    ZeroStride,
    /// A size or dilation is zero.
    ZeroSize,
    /// The groups do not divide the channels.
    Groups,
    /// A pool is padded by as much as its window.
    Padding,
    /// An option is repeated, out of range or not one of this layer's.
    Option,
    /// The two paths of a residual block end in different shapes.
    Paths,
}

impl Fault {
    /// This fault if `broken`, else none.
    pub const fn when(self, broken: bool) -> Self {
        if broken { self } else { Self::None }
    }

    /// This fault, or `other` if this is none.
    pub const fn or(self, other: Self) -> Self {
        if matches!(self, Self::None) { other } else { self }
    }

    /// The fault of giving `input` to a layer that takes a vector of `len` numbers.
    pub(crate) const fn unless_vector(input: Dims, len: usize) -> Self {
        Self::NotFlat.when(input.rank() != 1).or(Self::Mismatch.when(input.len() != len))
    }
}

/// Facts about a built-in layer that let a network skip or reorder work.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Traits {
    /// It copies its input, so it need not run.
    pub is_copy: bool,
    /// It implements [`Layer::predict_in_place`].
    pub in_place: bool,
    /// It is a ReLU, and it can apply one that follows it when it predicts in place.
    pub is_relu: bool,
    pub takes_relu: bool,
    /// It works on single numbers and never turns a larger one into a smaller one.
    pub is_increasing: bool,
    /// It picks maxima, so it can run before an increasing layer and leave that less to do.
    pub picks_maxima: bool,
    /// Before a layer that picks maxima, it wants only the gradients that are not zero.
    pub takes_picks: bool,
    pub ending: Ending,
}

impl Traits {
    pub const NONE: Self = Self {
        is_copy: false,
        in_place: false,
        is_relu: false,
        takes_relu: false,
        is_increasing: false,
        picks_maxima: false,
        takes_picks: false,
        ending: Ending::Linear,
    };
}

/// The last function of a network, where a loss can take its place.
#[doc(hidden)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Linear,
    Sigmoid,
    Softmax,
    LogSoftmax,
    /// The layer only moves numbers about, so the layer before it decides.
    Earlier,
}

impl Ending {
    pub const fn after(self, earlier: Self) -> Self {
        if matches!(self, Self::Earlier) { earlier } else { self }
    }

    pub const fn is_function(self) -> bool {
        !matches!(self, Self::Linear | Self::Earlier)
    }
}
