//! A batch through a matrix whose rows and columns are both far shorter than a vector.
//!
//! The lanes are better spent on samples. With the sizes as constants, the compiler does that with a plain loop.

use super::sizes::Matrix;
use crate::Real;
use crate::kernel::{HAS_SIMD, Plan, Start, Vector, kernel};

/// The most inputs, and the most outputs.
const SIDE: usize = 4;

/// Whether the method suits these sizes. A debug build would not know them as constants.
pub const fn suits(inputs: usize, outputs: usize) -> bool {
    HAS_SIMD && !cfg!(debug_assertions) && inputs <= SIDE && outputs <= SIDE
}

kernel! {
    /// `y = start + x W`, where the rows of `y` lie end to end.
    pub fn multiply(plan: Matrix, x: &[T], weights: &[T], y: &mut [T], start: Start<T>) = by_samples
}

#[inline(always)]
fn by_samples<V: Vector>(
    _: V,
    plan: impl Plan<Matrix>,
    x: &[V::Real],
    weights: &[V::Real],
    y: &mut [V::Real],
    start: Start<V::Real>,
) {
    let Matrix { inputs, outputs } = plan.get();
    let (mut matrix, mut bias) = ([V::Real::ZERO; SIDE * SIDE], [V::Real::ZERO; SIDE]);
    matrix[..inputs * outputs].copy_from_slice(&weights[..inputs * outputs]);
    if let Start::Bias(values @ [_, ..]) = start {
        bias[..outputs].copy_from_slice(&values[..outputs]);
    }
    let adds = matches!(start, Start::Existing);
    for (x, y) in x.chunks_exact(inputs).zip(y.chunks_exact_mut(outputs)) {
        for output in 0..outputs {
            let mut sum = if adds { y[output] } else { bias[output] };
            for input in 0..inputs {
                sum += x[input] * matrix[input * outputs + output];
            }
            y[output] = sum;
        }
    }
}
