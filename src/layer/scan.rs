//! Recurrence in the forms that `Rnn`, `Gru` and `Lstm` do not have.

mod cells;

pub use cells::{GruCell, LstmCell, ResetFirstGruCell, RnnCell};

use super::{Backward, Fault, Forward, Framing, Layer, Layout, Memory, Name, Parameter, Reads, Scratch};
use crate::{Dims, Real, Shape, fault};
use cells::{Cell, Hidden, HiddenGradient};
use core::marker::PhantomData;

/// Runs a cell along time: a [`RnnCell`], [`GruCell`], [`ResetFirstGruCell`] or [`LstmCell`].
///
/// [`Rnn`](crate::Rnn), [`Gru`](crate::Gru) and [`Lstm`](crate::Lstm) are faster. This layer is for other activations, a
/// state that does not start as zeros, and an LSTM's cell state as an output.
///
/// A step's input is `x W_ih + b_ih`, with `HIDDEN` numbers for each gate, so a [`Dense`](crate::Dense) goes before it.
/// Its output is the whole state, which for an LSTM is `h` and then `c`. The tensors are `weight_hh` and `bias_hh`.
///
/// | Input | Is | Output |
/// |---|---|---|
/// | `Shape1<GATES>` | One time step. The layer remembers the steps before | `Shape1<STATE>` |
/// | `Shape2<STEPS, GATES>` | A whole sequence | `Shape2<STEPS, STATE>` |
/// | `Shape3<N, STEPS, GATES>` | `N` whole sequences | `Shape3<N, STEPS, STATE>` |
///
/// With [`Seeded`], a whole sequence has one more row in front, which starts with the initial state.
///
/// The backward pass takes the steps last first, and computes each step's gates again.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! {
///     /// Keras's `LSTM(4, activation="relu")`.
///     struct Net: Shape2<5, 3> -> Shape1<4> { Dense<3, 16>, Scan<LstmCell<4, Relu>>, LastStep, Slice<0, 4> }
/// }
/// ```
pub struct Scan<C, S = ()>(PhantomData<(C, S)>);

/// Makes a [`Scan`] take its initial state from the first row of its input.
pub struct Seeded;

/// Where a [`Scan`]'s state starts.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an option of `Scan`", note = "its only option is `Seeded`")]
pub trait Start: 'static {
    /// The rows before the first step.
    const ROWS: usize;
}

impl Start for () {
    const ROWS: usize = 0;
}

impl Start for Seeded {
    const ROWS: usize = 1;
}

/// The cell `C` applied to the shape `In`. As a shape, it is the output.
pub struct Scanned<In, C, S>(PhantomData<(In, C, S)>);

impl<In: Shape, C: Cell, S: Start> Shape for Scanned<In, C, S> {
    const DIMS: Dims = match In::DIMS.rank() {
        0 | 1 => Dims::new(&[C::STATE]),
        rank => In::DIMS.with_size(rank - 2, Self::STEPS).with_size(rank - 1, C::STATE),
    };
}

impl<In: Shape, C: Cell, S: Start> Scanned<In, C, S> {
    const IS_WHOLE: bool = In::DIMS.rank() > 1;
    const STEPS: usize = if Self::IS_WHOLE { In::DIMS.size(In::DIMS.rank() - 2).saturating_sub(S::ROWS) } else { 1 };
    /// The lengths of one whole sequence in the input and in the output.
    const LENS: [usize; 2] = [(S::ROWS + Self::STEPS) * C::GATES, Self::STEPS * C::STATE];

    /// The state before a step of the whole sequence `x`, given the outputs of the steps before it.
    fn state_before<'a, T>(step: usize, x: &'a [T], y: &'a [T], zeros: &'a [T]) -> &'a [T] {
        match step {
            0 if S::ROWS == 1 => &x[..C::STATE],
            0 => zeros,
            _ => &y[(step - 1) * C::STATE..][..C::STATE],
        }
    }
}

/// Row number `index` of a matrix.
fn row(index: usize, width: usize) -> core::ops::Range<usize> {
    index * width..(index + 1) * width
}

/// Takes room for a cell's work and a state of zeros off the front of `scratch`, and returns the rest too.
fn split<C: Cell, T: Real>(scratch: &mut [T]) -> (&mut [T], &[T], &mut [T]) {
    let (work, rest) = scratch.split_at_mut(C::WORK);
    let (zeros, rest) = rest.split_at_mut(C::STATE);
    zeros.fill(T::ZERO);
    (work, zeros, rest)
}

