//! The arithmetic that every norm shares, a vector at a time. The norms differ in which numbers they measure together.

pub mod batch;
pub mod columns;
pub mod rows;
pub mod scale;

use crate::kernel::{Span, Vector};

/// The mean of some numbers, and the inverse of their deviation.
#[derive(Clone, Copy)]
struct Normal<V> {
    mean: V,
    inverse: V,
}

impl<V: Vector> Normal<V> {
    /// `z = (x - mean) / √(variance + ε)`
    #[inline(always)]
    fn z(self, x: V) -> V {
        (x - self.mean) * self.inverse
    }

    /// `dx = (dz - mean(dz) - z mean(dz z)) / √(variance + ε)`
    ///
    /// The last two terms are there because each input also moves the mean and the variance.
    #[inline(always)]
    fn dx(self, x: V, dz: V, [mean_dz, mean_dz_z]: [V; 2]) -> V {
        self.z(x).mul_add(-mean_dz_z, dz - mean_dz) * self.inverse
    }
}

/// `numerator / √(variance + ε)`
#[inline(always)]
fn over_deviation<V: Vector>(numerator: V, variance: V, epsilon: V::Real) -> V {
    numerator / (variance + variance.splat(epsilon)).sqrt()
}

/// A tensor that [`NoAffine`](crate::NoAffine) leaves out counts as `absent`.
#[inline(always)]
pub fn read_or<V: Vector>(absent: V, tensor: &[V::Real], span: Span) -> V {
    if tensor.is_empty() { absent } else { absent.read(tensor, span) }
}
