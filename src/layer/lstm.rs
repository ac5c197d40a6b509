//! Long short-term memory.

use super::recurrent::cell::{Step, StepBack, in_parts, rows};
use super::recurrent::recurrent;
use crate::kernel::simd::math::{sigmoid, tanh};
use crate::kernel::{Plan, Vector, spans};

recurrent! {
    /// Long short-term memory, PyTorch's `nn.LSTM`. Its shapes and options are those of [`Rnn`](crate::Rnn).
    ///
    /// With `h₋₁` and `c₋₁` the hidden and cell states of the step before, and `a = x W_ih + b_ih + h₋₁ W_hh + b_hh` cut
    /// into four:
    ///
    /// ```text
    /// input, forget, candidate, output = sigmoid(a₀), sigmoid(a₁), tanh(a₂), sigmoid(a₃)
    /// c = forget c₋₁ + input candidate
    /// h = output tanh(c)
    /// ```
    ///
    /// The backward pass takes the steps last first. A step's `dh` is its own `dy` plus the `dh₋₁` of the step after.
    ///
    /// ```text
    /// dc   = dh output (1 - tanh²(c)) + the dc₋₁ of the step after
    /// da₀  = dc candidate input (1 - input)
    /// da₁  = dc c₋₁ forget (1 - forget)
    /// da₂  = dc input (1 - candidate²)
    /// da₃  = dh tanh(c) output (1 - output)
    /// dc₋₁ = dc forget
    /// dh₋₁ = da W_hhᵀ
    /// ```
    ///
    /// From `da`, the input, the weights and the biases get their gradients as in [`Dense`](crate::Dense).
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Amp: Shape1<1> -> Shape1<1> { rec: Lstm<1, 32>, lin: Dense<32, 1> } }
    /// let (model, mut state) = (Amp::init(1), State::<Amp>::new());
    /// for sample in [0.1, 0.4, -0.2] {
    ///     let y: Tensor1<1> = model.step(&mut state, &Tensor1::from([sample]));
    ///     assert!(y[0].is_finite());
    /// }
    /// ```
    Lstm { gates: 4, cell: 1, saved: 2, gradients_differ: false }
}

/// It saves `c₋₁` and `tanh(c)`.
#[inline(always)]
fn step<V: Vector>(zero: V, plan: impl Plan<usize>, step: Step<V::Real>) {
    let Step { from_input, from_hidden, hidden, cell, records, gates, saved } = step;
    let size = plan.get();
    let gates_len = if records { 4 * size } else { 0 };
    let saved_len = if records { 2 * size } else { 0 };
    for row in 0..hidden.len() / size {
        rows!(row; from_hidden: 4 * size; from_input: 4 * size, cell: size, gates: gates_len, saved: saved_len);
        spans!(V, size, |span| {
            let [at_input, at_forget, at_candidate, at_output] = in_parts(span, size);
            let input = sigmoid(zero.read(from_input, at_input) + zero.read(from_hidden, at_input));
            let forget = sigmoid(zero.read(from_input, at_forget) + zero.read(from_hidden, at_forget));
            let candidate = tanh(zero.read(from_input, at_candidate) + zero.read(from_hidden, at_candidate));
            let output = sigmoid(zero.read(from_input, at_output) + zero.read(from_hidden, at_output));
            let previous_c = zero.read(cell, span);
            forget.mul_add(previous_c, input * candidate).write(cell, span);
            // The output gate waits in the place of `a₃`.
            output.write(from_input, at_output);
            if records {
                input.write(gates, at_input);
                forget.write(gates, at_forget);
                candidate.write(gates, at_candidate);
                output.write(gates, at_output);
                previous_c.write(saved, span);
            }
        });
    }
    // The last tanh waits for all the rest. In a loop of its own, several are under way at once.
    for row in 0..hidden.len() / size {
        rows!(row; from_input: 4 * size, cell: size; hidden: size, saved: saved_len);
        spans!(V, size, |span| {
            let [_, _, _, at_output] = in_parts(span, size);
            let output = zero.read(from_input, at_output);
            let tanh_c = tanh(zero.read(cell, span));
            (output * tanh_c).write(hidden, span);
            if records {
                tanh_c.write(saved, span.shifted(size));
            }
        });
    }
}

#[inline(always)]
fn step_back<V: Vector>(zero: V, plan: impl Plan<usize>, step: StepBack<V::Real>) {
    let StepBack { dy, gates, saved, d_hidden, d_cell, .. } = step;
    let size = plan.get();
    let one = zero.constant(1.0);
    for row in 0..d_hidden.len() / size {
        rows!(row; dy: size, saved: 2 * size; d_hidden: size, d_cell: size, gates: 4 * size);
        spans!(V, size, |span| {
            let [at_input, at_forget, at_candidate, at_output] = in_parts(span, size);
            let input = zero.read(gates, at_input);
            let forget = zero.read(gates, at_forget);
            let candidate = zero.read(gates, at_candidate);
            let output = zero.read(gates, at_output);
            let previous_c = zero.read(saved, span);
            let tanh_c = zero.read(saved, span.shifted(size));
            let dh = zero.read(dy, span) + zero.read(d_hidden, span);
            let dc = (dh * output).mul_add(one - tanh_c * tanh_c, zero.read(d_cell, span));

            let d_sums = &mut *gates;
            (dc * candidate * input * (one - input)).write(d_sums, at_input);
            (dc * previous_c * forget * (one - forget)).write(d_sums, at_forget);
            (dc * input * (one - candidate * candidate)).write(d_sums, at_candidate);
            (dh * tanh_c * output * (one - output)).write(d_sums, at_output);
            (dc * forget).write(d_cell, span);
            zero.write(d_hidden, span);
        });
    }
}
