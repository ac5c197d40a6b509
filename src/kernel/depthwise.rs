//! Convolution with one filter for each channel. There is no sum over channels, so vectors run along them.

use super::convolution::Convolution;
use super::{Plan, Vector, kernel, spans};

kernel!(large pub fn forward(plan: Convolution, x: &[T], weights: &[T], bias: &[T], y: &mut [T]) = filter);
kernel!(large pub fn add_weight_gradient(plan: Convolution, x: &[T], dy: &[T], gradient: &mut [T]) = correlate);
kernel!(large pub fn add_input_gradient(plan: Convolution, dy: &[T], weights: &[T], dx: &mut [T]) = scatter);

/// How many pixels share each weight that is loaded.
const PIXELS: usize = 4;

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

#[inline(always)]
fn filter<V: Vector>(
    zero: V,
    plan: impl Plan<Convolution>,
    x: &[V::Real],
    weights: &[V::Real],
    bias: &[V::Real],
    y: &mut [V::Real],
) {
    let it = plan.get();
    let (channels, weights, mut windows) = (it.inputs, &weights[..it.fan_in() * it.inputs], it.windows().from(0));
    for y in y.chunks_mut(PIXELS * channels) {
        let wanted = y.len() / channels;
        let (offsets, mut inputs) = (windows.take::<PIXELS>(wanted), [x; PIXELS]);
        for pixel in 0..PIXELS {
            inputs[pixel] = &x[offsets[pixel]..][..it.extent()];
        }
        spans!(V, channels, |span| {
            let mut sums = [if bias.is_empty() { zero } else { zero.read(bias, span) }; PIXELS];
            each_tap(
                &it,
                #[inline(always)]
                |offset, tap| {
                    let weight = zero.read(weights, span.shifted(tap));
                    for pixel in 0..PIXELS {
                        sums[pixel] = zero.read(inputs[pixel], span.shifted(offset)).mul_add(weight, sums[pixel]);
                    }
                },
            );
            for pixel in 0..PIXELS {
                if pixel < wanted {
                    sums[pixel].write(y, span.shifted(pixel * channels));
                }
            }
        });
    }
}

#[inline(always)]
fn correlate<V: Vector>(
    zero: V,
    plan: impl Plan<Convolution>,
    x: &[V::Real],
    dy: &[V::Real],
    gradient: &mut [V::Real],
) {
    let it = plan.get();
    let (channels, mut windows) = (it.inputs, it.windows().from(0));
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
