//! Losses, optimisers and the trainer.

mod binary;
mod combined;
mod cross_entropy;
mod custom;
mod gradient;
mod loss;
pub mod optimizer;
mod regression;
mod rms_prop;
mod rules;

pub use binary::BinaryCrossEntropy;
pub use combined::Scaled;
pub use cross_entropy::{CrossEntropy, CrossEntropyWith, Weighted};
pub use loss::{Loss, Prediction, Takes};
pub use optimizer::{Adam, AdamW, Optimizer, RmsProp, Sgd};
pub use regression::{Huber, Mae, Mse};

#[cfg(feature = "alloc")]
mod batch;
#[cfg(feature = "alloc")]
mod check;
#[cfg(feature = "alloc")]
mod checkpoint;
#[cfg(feature = "alloc")]
mod evaluate;
#[cfg(feature = "alloc")]
mod findings;
#[cfg(feature = "alloc")]
mod fit;
#[cfg(feature = "alloc")]
mod freeze;
#[cfg(feature = "alloc")]
mod history;
#[cfg(feature = "alloc")]
mod metrics;
#[cfg(feature = "alloc")]
mod sparse;
#[cfg(feature = "alloc")]
mod trainer;

#[cfg(feature = "alloc")]
pub use {
    check::{check_gradients, check_loss_gradients},
    evaluate::{Confusion, Evaluation},
    fit::Fit,
    freeze::{AnyNetwork, Trains},
    history::{Epoch, History},
    trainer::Trainer,
};
