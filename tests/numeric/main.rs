//! The arithmetic against independent references: finite differences, PyTorch, naive loops and exact sums.

mod bounds;
mod checkers;
#[path = "../support/fixture.rs"]
mod fixture;
mod layers;
mod long_sums;
mod naive;
mod pooled;
mod probes;
mod rates;
#[path = "../support/naive.rs"]
mod reference;
mod sequences;
mod steps;
#[path = "../support/numbers.rs"]
mod support;
mod tensors;

const PYTORCH: &[u8] = include_bytes!("../fixtures/numeric.safetensors");
