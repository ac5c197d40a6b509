//! Uses the `alloc` feature without the standard library: safetensors from bytes, and the trainer.
//!
//! Run it with `cargo run --release --example heap --features shapewise/alloc`.
#![no_std]
#![no_main]

extern crate alloc;

use alloc::vec::Vec;
use cortex_m_semihosting::hprintln;
use firmware::{agrees, board, built, networks::Sine};
use shapewise::prelude::*;

#[path = "../../../tests/devices/promises_with_heap.rs"]
mod promises;

#[global_allocator]
static HEAP: embedded_alloc::LlffHeap = embedded_alloc::LlffHeap::empty();

#[cortex_m_rt::entry]
fn main() -> ! {
    let memory = cortex_m::singleton!(: [u8; 32 << 10] = [0; _]).expect("this is the only call");
    // SAFETY: this is the only call, and nothing else uses the memory.
    unsafe { HEAP.init(memory.as_mut_ptr() as usize, memory.len()) };

    let mut model = Model::<Sine>::from_bytes(include_bytes!(built!("Sine.safetensors"))).expect("the file fits");
    let inputs: Vec<_> = (0..7_u8).map(|angle| Tensor1::from([f32::from(angle)])).collect();
    let outputs: Vec<_> = inputs.iter().map(|x| model.predict(x)[0]).collect();
    assert!(agrees(&outputs, include_bytes!(built!("Sine.outputs")), 1e-5));

    let raised: Vec<_> = inputs.iter().zip(outputs).map(|(&x, y)| (x, Tensor1::from([y + 1.0]))).collect();
    let history = Trainer::new(Mse, Adam::new(3e-3)).batch(4).epochs(50).fit(&mut model, &raised).expect("it trains");
    let (first, last) = (history.epochs[0].loss, history.epochs[49].loss);
    hprintln!("loaded safetensors; the trainer took the loss from {:.4} to {:.4}", first, last);
    assert!(last < first / 10.0);
    assert!(Model::from_bytes(&model.to_bytes().expect("it is finite")).expect("it loads") == model);

    promises::split_order();
    promises::epoch_order();
    hprintln!("seeds give the promised shuffles");
    board::finish()
}
