//! Repeating numbers along an axis, and the sum that is its backward pass.

use crate::Real;
use crate::kernel::reduce::rows::{add_rows, sum_row};
use crate::kernel::{Plan, Varying, Vector, kernel, spans};

/// An axis of a batch that is seen as `[outer][size][inner]`.
#[derive(Clone, Copy)]
pub struct Axis {
    pub size: usize,
    pub inner: usize,
}

kernel! {
    /// Repeats `[outer][inner]` along the axis.
    pub fn repeat(plan: Axis, from: &[T], to: &mut [T]) = repeated
}

#[inline(always)]
fn repeated<V: Vector>(zero: V, plan: impl Plan<Axis>, from: &[V::Real], to: &mut [V::Real]) {
    let Axis { size, inner } = plan.get();
    for (from, to) in from.chunks_exact(inner).zip(to.chunks_exact_mut(size * inner)) {
        if inner == 1 {
            spans!(V, size, |span| zero.splat(from[0]).write(to, span));
        } else {
            for to in to.chunks_exact_mut(inner) {
                spans!(V, inner, |span| zero.read(from, span).write(to, span));
            }
        }
    }
}

/// Sums along the axis, which leaves `[outer][inner]`.
pub fn sum_along<T: Real>(Axis { size, inner }: Axis, from: &[T], to: &mut [T]) {
    if inner == 1 {
        return sum_each_row(Varying(size), from, to);
    }
    bytemuck::fill_zeroes(to);
    for (from, to) in from.chunks_exact(size * inner).zip(to.chunks_exact_mut(inner)) {
        add_rows(Varying(inner), from, to);
    }
}

kernel!(fn sum_each_row(plan: usize, rows: &[T], sums: &mut [T]) = row_sums);

#[inline(always)]
fn row_sums<V: Vector>(zero: V, plan: impl Plan<usize>, rows: &[V::Real], sums: &mut [V::Real]) {
    for (row, sum) in rows.chunks_exact(plan.get()).zip(sums) {
        *sum = sum_row!(zero, row.len(), |span| zero.read(row, span));
    }
}
