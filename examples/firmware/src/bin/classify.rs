//! Only predicts with `CatOrDog`, and holds the whole program to its budgets of flash and RAM.
#![no_std]
#![no_main]

use firmware::inputs::{Sample, capture};
use firmware::networks::CatOrDog;
use firmware::{agrees, board, built};
use shapewise::prelude::*;

static MODEL: Model<CatOrDog> = include_model!(CatOrDog, built!("CatOrDog.bin"));
static SAMPLES: &[Sample] = include_bytes!(built!("known.pictures")).as_chunks().0;

const _: () = assert!(CatOrDog::PREDICTION_BYTES <= 5 << 10);

#[cortex_m_rt::entry]
fn main() -> ! {
    let mut picture = Tensor3::zeros();
    for (sample, desktop) in SAMPLES.iter().zip(include_bytes!(built!("CatOrDog.outputs")).chunks(8)) {
        capture(sample, &mut picture);
        assert!(agrees(MODEL.predict(&picture).as_slice(), desktop, 1e-5));
    }
    board::check_budget("CatOrDog, flash beside the pictures", board::flash_bytes() - size_of_val(SAMPLES), 32 << 10);
    board::check_budget("CatOrDog, RAM beside the input", board::ram_bytes() - size_of_val(&picture), 5 << 10);
    board::finish()
}
