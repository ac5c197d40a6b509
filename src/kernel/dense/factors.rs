//! The gradient of a dense layer's weights, kept as its two factors.
//!
//! For a few samples, `x` and `dy` are far smaller than `dW = xᵀ dy`. Plain gradient descent keeps them where `dW`
//! would lie. Once the whole gradient is known to be finite, it adds their product to the weights in a single pass.

use super::add_outer_products;
use super::sizes::{Matrix, Sizes};
use crate::Real;
use crate::kernel::HAS_SIMD;

/// The factors of a matrix's gradient for so many samples.
#[derive(Clone, Copy)]
pub struct Factors {
    matrix: Matrix,
    samples: usize,
}

impl Factors {
    /// The factors, if keeping them saves work. Up to 64 samples, the product is summed before it is added.
    #[inline(always)]
    pub const fn of([inputs, outputs]: [usize; 2], samples: usize) -> Option<Self> {
        let weights = inputs * outputs;
        let pays =
            HAS_SIMD && weights >= 2048 && matches!(samples, 1..=64) && 3 * samples * (inputs + outputs) <= weights;
        if pays { Some(Self { matrix: Matrix { inputs, outputs }, samples }) } else { None }
    }

    /// The parts of a gradient that hold `x` and `dy`.
    #[inline(always)]
    pub fn split<T>(self, gradient: &mut [T]) -> [&mut [T]; 2] {
        let (x, rest) = gradient.split_at_mut(self.samples * self.matrix.inputs);
        [x, &mut rest[..self.samples * self.matrix.outputs]]
    }

    #[inline(always)]
    pub fn keep<T: Real>(self, x: &[T], dy: &[T], gradient: &mut [T]) {
        let [kept_x, kept_dy] = self.split(gradient);
        kept_x.copy_from_slice(x);
        kept_dy.copy_from_slice(dy);
    }

    /// `W += factor xᵀ dy`. It leaves the gradient as zeros.
    #[inline(never)]
    pub fn add_to<W: Sizes, T: Real>(self, weights: &mut [T], factor: T, gradient: &mut [T]) {
        let [x, dy] = self.split(gradient);
        dy.iter_mut().for_each(|slope| *slope *= factor);
        add_outer_products::<W, T>(x, dy, weights);
        bytemuck::fill_zeroes(x);
        bytemuck::fill_zeroes(dy);
    }
}