impl<In: Shape, C: Cell, S: Start> Layer<In> for Scan<C, S> {
    type Out = Scanned<In, C, S>;
    const NAME: Name = Name::new("Scan", &[]).option(true, C::NAME).option(S::ROWS == 1, Name::new("Seeded", &[]));
    const PARAMETERS: &'static [Parameter] = &[
        Parameter::new("weight_hh", &[C::GATES, C::HIDDEN]).outputs_last().random(C::HIDDEN),
        Parameter::new("bias_hh", &[C::GATES]).random(C::HIDDEN),
    ];
    const MULTIPLY_ADDS: usize = In::LEN.saturating_mul(C::HIDDEN);
    const MEMORY: Memory = {
        let remembered = if Scanned::<In, C, S>::IS_WHOLE { 0 } else { C::STATE };
        let scratch = Scratch::new(0, C::WORK + C::STATE);
        Memory {
            tape: remembered,
            state: remembered,
            scratch,
            training_scratch: Scratch::new(C::STATE, scratch.shared),
        }
    };
    const LAYOUT: Layout = Layout::RowMajor;
    const READS: Reads = Reads::Both;
    const FRAMING: Framing = Framing::Breaks("would start anew in each frame of a stream: give it one time step");
    const FAULT: Fault = {
        let width = In::DIMS.size(In::DIMS.rank().saturating_sub(1));
        Fault::ZeroSize
            .when(C::HIDDEN == 0)
            .or(fault!(
                width != C::GATES => "takes ", C::GATES, " numbers at each step, but receives ", In::DIMS, ": put ",
                Name::new("Dense", &[width, C::GATES]), " before it"
            ))
            .or(fault!(
                S::ROWS == 1 && (!Scanned::<In, C, S>::IS_WHOLE || Scanned::<In, C, S>::STEPS == 0) =>
                "takes a row for its state and one for each step, but receives ", In::DIMS
            ))
    };

    fn forward<T: Real>(Forward { parameters, x, y, tape, state, scratch, context, .. }: Forward<T>) {
        let ([weight, bias], (work, zeros, _)) = (parameters.tensors(), split::<C, T>(scratch));
        let hidden = Hidden { weight, bias };
        if const { Scanned::<In, C, S>::IS_WHOLE } {
            let [x_len, y_len] = Scanned::<In, C, S>::LENS;
            for (x, y) in x.chunks_exact(x_len).zip(y.chunks_exact_mut(y_len)) {
                for step in 0..Scanned::<In, C, S>::STEPS {
                    let (earlier, later) = y.split_at_mut(step * C::STATE);
                    let before = Scanned::<In, C, S>::state_before(step, x, earlier, zeros);
                    C::step(hidden, &x[row(S::ROWS + step, C::GATES)], before, work, &mut later[..C::STATE]);
                }
            }
            return;
        }
        for (sequence, sample) in context.steps().flat_map(Iterator::enumerate) {
            let (state, y) = (&mut state[row(sequence, C::STATE)], &mut y[row(sample, C::STATE)]);
            if context.recording {
                tape[row(sample, C::STATE)].copy_from_slice(state);
            }
            C::step(hidden, &x[row(sample, C::GATES)], state, work, y);
            state.copy_from_slice(y);
        }
    }

    fn backward<T: Real>(Backward { parameters, x, y, dy, mut dx, tape, scratch, context, .. }: Backward<T>) {
        let ([weight, bias], (work, zeros, d_states)) = (parameters.tensors(), split::<C, T>(scratch));
        let (hidden, mut gradient) = (Hidden { weight, bias }, HiddenGradient(parameters.gradients()));
        // `d_state` comes from the step after, and leaves for the step before.
        let mut step_back = |input: usize, output: usize, before: &[T], d_state: &mut [T], dx: Option<&mut [T]>| {
            d_state.iter_mut().zip(&dy[row(output, C::STATE)]).for_each(|(sum, &dy)| *sum += dy);
            let da = C::step_back(hidden, &mut gradient, &x[row(input, C::GATES)], before, work, d_state);
            dx.into_iter().for_each(|dx| dx[row(input, C::GATES)].copy_from_slice(da));
        };
        if const { !Scanned::<In, C, S>::IS_WHOLE } {
            d_states[..context.samples * C::STATE].fill(T::ZERO);
            for (sequence, sample) in context.steps_reversed().flat_map(Iterator::enumerate) {
                let d_state = &mut d_states[row(sequence, C::STATE)];
                step_back(sample, sample, &tape[row(sample, C::STATE)], d_state, dx.as_deref_mut());
            }
            return;
        }
        let (steps, [x_len, y_len]) = (Scanned::<In, C, S>::STEPS, Scanned::<In, C, S>::LENS);
        let d_state = &mut d_states[..C::STATE];
        for (sequence, (x, y)) in x.chunks_exact(x_len).zip(y.chunks_exact(y_len)).enumerate() {
            let first_row = sequence * (S::ROWS + steps);
            d_state.fill(T::ZERO);
            for step in (0..steps).rev() {
                let before = Scanned::<In, C, S>::state_before(step, x, y, zeros);
                step_back(first_row + S::ROWS + step, sequence * steps + step, before, d_state, dx.as_deref_mut());
            }
            if let (Some(dx), 1) = (&mut dx, S::ROWS) {
                let (d_seed, unread) = dx[row(first_row, C::GATES)].split_at_mut(C::STATE);
                d_seed.copy_from_slice(d_state);
                unread.fill(T::ZERO);
            }
        }
    }
}
