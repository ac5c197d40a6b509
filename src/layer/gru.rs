//! The gated recurrent unit.

use super::recurrent::{Step, StepBack, recurrent, rows};
use crate::kernel::math::{sigmoid, tanh};
use crate::kernel::{Plan, Vector, spans};

recurrent! {
    /// A gated recurrent unit, PyTorch's `nn.GRU`. Its option is [`NoBias`](crate::NoBias).
    ///
    /// It takes one time step, a `Shape1<IN>`, and returns its new state. With `a = x W_ih + b_ih` and
    /// `b = h W_hh + b_hh`, each cut into three:
    ///
    /// ```text
    /// reset  = sigmoid(a₀ + b₀)
    /// update = sigmoid(a₁ + b₁)
    /// new    = tanh(a₂ + reset b₂)
    /// y      = (1 - update) new + update h       h is the y of the step before
    /// ```
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// network! { struct Net: Shape1<1> -> Shape1<1> { Gru<1, 16>, Gru<16, 16>, Dense<16, 1> } }
    /// ```
    Gru { gates: 3, memory: 0, extra: 3, gradients_differ: true }
}

#[inline(always)]
fn step<V: Vector>(zero: V, plan: impl Plan<usize>, step: Step<V::Real>) {
    let (Step { from_input, from_hidden, hidden, gates, extra, .. }, size) = (step, plan.get());
    let recorded = if gates.is_empty() { 0 } else { 3 * size };
    for row in 0..hidden.len() / size {
        rows!(row; from_hidden: 3 * size; from_input: 3 * size, gates: recorded);
        spans!(V, 2 * size, |span| {
            let gate = sigmoid(zero.read(from_input, span) + zero.read(from_hidden, span));
            gate.write(if recorded > 0 { gates } else { from_input }, span);
        });
    }
    // The new state waits for the gates. In a loop of its own, several parts of it are under way at once.
    for row in 0..hidden.len() / size {
        rows!(row; from_input: 3 * size, from_hidden: 3 * size; hidden: size, gates: recorded, extra: recorded);
        spans!(V, size, |span| {
            let ([second, third], open) =
                ([span.shifted(size), span.shifted(2 * size)], if recorded > 0 { &*gates } else { from_input });
            let (reset, update, remembered) =
                (zero.read(open, span), zero.read(open, second), zero.read(from_hidden, third));
            let new = tanh(reset.mul_add(remembered, zero.read(from_input, third)));
            let kept = update * zero.read(hidden, span);
            (zero.constant(1.0) - update).mul_add(new, kept).write(hidden, span);
            if recorded > 0 {
                new.write(gates, third);
                remembered.write(extra, span);
            }
        });
    }
}

#[inline(always)]
fn step_back<V: Vector>(zero: V, plan: impl Plan<usize>, step: StepBack<V::Real>) {
    let (StepBack { dy, previous, gates, extra, hidden, .. }, size, one) = (step, plan.get(), zero.constant(1.0));
    for row in 0..hidden.len() / size {
        rows!(row; dy: size, previous: size; hidden: size, gates: 3 * size, extra: 3 * size);
        spans!(V, size, |span| {
            let [first, second, third] = [span, span.shifted(size), span.shifted(2 * size)];
            let (reset, update, new) = (zero.read(gates, first), zero.read(gates, second), zero.read(gates, third));
            let dy = zero.read(dy, span) + zero.read(hidden, span);
            let d_new = dy * (one - update) * (one - new * new);
            let d_update = dy * (zero.read(previous, span) - new) * update * (one - update);
            let d_reset = d_new * zero.read(extra, first) * reset * (one - reset);
            (dy * update).write(hidden, span);
            for (to, third_gradient) in [(&mut *gates, d_new * reset), (&mut *extra, d_new)] {
                d_reset.write(to, first);
                d_update.write(to, second);
                third_gradient.write(to, third);
            }
        });
    }
}
