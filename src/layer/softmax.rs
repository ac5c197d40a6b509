//! Softmax and its logarithm, over the channels of each position.

use super::options::{LayerOption, Options};
use super::{Backward, Forward, Kind, Layer, Name, Reads};
use crate::kernel::math::exp;
use crate::kernel::rows::{Channels, sum_row};
use crate::kernel::{Fixed, Plan, Vector, kernel, spans};
use crate::{Real, Shape};

/// Turns scores into probabilities, PyTorch's `nn.Softmax(dim=1)`.
///
/// ```text
/// y  = eˣ / Σ eˣ
/// dx = y (dy - Σ y dy)     raising one score takes from all the others
/// ```
///
/// [`CrossEntropy`](crate::CrossEntropy) works from the scores when a network ends in this layer.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Odds: Shape1<2> -> Shape1<2> { Softmax } }
/// assert_eq!(Model::<Odds>::new(0).predict(&Tensor1::from([100.0, 100.0])).as_slice(), [0.5, 0.5]);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Softmax;

/// The logarithm of [`Softmax`], PyTorch's `nn.LogSoftmax(dim=1)`.
///
/// ```text
/// y  = x - ln Σ eˣ
/// dx = dy - eʸ Σ dy
/// ```
///
/// ```
/// # use shapewise::prelude::*;
/// network! { struct Net: Shape1<8> -> Shape1<3> { Dense<8, 3>, LogSoftmax } }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct LogSoftmax;

// Without `x`, a forward pass works in place.
kernel!(fn softmax(plan: usize, x: Option<&[T]>, y: &mut [T]) = probabilities);
kernel!(fn softmax_backward(plan: usize, y: &[T], dy: &[T], dx: &mut [T]) = probability_slopes);
kernel!(pub(crate) fn log_softmax(plan: usize, x: Option<&[T]>, y: &mut [T]) = logarithms);
kernel!(fn log_softmax_backward(plan: usize, y: &[T], dy: &[T], dx: &mut [T]) = logarithm_slopes);

/// Taking the largest score from all of them changes no result, and keeps `exp` from overflowing.
#[inline(always)]
fn largest<V: Vector>(zero: V, row: &[V::Real]) -> V {
    let mut best = zero.splat(row[0]);
    spans!(V, row.len(), |span| best = best.at_least(zero.read(row, span).padded_with(span, best)));
    let mut largest = row[0];
    for &lane in &best.lanes()[..row.len().min(V::LANES)] {
        largest = if lane > largest { lane } else { largest };
    }
    zero.splat(largest)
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

macro_rules! over_channels {
    ($layer:ident, is_log $is_log:literal: $forward:ident, $backward:ident) => {
        impl LayerOption for $layer {
            const OPTIONS: Options = Options::mistaken(stringify!($layer));
        }

        impl<In: Shape> Layer<In> for $layer {
            type Out = In;
            const NAME: Name = Name::new(stringify!($layer), &[]);
            const READS: Reads = Reads::Output;
            const KIND: Kind = Kind::Softmax { is_log: $is_log, width: In::DIMS.channels() };

            #[inline(always)]
            fn forward<T: Real>(pass: Forward<T>) {
                $forward(Fixed::<Channels<In>>::PLAN, pass.input(), pass.y);
            }

            #[inline(always)]
            fn backward<T: Real>(Backward { y, dy, dx, .. }: Backward<T>) {
                if let Some(dx) = dx {
                    $backward(Fixed::<Channels<In>>::PLAN, y, dy, dx);
                }
            }
        }
    };
}
over_channels!(Softmax, is_log false: softmax, softmax_backward);
over_channels!(LogSoftmax, is_log true: log_softmax, log_softmax_backward);
