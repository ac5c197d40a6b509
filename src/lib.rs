//! Typed tensors and neural networks whose shapes are checked while compiling.
//!
//! ```
//! use shapewise::prelude::*;
//!
//! network! { struct Xor: Shape1<2> -> Shape1<2> { Dense<2, 8>, Tanh, Dense<8, 2>, Softmax } }
//!
//! let inputs = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]].map(Tensor1::from);
//! let mut model = Xor::init(1);
//! Trainer::new(CrossEntropy, Adam::new(0.05)).epochs(200).fit(&mut model, &(inputs, [0, 1, 1, 0]))?;
//! assert_eq!(model.predict(&inputs[1]).argmax(), 1);
//! # Ok::<(), shapewise::Error>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Declare a network | [`network!`], [`Mlp`], and layers such as [`Dense`], [`Conv`] and [`Lstm`] |
//! | Predict, stream, save and load | [`Model`], and [`Prepared`] to predict faster |
//! | Train | `Trainer`, or [`Tape`] for a loop of your own with no heap, and `BatchTape` for one on batches |
//! | Compute with numbers | [`Tensor`] |
//! | Write a layer or a loss | [`layer::typed::TypedLayer`], [`layer::Layer`], [`Loss`] |
//!
//! The README lists the features, and the line of `Cargo.toml` that makes a debug build fast.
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

mod plan;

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
mod import;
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
#[cfg(feature = "alloc")]
pub use network::{BatchGradient, BatchOutput, BatchOutputGradient, BatchPass, BatchTape};
pub use network::{
    Gradients, Graph, Init, LayerView, LossGradient, Mlp, Model, Named, Network, Output, OutputGradient, Pass,
    Prepared, State, Summary, Tape, Workspace,
};
#[cfg(feature = "image")]
pub use plot::save_sheet;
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
    pub use crate::{Adam, AdamW, BinaryCrossEntropy, CrossEntropy, Huber, Loss, Mae, Mse, RmsProp, Scaled, Sgd};
    #[cfg(feature = "alloc")]
    pub use crate::{BatchTape, Trainer, Weights, data::prelude::*};
    pub use crate::{
        Gradients, Graph, Init, Mlp, Model, Network, Prepared, State, Tape, Workspace, include_model, include_prepared,
        network,
    };
    pub use crate::{
        Real, ReshapeAny, Shape, Shape1, Shape2, Shape3, Shape4, Tensor, Tensor1, Tensor2, Tensor3, Tensor4,
        TensorShape, Token, Tokens,
    };
}

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use crate::layer::kind::Kind;
    pub use crate::layer::text::{Message, Piece};
    pub use crate::layer::visit::{BlockOutput, ChildAt, HasChild, Nth, Position, Sparse, Visitor};
    pub use crate::network::Sizes;
    pub use crate::network::declare::{Found, NotALayer, Pick, Prefix, Probe, Rank, require_layer};
    pub use crate::network::named::{Applies, Member};
    pub use crate::plan::{ALL_LAYERS, Plan, Planned, frames::frame_error, graph::nodes_of};
    pub use crate::tensor::tokens::TokenShape;
    #[cfg(feature = "alloc")]
    pub use alloc::boxed::Box;
    pub use shapewise_macros::network;
}

#[doc(hidden)]
pub use {kernel::internals as __kernel, plan::internals as __plan};

/// Compiles and runs the examples of the manual.
#[cfg(all(doctest, feature = "image", feature = "plot"))]
mod manual {
    macro_rules! pages {
        ($($(#[$condition:meta])* $name:ident: $path:literal,)*) => {$(
            $(#[$condition])*
            #[doc = include_str!($path)]
            struct $name;
        )*};
    }
    pages! {
        Readme: "../README.md",
        Attention: "../docs/attention.md",
        Files: "../docs/files.md",
        Firmware: "../docs/firmware.md",
        Graphs: "../docs/graphs.md",
        Layers: "../docs/layers.md",
        #[cfg(feature = "onnx")]
        Onnx: "../docs/onnx.md",
        Pictures: "../docs/pictures.md",
        Prediction: "../docs/prediction.md",
        Pytorch: "../docs/pytorch.md",
        Sequences: "../docs/sequences.md",
        Shapes: "../docs/shapes.md",
        Training: "../docs/training.md",
    }
}
