//! The plain recurrent layer.

use super::recurrent::cell::{Step, StepBack};
use super::recurrent::recurrent;
use crate::kernel::simd::math::tanh;
use crate::kernel::{Plan, Vector, spans};

recurrent! {
    /// A plain recurrent layer, PyTorch's `nn.RNN`. Its options are [`NoBias`](crate::NoBias),
    /// [`Bidirectional`](crate::Bidirectional) and [`Streaming`](crate::Streaming).
    ///
    /// | It takes | It returns | Its hidden state |
    /// |---|---|---|
    /// | One time step, `Shape1<IN>` | `Shape1<HIDDEN>` | Lasts from step to step, in a [`State`](crate::State) |
    /// | A sequence, `Shape2<STEPS, IN>` | `Shape2<STEPS, HIDDEN>` | Starts as zeros in each sample |
    /// | The same, if `Bidirectional` | `Shape2<STEPS, 2 * HIDDEN>` | The second half is that of a pass from the end |
    /// | If `Streaming`, a frame, `Shape2<STEPS, IN>` | `Shape2<STEPS, HIDDEN>` | Lasts from frame to frame |
    ///
    /// With `h₋₁` the output of the step before:
    ///
    /// ```text
    /// a = x W_ih + b_ih + h₋₁ W_hh + b_hh
    /// h = tanh(a)
    /// ```
    ///
    /// The backward pass takes the steps last first. A step's `dh` is its own `dy` plus the `dh₋₁` of the step after.
    ///
    /// ```text
    /// da    = dh (1 - h²)
    /// dh₋₁  = da W_hhᵀ
    /// dx    = da W_ihᵀ
    /// dW_ih = Σ xᵀ da       dW_hh = Σ h₋₁ᵀ da       db_ih = db_hh = Σ da       over the steps, which share them
    /// ```
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Net: Shape1<1> -> Shape1<4> { Rnn<1, 4> } }
    /// let (model, mut state, x) = (Model::<Net>::new(1), State::new(), Tensor1::from([1.0]));
    /// assert_ne!(model.step(&mut state, &x), model.step(&mut state, &x));
    /// ```
    Rnn { gates: 1, cell: 0, saved: 0, gradients_differ: false }
}

#[inline(always)]
fn step<V: Vector>(zero: V, _: impl Plan<usize>, step: Step<V::Real>) {
    let Step { from_input, from_hidden, hidden, records, gates, .. } = step;
    spans!(V, hidden.len(), |span| {
        let h = tanh(zero.read(from_input, span) + zero.read(from_hidden, span));
        h.write(hidden, span);
        if records {
            // The output is this cell's one gate.
            h.write(gates, span);
        }
    });
}

#[inline(always)]
fn step_back<V: Vector>(zero: V, _: impl Plan<usize>, StepBack { dy, gates, d_hidden, .. }: StepBack<V::Real>) {
    spans!(V, d_hidden.len(), |span| {
        let h = zero.read(gates, span);
        let dh = zero.read(dy, span) + zero.read(d_hidden, span);
        let d_sums = &mut *gates;
        (dh * (zero.constant(1.0) - h * h)).write(d_sums, span);
        zero.write(d_hidden, span);
    });
}
