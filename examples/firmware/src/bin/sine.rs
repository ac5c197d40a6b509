//! Only predicts with a 1-16-16-1 network, and holds the whole program to its budgets of flash and RAM.
#![no_std]
#![no_main]

use firmware::networks::Sine;
use firmware::{agrees, board, built};
use shapewise::prelude::*;

static MODEL: Model<Sine> = include_model!(Sine, built!("Sine.bin"));

#[cortex_m_rt::entry]
fn main() -> ! {
    for (angle, desktop) in (0_u8..).zip(include_bytes!(built!("Sine.outputs")).chunks(4)) {
        // Without `black_box` the compiler may work out the answers itself.
        let x = core::hint::black_box(Tensor1::from([f32::from(angle)]));
        assert!(agrees(MODEL.predict(&x).as_slice(), desktop, 1e-5));
    }
    board::check_budget("Sine, flash", board::flash_bytes(), 8 << 10);
    board::check_budget("Sine, RAM", board::ram_bytes(), 1 << 10);
    board::finish()
}
