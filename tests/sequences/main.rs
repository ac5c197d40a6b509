//! Recurrent layers over whole sequences, and convolutions over the frames of a stream.

#[path = "../support/fixture.rs"]
mod fixture;
mod streams;
#[path = "../support/numbers.rs"]
mod support;
mod whole;

const PYTORCH: &[u8] = include_bytes!("../fixtures/sequences.safetensors");
