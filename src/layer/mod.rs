//! The [`Layer`] trait, and the layers, each with its forward and backward pass side by side.

pub(crate) mod activation;
mod arithmetic;
mod attention;
mod conv_transpose;
mod group_norm;
mod last_step;
mod matmul;
mod pad;
mod positions;
mod prelu;
mod shuffle;
mod transformer;
mod upsample;

mod batch_norm;
mod causal;
mod concat;
mod constant;
mod conv;
mod dense;
pub(crate) mod description;
mod dropout;
mod embedding;
mod fault;
mod function;
pub(crate) mod fused;
mod gather;
mod global_pool;
mod gru;
pub(crate) mod kind;
mod layer_norm;
mod lstm;
mod memory;
pub(crate) mod options;
pub(crate) mod parameter;
mod pass;
mod permute;
mod pool;
mod recurrent;
pub(crate) mod reshape;
mod residual;
mod rnn;
mod scan;
mod softmax;
mod standardize;
pub(crate) mod text;
mod tuple;
pub mod typed;
pub(crate) mod visit;

pub use crate::kernel::Scratch;
pub(crate) use crate::kernel::aligned;
pub use description::{Child, Description};
pub use fault::Fault;
pub(crate) use kind::{Framing, Kind};
pub use kind::{Layout, Reads};
pub use memory::Memory;
pub use parameter::{Parameter, Role};
pub use pass::{Backward, Context, Forward, Parameters, Trainable};
pub(crate) use pass::{TAKES_BLOCKS, mix, split_off};
pub use text::Name;

/// Every layer and option, for the crate's root and its prelude.
#[allow(unused_imports)]
pub(crate) mod all {
    pub use super::activation::{
        Abs, Apply, Clamp, Elementwise, Elu, Exp, Gelu, GeluTanh, HardSigmoid, HardSwish, LeakyRelu, Log, Mish, Relu,
        Relu6, Selu, Sigmoid, Softplus, Sqrt, Swish, Tanh,
    };
    pub use super::arithmetic::{Add, Div, Mul, Sub};
    pub use super::attention::MultiheadAttention;
    pub use super::batch_norm::BatchNorm;
    pub use super::concat::{Concat, Slice};
    pub use super::constant::{Constant, Learned};
    pub use super::conv::{Conv, Conv1d};
    pub use super::conv_transpose::{ConvTranspose, ConvTranspose1d};
    pub use super::dense::Dense;
    pub use super::dropout::Dropout;
    pub use super::embedding::Embedding;
    pub use super::function::{Cos, Erf, Heaviside, Sin, Trunc};
    pub use super::gather::{Gather, Where};
    pub use super::global_pool::{GlobalAvgPool, GlobalMaxPool};
    pub use super::group_norm::{GroupNorm, InstanceNorm};
    pub use super::gru::Gru;
    pub use super::last_step::LastStep;
    pub use super::layer_norm::{LayerNorm, RmsNorm};
    pub use super::lstm::Lstm;
    pub use super::matmul::MatMul;
    pub use super::options::{
        Affine, AlignCorners, Axis, Bidirectional, Bilinear, Cache, Causal, CeilMode, Dilation, Epsilon, ExcludePad,
        Groups, Momentum, NoAffine, NoBias, NormFirst, OutputPad, Pad, STRIDE1, STRIDE2, STRIDE3, STRIDE4, Same,
        Streaming, Stride, TransposeB,
    };
    pub use super::pad::{ReflectionPad, ReflectionPad1d, ReplicationPad, ReplicationPad1d, ZeroPad, ZeroPad1d};
    pub use super::permute::Permute;
    pub use super::pool::{AvgPool, AvgPool1d, AvgPool2d, MaxPool, MaxPool1d, MaxPool2d};
    pub use super::positions::Positions;
    pub use super::prelu::PRelu;
    pub use super::reshape::{ChannelsFirst, ChannelsLast, Flatten, Identity, Reshape};
    pub use super::residual::Residual;
    pub use super::rnn::Rnn;
    pub use super::scan::{GruCell, LstmCell, ResetFirstGruCell, RnnCell, Scan, Seeded};
    pub use super::shuffle::{ChannelShuffle, PixelShuffle, PixelUnshuffle};
    pub use super::softmax::{LogSoftmax, Softmax};
    pub use super::standardize::Standardize;
    pub use super::transformer::TransformerEncoderLayer;
    pub use super::upsample::Upsample;
}

use crate::{Real, Shape};
use visit::{Position, Visitor};

/// One stage of a network, for inputs of the shape `In`.
///
/// A layer is a type with no data. It is handed its parameters and a batch as plain slices.
/// [`TypedLayer`](typed::TypedLayer) is the simpler way to write one: for one sample, on tensors. A layer that is made of
/// others is a block, which [`network!`](crate::network) declares.
///
/// # Layout
/// A batch is its samples one after another. Within a sample **the channels come last**: a picture is
/// `[row][column][channel]` and a signal is `[point][channel]`, so number `i` of any batch belongs to channel
/// `i % channels`. A layer that works along the last axis asks for another [`LAYOUT`](Self::LAYOUT).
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
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a layer for inputs of shape `{In}`",
    note = "each type after a layer's sizes must be an option, such as `Stride<2>`, and so it must in the layers of a block"
)]
pub trait Layer<In: Shape>: Sized + 'static {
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
    /// How the numbers of its inputs and its output lie.
    const LAYOUT: Layout = Layout::ChannelsLast;
    /// What the backward pass reads of the forward pass. Saying so saves the memory of the rest.
    const READS: Reads = Reads::Both;
    /// Why the layer cannot take `In`, if it cannot. [`network!`](crate::network) makes it a compiler error.
    const FAULT: Fault = Fault::None;
    /// Whether one sample's output depends on the others while training, so that a batch must stay in one piece.
    const MIXES_SAMPLES: bool = false;

    /// Writes `y`.
    fn forward<T: Real>(pass: Forward<'_, T>);

    /// Writes `dx` if it is wanted, and then adds to the gradients of the parameters.
    fn backward<T: Real>(pass: Backward<'_, T>);

    /// What the planner may assume about the layer.
    #[doc(hidden)]
    const KIND: Kind = Kind::Other;

    /// Whether it may take the frames of a stream.
    #[doc(hidden)]
    const FRAMING: Framing = Framing::Indifferent;

    /// How its output lies, where that is not how its input does.
    #[doc(hidden)]
    const OUTPUT_LAYOUT: Layout = Self::LAYOUT;

    /// The layers inside this one. The plan runs them, and not this layer's passes.
    #[doc(hidden)]
    const CHILDREN: &'static [Child] = &[];

    /// All that is known about the layer, as a value. It is derived from the other constants.
    #[doc(hidden)]
    const DESCRIPTION: &'static Description = &Description::of::<Self, In>();

    /// Shows the visitor each leaf of the layer.
    #[doc(hidden)]
    #[inline(always)]
    fn visit<At: Position, V: Visitor>(visitor: &mut V) {
        visitor.leaf::<Self, In, At>();
    }
}
