//! Turning the bytes that pictures are kept as into a network's input.

use crate::Real;
use crate::kernel::{Plan, Varying, Vector, kernel};

/// Writes `(byte / 255 - mean) / deviation` for each byte.
#[inline]
pub(super) fn widen<T: Real>(bytes: &[u8], mean: f64, deviation: f64, into: &mut [T]) {
    scale_bytes(Varying(()), bytes, T::of(1.0 / (255.0 * deviation)), T::of(-mean / deviation), into);
}

kernel!(fn scale_bytes(plan: (), bytes: &[u8], scale: T, offset: T, into: &mut [T]) = scaled);

/// The compiler vectorises this loop with the instructions that dispatch selected.
#[inline(always)]
fn scaled<V: Vector>(_: V, _: impl Plan<()>, bytes: &[u8], scale: V::Real, offset: V::Real, into: &mut [V::Real]) {
    for (value, &byte) in into.iter_mut().zip(bytes) {
        *value = V::Real::from(byte) * scale + offset;
    }
}
