//! Measuring numbers, to tell whether a step is safe.

use crate::Real;
use crate::kernel::{Plan, Vector, kernel, spans};

kernel!(pub fn add_squares(plan: (), values: &[T], sum: &mut f64) = squares; tiny if true);

#[inline(always)]
fn squares<V: Vector>(zero: V, _: impl Plan<()>, values: &[V::Real], total: &mut f64) {
    const CHAINS: usize = 4;
    for block in values.chunks(64 * CHAINS * V::LANES) {
        let (groups, mut sums) = (block.chunks_exact(CHAINS * V::LANES), [zero; CHAINS]);
        let rest = groups.remainder();
        for group in groups {
            for (chain, sum) in sums.iter_mut().enumerate() {
                let value = zero.load(&group[chain * V::LANES..][..V::LANES]);
                *sum = value.mul_add(value, *sum);
            }
        }
        spans!(V, rest.len(), |span| sums[0] = zero.read(rest, span).mul_add(zero.read(rest, span), sums[0]));
        let sum = ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum().as_f64();
        // Gradients that need clipping may be too large to square in `f32`.
        *total += if sum.is_finite() { sum } else { block.iter().map(|value| value.as_f64() * value.as_f64()).sum() };
    }
}

kernel! {
    #[cfg(feature = "alloc")]
    /// Gives zero if every number is finite, and else NaN.
    pub fn sum_times_zero(plan: (), values: &[T], sum: &mut T) = times_zero; tiny if values.len() <= crate::kernel::elementwise::TINY
}

#[cfg(feature = "alloc")]
#[inline(always)]
fn times_zero<V: Vector>(zero: V, _: impl Plan<()>, values: &[V::Real], sum: &mut V::Real) {
    const CHAINS: usize = 8;
    let (groups, mut sums) = (values.chunks_exact(CHAINS * V::LANES), [zero.empty_sum(); CHAINS]);
    let rest = groups.remainder();
    for group in groups {
        for chain in 0..CHAINS {
            sums[chain] = zero.load(&group[chain * V::LANES..][..V::LANES]).mul_add(zero, sums[chain]);
        }
    }
    spans!(V, rest.len(), |span| sums[0] = zero.read(rest, span).mul_add(zero, sums[0]));
    for chain in 1..CHAINS {
        sums[0] = sums[0] + sums[chain];
    }
    *sum = sums[0].sum();
}
