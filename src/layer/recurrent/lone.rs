//! Prediction for one sequence, with a small cell, as a single kernel. Its step is mostly waiting, and calls add to that.

use super::cell::{Cell, Step};
use super::unroll::{HiddenWeight, InputWeight};
use crate::Real;
use crate::kernel::dense::{multiply, multiply_row};
use crate::kernel::recurrent::{MOST_UNITS, Spread, Units, collect, multiply_spread, on_vectors, spread, vectors};
use crate::kernel::simd::dispatch::usual;
use crate::kernel::{Start, Vector};
use crate::layer::{Parameters, split_off};
use bytemuck::{cast_slice_mut, zeroed};
use core::marker::PhantomData;

/// With so few inputs, their product is done while a step waits. With more, it is one product for all steps.
const FEW_INPUTS: usize = 4;

struct UnitsOf<C>(PhantomData<C>);

impl<C: Cell> Units for UnitsOf<C> {
    const UNITS: usize = C::HIDDEN;
    const PARTS: usize = C::GATES / C::HIDDEN;
}

/// One step, if the processor has the instructions.
#[inline(always)]
pub fn try_step<C: Cell, T: Real>(block: &[T], x: &[T], state: &mut [T], y: &mut [T]) -> bool {
    let Some(zero) = usual::<T>() else { return false };
    on_vectors!(C::HIDDEN, zero, |zero| step::<C, _>(zero, block, x, state, y));
    true
}

#[inline(always)]
fn step<C: Cell, V: Vector>(zero: V, block: &[V::Real], x: &[V::Real], mut state: &mut [V::Real], y: &mut [V::Real]) {
    let [input_weight, hidden_weight, input_bias, hidden_bias] = Parameters { block, table: &C::TENSORS[0] }.tensors();
    let hidden = split_off(&mut state, 1, C::HIDDEN);
    let cell = split_off(&mut state, 1, C::CELL);
    let mut sums: [C::Gates<V::Real>; 2] = zeroed();
    let (from_input, from_hidden) = cast_slice_mut(&mut sums).split_at_mut(C::GATES);
    multiply_row::<InputWeight<C>, V>(zero, x, [input_weight, input_bias], from_input);
    multiply_row::<HiddenWeight<C>, V>(zero, hidden, [hidden_weight, hidden_bias], from_hidden);
    C::step_on(zero, Step { from_input, from_hidden, hidden, cell, records: false, gates: &mut [], saved: &mut [] });
    y[..C::HIDDEN].copy_from_slice(hidden);
}

/// A step for each row of `x`, if the processor has the instructions. The scratch has a row of gates for each.
#[inline(never)]
pub fn try_steps<C: Cell, T: Real>(block: &[T], x: &[T], state: &mut [T], scratch: &mut [T], y: &mut [T]) -> bool {
    let Some(zero) = usual::<T>() else { return false };
    let x = if const { C::INPUTS > FEW_INPUTS } {
        let [weight, _, bias] = Parameters { block, table: &C::TENSORS[0] }.tensors();
        let from_input = &mut scratch[..y.len() / C::HIDDEN * C::GATES];
        multiply::<InputWeight<C>, T>(x, weight, from_input, Start::Bias(bias));
        from_input
    } else {
        x
    };
    on_vectors!(C::HIDDEN, zero, |zero| steps::<C, _>(zero, block, x, state, y));
    true
}

/// The `rows` are the inputs if they are few, and else `from_input`.
#[inline(always)]
fn steps<C: Cell, V: Vector>(
    zero: V,
    block: &[V::Real],
    rows: &[V::Real],
    mut state: &mut [V::Real],
    y: &mut [V::Real],
) {
    let [input_weight, hidden_weight, input_bias, hidden_bias] = Parameters { block, table: &C::TENSORS[0] }.tensors();
    let plain_hidden = split_off(&mut state, 1, C::HIDDEN);
    let plain_cell = split_off(&mut state, 1, C::CELL);

    let part_len = const { vectors::<UnitsOf<C>, V>() * V::LANES };
    let mut states = Spread([[V::Real::ZERO; MOST_UNITS]; 2]);
    let mut sums = Spread([[V::Real::ZERO; MOST_UNITS]; 8]);
    let (hidden, cell) = states.0.as_flattened_mut().split_at_mut(part_len);
    let cell = &mut cell[..C::CELL / C::HIDDEN * part_len];
    let (from_input, from_hidden) = sums.0.as_flattened_mut().split_at_mut(UnitsOf::<C>::PARTS * part_len);
    let from_hidden = &mut from_hidden[..from_input.len()];
    spread::<UnitsOf<C>, V>(zero, plain_hidden, hidden);
    spread::<UnitsOf<C>, V>(zero, plain_cell, cell);

    let row_len = if C::INPUTS > FEW_INPUTS { C::GATES } else { C::INPUTS };
    // Being aligned and in memory, this also aligns the registers that are spilled, so that none straddles two pages.
    let mut previous = Spread([[V::Real::ZERO; MOST_UNITS]]);
    let previous = &mut previous.0[0][..C::HIDDEN];
    previous.copy_from_slice(plain_hidden);
    for (row, y) in rows.chunks_exact(row_len).zip(y.chunks_exact_mut(C::HIDDEN)) {
        if const { C::INPUTS > FEW_INPUTS } {
            spread::<UnitsOf<C>, V>(zero, row, from_input);
        } else {
            multiply_spread::<UnitsOf<C>, V>(zero, row, [input_weight, input_bias], from_input);
        }
        // Unless this is hidden, the compiler keeps the weights on the stack and takes each unit out of a register.
        let (units, weight) = core::hint::black_box((&*previous, hidden_weight));
        multiply_spread::<UnitsOf<C>, V>(zero, &units[..C::HIDDEN], [weight, hidden_bias], from_hidden);
        C::step_on(
            zero,
            Step { from_input, from_hidden, hidden, cell, records: false, gates: &mut [], saved: &mut [] },
        );
        collect::<UnitsOf<C>, V>(zero, hidden, previous);
        collect::<UnitsOf<C>, V>(zero, hidden, y);
    }
    collect::<UnitsOf<C>, V>(zero, hidden, plain_hidden);
    collect::<UnitsOf<C>, V>(zero, cell, plain_cell);
}
