//! What `check.py` runs in the browser beside the page. A failed assertion traps.

#[path = "../../../tests/devices/promises.rs"]
mod promises;
#[path = "../../../tests/devices/promises_with_heap.rs"]
mod promises_with_heap;
#[path = "../../../tests/devices/tour.rs"]
mod tour;

use shapewise::prelude::*;

/// The gradient of a million samples must not drift. Of the builds with a heap, only this one can lack SIMD.
fn long_sum() {
    network! { struct Net: Shape1<2> -> Shape1<2> { Dense<2, 2, NoBias> } }
    let (mut model, x) = (Model::<Net>::new(1), vec![Tensor1::filled(0.7); 1 << 20]);
    model.update_parameters(|weight| *weight = 0.0);
    Trainer::new(Mse, Sgd::new(1.0)).step(&mut model, &x, &x).unwrap();
    model.visit_parameters(|weight| assert!((weight / (0.7 * 0.7) - 1.0).abs() < 1e-5));
}

/// Checks what seeds promise, and every layer, loss and optimiser. Returns the largest difference from the desktop.
#[unsafe(no_mangle)]
pub extern "C" fn check() -> f32 {
    promises::initial_weights();
    promises_with_heap::split_order();
    promises_with_heap::epoch_order();
    long_sum();
    let (_, difference) = tour::largest_difference();
    assert!(difference <= tour::TOLERANCE);
    difference
}
