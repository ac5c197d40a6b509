//! Compares every layer, loss and optimiser with the desktop, in a program that has no allocator.
#![no_std]
#![no_main]

use cortex_m_semihosting::hprintln;
use firmware::board;

#[path = "../../../../tests/devices/promises.rs"]
mod promises;
#[path = "../../../../tests/devices/tour.rs"]
mod tour;

#[cortex_m_rt::entry]
fn main() -> ! {
    let (name, difference) = tour::largest_difference();
    hprintln!("every layer, loss and optimiser is within {:.1e} of the desktop; furthest: {}", difference, name);
    assert!(difference <= tour::TOLERANCE);

    promises::initial_weights();
    hprintln!("seeds give the promised weights");
    board::finish()
}
