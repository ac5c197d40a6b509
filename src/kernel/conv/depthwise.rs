//! Convolution with one filter for each channel. There is no sum over channels, so vectors run along them.

use super::sizes::{Convolution, Geometry};
use crate::Real;
use crate::kernel::gemm::{Epilogue, Operands};
use crate::kernel::reduce::sum::{Stages, add_in_stages};
use crate::kernel::{Constant, Plan, Span, Vector, kernel, spans};
use crate::shape::Slide;
use core::marker::PhantomData;
use core::ops::Range;

/// The plan of the forward pass.
#[derive(Clone, Copy, Debug)]
pub struct Depthwise {
    pub sizes: Convolution,
    pub epilogue: Epilogue,
}

/// That of a layer by itself.
pub struct Unfused<G>(PhantomData<G>);

impl<G: Geometry> Constant<Depthwise> for Unfused<G> {
    const VALUE: Depthwise = Depthwise { sizes: G::CONVOLUTION, epilogue: Epilogue::NONE };
    const SMALL: bool = true;
    const WIDE: bool = G::CONVOLUTION.inputs.is_multiple_of(16);
}

kernel!(large pub fn forward(plan: Depthwise, x: &[T], weights: &[T], operands: &Operands<T>, y: &mut [T]) = filter);
kernel!(large fn add_pixels(plan: Convolution, first: usize, x: &[T], dy: &[T], gradient: &mut [T]) = correlate);
kernel!(large pub fn add_input_gradient(plan: Convolution, dy: &[T], weights: &[T], dx: &mut [T]) = scatter);

/// How many pixels share each weight that is loaded.
const PIXELS: usize = 4;

#[inline(always)]
pub fn add_weight_gradient<T: Real>(
    plan: impl Plan<Convolution>,
    x: &[T],
    dy: &[T],
    gradient: &mut [T],
    scratch: &mut [T],
) {
    let channels = plan.get().inputs;
    add_in_stages(Stages { terms: dy.len() / channels, step: PIXELS }, [gradient], scratch, |pixels, [sums]| {
        add_pixels(plan, pixels.start, x, &dy[pixels.start * channels..pixels.end * channels], sums);
    });
}

/// Visits each tap with its offset in a window and the offset of its weights.
#[inline(always)]
fn each_tap(it: &Convolution, mut visit: impl FnMut(usize, usize)) {
    let [across, down] = it.tap_steps();
    for row in 0..it.rows.taps {
        for column in 0..it.columns.taps {
            visit(row * down + column * across, (row * it.columns.taps + column) * it.inputs);
        }
    }
}

/// The taps of the window at `place` that fall on the input and not on its padding.
#[inline(always)]
fn taps_inside(axis: Slide, place: usize) -> Range<usize> {
    let start = place * axis.stride;
    let first = axis.before.saturating_sub(start).div_ceil(axis.dilation);
    first..(axis.before + axis.input).saturating_sub(start).div_ceil(axis.dilation).min(axis.taps)
}

/// Unlike the backward passes, this takes the input without its padding.
#[inline(always)]
fn filter<V: Vector>(
    zero: V,
    plan: impl Plan<Depthwise>,
    x: &[V::Real],
    weights: &[V::Real],
    operands: &Operands<V::Real>,
    y: &mut [V::Real],
) {
    let Depthwise { sizes: it @ Convolution { rows, columns, inputs: channels, .. }, epilogue } = plan.get();
    let (line, width) = (columns.input * channels, columns.output());
    // Between these two columns, whole windows lie on the input.
    let first = columns.before.div_ceil(columns.stride);
    let end = Slide { after: 0, ..columns }.output();
    for (number, y) in y.chunks_exact_mut(width * channels).enumerate() {
        let (sample, row) = (number / rows.output(), number % rows.output());
        let (x, mut column) = (&x[sample * rows.input * line..][..rows.input * line], 0);
        let operands = operands.from(number * width * channels, 0);
        let pixels = Pixels { it: &it, x, weights: &weights[..it.fan_in() * channels], epilogue, operands, row };
        while column < width {
            if first + PIXELS <= end && (first..end).contains(&column) {
                column = column.min(end - PIXELS);
                pixels.filter::<V, PIXELS>(zero, column, 0..columns.taps, y);
                column += PIXELS;
            } else {
                pixels.filter::<V, 1>(zero, column, taps_inside(columns, column), y);
                column += 1;
            }
        }
    }
}

