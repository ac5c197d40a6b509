//! The layers that lead back up to a picture or a signal, and the U-Net that is made of them.

#[path = "../support/fixture.rs"]
mod fixture;
mod layers;
#[path = "../support/numbers.rs"]
mod support;
mod unet;

const PYTORCH: &[u8] = include_bytes!("../fixtures/decoders.safetensors");
