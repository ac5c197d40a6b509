//! The kernels of the norms that measure channels, which are the columns of their input.
//!
//! Batch norm gives them a whole batch, and group norm one sample. Every column has its own copy of the statistics of
//! its group.

use super::{Normal, over_deviation, read_or};
use crate::kernel::reduce::rows::{Channels, is_worth_specialising, sum_columns};
use crate::kernel::reduce::sum::Sum;
use crate::kernel::simd::math::if_positive;
use crate::kernel::{Constant, HAS_SIMD, Plan, Scalar, Span, Varying, Vector, kernel, max, spans};
use crate::{Real, Shape};
use core::marker::PhantomData;

/// The columns of a row, and which of them are measured together.
#[derive(Clone, Copy)]
pub struct Columns {
    pub width: usize,
    /// A row may hold several positions. Its channels then repeat after so many columns.
    pub channels: usize,
    /// How many neighbouring channels form a group.
    pub group: usize,
}

/// A row for each position of the shape `S`, and a group for each channel.
pub struct Ungrouped<S>(PhantomData<S>);

impl<S: Shape> Constant<Columns> for Ungrouped<S> {
    const VALUE: Columns = Columns { width: S::DIMS.channels(), channels: S::DIMS.channels(), group: 1 };
    const SMALL: bool = Channels::<S>::SMALL;
}

/// The rows of one sample of the shape `S`, whose channels form so many groups.
pub struct Grouped<S, const GROUPS: usize>(PhantomData<S>);

impl<S: Shape, const GROUPS: usize> Grouped<S, GROUPS> {
    /// A few channels would leave most of a vector unused, so a row takes positions until it fills vectors of eight.
    pub const WIDTH: usize = {
        let (channels, mut positions) = (S::DIMS.channels(), 1);
        while HAS_SIMD
            && channels < 16
            && !(channels * positions).is_multiple_of(8)
            && S::DIMS.positions().is_multiple_of(2 * positions)
        {
            positions *= 2;
        }
        channels * positions
    };
}

impl<S: Shape, const GROUPS: usize> Constant<Columns> for Grouped<S, GROUPS> {
    const VALUE: Columns =
        Columns { width: Self::WIDTH, channels: S::DIMS.channels(), group: S::DIMS.channels() / max(GROUPS, 1) };
    const SMALL: bool = is_worth_specialising(Self::WIDTH);
}

impl<S: Shape, const GROUPS: usize> Constant<usize> for Grouped<S, GROUPS> {
    const VALUE: usize = Self::WIDTH;
    const SMALL: bool = is_worth_specialising(Self::WIDTH);
}

/// For each column, the mean of its group and the inverse of the deviation.
#[derive(Clone, Copy)]
pub struct Statistics<'a, T> {
    pub mean: &'a [T],
    pub inverse: &'a [T],
    /// The scale and the shift of the forward pass, if that also applied a ReLU. `dy` counts only where the result was positive.
    pub relu: Option<[&'a [T]; 2]>,
}

impl<T> Statistics<'_, T> {
    /// The gradient behind the ReLU, if there is one. Its input is worked out as the forward pass did, to the last bit.
    #[inline(always)]
    fn rectified<V: Vector<Real = T>>(&self, columns: Span, x: V, dy: V) -> V {
        let (Some([scale, shift]), zero) = (self.relu, x.constant(0.0)) else { return dy };
        let input =
            (x - zero.read(self.mean, columns)).mul_add(zero.read(scale, columns), read_or(zero, shift, columns));
        if_positive(input, dy, zero)
    }
}

kernel! {
    /// Writes the mean and the variance of each column's group.
    pub fn measure(plan: Columns, x: &[T], mean: &mut [T], variance: &mut [T]) = mean_and_variance
}

// Each writes, for each column, the sum of a `share` of the distances from its centre, or of their squares.
kernel!(pub fn sum_distances(plan: usize, x: &[T], centres: &[T], share: T, sums: &mut [T]) = distances::<_, false>);
kernel!(pub fn sum_squared_distances(plan: usize, x: &[T], centres: &[T], share: T, sums: &mut [T]) = distances::<_, true>);

kernel! {
    /// `scale = weight / √(variance + ε)`. Without a weight, that is the inverse of the deviation.
    pub fn scales(plan: (), weight: &[T], variance: &[T], epsilon: T, scale: &mut [T]) = weights_over_deviations
}

kernel! {
    /// Writes `Σ dy z` and `Σ dy` for each column, which are the gradients of its weight and bias.
    pub fn sum_gradients(plan: usize, of: Statistics<T>, x_dy: [&[T]; 2], sums: [&mut [T]; 2]) = gradient_sums
}

kernel! {
    /// Turns the sums of [`sum_gradients`] over so many rows into the means of `dz z` and `dz` over each column's group.
    pub fn average_gradients(plan: Columns, weight: &[T], rows: usize, sums: [&mut [T]; 2]) = gradient_means
}

kernel! {
    /// Writes `dx`, given the means of [`average_gradients`].
    pub fn derive_input(plan: usize, of: Statistics<T>, weight: &[T], x_dy: [&[T]; 2], means: [&[T]; 2], dx: &mut [T]) = input_slopes
}

impl Columns {
    /// Gives each column the mean of its group.
    #[inline(always)]
    fn average<T: Real>(self, columns: &mut [T]) {
        if self.width == self.channels && self.group == 1 {
            return;
        }
        let (channels, repeats) = columns[..self.width].split_at_mut(self.channels);
        if !repeats.is_empty() {
            for (index, channel) in channels.iter_mut().enumerate() {
                *channel = mean(*channel, repeats[index..].iter().step_by(self.channels));
            }
        }
        if self.group > 1 {
            for group in channels.chunks_exact_mut(self.group) {
                group.fill(mean(group[0], group[1..].iter()));
            }
        }
        repeat(channels, repeats);
    }
}

