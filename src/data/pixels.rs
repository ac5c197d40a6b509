//! Turning the bytes that pictures are kept as into a network's input.

use crate::Real;
use crate::kernel::{Varying, elementwise::scale_bytes};

/// Writes `(byte / 255 - mean) / deviation` for each byte.
#[inline]
pub(super) fn widen<T: Real>(bytes: &[u8], mean: f64, deviation: f64, into: &mut [T]) {
    scale_bytes(Varying(()), bytes, T::of(1.0 / (255.0 * deviation)), T::of(-mean / deviation), into);
}
