//! Zeroing numbers at random.

use crate::Real;
use crate::kernel::{Plan, Vector, kernel};

kernel!(pub fn drop_out(plan: usize, seed: u64, from: &[T], to: &mut [T]) = masked);

/// Each number's fate is a hash of its place and the seed, so the loop has no chain and the compiler vectorises it.
#[inline(always)]
fn masked<V: Vector>(_: V, percent: impl Plan<usize>, seed: u64, from: &[V::Real], to: &mut [V::Real]) {
    let (threshold, scale) =
        (percent.get() as u32 * (u32::MAX / 100), V::Real::count(100) / V::Real::count(100 - percent.get()));
    for (place, (to, &from)) in to.iter_mut().zip(from).enumerate() {
        let mut hash = (place as u32).wrapping_add(seed as u32).wrapping_mul(0x9e37_79b1);
        hash = (hash ^ hash >> 16 ^ (seed >> 32) as u32).wrapping_mul(0x85eb_ca6b);
        hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
        *to = from * if hash < threshold { V::Real::ZERO } else { scale };
    }
}