/// Summing each distance from the first number, a large mean costs no digits.
#[inline(always)]
fn mean<'a, T: Real>(first: T, others: impl ExactSizeIterator<Item = &'a T>) -> T {
    let count = others.len() + 1;
    let mut sum = Sum::new(Scalar(T::ZERO), count);
    for &other in others {
        sum.add(Scalar(other - first));
    }
    first + sum.total().0 / T::count(count)
}

/// Fills a row with the numbers of some channels, over and over.
#[inline(always)]
pub fn repeat<T: Real>(channels: &[T], row: &mut [T]) {
    row.iter_mut().zip(channels.iter().cycle()).for_each(|(column, &channel)| *column = channel);
}

/// Two passes, because the mean of squares less the square of the mean cancels badly. The first sums each
/// distance from the first row, so that a large mean costs no digits.
#[inline(always)]
fn mean_and_variance<V: Vector>(
    zero: V,
    plan: impl Plan<Columns>,
    x: &[V::Real],
    mean: &mut [V::Real],
    variance: &mut [V::Real],
) {
    let width = plan.get().width;
    let share = V::Real::ONE / V::Real::count(x.len() / width);
    distances::<V, false>(zero, Varying(width), x, x, share, mean);
    spans!(V, width, |span| zero.read(x, span).add_to(mean, span));
    plan.get().average(mean);
    distances::<V, true>(zero, Varying(width), x, mean, share, variance);
    plan.get().average(variance);
}

#[inline(always)]
fn distances<V: Vector, const SQUARED: bool>(
    zero: V,
    plan: impl Plan<usize>,
    x: &[V::Real],
    centres: &[V::Real],
    share: V::Real,
    sums: &mut [V::Real],
) {
    sums.fill(V::Real::ZERO);
    sum_columns(
        zero,
        [x.len() / plan.get(), plan.get()],
        [sums],
        #[inline(always)]
        |row, span| {
            let distance = zero.read(x, span.shifted(row)) - zero.read(centres, span);
            [if SQUARED { distance * distance } else { distance } * zero.splat(share)]
        },
    );
}

#[inline(always)]
fn weights_over_deviations<V: Vector>(
    zero: V,
    _: impl Plan<()>,
    weight: &[V::Real],
    variance: &[V::Real],
    epsilon: V::Real,
    scale: &mut [V::Real],
) {
    spans!(V, scale.len(), |span| {
        over_deviation(read_or(zero.constant(1.0), weight, span), zero.read(variance, span), epsilon)
            .write(scale, span);
    });
}

#[inline(always)]
fn gradient_sums<V: Vector>(
    zero: V,
    plan: impl Plan<usize>,
    of: Statistics<V::Real>,
    [x, dy]: [&[V::Real]; 2],
    [weight_sum, bias_sum]: [&mut [V::Real]; 2],
) {
    let width = plan.get();
    weight_sum.fill(V::Real::ZERO);
    bias_sum.fill(V::Real::ZERO);
    sum_columns(
        zero,
        [x.len() / width, width],
        [weight_sum, bias_sum],
        #[inline(always)]
        |row, span| {
            let x = zero.read(x, span.shifted(row));
            let dy = of.rectified(span, x, zero.read(dy, span.shifted(row)));
            [dy * (x - zero.read(of.mean, span)), dy]
        },
    );
    spans!(V, width, |span| (zero.read(weight_sum, span) * zero.read(of.inverse, span)).write(weight_sum, span));
}

/// `dz` is `weight dy`.
#[inline(always)]
fn gradient_means<V: Vector>(
    zero: V,
    plan: impl Plan<Columns>,
    weight: &[V::Real],
    rows: usize,
    sums: [&mut [V::Real]; 2],
) {
    let (share, one) = (zero.splat(V::Real::ONE / V::Real::count(rows)), zero.constant(1.0));
    for sums in sums {
        spans!(V, plan.get().width, |span| (zero.read(sums, span) * read_or(one, weight, span) * share)
            .write(sums, span));
        plan.get().average(sums);
    }
}

#[inline(always)]
fn input_slopes<V: Vector>(
    zero: V,
    plan: impl Plan<usize>,
    of: Statistics<V::Real>,
    weight: &[V::Real],
    [x, dy]: [&[V::Real]; 2],
    [mean_dz_z, mean_dz]: [&[V::Real]; 2],
    dx: &mut [V::Real],
) {
    let (width, one) = (plan.get(), zero.constant(1.0));
    // A few rows at a time share the numbers of each column, and are still read in order.
    let band = width * (256 / width).max(4);
    for ((x, dy), dx) in x.chunks(band).zip(dy.chunks(band)).zip(dx.chunks_mut(band)) {
        spans!(V, width, |span| {
            let normal = Normal { mean: zero.read(of.mean, span), inverse: zero.read(of.inverse, span) };
            let (weight, means) = (read_or(one, weight, span), [zero.read(mean_dz, span), zero.read(mean_dz_z, span)]);
            for row in 0..x.len() / width {
                let part = span.shifted(row * width);
                let (x, dy) = (zero.read(x, part), zero.read(dy, part));
                normal.dx(x, weight * of.rectified(span, x, dy), means).write(dx, part);
            }
        });
    }
}
