//! A cell: the arithmetic of one time step that sets a recurrent layer apart.

use crate::Real;
use crate::kernel::{Span, Vector};
use crate::layer::Parameter;
use crate::layer::options::Options;
use bytemuck::Pod;

/// One time step of a batch of sequences. Each slice has a row for each sequence.
pub struct Step<'a, T> {
    /// `x W_ih + b_ih`, with `HIDDEN` numbers for each gate. The cell may keep a gate in the place of its part.
    pub from_input: &'a mut [T],
    /// `h W_hh + b_hh`
    pub from_hidden: &'a [T],
    /// The hidden state, which is also the output, and an LSTM's cell state. The cell advances both.
    pub hidden: &'a mut [T],
    pub cell: &'a mut [T],
    /// Whether a backward pass follows. The cell then records its `gates`, and saves what else that pass needs.
    pub records: bool,
    pub gates: &'a mut [T],
    pub saved: &'a mut [T],
}

/// One time step, going backward.
pub struct StepBack<'a, T> {
    pub dy: &'a [T],
    /// The hidden state before the step.
    pub previous: &'a [T],
    /// What the forward step recorded. The cell puts the gradient of `from_hidden` in the place of the `gates`, and
    /// that of `from_input`, if it [differs](Cell::GRADIENTS_DIFFER), in the place of what it `saved`.
    pub gates: &'a mut [T],
    pub saved: &'a mut [T],
    /// The gradients of the two states, as the step after hands them back. The cell replaces them with what it hands
    /// to the step before, apart from what passes through `W_hh`.
    pub d_hidden: &'a mut [T],
    pub d_cell: &'a mut [T],
}

/// The sizes of a cell, and its step in both directions.
pub trait Cell: Sized + 'static {
    const INPUTS: usize;
    const HIDDEN: usize;
    /// The widths of a row of gates, of the cell state, and of what a step saves.
    const GATES: usize;
    const CELL: usize;
    const SAVED: usize;
    /// Whether `from_input` has a gradient of its own.
    const GRADIENTS_DIFFER: bool;
    const OPTIONS: Options;

    /// The tensors of the forward direction, and then those of the reverse one.
    const TENSORS: &[[Parameter; 4]; 2] = &[
        tensors::<Self>(["weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"]),
        tensors::<Self>(["weight_ih_l0_reverse", "weight_hh_l0_reverse", "bias_ih_l0_reverse", "bias_hh_l0_reverse"]),
    ];

    /// An array as long as a row of gates.
    type Gates<T: Real>: Pod;

    fn step<T: Real>(step: Step<T>);
    /// [`step`](Self::step) for one sequence, as part of another kernel. Its rows may be wider than `HIDDEN`.
    fn step_on<V: Vector>(zero: V, step: Step<V::Real>);
    fn step_back<T: Real>(step: StepBack<T>);
}

const fn tensors<C: Cell>([input_weight, hidden_weight, input_bias, hidden_bias]: [&'static str; 4]) -> [Parameter; 4] {
    let has_bias = !C::OPTIONS.has(Options::NO_BIAS);
    [
        Parameter::new(input_weight, &[C::GATES, C::INPUTS]).outputs_last().random(C::HIDDEN),
        Parameter::new(hidden_weight, &[C::GATES, C::HIDDEN]).outputs_last().random(C::HIDDEN),
        Parameter::new(input_bias, &[C::GATES]).random(C::HIDDEN).only_if(has_bias),
        Parameter::new(hidden_bias, &[C::GATES]).random(C::HIDDEN).only_if(has_bias),
    ]
}

/// A span of the hidden units within each of the `N` parts of a row, which have `size` numbers each.
#[inline(always)]
pub fn in_parts<const N: usize>(span: Span, size: usize) -> [Span; N] {
    let mut spans = [span; N];
    for part in 1..N {
        spans[part] = spans[part - 1].shifted(size);
    }
    spans
}

/// The row of one sequence in each of several slices, given the width of a row of each. The second list is written to.
macro_rules! rows {
    ($row:expr; $($slice:ident: $width:expr),*; $($written:ident: $written_width:expr),*) => {
        $(let $slice = &$slice[$row * $width..][..$width];)*
        $(let $written = &mut $written[$row * $written_width..][..$written_width];)*
    };
}
pub(crate) use rows;
