//! Max and average pooling of pictures whose channels come last.

use super::reduce::sum::Sum;
use super::simd::math::larger;
use super::{Plan, Vector, kernel, spans};
use crate::Real;
use crate::shape::Slide;
use core::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Pool {
    pub channels: usize,
    pub rows: Slide,
    pub columns: Slide,
    /// Whether an average divides by the padding under its window too.
    pub counts_padding: bool,
}

impl Pool {
    /// Whether each input lies under one window at most.
    #[inline(always)]
    const fn is_disjoint(&self) -> bool {
        self.rows.stride >= self.rows.taps && self.columns.stride >= self.columns.taps
    }

    /// Whether each input lies under exactly one window.
    #[inline(always)]
    const fn is_tiling(&self) -> bool {
        #[inline(always)]
        const fn tiles(axis: &Slide) -> bool {
            axis.stride == axis.taps && axis.output() * axis.taps >= axis.before + axis.input
        }
        tiles(&self.rows) && tiles(&self.columns)
    }
}

/// A row and a column, in the bits of a float so that a vector can select it.
#[inline(always)]
pub fn place<T: Real>(row: usize, column: usize) -> T {
    T::holding((row << 16 | column) as u32)
}

#[inline(always)]
pub fn row_and_column<T: Real>(place: T) -> (usize, usize) {
    (place.held() as usize >> 16, place.held() as usize & 0xffff)
}

/// The inputs under one window.
struct Window {
    /// The offset of its first pixel in the input, and of its result in the output.
    input: usize,
    output: usize,
    /// Its first row and column, and how many it has of each.
    corner: [usize; 2],
    rows: usize,
    columns: usize,
    /// What an average divides by.
    area: usize,
}

/// The inputs under a window along one axis, and their number with padding.
#[inline(always)]
fn clip(axis: Slide, place: usize) -> (usize, usize, usize) {
    let start = place * axis.stride;
    if axis.before == 0 && axis.after == 0 && !axis.round_up {
        return (start, axis.taps, axis.taps);
    }
    let end = (start + axis.taps).min(axis.padded());
    let inside: Range<usize> = start.saturating_sub(axis.before)..(end - axis.before).min(axis.input);
    (inside.start, inside.len(), end - start)
}

#[inline(always)]
fn each_window(pool: Pool, outputs: usize, mut visit: impl FnMut(Window)) {
    let (height, width) = (pool.rows.output(), pool.columns.output());
    let mut output = 0;
    for sample in 0..outputs / (height * width * pool.channels) {
        for y in 0..height {
            let (top, rows, padded_rows) = clip(pool.rows, y);
            for x in 0..width {
                let (left, columns, padded_columns) = clip(pool.columns, x);
                let input = ((sample * pool.rows.input + top) * pool.columns.input + left) * pool.channels;
                let area = if pool.counts_padding { padded_rows * padded_columns } else { rows * columns };
                visit(Window { input, output, corner: [top, left], rows, columns, area });
                output += pool.channels;
            }
        }
    }
}

impl Window {
    /// The part of the input that holds the window.
    #[inline(always)]
    fn extent(&self, pool: Pool) -> Range<usize> {
        self.input..self.input + ((self.rows - 1) * pool.columns.input + self.columns) * pool.channels
    }

    /// Visits the offset of each pixel within the extent.
    #[inline(always)]
    fn each_pixel(&self, pool: Pool, mut visit: impl FnMut(usize)) {
        for row in 0..self.rows {
            for column in 0..self.columns {
                visit((row * pool.columns.input + column) * pool.channels);
            }
        }
    }
}

kernel!(large pub fn max(plan: Pool, x: &[T], y: &mut [T]) = largest);
kernel!(large pub fn max_backward(plan: Pool, x: &[T], y: &[T], dy: &[T], dx: &mut [T]) = to_first_largest);
kernel!(large pub fn max_picks(plan: Pool, x: &[T], y: &[T], dy: &[T], dx: &mut [T]) = as_picks);
kernel!(large pub fn average(plan: Pool, x: &[T], y: &mut [T]) = mean);
kernel!(large pub fn average_backward(plan: Pool, dy: &[T], dx: &mut [T]) = spread);

#[inline(always)]
fn largest<V: Vector>(zero: V, plan: impl Plan<Pool>, x: &[V::Real], y: &mut [V::Real]) {
    let pool = plan.get();
    each_window(
        pool,
        y.len(),
        #[inline(always)]
        |window| {
            let (x, y) = (&x[window.extent(pool)], &mut y[window.output..][..pool.channels]);
            spans!(V, pool.channels, |span| {
                let mut best = zero.read(x, span);
                window.each_pixel(
                    pool,
                    #[inline(always)]
                    |pixel| {
                        if pixel > 0 {
                            best = larger(best, zero.read(x, span.shifted(pixel)));
                        }
                    },
                );
                best.write(y, span);
            });
        },
    );
}

