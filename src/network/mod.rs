//! Networks, which are types, and the models that hold their numbers.

#[cfg(feature = "alloc")]
mod batch_tape;
#[cfg(feature = "alloc")]
pub(crate) mod batches;
#[cfg(feature = "alloc")]
pub(crate) mod buffer;
pub(crate) mod declare;
mod memory;
mod mlp;
mod model;
pub(crate) mod named;
mod predict;
mod prepared;
pub(crate) mod run;
#[cfg(feature = "std")]
mod stream;
mod summary;
mod tape;
pub(crate) mod tokens;
mod view;
#[cfg(feature = "alloc")]
pub(crate) mod workers;

#[cfg(feature = "alloc")]
pub use batch_tape::{BatchGradient, BatchOutput, BatchOutputGradient, BatchPass, BatchTape};
pub use memory::{Sizes, State, Workspace};
pub use mlp::Mlp;
pub(crate) use model::each_trained;
pub use model::{Init, Model};
pub use named::Named;
pub use prepared::Prepared;
pub use summary::Summary;
pub use tape::{Gradients, LossGradient, Output, OutputGradient, Pass, Tape};
pub use view::LayerView;

use crate::layer::Layer;
use crate::plan::Plan;
use crate::{Real, Shapes, TensorShape};
use bytemuck::Pod;

/// Layers with fixed inputs and outputs, of which there may be several. [`network!`](crate::network) makes them.
///
/// Name this trait in code that takes any network, and [`Network`] in code that needs one input and one output.
pub trait Graph: Layer<Self::Inputs> {
    /// The shape that it takes, or a tuple of shapes.
    type Inputs: Shapes;
    /// The shape that it returns, or a tuple of shapes.
    type Outputs: Shapes;

    /// The plans for the output of its first layers.
    #[doc(hidden)]
    type Plan<const LAYERS: usize>: Plan;
    /// Types that are at least as large as a model, a prepared one, the two arenas of one sample, and a state.
    #[doc(hidden)]
    type Block<T: Real>: Pod + Send + Sync;
    #[doc(hidden)]
    type PreparedBlock<T: Real>: Pod + Send + Sync;
    #[doc(hidden)]
    type PredictionArena<T: Real>: Pod + Send + Sync;
    #[doc(hidden)]
    type TrainingArena<T: Real>: Pod + Send + Sync;
    #[doc(hidden)]
    type State<T: Real>: Pod + Send + Sync;
}

/// The items of [`Network`]. A network with several inputs or outputs has them as its own.
#[doc(hidden)]
#[macro_export]
macro_rules! __network_items {
    ($($visibility:tt)*) => {
        /// How many numbers are trained.
        $($visibility)* const PARAMETER_COUNT: usize = <Self as $crate::layer::Layer<<Self as $crate::Graph>::Inputs>>::DESCRIPTION.parameters;
        /// The size of a `Model`.
        $($visibility)* const PARAMETER_BYTES: usize = ::core::mem::size_of::<$crate::Model<Self>>();
        /// The size of a `Workspace`, which is all that prediction needs beside the model, its input and its output.
        $($visibility)* const PREDICTION_BYTES: usize = ::core::mem::size_of::<$crate::Workspace<Self>>();
        /// The size of a `Tape` and `Gradients`, which are all that plain gradient descent needs beside the model.
        /// Momentum adds `PARAMETER_BYTES`, and Adam adds it twice.
        $($visibility)* const TRAINING_BYTES: usize =
            ::core::mem::size_of::<$crate::Tape<Self>>() + ::core::mem::size_of::<$crate::Gradients<Self>>();

        /// A table of the layers and the memory that they need, to print.
        $($visibility)* fn summary() -> $crate::Summary {
            $crate::Summary::of::<Self, f32>()
        }

        $crate::__network_init!($($visibility)*);
    };
}

#[cfg(feature = "alloc")]
#[doc(hidden)]
#[macro_export]
macro_rules! __network_init {
    ($($visibility:tt)*) => {
        /// A model on the heap, with weights drawn from `seed`. It is `Model::boxed` in `f32`.
        $($visibility)* fn init(seed: u64) -> $crate::__private::Box<$crate::Model<Self>> {
            $crate::Model::boxed(seed)
        }
    };
}

#[cfg(not(feature = "alloc"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __network_init {
    ($($visibility:tt)*) => {};
}

/// A [`Graph`] with one input and one output, both tensors. [`network!`](crate::network) and [`Mlp`] make them.
///
/// The constants give sizes in `f32`, so that firmware can assert a budget. For `f64`, double them. A network with
/// tokens, or with several inputs or outputs, has the same constants and functions.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Sine: Shape1<1> -> Shape1<1> { Dense<1, 16>, Relu, Dense<16, 16>, Relu, Dense<16, 1> } }
/// const _: () = assert!(Sine::PREDICTION_BYTES <= 256);
/// assert_eq!(Sine::PARAMETER_COUNT, 321);
/// ```
pub trait Network: Graph<Inputs = <Self as Network>::Input, Outputs = <Self as Network>::Output> {
    /// The shape that it takes.
    type Input: TensorShape;
    /// The shape that it returns.
    type Output: TensorShape;

    __network_items!();
}

/// Storage of some type as plain numbers.
#[inline(always)]
pub(crate) fn numbers<Storage: Pod, T: Real>(storage: &Storage) -> &[T] {
    bytemuck::cast_slice(core::slice::from_ref(storage))
}

#[inline(always)]
pub(crate) fn numbers_mut<Storage: Pod, T: Real>(storage: &mut Storage) -> &mut [T] {
    bytemuck::cast_slice_mut(core::slice::from_mut(storage))
}

/// Gives a struct of plain numbers its constructors.
macro_rules! zeroed {
    ($name:ident) => {
        impl<N: $crate::Graph, T: $crate::Real> $name<N, T> {
            /// Makes one by value. It is `const`, so it can be a `static`.
            #[inline]
            pub const fn new() -> Self {
                bytemuck::zeroed()
            }

            /// Makes one on the heap without passing through the stack.
            #[cfg(feature = "alloc")]
            pub fn boxed() -> alloc::boxed::Box<Self> {
                bytemuck::zeroed_box()
            }
        }

        impl<N: $crate::Graph, T: $crate::Real> Default for $name<N, T> {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}
use zeroed;
