//! Dense layers on sequences, products of data, positions, attention and the transformer layer.

#[path = "../support/fixture.rs"]
mod fixture;
#[path = "../support/instruction_sets.rs"]
mod instruction_sets;
#[path = "../support/numbers.rs"]
mod support;

mod kernels;
mod layers;
mod streams;
mod training;

const PYTORCH: &[u8] = include_bytes!("../fixtures/attention.safetensors");
