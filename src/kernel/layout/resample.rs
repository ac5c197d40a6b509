//! Moving the pixels of pictures whose channels come last: upsampling, padding and shuffling.
//!
//! Each is linear, so its backward pass is its transpose: where the forward pass reads, it adds.

use crate::Real;
use crate::kernel::reduce::sum::Sum;
use crate::kernel::{Plan, Vector, kernel, spans};
use crate::shape::Slide;

/// Pictures in which each pixel stands for a block of a larger picture.
#[derive(Clone, Copy)]
pub struct Blocks {
    /// The columns of the small picture.
    pub width: usize,
    /// The rows and columns of a block.
    pub block: [usize; 2],
    /// The channels of the large picture.
    pub channels: usize,
}

impl Blocks {
    /// The length of a row of the large picture.
    #[inline(always)]
    const fn line(&self) -> usize {
        self.width * self.block[1] * self.channels
    }
}

kernel! {
    /// Fills each block with copies of its pixel.
    pub fn repeat_pixels(plan: Blocks, small: &[T], large: &mut [T]) = repeated
}

kernel! {
    /// Sums each block into its pixel.
    pub fn sum_blocks(plan: Blocks, large: &[T], small: &mut [T]) = summed
}

#[inline(always)]
fn repeated<V: Vector>(_: V, plan: impl Plan<Blocks>, small: &[V::Real], large: &mut [V::Real]) {
    let it @ Blocks { width, block: [rows, columns], channels } = plan.get();
    for (pixels, blocks) in small.chunks_exact(width * channels).zip(large.chunks_exact_mut(rows * it.line())) {
        let (first_row, other_rows) = blocks.split_at_mut(it.line());
        for (pixel, copies) in pixels.chunks_exact(channels).zip(first_row.chunks_exact_mut(columns * channels)) {
            for copy in copies.chunks_exact_mut(channels) {
                copy.copy_from_slice(pixel);
            }
        }
        for row in other_rows.chunks_exact_mut(it.line()) {
            row.copy_from_slice(first_row);
        }
    }
}

#[inline(always)]
fn summed<V: Vector>(zero: V, plan: impl Plan<Blocks>, large: &[V::Real], small: &mut [V::Real]) {
    let it @ Blocks { width, block: [rows, columns], channels } = plan.get();
    for (pixels, blocks) in small.chunks_exact_mut(width * channels).zip(large.chunks_exact(rows * it.line())) {
        for (number, pixel) in pixels.chunks_exact_mut(channels).enumerate() {
            let block = &blocks[number * columns * channels..][..(rows - 1) * it.line() + columns * channels];
            spans!(V, channels, |span| {
                let mut sum = Sum::new(zero, rows * columns);
                for row in 0..rows {
                    for column in 0..columns {
                        sum.add(zero.read(block, span.shifted(row * it.line() + column * channels)));
                    }
                }
                sum.total().write(pixel, span);
            });
        }
    }
}

kernel! {
    /// Spreads each pixel, whose channels are `[channel][row][column]`, over its block.
    pub fn depth_to_space(plan: Blocks, small: &[T], large: &mut [T]) = spread
}

kernel! {
    /// The inverse of [`depth_to_space`].
    pub fn space_to_depth(plan: Blocks, large: &[T], small: &mut [T]) = gathered
}

#[inline(always)]
fn spread<V: Vector>(_: V, plan: impl Plan<Blocks>, small: &[V::Real], large: &mut [V::Real]) {
    let it = plan.get();
    let len = it.block[0] * it.line();
    for (pixels, blocks) in small.chunks_exact(len).zip(large.chunks_exact_mut(len)) {
        each_number(
            it,
            #[inline(always)]
            |in_pixels, in_blocks| blocks[in_blocks] = pixels[in_pixels],
        );
    }
}

#[inline(always)]
fn gathered<V: Vector>(_: V, plan: impl Plan<Blocks>, large: &[V::Real], small: &mut [V::Real]) {
    let it = plan.get();
    let len = it.block[0] * it.line();
    for (blocks, pixels) in large.chunks_exact(len).zip(small.chunks_exact_mut(len)) {
        each_number(
            it,
            #[inline(always)]
            |in_pixels, in_blocks| pixels[in_pixels] = blocks[in_blocks],
        );
    }
}

/// Visits the offset of each number in a row of pixels, and in their row of blocks.
#[inline(always)]
fn each_number(it: Blocks, mut visit: impl FnMut(usize, usize)) {
    let Blocks { width, block: [rows, columns], channels } = it;
    for pixel in 0..width {
        for channel in 0..channels {
            for row in 0..rows {
                for column in 0..columns {
                    let in_pixels = ((pixel * channels + channel) * rows + row) * columns + column;
                    visit(in_pixels, row * it.line() + (pixel * columns + column) * channels + channel);
                }
            }
        }
    }
}

/// Linear interpolation along the middle axis of `[outer][size][inner]`.
#[derive(Clone, Copy)]
pub struct Interpolation {
    pub size: usize,
    pub inner: usize,
    /// How many times as long the axis becomes.
    pub scale: usize,
    /// Whether the first and last outputs lie on the first and last inputs. Otherwise the outer edges of their cells do.
    pub aligns_corners: bool,
}

