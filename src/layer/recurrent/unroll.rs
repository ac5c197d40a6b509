//! A cell unrolled over time steps, and backpropagation through time.
//!
//! A batch lies step after step, and a step has a row for each sequence. With `h` the output of the step before:
//!
//! ```text
//! from_input  = x W_ih + b_ih
//! from_hidden = h W_hh + b_hh
//! y           = cell(from_input, from_hidden, h)
//! ```
//!
//! The backward pass takes the steps last first. A step's output is to blame for its own `dy`, and for the `dh` that the
//! step after it hands back. From their sum the cell gives `dfrom_input` and `dfrom_hidden`, and the rest is two dense
//! layers:
//!
//! ```text
//! dh    = dfrom_hidden W_hhᵀ + what the cell hands back itself        step by step
//! dx    = dfrom_input W_ihᵀ                                           for all steps at once, as are these:
//! dW_ih = xᵀ dfrom_input        db_ih = Σ dfrom_input
//! dW_hh = hᵀ dfrom_hidden       db_hh = Σ dfrom_hidden
//! ```

use super::cell::{Cell, Step, StepBack};
use super::lone;
use super::panels::{Packed, pack, pack_transpose};
use crate::kernel::dense::{Sizes, Transposed, add_outer_products, multiply, multiply_by_transpose};
use crate::kernel::recurrent::MOST_UNITS;
use crate::kernel::simd::dispatch::DETECTS;
use crate::kernel::{Constant, Fixed, Plan, Start};
use crate::layer::dense::add_bias_gradient;
use crate::layer::{Backward, Forward, Memory, Scratch, TAKES_BLOCKS, aligned, split_off};
use crate::{Dims, Real, Shape};
use bytemuck::fill_zeroes;
use core::{marker::PhantomData, ops::Range};

/// The plan of a cell's kernels: how many hidden units it has.
pub struct Units<C>(PhantomData<C>);

impl<C: Cell> Constant<usize> for Units<C> {
    const VALUE: usize = C::HIDDEN;
    const SMALL: bool = C::HIDDEN <= MOST_UNITS;
}

/// The shape of a row of gates.
struct Gates<C>(PhantomData<C>);

impl<C: Cell> Shape for Gates<C> {
    const DIMS: Dims = Dims::new(&[C::GATES]);
}

/// The sizes of `W_ih`.
pub struct InputWeight<C>(PhantomData<C>);

impl<C: Cell> Sizes for InputWeight<C> {
    const INPUTS: usize = C::INPUTS;
    const OUTPUTS: usize = C::GATES;
}

/// The sizes of `W_hh`.
pub struct HiddenWeight<C>(PhantomData<C>);

impl<C: Cell> Sizes for HiddenWeight<C> {
    const INPUTS: usize = C::HIDDEN;
    const OUTPUTS: usize = C::GATES;
}

/// The memory of one time step.
pub const fn memory<C: Cell>() -> Memory {
    let state = aligned(C::HIDDEN) + aligned(C::CELL);
    Memory {
        tape: aligned(C::HIDDEN) + aligned(C::GATES) + aligned(C::SAVED),
        state,
        // `from_input` and `from_hidden`.
        scratch: Scratch::new(2 * aligned(C::GATES), 0),
        // The gradient of the state, and the transpose of `W_hh`.
        training_scratch: Scratch::new(state, C::GATES * C::HIDDEN),
    }
}

/// The length of the copy of `W_hh` that the forward pass of whole sequences may make.
pub const fn packed_len<C: Cell>() -> usize {
    if Packed::<HiddenWeight<C>, true>::IS_IN_PANELS { aligned(C::GATES * C::HIDDEN) } else { 0 }
}

/// What each step records. See [`StepBack`].
struct Tape<'a, T> {
    previous: &'a mut [T],
    gates: &'a mut [T],
    saved: &'a mut [T],
}

impl<'a, T> Tape<'a, T> {
    #[inline(always)]
    fn split<C: Cell>(mut tape: &'a mut [T], rows: usize) -> Self {
        Self {
            previous: split_off(&mut tape, rows, C::HIDDEN),
            gates: split_off(&mut tape, rows, C::GATES),
            saved: split_off(&mut tape, rows, C::SAVED),
        }
    }
}

