//! Softmax down the columns of a matrix of scores.

use crate::Real;
use crate::kernel::Vector;
use crate::kernel::reduce::sum::Sum;
use crate::kernel::simd::math::exp;

/// A row of `width` scores for each key. The width is a multiple of every vector's.
pub struct Scores<'a, T> {
    pub numbers: &'a mut [T],
    pub width: usize,
}

/// Hides a key from the queries before it, and from those that are `window` or more steps after it.
#[derive(Clone, Copy)]
pub struct Mask {
    pub window: usize,
    /// How many steps the first column's query is after the first row's key.
    pub lead: usize,
}

impl<T: Real> Scores<'_, T> {
    /// Replaces each column with the softmax of its multiple.
    #[inline(always)]
    pub fn softmax<V: Vector<Real = T>>(&mut self, zero: V, scale: V, mask: Option<Mask>) {
        let (keys, hidden) = (self.numbers.len() / self.width, zero.constant(f64::NEG_INFINITY));
        for column in (0..self.width).step_by(V::LANES) {
            let lanes = column..column + V::LANES;
            if let Some(Mask { window, lead }) = mask {
                let (mut age, window) = (zero, zero.splat(T::count(window)));
                for lane in 0..V::LANES {
                    age.lanes_mut()[lane] = T::from(lane as u8);
                }
                age = age + zero.splat(T::count(lead + column));
                for row in self.numbers.chunks_exact_mut(self.width) {
                    let scores = V::select(age.less(window), zero.load(&row[lanes.clone()]), hidden);
                    V::select(age.less(zero), hidden, scores).store(&mut row[lanes.clone()]);
                    age = age - zero.constant(1.0);
                }
            }

            // Taking the largest score from all of them changes no result, and keeps `exp` from overflowing.
            let (mut largest, mut sum) = (hidden, Sum::new(zero, keys));
            for row in self.numbers.chunks_exact(self.width) {
                largest = largest.at_least(zero.load(&row[lanes.clone()]));
            }
            for row in self.numbers.chunks_exact_mut(self.width) {
                let power = exp((zero.load(&row[lanes.clone()]) - largest) * scale);
                power.store(&mut row[lanes.clone()]);
                sum.add(power);
            }
            let share = zero.constant(1.0) / sum.total();
            for row in self.numbers.chunks_exact_mut(self.width) {
                (zero.load(&row[lanes.clone()]) * share).store(&mut row[lanes.clone()]);
            }
        }
    }

    /// Replaces the weights `P` with the gradient of their scores, `scale P (dP - Σ P dP)`.
    #[inline(always)]
    pub fn softmax_backward<V: Vector<Real = T>>(&mut self, zero: V, scale: V, gradient: &[T]) {
        let keys = self.numbers.len() / self.width;
        for column in (0..self.width).step_by(V::LANES) {
            let (lanes, mut sum) = (column..column + V::LANES, Sum::new(zero, keys));
            for (row, slopes) in self.numbers.chunks_exact(self.width).zip(gradient.chunks_exact(self.width)) {
                sum.add(zero.load(&row[lanes.clone()]) * zero.load(&slopes[lanes.clone()]));
            }
            let mean = sum.total();
            for (row, slopes) in self.numbers.chunks_exact_mut(self.width).zip(gradient.chunks_exact(self.width)) {
                let slope = zero.load(&row[lanes.clone()]) * (zero.load(&slopes[lanes.clone()]) - mean);
                (slope * scale).store(&mut row[lanes.clone()]);
            }
        }
    }
}
