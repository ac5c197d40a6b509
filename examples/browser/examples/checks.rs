//! What `check.py` runs in the browser beside the page. A failed assertion traps.

#[path = "../../../tests/devices/promises.rs"]
mod promises;
#[path = "../../../tests/devices/promises_with_heap.rs"]
mod promises_with_heap;
#[path = "../../../tests/devices/tour.rs"]
mod tour;

/// Checks what seeds promise, and every layer, loss and optimiser. Returns the largest difference from the desktop.
#[unsafe(no_mangle)]
pub extern "C" fn check() -> f32 {
    promises::initial_weights();
    promises_with_heap::split_order();
    promises_with_heap::epoch_order();
    let (_, difference) = tour::largest_difference();
    assert!(difference <= tour::TOLERANCE);
    difference
}
