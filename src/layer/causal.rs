//! A causal convolution over time steps: a dense layer on a window of the latest inputs.
//!
//! A sequence's state is a ring of its earlier inputs, followed by the slot of the oldest.

use super::dense::add_bias_gradient;
use super::{Backward, Forward, Memory, Scratch};
use crate::kernel::convolution::{Convolution, Geometry};
use crate::kernel::matrix::{Sizes, add_outer_products, multiply, multiply_by_transpose};
use crate::kernel::{Start, Varying, rows};
use crate::{Real, Shape};
use core::marker::PhantomData;

struct Weights<G>(PhantomData<G>);

impl<G: Geometry> Sizes for Weights<G> {
    const INPUTS: usize = G::CONVOLUTION.fan_in();
    const OUTPUTS: usize = G::CONVOLUTION.outputs;
}

pub const fn memory(it: &Convolution) -> Memory {
    let state = (it.columns.reach() - 1) * it.inputs + 1;
    Memory { tape: it.fan_in(), state, scratch: Scratch::new(it.fan_in(), 0), ..Memory::NONE }
}

#[inline(always)]
pub fn forward<G: Geometry, T: Real>(Forward { parameters, x, y, tape, state, scratch, context, .. }: Forward<T>) {
    let it = const { &G::CONVOLUTION };
    let (channels, slots) = (it.inputs, it.columns.reach() - 1);
    let windows = &mut (if context.recording { tape } else { scratch })[..context.samples * it.fan_in()];
    for step in context.steps() {
        for (sample, state) in step.zip(state.chunks_exact_mut(const { memory(&G::CONVOLUTION).state })) {
            let (x, window) =
                (&x[sample * channels..][..channels], &mut windows[sample * it.fan_in()..][..it.fan_in()]);
            let ((earlier, latest), (ring, cursor)) =
                (window.split_at_mut(it.fan_in() - channels), state.split_at_mut(slots * channels));
            latest.copy_from_slice(x);
            if slots > 0 {
                let oldest = cursor[0].held() as usize;
                for (tap, to) in earlier.chunks_exact_mut(channels).enumerate() {
                    to.copy_from_slice(&ring[(oldest + tap * it.columns.dilation) % slots * channels..][..channels]);
                }
                ring[oldest * channels..][..channels].copy_from_slice(x);
                cursor[0] = T::holding(((oldest + 1) % slots) as u32);
            }
        }
    }
    let [weight, bias] = parameters.tensors();
    multiply::<Weights<G>, T>(windows, weight, y, Start::Bias(bias));
}

/// Inputs from before the batch's first step get no gradient.
pub fn backward<G: Geometry + Shape, T: Real>(
    Backward { parameters, dy, dx, tape, scratch, context, .. }: Backward<T>,
) {
    let it = const { &G::CONVOLUTION };
    if let Some(dx) = dx {
        let ([weight], windows) = (parameters.tensors(), &mut scratch[..tape.len()]);
        multiply_by_transpose::<Weights<G>, T>(dy, weight, windows);
        dx.fill(T::ZERO);
        for tap in 0..it.columns.taps {
            let delay = (it.columns.taps - 1 - tap) * it.columns.dilation;
            for (step, source) in context.steps().skip(delay).zip(context.steps()) {
                for (sample, source) in step.zip(source) {
                    let gradient = &windows[sample * it.fan_in() + tap * it.inputs..][..it.inputs];
                    rows::add(Varying(()), gradient, &mut dx[source * it.inputs..]);
                }
            }
        }
    }
    if let Some([weight_gradient, bias_gradient]) = parameters.gradients() {
        add_outer_products::<Weights<G>, T>(tape, dy, weight_gradient);
        add_bias_gradient::<G, T>(dy, bias_gradient);
    }
}
