//! Models as bytes: safetensors for desktops and PyTorch, and raw parameters for devices.

pub(crate) mod raw;

#[cfg(feature = "alloc")]
mod format;
#[cfg(feature = "alloc")]
mod tensors;
#[cfg(feature = "alloc")]
pub(crate) mod transfer;

#[cfg(feature = "alloc")]
pub use {tensors::Weights, transfer::Skipped};
