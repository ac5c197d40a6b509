//! The plain recurrent layer.

use super::recurrent::{Step, StepBack, recurrent};
use crate::kernel::math::tanh;
use crate::kernel::{Plan, Vector, spans};

recurrent! {
    /// A plain recurrent layer, PyTorch's `nn.RNN`. Its option is [`NoBias`](crate::NoBias).
    ///
    /// It takes one time step, a `Shape1<IN>`, and returns its new state.
    ///
    /// ```text
    /// y = tanh(x W_ih + b_ih + h W_hh + b_hh)       h is the y of the step before
    /// ```
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Net: Shape1<1> -> Shape1<4> { Rnn<1, 4> } }
    /// let (model, mut state, x) = (Model::<Net>::new(1), State::new(), Tensor1::from([1.0]));
    /// assert_ne!(model.step(&mut state, &x), model.step(&mut state, &x));
    /// ```
    Rnn { gates: 1, memory: 0, extra: 0, gradients_differ: false }
}

#[inline(always)]
fn step<V: Vector>(zero: V, _: impl Plan<usize>, Step { from_input, from_hidden, hidden, .. }: Step<V::Real>) {
    spans!(V, hidden.len(), |span| tanh(zero.read(from_input, span) + zero.read(from_hidden, span))
        .write(hidden, span));
}

#[inline(always)]
fn step_back<V: Vector>(zero: V, _: impl Plan<usize>, StepBack { dy, y, gates, hidden, .. }: StepBack<V::Real>) {
    spans!(V, hidden.len(), |span| {
        let y = zero.read(y, span);
        ((zero.read(dy, span) + zero.read(hidden, span)) * (zero.constant(1.0) - y * y)).write(gates, span);
        zero.write(hidden, span);
    });
}
