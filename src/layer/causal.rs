//! A causal convolution over a stream, which arrives a frame at a time. One time step is a frame of one point.
//!
//! Each output's window is gathered from the frame and from the points before it, and then goes through a dense layer.
//! Going backward, each tap of a window hands its gradient to the point that it read, in whichever frame that lies.
//!
//! A sequence's state is a ring of its earlier points, followed by the slot of the oldest.

use super::dense::add_bias_gradient;
use super::{Backward, Context, Forward, Memory, Scratch, TAKES_BLOCKS, aligned, split_off};
use crate::kernel::conv::causal::{Points, Strides, Windows, add_points, gather_windows};
use crate::kernel::conv::{self, Convolution, Geometry};
use crate::kernel::dense::{Sizes, add_outer_products, multiply, multiply_by_transpose};
use crate::kernel::{Fixed, Start, Varying};
use crate::shape::Slide;
use crate::{Real, Shape};
use core::marker::PhantomData;

/// The filters of `G` on the gathered windows of a frame: a dense layer or, with groups, a convolution.
struct OnWindows<G>(PhantomData<G>);

impl<G: Geometry> Sizes for OnWindows<G> {
    const INPUTS: usize = G::CONVOLUTION.fan_in();
    const OUTPUTS: usize = G::CONVOLUTION.outputs;
}

impl<G: Geometry> Geometry for OnWindows<G> {
    const CONVOLUTION: Convolution = G::CONVOLUTION.on_gathered_windows();
}

impl<G: Geometry> OnWindows<G> {
    const HAS_GROUPS: bool = G::CONVOLUTION.groups > 1;
    /// The length of the windows of one frame.
    const LEN: usize = Self::CONVOLUTION.columns.input * G::CONVOLUTION.inputs;
}

pub const fn memory<G: Geometry>() -> Memory {
    let windows = OnWindows::<G>::LEN;
    let mut memory = Memory {
        tape: windows,
        state: G::CONVOLUTION.columns.before * G::CONVOLUTION.inputs + 1,
        scratch: Scratch::new(aligned(windows), 0),
        ..Memory::NONE
    };
    if OnWindows::<G>::HAS_GROUPS {
        let grouped = OnWindows::<G>::CONVOLUTION;
        memory.scratch = Scratch::new(aligned(windows) + grouped.forward_scratch().per_sample, 0);
        memory.training_scratch = Scratch::new(aligned(windows), grouped.backward_scratch().shared);
    }
    memory
}

#[inline(always)]
pub fn forward<G: Geometry, T: Real>(Forward { parameters, x, y, tape, state, mut scratch, context, .. }: Forward<T>) {
    let windows_len = OnWindows::<G>::LEN;
    let windows = match context.recording {
        true => &mut tape[..context.samples * windows_len],
        false => split_off(&mut scratch, context.samples, windows_len),
    };
    gather_all::<G, T>(x, state, &context, windows);
    let [weight, bias] = parameters.tensors();
    if const { OnWindows::<G>::HAS_GROUPS } {
        conv::forward::<OnWindows<G>, T>(windows, weight, bias, y, scratch);
    } else {
        multiply::<OnWindows<G>, T>(windows, weight, y, Start::Bias(bias));
    }
}

/// Copies out the windows of a batch of frames, and advances the state past them.
#[inline(always)]
pub fn gather_all<G: Geometry, T: Real>(x: &[T], state: &mut [T], context: &Context, windows: &mut [T]) {
    let frame_len = const { G::CONVOLUTION.columns.input * G::CONVOLUTION.inputs };
    let windows_len = OnWindows::<G>::LEN;
    if const { TAKES_BLOCKS } && context.samples > 1 && context.sequences == 1 {
        take_block::<G, T>(state, x, windows);
    } else {
        for step in context.steps() {
            for (sample, state) in step.zip(state.chunks_exact_mut(const { memory::<G>().state })) {
                let frame = &x[sample * frame_len..][..frame_len];
                let (cursor, ring) = state.split_last_mut().expect("a state ends in its cursor");
                let oldest = cursor.held() as usize;
                gather::<G, T>(ring, oldest, frame, &mut windows[sample * windows_len..][..windows_len]);
                *cursor = T::holding(remember::<G, T>(ring, oldest, frame) as u32);
            }
        }
    }
}

/// [`gather`] and [`remember`] for all the frames of one sequence, which lie end to end as one signal.
#[inline(never)]
fn take_block<G: Geometry, T: Real>(state: &mut [T], signal: &[T], windows: &mut [T]) {
    let channels = const { G::CONVOLUTION.inputs };
    let (cursor, ring) = state.split_last_mut().expect("a state ends in its cursor");
    let oldest = cursor.held() as usize * channels;
    let (newer, older) = ring.split_at_mut(oldest);
    gather_windows(Fixed::<Windows<G>>::PLAN, [older, newer, signal], windows);

    let next = if let Some(forgotten) = signal.len().checked_sub(older.len() + newer.len()) {
        ring.copy_from_slice(&signal[forgotten..]);
        0
    } else if let Some((to_end, wrapped)) = signal.split_at_checked(older.len()) {
        older.copy_from_slice(to_end);
        newer[..wrapped.len()].copy_from_slice(wrapped);
        wrapped.len()
    } else {
        older[..signal.len()].copy_from_slice(signal);
        oldest + signal.len()
    };
    *cursor = T::holding((next / channels) as u32);
}

