//! Networks, which are types, and the models that hold their numbers.

#[cfg(feature = "alloc")]
pub(crate) mod buffer;
pub(crate) mod declare;
pub(crate) mod diagnose;
mod memory;
mod mlp;
mod model;
mod named;
pub(crate) mod predict;
pub(crate) mod run;
mod summary;
mod tape;

pub use memory::{State, Workspace};
pub use mlp::Mlp;
pub(crate) use model::each_trained;
pub use model::{Init, Model};
pub use named::{LayerView, Named};
pub use summary::Summary;
pub use tape::{Gradients, LossGradient, Output, OutputGradient, Pass, Tape};

use crate::layer::Layer;
use crate::{Real, TensorShape};
use bytemuck::Pod;

/// A stack of layers with a fixed input. [`network!`](crate::network) and [`Mlp`] make them.
///
/// The constants give sizes in `f32`, so that firmware can assert a budget. For `f64`, double them.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Sine: Shape1<1> -> Shape1<1> { Dense<1, 16>, Relu, Dense<16, 16>, Relu, Dense<16, 1> } }
/// const _: () = assert!(Sine::PREDICTION_BYTES <= 256);
/// assert_eq!(Sine::PARAMETER_COUNT, 321);
/// ```
pub trait Network: Layer<Self::Input> + Sized {
    /// The shape that it takes.
    type Input: TensorShape;
    /// The shape that it returns.
    type Output: TensorShape;

    /// Types that are at least as large as a model, a workspace, a tape and a state.
    #[doc(hidden)]
    type Block<T: Real>: Pod + Send + Sync;
    #[doc(hidden)]
    type Arena<T: Real>: Pod + Send + Sync;
    #[doc(hidden)]
    type Record<T: Real>: Pod + Send + Sync;
    #[doc(hidden)]
    type Recall<T: Real>: Pod + Send + Sync;

    /// How many numbers are trained.
    const PARAMETER_COUNT: usize = Self::DESCRIPTION.parameters;
    /// The size of a [`Model`].
    const PARAMETER_BYTES: usize = size_of::<Model<Self>>();
    /// The size of a [`Workspace`], which is all that prediction needs beside the model, its input and its output.
    const PREDICTION_BYTES: usize = size_of::<Workspace<Self>>();
    /// The size of a [`Tape`] and [`Gradients`], which are all that plain gradient descent needs beside the model.
    /// Momentum adds [`Self::PARAMETER_BYTES`], and Adam adds it twice.
    const TRAINING_BYTES: usize = size_of::<Tape<Self>>() + size_of::<Gradients<Self>>();

    /// A model on the heap, with weights drawn from `seed`. It is [`Model::boxed`] in `f32`.
    #[cfg(feature = "alloc")]
    fn init(seed: u64) -> alloc::boxed::Box<Model<Self>> {
        Model::boxed(seed)
    }

    /// A table of the layers and the memory that they need, to print.
    fn summary() -> Summary {
        Summary::of::<Self, f32>()
    }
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
        impl<N: $crate::Network, T: $crate::Real> $name<N, T> {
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

        impl<N: $crate::Network, T: $crate::Real> Default for $name<N, T> {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}
use zeroed;
