//! Norms, softmax along an axis, and functions of each number.

mod extremes;
#[path = "../support/fixture.rs"]
mod fixture;
#[path = "../support/instruction_sets.rs"]
mod instruction_sets;
mod kernels;
mod layers;
mod losses;
#[path = "../support/numbers.rs"]
mod support;

const PYTORCH: &[u8] = include_bytes!("../fixtures/functions.safetensors");
