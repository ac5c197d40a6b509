#[path = "../support/fixture.rs"]
mod fixture;
#[path = "../support/numbers.rs"]
mod support;

const PYTORCH: &[u8] = include_bytes!("../fixtures/decoders.safetensors");