impl Interpolation {
    /// Visits each output with the offsets of the two inputs around it, and the weight of the second.
    ///
    /// Positions are counted in whole fractions of an input, so they are exact however long the axis is.
    #[inline(always)]
    fn each_output<T: Real>(self, mut visit: impl FnMut(usize, [usize; 2], T)) {
        let (outputs, last) = (self.size * self.scale, (self.size - 1) * self.inner);
        let (mut position, step, whole) = match self.aligns_corners {
            true => (0, self.size as isize - 1, (outputs as isize - 1).max(1)),
            false => (1 - self.scale as isize, 2, 2 * self.scale as isize),
        };
        let (fraction, mut before) = (T::ONE / T::count(whole as usize), 0);
        for output in 0..outputs {
            let weight = T::count(position.max(0) as usize) * fraction;
            visit(output * self.inner, [before, last.min(before + self.inner)], weight);
            position += step;
            if position >= whole {
                (position, before) = (position - whole, before + self.inner);
            }
        }
    }
}

kernel!(pub fn interpolate(plan: Interpolation, x: &[T], y: &mut [T]) = interpolated);
kernel!(pub fn interpolate_backward(plan: Interpolation, dy: &[T], dx: &mut [T]) = shared_out);

#[inline(always)]
fn interpolated<V: Vector>(zero: V, plan: impl Plan<Interpolation>, x: &[V::Real], y: &mut [V::Real]) {
    let it @ Interpolation { size, inner, scale, .. } = plan.get();
    for (x, y) in x.chunks_exact(size * inner).zip(y.chunks_exact_mut(scale * size * inner)) {
        it.each_output(
            #[inline(always)]
            |output, [before, after], weight| {
                let (before, after, y) = (&x[before..][..inner], &x[after..][..inner], &mut y[output..][..inner]);
                let (weight, rest) = (zero.splat(weight), zero.splat(V::Real::ONE - weight));
                spans!(V, inner, |span| {
                    zero.read(after, span).mul_add(weight, zero.read(before, span) * rest).write(y, span);
                });
            },
        );
    }
}

#[inline(always)]
fn shared_out<V: Vector>(zero: V, plan: impl Plan<Interpolation>, dy: &[V::Real], dx: &mut [V::Real]) {
    let it @ Interpolation { size, inner, scale, .. } = plan.get();
    for (dx, dy) in dx.chunks_exact_mut(size * inner).zip(dy.chunks_exact(scale * size * inner)) {
        dx.fill(V::Real::ZERO);
        it.each_output(
            #[inline(always)]
            |output, [before, after], weight| {
                for (input, weight) in [(before, V::Real::ONE - weight), (after, weight)] {
                    let (dy, dx, weight) = (&dy[output..][..inner], &mut dx[input..][..inner], zero.splat(weight));
                    spans!(V, inner, |span| zero.read(dy, span).mul_add(weight, zero.read(dx, span)).write(dx, span));
                }
            },
        );
    }
}

/// What lies beyond the edge of a picture.
#[derive(Clone, Copy)]
pub enum Fill {
    Zero,
    Reflection,
    Replication,
}

/// A border around pictures. Of each axis, only the input and the padding count.
#[derive(Clone, Copy)]
pub struct Padding {
    pub channels: usize,
    pub rows: Slide,
    pub columns: Slide,
    pub fill: Fill,
}

impl Padding {
    /// The index of the input that an output copies, if it copies one.
    #[inline(always)]
    fn source(&self, axis: Slide, output: usize) -> Option<usize> {
        let last = axis.input - 1;
        match self.fill {
            Fill::Zero => output.checked_sub(axis.before).filter(|&input| input <= last),
            Fill::Reflection => Some(last - last.abs_diff(output.abs_diff(axis.before))),
            Fill::Replication => Some(output.saturating_sub(axis.before).min(last)),
        }
    }

    /// Visits each run of numbers that is copied: its offset in the input and in the output, and its length.
    #[inline(always)]
    fn each_run(self, input_len: usize, mut visit: impl FnMut(usize, usize, usize)) {
        let Self { channels, rows, columns, .. } = self;
        let line = columns.input * channels;
        for sample in 0..input_len / (rows.input * line) {
            for row in 0..rows.padded() {
                let Some(input_row) = self.source(rows, row) else { continue };
                let input = (sample * rows.input + input_row) * line;
                let output = (sample * rows.padded() + row) * columns.padded() * channels;
                visit(input, output + columns.before * channels, line);
                for border in [0..columns.before, columns.before + columns.input..columns.padded()] {
                    for column in border {
                        let Some(input_column) = self.source(columns, column) else { continue };
                        visit(input + input_column * channels, output + column * channels, channels);
                    }
                }
            }
        }
    }
}

kernel!(pub fn pad(plan: Padding, x: &[T], y: &mut [T]) = padded);
kernel!(pub fn pad_backward(plan: Padding, dy: &[T], dx: &mut [T]) = folded);

#[inline(always)]
fn padded<V: Vector>(_: V, plan: impl Plan<Padding>, x: &[V::Real], y: &mut [V::Real]) {
    if let Fill::Zero = plan.get().fill {
        y.fill(V::Real::ZERO);
    }
    plan.get().each_run(
        x.len(),
        #[inline(always)]
        |input, output, len| y[output..][..len].copy_from_slice(&x[input..][..len]),
    );
}

#[inline(always)]
fn folded<V: Vector>(zero: V, plan: impl Plan<Padding>, dy: &[V::Real], dx: &mut [V::Real]) {
    dx.fill(V::Real::ZERO);
    plan.get().each_run(
        dx.len(),
        #[inline(always)]
        |input, output, len| {
            let (dy, dx) = (&dy[output..][..len], &mut dx[input..][..len]);
            spans!(V, len, |span| zero.read(dy, span).add_to(dx, span));
        },
    );
}
