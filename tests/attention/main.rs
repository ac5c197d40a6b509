//! Dense layers on sequences, products of data, positions, attention and the transformer layer.

#[path = "../support/fixture.rs"]
mod fixture;
#[path = "../support/numbers.rs"]
mod support;

mod layers;
mod streams;
mod training;

const PYTORCH: &[u8] = include_bytes!("../fixtures/attention.safetensors");