/// Advances the state through the `steps`, each of which is a range of rows.
///
/// If samples are `WHOLE`, each has many rows, and `from_input` is one product for them all. The scratch must then have
/// gates for each row, and [`packed_len`] more. It is also one product for the steps of one or two sequences.
#[inline(always)]
pub fn forward<C: Cell, T: Real, const WHOLE: bool>(pass: Forward<T>, steps: impl Iterator<Item = Range<usize>>) {
    let Forward { parameters, x, y, tape, mut state, mut scratch, context, .. } = pass;
    if const { !WHOLE && <Fixed<Units<C>> as Plan<usize>>::FIXED.is_some() && DETECTS }
        && context.sequences * context.samples == 1
        && !context.recording
        && lone::try_step::<C, T>(parameters.block, x, state, y)
    {
        return;
    }
    if const { TAKES_BLOCKS && <Fixed<Units<C>> as Plan<usize>>::FIXED.is_some() && DETECTS }
        && context.sequences == 1
        && !context.recording
        && lone::try_steps::<C, T>(parameters.block, x, state, scratch, y)
    {
        return;
    }
    let [input_weight, hidden_weight, input_bias, hidden_bias] = parameters.tensors();
    let records = context.recording;
    let all_rows = if WHOLE { y.len() / C::HIDDEN } else { context.samples };
    let widest_step = context.sequences.min(context.samples);
    let Tape { previous, gates, saved } = Tape::split::<C>(tape, if records { all_rows } else { 0 });
    let hidden = split_off(&mut state, context.sequences, C::HIDDEN);
    let cell = split_off(&mut state, context.sequences, C::CELL);
    let from_hidden = split_off(&mut scratch, widest_step, C::GATES);
    // Fewer sequences are multiplied one at a time, which reads the weights in order as they are.
    let packs = const { WHOLE && packed_len::<C>() > 0 } && widest_step > 2;
    let packed_weight = split_off(&mut scratch, usize::from(packs), packed_len::<C>());
    if packs {
        pack::<Packed<HiddenWeight<C>, WHOLE>, T>(hidden_weight, packed_weight);
    }
    let from_input = scratch;
    // So few sequences would read all of `W_ih` for each row, unless their steps share one product.
    let multiplies_once = WHOLE || TAKES_BLOCKS && widest_step <= 2;
    if multiplies_once {
        let from_input = &mut from_input[..all_rows * C::GATES];
        multiply::<InputWeight<C>, T>(x, input_weight, from_input, Start::Bias(input_bias));
    }

    for step in steps {
        let rows = |width: usize| step.start * width..step.end * width;
        let first_rows = |width: usize| 0..step.len() * width;
        let from_input = &mut from_input[if multiplies_once { rows(C::GATES) } else { first_rows(C::GATES) }];
        let from_hidden = &mut from_hidden[first_rows(C::GATES)];
        let hidden = &mut hidden[first_rows(C::HIDDEN)];
        let gates = &mut gates[if records { rows(C::GATES) } else { 0..0 }];
        let saved = &mut saved[if records { rows(C::SAVED) } else { 0..0 }];
        if records {
            previous[rows(C::HIDDEN)].copy_from_slice(hidden);
        }
        if !multiplies_once {
            multiply::<InputWeight<C>, T>(&x[rows(C::INPUTS)], input_weight, from_input, Start::Bias(input_bias));
        }
        if packs {
            multiply::<Packed<HiddenWeight<C>, WHOLE>, T>(hidden, packed_weight, from_hidden, Start::Bias(hidden_bias));
        } else {
            multiply::<HiddenWeight<C>, T>(hidden, hidden_weight, from_hidden, Start::Bias(hidden_bias));
        }
        C::step(Step { from_input, from_hidden, hidden, cell, records, gates, saved });
        y[rows(C::HIDDEN)].copy_from_slice(hidden);
    }
}

/// Goes back through the steps, which are given last first. The state before the first gets no gradient.
pub fn backward<C: Cell, T: Real, const WHOLE: bool>(pass: Backward<T>, steps: impl Iterator<Item = Range<usize>>) {
    type Back<C, const WHOLE: bool> = Packed<Transposed<HiddenWeight<C>>, WHOLE>;
    let Backward { parameters, x, dy, dx, tape, mut scratch, context, .. } = pass;
    let [input_weight, hidden_weight] = parameters.tensors();
    let Tape { previous, gates, saved } = Tape::split::<C>(tape, dy.len() / C::HIDDEN);
    let widest_step = context.sequences.min(context.samples);
    let d_hidden = split_off(&mut scratch, widest_step, C::HIDDEN);
    let d_cell = split_off(&mut scratch, widest_step, C::CELL);
    let transposed_weight = scratch;
    fill_zeroes(d_hidden);
    fill_zeroes(d_cell);
    let mut steps = steps.peekable();
    if steps.peek().is_some_and(|last| last.start > 0) {
        pack_transpose::<Back<C, WHOLE>, T>(hidden_weight, transposed_weight);
    }

    for step in steps {
        let rows = |width: usize| step.start * width..step.end * width;
        let d_hidden = &mut d_hidden[..step.len() * C::HIDDEN];
        C::step_back(StepBack {
            dy: &dy[rows(C::HIDDEN)],
            previous: &previous[rows(C::HIDDEN)],
            gates: &mut gates[rows(C::GATES)],
            saved: &mut saved[rows(C::SAVED)],
            d_hidden,
            d_cell,
        });
        if step.start > 0 {
            let d_from_hidden = &gates[rows(C::GATES)];
            multiply::<Back<C, WHOLE>, T>(d_from_hidden, transposed_weight, d_hidden, Start::Existing);
        }
    }

    let d_from_hidden = &*gates;
    let d_from_input = if C::GRADIENTS_DIFFER { &*saved } else { d_from_hidden };
    if let Some(dx) = dx {
        multiply_by_transpose::<InputWeight<C>, T>(d_from_input, input_weight, dx);
    }
    if let Some([d_input_weight, d_hidden_weight, d_input_bias, d_hidden_bias]) = parameters.gradients() {
        add_outer_products::<InputWeight<C>, T>(x, d_from_input, d_input_weight);
        add_outer_products::<HiddenWeight<C>, T>(previous, d_from_hidden, d_hidden_weight);
        add_bias_gradient::<Gates<C>, T>(d_from_input, d_input_bias);
        add_bias_gradient::<Gates<C>, T>(d_from_hidden, d_hidden_bias);
    }
}
