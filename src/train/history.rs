//! What training measured, epoch by epoch.

use alloc::vec::Vec;
use core::fmt;

/// What one epoch measured. It prints as one line.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Epoch {
    /// Its number, from 1. A trainer counts on through all its calls of `fit`.
    pub number: usize,
    /// The mean loss of the training samples, each as its batch saw it.
    pub loss: f64,
    /// Their accuracy from 0 to 1, if the loss is for classes.
    pub accuracy: Option<f64>,
    /// The loss on the validation set at the epoch's end, if there is one.
    pub validation_loss: Option<f64>,
    /// The accuracy on it.
    pub validation_accuracy: Option<f64>,
}

impl fmt::Display for Epoch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "epoch {}: loss {:.4}", self.number, self.loss)?;
        self.accuracy.map_or(Ok(()), |share| write!(f, ", accuracy {:.1}%", 100.0 * share))?;
        self.validation_loss.map_or(Ok(()), |loss| write!(f, "; validation loss {loss:.4}"))?;
        self.validation_accuracy.map_or(Ok(()), |share| write!(f, ", accuracy {:.1}%", 100.0 * share))
    }
}

/// The epochs of one call of [`Trainer::fit`](crate::Trainer::fit).
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct History {
    /// Each epoch that ran.
    pub epochs: Vec<Epoch>,
    /// The number of the epoch whose weights [early stopping](crate::Fit::stop_early) left in the model.
    pub restored: Option<usize>,
}
