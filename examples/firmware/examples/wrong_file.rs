//! Does not build, because the file is for another network. Try `cargo build --release --example wrong_file`.
#![no_std]
#![no_main]

use firmware::{board, built, networks::CatOrDog};
use shapewise::prelude::*;

static MODEL: Model<CatOrDog> = include_model!(CatOrDog, built!("Sine.bin"));

#[cortex_m_rt::entry]
fn main() -> ! {
    core::hint::black_box(&MODEL);
    board::finish()
}
