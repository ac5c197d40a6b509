//! The kernels of the norms that measure each row of their input.
//!
//! A row's mean, its variance and its output each wait for the one before. The kernels therefore take a block of rows
//! through one of those steps at a time, so that the processor always has other rows to work on.

use super::{Normal, over_deviation, read_or};
use crate::Real;
use crate::kernel::reduce::rows::is_worth_specialising;
use crate::kernel::reduce::sum::Sum;
use crate::kernel::{Constant, HAS_SIMD, Plan, Span, Vector, kernel, spans};
use core::ops::Range;

/// The rows of a batch.
#[derive(Clone, Copy)]
pub struct Rows {
    pub width: usize,
    /// Whether a row's mean is measured. If not, it counts as zero.
    pub is_centred: bool,
}

/// The plan of rows of `WIDTH` numbers.
pub struct RowsOf<const WIDTH: usize, const IS_CENTRED: bool>;

impl<const WIDTH: usize, const IS_CENTRED: bool> Constant<Rows> for RowsOf<WIDTH, IS_CENTRED> {
    const VALUE: Rows = Rows { width: WIDTH, is_centred: IS_CENTRED };
    const SMALL: bool = is_worth_specialising(WIDTH);
}

/// The most rows of a block. It is a whole number of vectors.
const BLOCK: usize = if HAS_SIMD { 16 } else { 1 };

impl Rows {
    /// How many rows a block has, so that it stays in the cache.
    #[inline(always)]
    pub fn per_block(self) -> usize {
        (2048 / self.width).clamp(1, BLOCK)
    }
}

/// What the backward pass needs of some rows.
#[derive(Clone, Copy)]
pub struct Recorded<'a, T> {
    pub x: &'a [T],
    pub dy: &'a [T],
    /// Each row's mean, and the inverse of its deviation.
    pub statistics: &'a [[T; 2]],
}

kernel! {
    /// Writes `y`, and the statistics of each row unless they are empty.
    pub fn normalise(
        plan: Rows, epsilon: T, weight_bias: [&[T]; 2], x: &[T], y: &mut [T], statistics: &mut [[T; 2]],
    ) = normalised
}

kernel! {
    /// Writes `dx` unless it is empty, and adds to those gradients of the weight and the bias that are not.
    pub fn derive(plan: Rows, weight: &[T], rows: Recorded<T>, dx: &mut [T], gradients: [&mut [T]; 2]) = slopes
}

#[inline(always)]
fn normal<V: Vector>(zero: V, [mean, inverse]: [V::Real; 2]) -> Normal<V> {
    Normal { mean: zero.splat(mean), inverse: zero.splat(inverse) }
}

/// Sums `N` kinds of term along a row. Vectors are first added four by four, so that few additions wait for another.
#[inline(always)]
fn sum_terms<V: Vector, const N: usize>(zero: V, width: usize, terms: impl Fn(Span) -> [V; N]) -> [V::Real; N] {
    let (quad, quads) = (4 * V::LANES, width / (4 * V::LANES));
    let mut sums = [Sum::new(zero, quads); N];
    for index in 0..quads {
        let span = Span { start: index * quad, len: V::LANES };
        let (a, b) = (terms(span), terms(span.shifted(V::LANES)));
        let (c, d) = (terms(span.shifted(2 * V::LANES)), terms(span.shifted(3 * V::LANES)));
        for kind in 0..N {
            sums[kind].add((a[kind] + b[kind]) + (c[kind] + d[kind]));
        }
    }
    spans!(V, width % quad, |span| {
        let terms = terms(span.shifted(quads * quad));
        for kind in 0..N {
            sums[kind].add(terms[kind].padded_with(span, zero));
        }
    });
    let mut totals = [V::Real::ZERO; N];
    for kind in 0..N {
        totals[kind] = sums[kind].total().sum();
    }
    totals
}

/// One row of a batch. Rows are cut by index, because the compiler does not always inline a chain of iterators.
#[inline(always)]
fn row_of<T>(batch: &[T], row: usize, width: usize) -> &[T] {
    &batch[row * width..][..width]
}

/// The means of a block's rows, and the inverses of their deviations.
#[inline(always)]
fn measure<V: Vector>(
    zero: V,
    Rows { width, is_centred }: Rows,
    epsilon: V::Real,
    x: &[V::Real],
    block: Range<usize>,
) -> [[V::Real; BLOCK]; 2] {
    let count = V::Real::count(width);
    let [mut means, mut squares] = [[V::Real::ZERO; BLOCK]; 2];
    if is_centred {
        for index in 0..block.len() {
            // Summing each distance from the first number, a large mean costs no digits.
            let x = row_of(x, block.start + index, width);
            let first = zero.splat(x[0]);
            let [distance] = sum_terms(
                zero,
                width,
                #[inline(always)]
                |span| [zero.read(x, span) - first],
            );
            means[index] = x[0] + distance / count;
        }
    }
    for index in 0..block.len() {
        let (x, mean) = (row_of(x, block.start + index, width), zero.splat(means[index]));
        [squares[index]] = sum_terms(
            zero,
            width,
            #[inline(always)]
            |span| {
                let deviation = zero.read(x, span) - mean;
                [deviation * deviation]
            },
        );
    }
    for vector in 0..block.len().div_ceil(V::LANES) {
        let sums = &mut squares[vector * V::LANES..][..V::LANES];
        over_deviation(zero.constant(1.0), zero.load(sums) / zero.splat(count), epsilon).store(sums);
    }
    [means, squares]
}

