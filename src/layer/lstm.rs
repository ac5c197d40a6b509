//! Long short-term memory.

use super::recurrent::{Step, StepBack, recurrent, rows};
use crate::kernel::math::{sigmoid, tanh};
use crate::kernel::{Plan, Vector, spans};

recurrent! {
    /// Long short-term memory, PyTorch's `nn.LSTM`. Its option is [`NoBias`](crate::NoBias).
    ///
    /// It takes one time step, a `Shape1<IN>`, and returns `HIDDEN` numbers. With
    /// `a = x W_ih + b_ih + h W_hh + b_hh` cut into four, and `h` and `c` from the step before:
    ///
    /// ```text
    /// input, forget, output = sigmoid(a₀), sigmoid(a₁), sigmoid(a₃)
    /// c = forget c + input tanh(a₂)
    /// h = output tanh(c)
    /// ```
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
    Lstm { gates: 4, memory: 1, extra: 2, gradients_differ: false }
}

#[inline(always)]
fn step<V: Vector>(zero: V, plan: impl Plan<usize>, step: Step<V::Real>) {
    let (Step { from_input, from_hidden, hidden, memory, gates, extra }, size) = (step, plan.get());
    let recorded = if gates.is_empty() { 0 } else { size };
    for row in 0..hidden.len() / size {
        rows!(row; from_input: 4 * size, from_hidden: 4 * size; hidden: size, memory: size, gates: 4 * recorded, extra: 2 * recorded);
        spans!(V, size, |span| {
            let [first, second, third, fourth] =
                [span, span.shifted(size), span.shifted(2 * size), span.shifted(3 * size)];
            let input = sigmoid(zero.read(from_input, first) + zero.read(from_hidden, first));
            let forget = sigmoid(zero.read(from_input, second) + zero.read(from_hidden, second));
            let candidate = tanh(zero.read(from_input, third) + zero.read(from_hidden, third));
            let output = sigmoid(zero.read(from_input, fourth) + zero.read(from_hidden, fourth));
            let old = zero.read(memory, span);
            forget.mul_add(old, input * candidate).write(memory, span);
            output.write(hidden, span);
            if recorded > 0 {
                input.write(gates, first);
                forget.write(gates, second);
                candidate.write(gates, third);
                output.write(gates, fourth);
                old.write(extra, first);
            }
        });
    }
    // The last tanh waits for all the rest. In a loop of its own, several are under way at once.
    for row in 0..hidden.len() / size {
        rows!(row; memory: size; hidden: size, extra: 2 * recorded);
        spans!(V, size, |span| {
            let shown = tanh(zero.read(memory, span));
            (zero.read(hidden, span) * shown).write(hidden, span);
            if recorded > 0 {
                shown.write(extra, span.shifted(size));
            }
        });
    }
}

#[inline(always)]
fn step_back<V: Vector>(zero: V, plan: impl Plan<usize>, step: StepBack<V::Real>) {
    let (StepBack { dy, gates, extra, hidden, memory, .. }, size, one) = (step, plan.get(), zero.constant(1.0));
    for row in 0..hidden.len() / size {
        rows!(row; dy: size, extra: 2 * size; hidden: size, memory: size, gates: 4 * size);
        spans!(V, size, |span| {
            let [first, second, third, fourth] =
                [span, span.shifted(size), span.shifted(2 * size), span.shifted(3 * size)];
            let (input, forget) = (zero.read(gates, first), zero.read(gates, second));
            let (candidate, output) = (zero.read(gates, third), zero.read(gates, fourth));
            let (old, shown) = (zero.read(extra, first), zero.read(extra, second));
            let dy = zero.read(dy, span) + zero.read(hidden, span);
            let d_memory = (dy * output).mul_add(one - shown * shown, zero.read(memory, span));
            (d_memory * candidate * input * (one - input)).write(gates, first);
            (d_memory * old * forget * (one - forget)).write(gates, second);
            (d_memory * input * (one - candidate * candidate)).write(gates, third);
            (dy * shown * output * (one - output)).write(gates, fourth);
            (d_memory * forget).write(memory, span);
            zero.write(hidden, span);
        });
    }
}
