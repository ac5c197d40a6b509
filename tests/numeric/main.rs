//! The arithmetic against independent references: finite differences, PyTorch, naive loops and exact sums.
//!
//! Run it with `--release` too, where small layers compile kernels of their own.

mod bounds;
mod checkers;
mod fixture;
mod layers;
mod naive;
mod pooled;
mod rates;
mod sequences;
mod steps;
#[path = "../support/numbers.rs"]
mod support;
mod tensors;
