//! Predicts with a million parameters, which could never be copied to the device's RAM.
#![no_std]
#![no_main]
#![forbid(long_running_const_eval)]

use firmware::networks::Million;
use firmware::{agrees, board, built, inputs::sawtooth};
use shapewise::prelude::*;

static MODEL: Model<Million> = include_model!(Million, built!("Million.bin"));

#[cortex_m_rt::entry]
fn main() -> ! {
    assert!(agrees(MODEL.predict(&sawtooth()).as_slice(), include_bytes!(built!("Million.outputs")), 1e-5));
    board::check_budget("Million, RAM with its input and output", board::ram_bytes(), 16 << 10);
    board::finish()
}