#[inline(always)]
fn normalised<V: Vector>(
    zero: V,
    plan: impl Plan<Rows>,
    epsilon: V::Real,
    [weight, bias]: [&[V::Real]; 2],
    x: &[V::Real],
    y: &mut [V::Real],
    statistics: &mut [[V::Real; 2]],
) {
    let (width, per_block) = (plan.get().width, plan.get().per_block());
    let (height, weight, bias) = (x.len() / width, whole_or_empty(weight, width), whole_or_empty(bias, width));
    for first in (0..height).step_by(per_block) {
        let end = height.min(first + per_block);
        let [means, inverses] = measure(zero, plan.get(), epsilon, x, first..end);
        for row in first..end {
            let measured = [means[row - first], inverses[row - first]];
            let (normal, x, y) = (normal(zero, measured), row_of(x, row, width), &mut y[row * width..][..width]);
            spans!(V, width, |span| {
                let z = normal.z(zero.read(x, span));
                z.mul_add(read_or(zero.constant(1.0), weight, span), read_or(zero, bias, span)).write(y, span);
            });
            if let Some(record) = statistics.get_mut(row) {
                *record = measured;
            }
        }
    }
}

/// Shows the compiler how long a tensor is unless it is absent, so that it drops the checks of each read.
#[inline(always)]
fn whole_or_empty<T>(tensor: &[T], width: usize) -> &[T] {
    if tensor.is_empty() { &[] } else { &tensor[..width] }
}

#[inline(always)]
fn slopes<V: Vector>(
    zero: V,
    plan: impl Plan<Rows>,
    weight: &[V::Real],
    rows: Recorded<V::Real>,
    dx: &mut [V::Real],
    [weight_gradient, bias_gradient]: [&mut [V::Real]; 2],
) {
    let (width, per_block, height) = (plan.get().width, plan.get().per_block(), rows.statistics.len());
    for first in (0..height).step_by(per_block) {
        let end = height.min(first + per_block);
        if !dx.is_empty() {
            input_slopes(zero, plan.get(), whole_or_empty(weight, width), rows, first..end, dx);
        }
        if !weight_gradient.is_empty() {
            parameter_slopes(zero, width, rows, first..end, [weight_gradient, bias_gradient]);
        }
    }
}

#[inline(always)]
fn input_slopes<V: Vector>(
    zero: V,
    Rows { width, is_centred }: Rows,
    weight: &[V::Real],
    Recorded { x, dy, statistics }: Recorded<V::Real>,
    block: Range<usize>,
    dx: &mut [V::Real],
) {
    let (one, share) = (zero.constant(1.0), V::Real::ONE / V::Real::count(width));
    let mut means = [[V::Real::ZERO; 2]; BLOCK];
    for row in block.clone() {
        let (normal, x, dy) = (normal(zero, statistics[row]), row_of(x, row, width), row_of(dy, row, width));
        let [sum_dz, sum_dz_z] = sum_terms(
            zero,
            width,
            #[inline(always)]
            |span| {
                let dz = read_or(one, weight, span) * zero.read(dy, span);
                [dz, dz * normal.z(zero.read(x, span))]
            },
        );
        means[row - block.start] = [if is_centred { sum_dz * share } else { V::Real::ZERO }, sum_dz_z * share];
    }
    for row in block.clone() {
        let (normal, x, dy) = (normal(zero, statistics[row]), row_of(x, row, width), row_of(dy, row, width));
        let [mean_dz, mean_dz_z] = means[row - block.start];
        let (means, dx) = ([zero.splat(mean_dz), zero.splat(mean_dz_z)], &mut dx[row * width..][..width]);
        spans!(V, width, |span| {
            let dz = read_or(one, weight, span) * zero.read(dy, span);
            normal.dx(zero.read(x, span), dz, means).write(dx, span);
        });
    }
}

#[inline(always)]
fn parameter_slopes<V: Vector>(
    zero: V,
    width: usize,
    Recorded { x, dy, statistics }: Recorded<V::Real>,
    block: Range<usize>,
    [weight_gradient, bias_gradient]: [&mut [V::Real]; 2],
) {
    let numbers = block.start * width..block.end * width;
    let (x, dy, statistics) = (&x[numbers.clone()], &dy[numbers], &statistics[block]);
    spans!(V, width, |columns| {
        let (mut weight_sum, mut bias_sum, mut span) = (zero, zero, columns);
        for &measured in statistics {
            let dy = zero.read(dy, span);
            weight_sum = dy.mul_add(normal(zero, measured).z(zero.read(x, span)), weight_sum);
            bias_sum = bias_sum + dy;
            span = span.shifted(width);
        }
        weight_sum.add_to(weight_gradient, columns);
        if !bias_gradient.is_empty() {
            bias_sum.add_to(bias_gradient, columns);
        }
    });
}
