//! Counts the instructions of whole predictions, and holds wide layers to 4 for each multiply-add.
#![no_std]
#![no_main]

use core::hint::black_box;
use cortex_m::peripheral::{Peripherals, SYST};
use cortex_m_semihosting::hprintln;
use firmware::{agrees, board, built, inputs::sawtooth, networks::*};
use shapewise::prelude::*;

#[cortex_m_rt::entry]
fn main() -> ! {
    let timer = &mut Peripherals::take().expect("this is the only call").SYST;

    // SAFETY: the loop touches only its counter and the flags.
    let known = board::instructions(timer, &mut || unsafe {
        core::arch::asm!("2: subs {0}, #1", "bne 2b", inout(reg) 500_000 => _);
    });
    assert!(known.abs_diff(1_000_000) <= 80, "the timer does not count instructions");

    macro_rules! count {
        ($($network:ident),*) => {[$({
            static MODEL: Model<$network> = include_model!($network, built!(stringify!($network), ".bin"));
            count(timer, &MODEL, include_bytes!(built!(stringify!($network), ".outputs")))
        }),*]};
    }
    let hundredths = count!(WideDense, UnevenDense, WideConv, PaddedConv, PointwiseConv, SignalConv);
    assert!(hundredths.iter().all(|&count| count <= 400));
    board::finish()
}

/// Returns the instructions for each 100 multiply-adds. Printing a float would link in arithmetic of its own.
#[inline(never)]
fn count<N: Network>(timer: &mut SYST, model: &Model<N>, desktop: &[u8]) -> usize {
    let (x, mut y) = (sawtooth(), Tensor::zeros());
    let total = board::instructions(timer, &mut || black_box(model).predict_into(&x, &mut y)) as usize;
    assert!(agrees(y.as_slice(), desktop, 1e-5));
    let (layer, work) = (N::DESCRIPTION.children[0].layer.name, N::DESCRIPTION.multiply_adds);
    let each = (total * 100).div_ceil(work);
    hprintln!("{}: {} instructions, {}.{:02} for each multiply-add", layer, total, each / 100, each % 100);
    each
}