/// Copies out the window of each output of a frame.
#[inline(always)]
fn gather<G: Geometry, T: Real>(ring: &[T], oldest: usize, frame: &[T], windows: &mut [T]) {
    let Slide { taps, stride, dilation, before: slots, .. } = const { G::CONVOLUTION.columns };
    let channels = const { G::CONVOLUTION.inputs };
    for (output, window) in windows.chunks_exact_mut(taps * channels).enumerate() {
        // Points count from the oldest of the ring, so the frame starts at `slots`.
        let first = output * stride;
        if dilation == 1 && first >= slots {
            window.copy_from_slice(&frame[(first - slots) * channels..][..taps * channels]);
            continue;
        }
        for (tap, to) in window.chunks_exact_mut(channels).enumerate() {
            let point = first + tap * dilation;
            let from = match point.checked_sub(slots) {
                Some(in_frame) => &frame[in_frame * channels..],
                None => &ring[(oldest + point) % slots * channels..],
            };
            to.copy_from_slice(&from[..channels]);
        }
    }
}

/// Puts the end of a frame in the place of the ring's oldest points. Returns the slot that is then the oldest.
#[inline(always)]
fn remember<G: Geometry, T: Real>(ring: &mut [T], oldest: usize, frame: &[T]) -> usize {
    let Slide { input: points, before: slots, .. } = const { G::CONVOLUTION.columns };
    let channels = const { G::CONVOLUTION.inputs };
    if points >= slots {
        ring.copy_from_slice(&frame[(points - slots) * channels..]);
        return 0;
    }
    for (point, from) in frame.chunks_exact(channels).enumerate() {
        ring[(oldest + point) % slots * channels..][..channels].copy_from_slice(from);
    }
    (oldest + points) % slots
}

/// Points from before the batch's first step get no gradient.
pub fn backward<G: Geometry + Shape, T: Real>(pass: Backward<T>) {
    let Backward { parameters, dy, dx, tape: windows, mut scratch, context, .. } = pass;
    if let Some(dx) = dx {
        let [weight] = parameters.tensors();
        let d_windows = split_off(&mut scratch, context.samples, OnWindows::<G>::LEN);
        if const { OnWindows::<G>::HAS_GROUPS } {
            conv::input_gradient::<OnWindows<G>, T>(dy, weight, d_windows, scratch);
        } else {
            multiply_by_transpose::<OnWindows<G>, T>(dy, weight, d_windows);
        }
        bytemuck::fill_zeroes(dx);
        scatter(const { &G::CONVOLUTION }, &context, d_windows, dx);
    }
    if let Some([weight_gradient, bias_gradient]) = parameters.gradients() {
        if const { OnWindows::<G>::HAS_GROUPS } {
            conv::add_weight_gradient::<OnWindows<G>, T>(windows, dy, weight_gradient, scratch);
        } else {
            add_outer_products::<OnWindows<G>, T>(windows, dy, weight_gradient);
        }
        add_bias_gradient::<G, T>(dy, bias_gradient);
    }
}

/// Adds the gradient of each tap of each window to that of the point which it read.
fn scatter<T: Real>(sizes: &Convolution, context: &Context, d_windows: &[T], dx: &mut [T]) {
    let Slide { input: points, taps, stride, dilation, .. } = sizes.columns;
    let outputs = points / stride;
    let channels = sizes.inputs;
    for tap in 0..taps {
        // For output `j` the tap reads point `j stride - lag`. Over all `j`, that lies in one frame or in two.
        let lag = (taps - 1 - tap) * dilation;
        for frames_back in lag / points..=lag.div_ceil(points) {
            let shift = frames_back * points;
            let first = lag.saturating_sub(shift).div_ceil(stride);
            let end = (lag + points - shift).div_ceil(stride).min(outputs);
            if first == end {
                continue;
            }
            let plan = Points {
                count: end - first,
                channels,
                from: Strides { sample: outputs * taps * channels, point: taps * channels },
                to: Strides { sample: points * channels, point: stride * channels },
            };
            let from = &d_windows[(first * taps + tap) * channels..];
            let to = &mut dx[(first * stride + shift - lag) * channels..];
            for (step, source) in context.steps().skip(frames_back).zip(context.steps()) {
                let from = &from[step.start * plan.from.sample..];
                add_points(Varying(plan), step.len(), from, &mut to[source.start * plan.to.sample..]);
            }
        }
    }
}
