//! Data sets: what a [`Trainer`](crate::Trainer) learns from.

mod augment;
mod dataset;
#[cfg(feature = "image")]
mod decode;
#[cfg(feature = "image")]
mod folder;
#[cfg(feature = "std")]
mod idx;
#[cfg(feature = "image")]
mod jpeg;
#[cfg(feature = "image")]
mod listing;
#[cfg(feature = "std")]
mod pixels;
#[cfg(feature = "image")]
mod preprocessing;
#[cfg(feature = "image")]
mod resize;
mod sequences;
mod stepwise;
#[cfg(feature = "image")]
mod tiff_tags;
#[cfg(feature = "image")]
mod unusual_tiff;

pub use augment::Augment;
pub(crate) use dataset::shuffle;
pub use dataset::{Dataset, Subset, split};
#[cfg(feature = "image")]
pub(crate) use folder::check_classes;
#[cfg(feature = "std")]
pub use idx::Idx;
pub use sequences::Sequences;
pub use stepwise::{SequenceDataset, Stepwise};
#[cfg(feature = "image")]
pub use {
    folder::ImageFolder,
    preprocessing::{PictureShape, Preprocessing, open_image},
};

pub(crate) mod prelude {
    #[cfg(feature = "std")]
    pub use super::Idx;
    pub use super::{Augment, Dataset, SequenceDataset, Sequences, Stepwise, split};
    #[cfg(feature = "image")]
    pub use super::{ImageFolder, Preprocessing, open_image};
}
