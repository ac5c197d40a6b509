//! Data sets: what a [`Trainer`](crate::Trainer) learns from.

mod augment;
mod dataset;
mod sequences;

pub use augment::Augment;
pub(crate) use dataset::shuffle;
pub use dataset::{Dataset, Subset, split};
pub use sequences::Sequences;

pub(crate) mod prelude {
    pub use super::{Augment, Dataset, Sequences, split};
}
