//! A recurrent layer over samples that are whole sequences, or whole frames of them.
//!
//! Such a batch lies sample after sample. Each direction copies it step after step, in the order in which it takes the
//! steps, and [unrolls](super::unroll) the cell over that. The directions write their own halves of `y`, so each gets
//! its half of `dy`. They read the same `x`, so `dx` is the sum of theirs.
//!
//! A sequence starts from a blank state. A frame goes on from the frame before: the steps of all frames are one run.

use super::{Recurrent, cell::Cell, unroll};
use crate::kernel::Varying;
use crate::kernel::elementwise::add;
use crate::layer::{Backward, Context, Forward, Memory, Parameter, Parameters, Scratch, Trainable, aligned, split_off};
use crate::{Real, Shape};
use bytemuck::fill_zeroes;
use core::ops::Range;

impl<In: Shape, C: Cell> Recurrent<In, C> {
    const STEP_MEMORY: Memory = unroll::memory::<C>();
    /// One direction's part of a sample's tape, and of the layer's parameters.
    const TAPE: usize = Self::STEPS * Self::STEP_MEMORY.tape;
    const BLOCK: usize = Parameter::block_len(&C::TENSORS[0]);
    /// A state that does not outlast the sample is scratch.
    const BLANK_STATE: usize = if Self::TAKES_FRAME { 0 } else { Self::STEP_MEMORY.state };

    pub(super) const WHOLE_MEMORY: Memory = {
        let inputs = aligned(Self::STEPS * C::INPUTS);
        let outputs = aligned(Self::STEPS * C::HIDDEN);
        // `from_input` for each step, and `from_hidden` for one.
        let sums = (Self::STEPS + 1) * aligned(C::GATES);
        let going_back = Self::STEP_MEMORY.training_scratch;
        Memory {
            tape: Self::DIRECTIONS * Self::TAPE,
            state: Self::STEP_MEMORY.state - Self::BLANK_STATE,
            scratch: Scratch::new(inputs + outputs + Self::BLANK_STATE + sums, unroll::packed_len::<C>()),
            training_scratch: Scratch::new(2 * inputs + outputs + going_back.per_sample, going_back.shared),
        }
    };

    /// The context whose [steps](Context::steps) are frames. Whole sequences are unrelated, and have one frame each.
    fn in_frames(context: Context) -> Context {
        if Self::TAKES_FRAME { context } else { Context { sequences: context.samples, steps: &[], ..context } }
    }

    /// The rows of each step, in a direction's order, of the samples that are one frame of each sequence.
    fn steps_of(samples: Range<usize>) -> impl DoubleEndedIterator<Item = Range<usize>> {
        let (first, count) = (samples.start * Self::STEPS, samples.len());
        (0..Self::STEPS).map(move |turn| first + turn * count..first + (turn + 1) * count)
    }

    /// Visits each step of each sample with its row in the batch, and its row in a direction's order.
    #[inline(always)]
    fn each_row(context: &Context, direction: usize, mut visit: impl FnMut(usize, usize)) {
        for samples in context.steps() {
            for (turn, rows) in Self::steps_of(samples.clone()).enumerate() {
                let step = if direction == 0 { turn } else { Self::STEPS - 1 - turn };
                for (sample, ordered) in samples.clone().zip(rows) {
                    visit(sample * Self::STEPS + step, ordered);
                }
            }
        }
    }

    /// Copies the inputs into a direction's order.
    fn order_inputs<T: Real>(context: &Context, direction: usize, x: &[T], ordered_x: &mut [T]) {
        Self::each_row(context, direction, |row, ordered| {
            ordered_x[ordered * C::INPUTS..][..C::INPUTS].copy_from_slice(&x[row * C::INPUTS..][..C::INPUTS]);
        });
    }

    /// Where a direction's part of a row of `y` starts.
    #[inline(always)]
    const fn output_start(row: usize, direction: usize) -> usize {
        (row * Self::DIRECTIONS + direction) * C::HIDDEN
    }

    pub(super) fn forward_whole<T: Real>(pass: Forward<T>) {
        let Forward { parameters, x, y, mut tape, state, mut scratch, context, .. } = pass;
        let context = Self::in_frames(context);
        let samples = context.samples;
        let ordered_x = split_off(&mut scratch, samples, Self::STEPS * C::INPUTS);
        let ordered_y = split_off(&mut scratch, samples, Self::STEPS * C::HIDDEN);
        let blank_state = split_off(&mut scratch, samples, Self::BLANK_STATE);
        for direction in 0..Self::DIRECTIONS {
            Self::order_inputs(&context, direction, x, ordered_x);
            fill_zeroes(blank_state);
            let pass = Forward {
                parameters: Parameters { block: &parameters.block[direction * Self::BLOCK..], table: &C::TENSORS[0] },
                x: ordered_x,
                other: &[],
                y: ordered_y,
                tape: split_off(&mut tape, if context.recording { samples } else { 0 }, Self::TAPE),
                state: if Self::TAKES_FRAME { state } else { blank_state },
                scratch,
                context,
            };
            unroll::forward::<C, T, true>(pass, context.steps().flat_map(Self::steps_of));
            Self::each_row(&context, direction, |row, ordered| {
                let output = &ordered_y[ordered * C::HIDDEN..][..C::HIDDEN];
                y[Self::output_start(row, direction)..][..C::HIDDEN].copy_from_slice(output);
            });
        }
    }

    pub(super) fn backward_whole<T: Real>(pass: Backward<T>) {
        let Backward { mut parameters, x, dy, mut dx, mut tape, mut scratch, context, .. } = pass;
        let context = Self::in_frames(context);
        let samples = context.samples;
        let ordered_x = split_off(&mut scratch, samples, Self::STEPS * C::INPUTS);
        let ordered_dx = split_off(&mut scratch, samples, Self::STEPS * C::INPUTS);
        let ordered_dy = split_off(&mut scratch, samples, Self::STEPS * C::HIDDEN);
        for direction in 0..Self::DIRECTIONS {
            if parameters.gradient.is_some() {
                Self::order_inputs(&context, direction, x, ordered_x);
            }
            Self::each_row(&context, direction, |row, ordered| {
                let gradient = &dy[Self::output_start(row, direction)..][..C::HIDDEN];
                ordered_dy[ordered * C::HIDDEN..][..C::HIDDEN].copy_from_slice(gradient);
            });
            let start = direction * Self::BLOCK;
            let pass = Backward {
                parameters: Trainable {
                    values: &parameters.values[start..],
                    gradient: parameters.gradient.as_mut().map(|gradient| &mut gradient[start..]),
                    table: &C::TENSORS[0],
                },
                x: ordered_x,
                other: &[],
                y: &[],
                dy: ordered_dy,
                dx: dx.is_some().then_some(&mut *ordered_dx),
                tape: split_off(&mut tape, samples, Self::TAPE),
                scratch,
                context,
            };
            let steps = context.steps_reversed().flat_map(|samples| Self::steps_of(samples).rev());
            unroll::backward::<C, T, true>(pass, steps);
            let Some(dx) = &mut dx else { continue };
            Self::each_row(&context, direction, |row, ordered| {
                let gradient = &ordered_dx[ordered * C::INPUTS..][..C::INPUTS];
                let dx = &mut dx[row * C::INPUTS..][..C::INPUTS];
                if direction == 0 { dx.copy_from_slice(gradient) } else { add(Varying(()), gradient, dx) }
            });
        }
    }
}
