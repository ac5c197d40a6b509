//! Models as bytes: safetensors for desktops and PyTorch, and raw parameters for devices.

pub(crate) mod raw;

#[cfg(feature = "alloc")]
mod checksum;
#[cfg(feature = "alloc")]
mod format;
#[cfg(feature = "alloc")]
mod layers;
#[cfg(feature = "alloc")]
mod source;
#[cfg(feature = "alloc")]
mod tensors;
#[cfg(feature = "alloc")]
pub(crate) mod transfer;
#[cfg(feature = "alloc")]
mod weight_norm;
#[cfg(feature = "alloc")]
mod wrappers;

#[cfg(feature = "alloc")]
pub use {tensors::Weights, transfer::Skipped};
