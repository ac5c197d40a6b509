//! The gated recurrent unit.

use super::recurrent::cell::{Step, StepBack, in_parts, rows};
use super::recurrent::recurrent;
use crate::kernel::simd::math::{sigmoid, tanh};
use crate::kernel::{Plan, Vector, spans};

recurrent! {
    /// A gated recurrent unit, PyTorch's `nn.GRU`. Its shapes and options are those of [`Rnn`](crate::Rnn).
    ///
    /// With `h₋₁` the output of the step before, and `a = x W_ih + b_ih` and `b = h₋₁ W_hh + b_hh` each cut into three:
    ///
    /// ```text
    /// reset  = sigmoid(a₀ + b₀)
    /// update = sigmoid(a₁ + b₁)
    /// new    = tanh(a₂ + reset b₂)
    /// h      = (1 - update) new + update h₋₁
    /// ```
    ///
    /// The backward pass takes the steps last first. A step's `dh` is its own `dy` plus the `dh₋₁` of the step after.
    ///
    /// ```text
    /// da₂       = dh (1 - update) (1 - new²)
    /// db₂       = da₂ reset
    /// da₁ = db₁ = dh (h₋₁ - new) update (1 - update)
    /// da₀ = db₀ = da₂ b₂ reset (1 - reset)
    /// dh₋₁      = dh update + db W_hhᵀ
    /// ```
    ///
    /// From `da` and `db`, the input, the weights and the biases get their gradients as in [`Dense`](crate::Dense).
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// network! { struct Live: Shape1<1> -> Shape1<1> { Gru<1, 16>, Gru<16, 16>, Dense<16, 1> } }
    /// network! { struct Whole: Shape2<50, 3> -> Shape2<50, 32> { Gru<3, 16, Bidirectional> } }
    /// ```
    Gru { gates: 3, cell: 0, saved: 3, gradients_differ: true }
}

/// It saves `b₂`. The rest of that row is there for `da`.
#[inline(always)]
fn step<V: Vector>(zero: V, plan: impl Plan<usize>, step: Step<V::Real>) {
    let Step { from_input, from_hidden, hidden, records, gates, saved, .. } = step;
    let size = plan.get();
    for row in 0..hidden.len() / size {
        rows!(row; from_hidden: 3 * size; from_input: 3 * size);
        // The reset and update gates lie side by side, and each takes the place of its part of `a`.
        spans!(V, 2 * size, |span| {
            sigmoid(zero.read(from_input, span) + zero.read(from_hidden, span)).write(from_input, span);
        });
    }
    // The new state waits for the gates. In a loop of its own, several parts of it are under way at once.
    let recorded_len = if records { 3 * size } else { 0 };
    for row in 0..hidden.len() / size {
        rows!(row; from_input: 3 * size, from_hidden: 3 * size; hidden: size, gates: recorded_len, saved: recorded_len);
        spans!(V, size, |span| {
            let [at_reset, at_update, at_new] = in_parts(span, size);
            let reset = zero.read(from_input, at_reset);
            let update = zero.read(from_input, at_update);
            let a2 = zero.read(from_input, at_new);
            let b2 = zero.read(from_hidden, at_new);
            let new = tanh(reset.mul_add(b2, a2));
            (zero.constant(1.0) - update).mul_add(new, update * zero.read(hidden, span)).write(hidden, span);
            if records {
                reset.write(gates, at_reset);
                update.write(gates, at_update);
                new.write(gates, at_new);
                b2.write(saved, span);
            }
        });
    }
}

#[inline(always)]
fn step_back<V: Vector>(zero: V, plan: impl Plan<usize>, step: StepBack<V::Real>) {
    let StepBack { dy, previous, gates, saved, d_hidden, .. } = step;
    let size = plan.get();
    let one = zero.constant(1.0);
    for row in 0..d_hidden.len() / size {
        rows!(row; dy: size, previous: size; d_hidden: size, gates: 3 * size, saved: 3 * size);
        spans!(V, size, |span| {
            let [at_reset, at_update, at_new] = in_parts(span, size);
            let reset = zero.read(gates, at_reset);
            let update = zero.read(gates, at_update);
            let new = zero.read(gates, at_new);
            let b2 = zero.read(saved, span);
            let dh = zero.read(dy, span) + zero.read(d_hidden, span);

            let da2 = dh * (one - update) * (one - new * new);
            let da1 = dh * (zero.read(previous, span) - new) * update * (one - update);
            let da0 = da2 * b2 * reset * (one - reset);
            (dh * update).write(d_hidden, span);

            let d_from_input = &mut *saved;
            da0.write(d_from_input, at_reset);
            da1.write(d_from_input, at_update);
            da2.write(d_from_input, at_new);
            let d_from_hidden = &mut *gates;
            da0.write(d_from_hidden, at_reset);
            da1.write(d_from_hidden, at_update);
            (da2 * reset).write(d_from_hidden, at_new);
        });
    }
}
