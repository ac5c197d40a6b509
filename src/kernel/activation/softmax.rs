//! Softmax and its logarithm along rows. [`Softmax`](crate::Softmax) has the formulas.

use crate::Real;
use crate::kernel::reduce::rows::sum_row;
use crate::kernel::simd::math::exp;
use crate::kernel::{Plan, Vector, kernel, spans};

// Without `x`, a forward pass works in place.
kernel!(pub fn softmax(plan: usize, x: Option<&[T]>, y: &mut [T]) = probabilities);
kernel!(pub fn softmax_backward(plan: usize, y: &[T], dy: &[T], dx: &mut [T]) = probability_slopes);
kernel!(pub fn log_softmax(plan: usize, x: Option<&[T]>, y: &mut [T]) = logarithms);
kernel!(pub fn log_softmax_backward(plan: usize, y: &[T], dy: &[T], dx: &mut [T]) = logarithm_slopes);

/// Taking the largest score from all of them changes no result, and keeps `exp` from overflowing.
#[inline(always)]
fn largest<V: Vector>(zero: V, row: &[V::Real]) -> V {
    let mut best = zero.splat(row[0]);
    spans!(V, row.len(), |span| best = best.at_least(zero.read(row, span).padded_with(span, best)));
    // Each round meets lanes that are half a vector apart, and leaves every lane with the largest of twice as many.
    for _ in 0..V::LANES.ilog2() {
        let (low, high) = best.interleave(best);
        best = low.at_least(high);
    }
    best
}

#[inline(always)]
fn probabilities<V: Vector>(zero: V, plan: impl Plan<usize>, x: Option<&[V::Real]>, y: &mut [V::Real]) {
    let width = plan.get();
    for (row, y) in y.chunks_exact_mut(width).enumerate() {
        let x = x.map(|x| &x[row * width..][..width]);
        let top = largest(zero, x.unwrap_or(y));
        let sum = sum_row!(zero, width, |span| {
            let power = exp(zero.read(x.unwrap_or(y), span) - top);
            power.write(y, span);
            power
        });
        let share = zero.splat(V::Real::ONE / sum);
        spans!(V, width, |span| (zero.read(y, span) * share).write(y, span));
    }
}

#[inline(always)]
fn probability_slopes<V: Vector>(zero: V, plan: impl Plan<usize>, y: &[V::Real], dy: &[V::Real], dx: &mut [V::Real]) {
    let width = plan.get();
    for ((y, dy), dx) in y.chunks_exact(width).zip(dy.chunks_exact(width)).zip(dx.chunks_exact_mut(width)) {
        let mean = sum_row!(zero, width, |span| zero.read(y, span) * zero.read(dy, span));
        spans!(V, width, |span| (zero.read(y, span) * (zero.read(dy, span) - zero.splat(mean))).write(dx, span));
    }
}

#[inline(always)]
fn logarithms<V: Vector>(zero: V, plan: impl Plan<usize>, x: Option<&[V::Real]>, y: &mut [V::Real]) {
    let width = plan.get();
    for (row, y) in y.chunks_exact_mut(width).enumerate() {
        let x = x.map(|x| &x[row * width..][..width]);
        let top = largest(zero, x.unwrap_or(y));
        let logarithm = zero.splat(nalgebra::ComplexField::ln(sum_row!(zero, width, |span| exp(zero
            .read(x.unwrap_or(y), span)
            - top))));
        spans!(V, width, |span| (zero.read(x.unwrap_or(y), span) - top - logarithm).write(y, span));
    }
}

#[inline(always)]
fn logarithm_slopes<V: Vector>(zero: V, plan: impl Plan<usize>, y: &[V::Real], dy: &[V::Real], dx: &mut [V::Real]) {
    let width = plan.get();
    for ((y, dy), dx) in y.chunks_exact(width).zip(dy.chunks_exact(width)).zip(dx.chunks_exact_mut(width)) {
        let total = zero.splat(sum_row!(zero, width, |span| zero.read(dy, span)));
        spans!(V, width, |span| (zero.read(dy, span) - exp(zero.read(y, span)) * total).write(dx, span));
    }
}

kernel!(pub fn exponentiate(plan: usize, factor: T, values: &mut [T]) = scaled_powers);

#[inline(always)]
fn scaled_powers<V: Vector>(zero: V, plan: impl Plan<usize>, factor: V::Real, values: &mut [V::Real]) {
    spans!(V, plan.get(), |span| (exp(zero.read(values, span)) * zero.splat(factor)).write(values, span));
}