/// One row of the output.
struct Pixels<'a, T> {
    it: &'a Convolution,
    x: &'a [T],
    weights: &'a [T],
    epilogue: Epilogue,
    operands: Operands<'a, T>,
    row: usize,
}

impl<T: Real> Pixels<'_, T> {
    /// Writes `N` pixels, from the given taps of each row of their windows.
    #[inline(always)]
    fn filter<V: Vector<Real = T>, const N: usize>(&self, zero: V, column: usize, across: Range<usize>, y: &mut [T]) {
        let Convolution { rows, columns, inputs: channels, .. } = *self.it;
        let (operands, y) = self.epilogue.cut(&self.operands, y, column * channels..(column + N) * channels);
        let (down, step) = (taps_inside(rows, self.row), columns.stride * channels);
        spans!(V, channels, |span| {
            let affine = self.epilogue.affine(zero, &operands, span);
            let mut sums = [affine.start(); N];
            for tap_row in down.clone() {
                let line = (self.row * rows.stride + tap_row * rows.dilation - rows.before) * columns.input;
                for tap in across.clone() {
                    let weight = zero.read(self.weights, span.shifted((tap_row * columns.taps + tap) * channels));
                    let first = (line + column * columns.stride + tap * columns.dilation - columns.before) * channels
                        + span.start;
                    let x = &self.x[first..first + (N - 1) * step + span.len];
                    for pixel in 0..N {
                        sums[pixel] = zero.read(x, Span { start: pixel * step, ..span }).mul_add(weight, sums[pixel]);
                    }
                }
            }
            for pixel in 0..N {
                self.epilogue.write(affine.end(sums[pixel]), &operands, y, span.shifted(pixel * channels));
            }
        });
    }
}

/// `dy` starts at the `first` pixel of the batch.
#[inline(always)]
fn correlate<V: Vector>(
    zero: V,
    plan: impl Plan<Convolution>,
    first: usize,
    x: &[V::Real],
    dy: &[V::Real],
    gradient: &mut [V::Real],
) {
    let it = plan.get();
    let (channels, mut windows) = (it.inputs, it.windows().from(first));
    let gradient = &mut gradient[..it.fan_in() * channels];
    for dy in dy.chunks(PIXELS * channels) {
        let wanted = dy.len() / channels;
        let (offsets, mut inputs) = (windows.take::<PIXELS>(wanted), [x; PIXELS]);
        for pixel in 0..PIXELS {
            inputs[pixel] = &x[offsets[pixel]..][..it.extent()];
        }
        spans!(V, channels, |span| {
            let mut factors = [zero; PIXELS];
            for pixel in 0..PIXELS {
                if pixel < wanted {
                    factors[pixel] = zero.read(dy, span.shifted(pixel * channels));
                }
            }
            each_tap(
                &it,
                #[inline(always)]
                |offset, tap| {
                    let mut sum = zero;
                    for pixel in 0..PIXELS {
                        sum = zero.read(inputs[pixel], span.shifted(offset)).mul_add(factors[pixel], sum);
                    }
                    sum.add_to(gradient, span.shifted(tap));
                },
            );
        });
    }
}

#[inline(always)]
fn scatter<V: Vector>(zero: V, plan: impl Plan<Convolution>, dy: &[V::Real], weights: &[V::Real], dx: &mut [V::Real]) {
    let it = plan.get();
    let (weights, mut windows) = (&weights[..it.fan_in() * it.inputs], it.windows().from(0));
    for dy in dy.chunks_exact(it.inputs) {
        let dx = &mut dx[windows.advance(1)..][..it.extent()];
        spans!(V, it.inputs, |span| {
            let factor = zero.read(dy, span);
            each_tap(
                &it,
                #[inline(always)]
                |offset, tap| {
                    let (weight, span) = (zero.read(weights, span.shifted(tap)), span.shifted(offset));
                    factor.mul_add(weight, zero.read(dx, span)).write(dx, span);
                },
            );
        });
    }
}
