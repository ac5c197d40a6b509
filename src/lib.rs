//! Compile-time typed tensors and neural networks.
#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod error;
#[cfg(feature = "std")]
mod file;
#[cfg(feature = "alloc")]
mod progress;
mod real;
#[cfg(feature = "alloc")]
mod threads;

// Each of these imports only from those above it.
mod shape;

mod kernel;

mod tensor;

pub mod layer;

mod network;

mod weights;

#[cfg(feature = "alloc")]
mod data;

mod train;

#[cfg(feature = "image")]
mod classifier;

#[cfg(any(feature = "image", feature = "plot"))]
mod plot;

#[cfg(feature = "onnx")]
pub mod onnx;

#[cfg(feature = "image")]
pub use classifier::{Classifier, Guess};
#[cfg(feature = "alloc")]
pub use data::*;
pub use error::Error;
pub use kernel::InstructionSet;
pub use layer::all::*;
pub use nalgebra;
pub use network::{
    Gradients, Init, LayerView, LossGradient, Mlp, Model, Named, Network, Output, OutputGradient, Pass, State, Summary,
    Tape, Workspace,
};
pub use rand;
pub use real::Real;
pub use shape::{Dims, Shape, Shape1, Shape2, Shape3, Shape4, TensorShape};
pub use tensor::*;
pub use train::*;
#[cfg(feature = "alloc")]
pub use weights::{Skipped, Weights};

/// What most programs need: `use shapewise::prelude::*;`
pub mod prelude {
    #[cfg(feature = "image")]
    pub use crate::Classifier;
    pub use crate::layer::all::*;
    pub use crate::{Adam, AdamW, BinaryCrossEntropy, CrossEntropy, Huber, Loss, Mae, Mse, Sgd};
    pub use crate::{Gradients, Init, Mlp, Model, Network, State, Tape, Workspace, include_model, network};
    pub use crate::{
        Real, ReshapeAny, Shape, Shape1, Shape2, Shape3, Shape4, Tensor, Tensor1, Tensor2, Tensor3, Tensor4,
        TensorShape,
    };
    #[cfg(feature = "alloc")]
    pub use crate::{Trainer, Weights, data::prelude::*};
}

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use crate::layer::chain::{Chain, Empty};
    pub use crate::network::declare::{Append, Prefix};
    pub use crate::network::diagnose::{Message, NotALayer, Pick, Probe, Rank, require, require_output};
    pub use crate::network::run::{arena_len, block_len, memory, record_len};
}
