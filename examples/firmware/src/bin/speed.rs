//! Counts the instructions of whole predictions, and holds wide layers to 4 for each multiply-add, prepared or not.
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
            static PREPARED: Prepared<$network> = include_prepared!($network, built!(stringify!($network), ".bin"));
            let desktop = include_bytes!(built!(stringify!($network), ".outputs"));
            [
                count::<$network>(timer, "", &|x, y| black_box(&MODEL).predict_into(x, y), desktop),
                count::<$network>(timer, ", prepared", &|x, y| black_box(&PREPARED).predict_into(x, y), desktop),
            ]
        }),*]};
    }
    let hundredths = count!(WideDense, UnevenDense, WideConv, PaddedConv, PointwiseConv, SignalConv, NormedConv);
    assert!(hundredths.as_flattened().iter().all(|&count| count <= 400));
    board::finish()
}

type Predict<'a, N> = &'a dyn Fn(&Tensor<<N as Network>::Input>, &mut Tensor<<N as Network>::Output>);

/// Returns the instructions for each 100 multiply-adds. Printing a float would link in arithmetic of its own.
#[inline(never)]
fn count<N: Network>(timer: &mut SYST, way: &str, predict: Predict<N>, desktop: &[u8]) -> usize {
    let (x, mut y) = (sawtooth(), Tensor::zeros());
    let total = board::instructions(timer, &mut || predict(&x, &mut y)) as usize;
    assert!(agrees(y.as_slice(), desktop, 1e-5));
    let (layer, work) = (N::DESCRIPTION.children[0].layer.name, N::DESCRIPTION.multiply_adds);
    let each = (total * 100).div_ceil(work);
    hprintln!("{}{}: {} instructions, {}.{:02} for each multiply-add", layer, way, total, each / 100, each % 100);
    each
}