/// Gives each gradient to the first input that equals the window's result, as PyTorch does.
#[inline(always)]
fn to_first_largest<V: Vector>(
    zero: V,
    plan: impl Plan<Pool>,
    x: &[V::Real],
    y: &[V::Real],
    dy: &[V::Real],
    dx: &mut [V::Real],
) {
    let pool = plan.get();
    if !pool.is_tiling() {
        dx.fill(V::Real::ZERO);
    }
    each_window(
        pool,
        y.len(),
        #[inline(always)]
        |window| {
            let (x, dx) = (&x[window.extent(pool)], &mut dx[window.extent(pool)]);
            let (y, dy) = (&y[window.output..][..pool.channels], &dy[window.output..][..pool.channels]);
            spans!(V, pool.channels, |span| {
                let (best, mut unclaimed) = (zero.read(y, span), zero.read(dy, span));
                window.each_pixel(
                    pool,
                    #[inline(always)]
                    |pixel| {
                        let (span, is_best) = (span.shifted(pixel), zero.read(x, span.shifted(pixel)).equals(best));
                        let share = V::select(is_best, unclaimed, zero);
                        unclaimed = V::select(is_best, zero, unclaimed);
                        if pool.is_disjoint() { share.write(dx, span) } else { share.add_to(dx, span) }
                    },
                );
            });
        },
    );
}

/// [`to_first_largest`], written as [picks](super::conv::sparse).
#[inline(always)]
fn as_picks<V: Vector>(
    zero: V,
    plan: impl Plan<Pool>,
    x: &[V::Real],
    y: &[V::Real],
    dy: &[V::Real],
    dx: &mut [V::Real],
) {
    let pool = plan.get();
    let (len, count) = (
        pool.rows.input * pool.columns.input * pool.channels,
        pool.rows.output() * pool.columns.output() * pool.channels,
    );
    for (sample, dx) in dx.chunks_exact_mut(len).enumerate() {
        let (x, y, (gradients, places)) =
            (&x[sample * len..][..len], &y[sample * count..][..count], dx.split_at_mut(count));
        gradients.copy_from_slice(&dy[sample * count..][..count]);
        each_window(
            pool,
            count,
            #[inline(always)]
            |window| {
                let (x, y, places) = (
                    &x[window.extent(pool)],
                    &y[window.output..][..pool.channels],
                    &mut places[window.output..][..pool.channels],
                );
                spans!(V, pool.channels, |span| {
                    let ([top, left], best) = (window.corner, zero.read(y, span));
                    let mut picked = zero.splat(place(top + window.rows - 1, left + window.columns - 1));
                    for row in (0..window.rows).rev() {
                        for column in (0..window.columns).rev() {
                            let value = zero.read(x, span.shifted((row * pool.columns.input + column) * pool.channels));
                            picked = V::select(value.equals(best), zero.splat(place(top + row, left + column)), picked);
                        }
                    }
                    picked.write(places, span);
                });
            },
        );
    }
}

#[inline(always)]
fn mean<V: Vector>(zero: V, plan: impl Plan<Pool>, x: &[V::Real], y: &mut [V::Real]) {
    let pool = plan.get();
    each_window(
        pool,
        y.len(),
        #[inline(always)]
        |window| {
            let (x, y) = (&x[window.extent(pool)], &mut y[window.output..][..pool.channels]);
            let share = zero.splat(V::Real::ONE / V::Real::count(window.area));
            spans!(V, pool.channels, |span| {
                let mut sum = Sum::new(zero, pool.rows.taps * pool.columns.taps);
                window.each_pixel(
                    pool,
                    #[inline(always)]
                    |pixel| sum.add(zero.read(x, span.shifted(pixel))),
                );
                (sum.total() * share).write(y, span);
            });
        },
    );
}

#[inline(always)]
fn spread<V: Vector>(zero: V, plan: impl Plan<Pool>, dy: &[V::Real], dx: &mut [V::Real]) {
    let pool = plan.get();
    dx.fill(V::Real::ZERO);
    each_window(
        pool,
        dy.len(),
        #[inline(always)]
        |window| {
            let (dx, dy) = (&mut dx[window.extent(pool)], &dy[window.output..][..pool.channels]);
            let share = zero.splat(V::Real::ONE / V::Real::count(window.area));
            spans!(V, pool.channels, |span| {
                let gradient = zero.read(dy, span) * share;
                window.each_pixel(
                    pool,
                    #[inline(always)]
                    |pixel| gradient.add_to(dx, span.shifted(pixel)),
                );
            });
        },
    );
}
