//! What the recurrent layers share: two dense layers that feed a cell, and backpropagation through time.
//!
//! ```text
//! from_input  = x W_ih + b_ih
//! from_hidden = h W_hh + b_hh        h is the output of the step before
//! y           = cell(from_input, from_hidden, h)
//! ```
//!
//! Going backward, each step's gradient is its own `dy` plus what the step after it hands back through `h`.

use super::dense::add_bias_gradient;
use super::options::Options;
use super::pass::split_off;
use super::{Backward, Forward, Memory, Parameter, Parameters, Scratch, aligned};
use crate::kernel::matrix::{Sizes, Transposed, add_outer_products, multiply, multiply_by_transpose, multiply_row};
use crate::kernel::{Constant, Fixed, Plan, Start, Vector, dispatch::usual, transpose};
use crate::{Dims, Real, Shape};
use bytemuck::{Pod, cast_slice_mut, zeroed};
use core::marker::PhantomData;

/// One time step of a batch of sequences. Each slice has a row for each sequence.
pub struct Step<'a, T> {
    /// A row holds `HIDDEN` numbers for each gate.
    pub from_input: &'a mut [T],
    pub from_hidden: &'a [T],
    /// The output of the step before, and the cell's own memory. Both are updated.
    pub hidden: &'a mut [T],
    pub memory: &'a mut [T],
    /// Where the cell leaves its gates and one more group of numbers for the backward pass. Empty in prediction.
    pub gates: &'a mut [T],
    pub extra: &'a mut [T],
}

/// One time step, going backward.
pub struct StepBack<'a, T> {
    pub dy: &'a [T],
    pub y: &'a [T],
    /// The output of the step before.
    pub previous: &'a [T],
    /// What the forward step left. The cell turns `gates` into the gradient of `from_hidden`. If the gradient of
    /// `from_input` differs from that, it goes into `extra`.
    pub gates: &'a mut [T],
    pub extra: &'a mut [T],
    /// The gradient of this step's output and memory that came from the step after. The cell replaces them with
    /// what it hands to the step before, apart from what passes through `W_hh`.
    pub hidden: &'a mut [T],
    pub memory: &'a mut [T],
}

/// The arithmetic that sets one recurrent layer apart. Sizes are in multiples of `HIDDEN`.
pub trait Cell: 'static {
    const INPUTS: usize;
    const HIDDEN: usize;
    const OPTIONS: Options;
    const GATES: usize;
    const MEMORY: usize;
    const EXTRA: usize;
    /// Whether `from_input` has a gradient of its own.
    const GRADIENTS_DIFFER: bool;

    /// Room for one row of gates.
    type Gates<T: Real>: Pod;

    fn step<T: Real>(step: Step<T>);
    /// [`step`](Self::step) as part of another kernel.
    fn step_on<V: Vector>(zero: V, step: Step<V::Real>);
    fn step_back<T: Real>(step: StepBack<T>);
}

/// A cell's layer. As a shape it is a row of gates, and as a plan it is the size of the output.
pub struct Recurrent<C>(PhantomData<C>);

impl<C: Cell> Shape for Recurrent<C> {
    const DIMS: Dims = Dims::new(&[C::GATES * C::HIDDEN]);
}

impl<C: Cell> Constant<usize> for Recurrent<C> {
    const VALUE: usize = C::HIDDEN;
    const SMALL: bool = C::HIDDEN <= 64;
}

/// The sizes of `W_hh` if `HIDDEN`, else of `W_ih`.
struct Weights<C, const HIDDEN: bool>(PhantomData<C>);

impl<C: Cell, const HIDDEN: bool> Sizes for Weights<C, HIDDEN> {
    const INPUTS: usize = if HIDDEN { C::HIDDEN } else { C::INPUTS };
    const OUTPUTS: usize = C::GATES * C::HIDDEN;
}

impl<C: Cell> Recurrent<C> {
    pub const PARAMETERS: &'static [Parameter] = &[
        Parameter::new("weight_ih_l0", &[Self::LEN, C::INPUTS]).outputs_last().random(C::HIDDEN),
        Parameter::new("weight_hh_l0", &[Self::LEN, C::HIDDEN]).outputs_last().random(C::HIDDEN),
        Parameter::new("bias_ih_l0", &[Self::LEN]).random(C::HIDDEN).only_if(!C::OPTIONS.has(Options::NO_BIAS)),
        Parameter::new("bias_hh_l0", &[Self::LEN]).random(C::HIDDEN).only_if(!C::OPTIONS.has(Options::NO_BIAS)),
    ];

    const STATE: usize = aligned(C::HIDDEN) + aligned(C::MEMORY * C::HIDDEN);

    pub const MEMORY: Memory = Memory {
        tape: aligned(C::HIDDEN) + aligned(Self::LEN) + aligned(C::EXTRA * C::HIDDEN),
        state: Self::STATE,
        scratch: Scratch::new(2 * aligned(Self::LEN), 0),
        training_scratch: Scratch::new(Self::STATE, Self::LEN * C::HIDDEN),
    };

    /// Each sample's previous output, gates and extra numbers.
    #[inline(always)]
    fn split_tape<T>(mut tape: &mut [T], samples: usize) -> [&mut [T]; 3] {
        let (previous, gates) = (split_off(&mut tape, samples, C::HIDDEN), split_off(&mut tape, samples, Self::LEN));
        [previous, gates, split_off(&mut tape, samples, C::EXTRA * C::HIDDEN)]
    }

    /// One step of one sequence as a single kernel. A small cell's step is mostly waiting, and calls add to that.
    #[inline(always)]
    fn stream<V: Vector>(zero: V, block: &[V::Real], x: &[V::Real], mut state: &mut [V::Real], y: &mut [V::Real]) {
        let [input_weight, hidden_weight, input_bias, hidden_bias] =
            Parameters { block, table: Self::PARAMETERS }.tensors();
        let (hidden, memory) = (split_off(&mut state, 1, C::HIDDEN), split_off(&mut state, 1, C::MEMORY * C::HIDDEN));
        let mut sums: [C::Gates<V::Real>; 2] = zeroed();
        let (from_input, from_hidden) = cast_slice_mut(&mut sums).split_at_mut(Self::LEN);
        multiply_row::<Weights<C, false>, V>(zero, x, [input_weight, input_bias], from_input);
        multiply_row::<Weights<C, true>, V>(zero, hidden, [hidden_weight, hidden_bias], from_hidden);
        C::step_on(zero, Step { from_input, from_hidden, hidden, memory, gates: &mut [], extra: &mut [] });
        y[..C::HIDDEN].copy_from_slice(hidden);
    }

    #[inline(always)]
    pub fn forward<T: Real>(Forward { parameters, x, y, tape, mut state, mut scratch, context, .. }: Forward<T>) {
        if const { <Fixed<Self> as Plan<usize>>::FIXED.is_some() && crate::kernel::dispatch::DETECTS }
            && context.sequences * context.samples == 1
            && !context.recording
            && let Some(zero) = usual::<T>()
        {
            return zero.outline(
                #[inline(always)]
                move |zero| Self::stream(zero, parameters.block, x, state, y),
            );
        }
        let [input_weight, hidden_weight, input_bias, hidden_bias] = parameters.tensors();
        let [previous, gates, extra] = Self::split_tape(tape, if context.recording { context.samples } else { 0 });
        let hidden = split_off(&mut state, context.sequences, C::HIDDEN);
        let memory = split_off(&mut state, context.sequences, C::MEMORY * C::HIDDEN);
        let widest = context.sequences.min(context.samples);
        let (from_input, from_hidden) =
            (split_off(&mut scratch, widest, Self::LEN), split_off(&mut scratch, widest, Self::LEN));

        for step in context.steps() {
            let rows = |width: usize| step.start * width..step.end * width;
            let recorded = |width: usize| if context.recording { rows(width) } else { 0..0 };
            let (from_input, from_hidden) =
                (&mut from_input[..rows(Self::LEN).len()], &mut from_hidden[..rows(Self::LEN).len()]);
            let hidden = &mut hidden[..rows(C::HIDDEN).len()];
            if context.recording {
                previous[rows(C::HIDDEN)].copy_from_slice(hidden);
            }
            multiply::<Weights<C, false>, T>(&x[rows(C::INPUTS)], input_weight, from_input, Start::Bias(input_bias));
            multiply::<Weights<C, true>, T>(hidden, hidden_weight, from_hidden, Start::Bias(hidden_bias));
            let (gates, extra) = (&mut gates[recorded(Self::LEN)], &mut extra[recorded(C::EXTRA * C::HIDDEN)]);
            C::step(Step { from_input, from_hidden, hidden, memory, gates, extra });
            y[rows(C::HIDDEN)].copy_from_slice(hidden);
        }
    }

    pub fn backward<T: Real>(Backward { parameters, x, y, dy, dx, tape, mut scratch, context, .. }: Backward<T>) {
        let [input_weight, hidden_weight] = parameters.tensors();
        let [previous, gates, extra] = Self::split_tape(tape, context.samples);
        let widest = context.sequences.min(context.samples);
        let (hidden, memory) =
            (split_off(&mut scratch, widest, C::HIDDEN), split_off(&mut scratch, widest, C::MEMORY * C::HIDDEN));
        hidden.fill(T::ZERO);
        memory.fill(T::ZERO);
        if context.steps.len() > 1 {
            transpose(hidden_weight, [C::HIDDEN, Self::LEN], scratch, [Self::LEN, C::HIDDEN]);
        }

        for step in context.steps_reversed() {
            let rows = |width: usize| step.start * width..step.end * width;
            let (gates, hidden) = (&mut gates[rows(Self::LEN)], &mut hidden[..rows(C::HIDDEN).len()]);
            let (dy, y, previous) = (&dy[rows(C::HIDDEN)], &y[rows(C::HIDDEN)], &previous[rows(C::HIDDEN)]);
            C::step_back(StepBack {
                dy,
                y,
                previous,
                gates,
                extra: &mut extra[rows(C::EXTRA * C::HIDDEN)],
                hidden,
                memory,
            });
            if step.start > 0 {
                multiply::<Transposed<Weights<C, true>>, T>(gates, scratch, hidden, Start::Existing);
            }
        }

        let (from_input, from_hidden) = (if C::GRADIENTS_DIFFER { &*extra } else { &*gates }, &*gates);
        if let Some(dx) = dx {
            multiply_by_transpose::<Weights<C, false>, T>(from_input, input_weight, dx);
        }
        if let Some([input_gradient, hidden_gradient, input_bias, hidden_bias]) = parameters.gradients() {
            add_outer_products::<Weights<C, false>, T>(x, from_input, input_gradient);
            add_outer_products::<Weights<C, true>, T>(previous, from_hidden, hidden_gradient);
            add_bias_gradient::<Self, T>(from_input, input_bias);
            add_bias_gradient::<Self, T>(from_hidden, hidden_bias);
        }
    }
}

/// Declares a recurrent layer, given the sizes of its cell and the two kernels of a step.
macro_rules! recurrent {
    (
        $(#[$doc:meta])* $layer:ident
        { gates: $gates:literal, memory: $memory:literal, extra: $extra:literal, gradients_differ: $differ:literal }
    ) => {
        $(#[$doc])*
        pub struct $layer<const IN: usize, const HIDDEN: usize, A = ()>(core::marker::PhantomData<A>);

        const _: () = {
            use super::options::{LayerOption, Options};
            use super::recurrent::{Cell, Recurrent};
            use super::{Backward, Fault, Forward, Layer, Memory, Name, Parameter};
            use $crate::kernel::{Fixed, kernel};
            use $crate::{Real, Shape, Shape1};

            kernel!(fn run_step(plan: usize, slices: Step<T>) = step);
            kernel!(fn run_step_back(plan: usize, slices: StepBack<T>) = step_back);

            impl<const IN: usize, const HIDDEN: usize, A: LayerOption> Cell for $layer<IN, HIDDEN, A> {
                const INPUTS: usize = IN;
                const HIDDEN: usize = HIDDEN;
                const OPTIONS: Options = A::OPTIONS;
                const GATES: usize = $gates;
                const MEMORY: usize = $memory;
                const EXTRA: usize = $extra;
                const GRADIENTS_DIFFER: bool = $differ;

                #[inline(always)]
                fn step<T: Real>(slices: Step<T>) {
                    run_step(Fixed::<Recurrent<Self>>::PLAN, slices);
                }

                type Gates<T: Real> = [[T; HIDDEN]; $gates];

                #[inline(always)]
                fn step_on<V: Vector>(zero: V, slices: Step<V::Real>) {
                    step(zero, Fixed::<Recurrent<Self>>::PLAN, slices);
                }

                #[inline(always)]
                fn step_back<T: Real>(slices: StepBack<T>) {
                    run_step_back(Fixed::<Recurrent<Self>>::PLAN, slices);
                }
            }

            impl<In: Shape, const IN: usize, const HIDDEN: usize, A: LayerOption> Layer<In> for $layer<IN, HIDDEN, A> {
                type Out = Shape1<HIDDEN>;
                const NAME: Name = A::OPTIONS.name(Name::new(stringify!($layer), &[IN, HIDDEN]));
                const PARAMETERS: &'static [Parameter] = Recurrent::<Self>::PARAMETERS;
                const MULTIPLY_ADDS: usize = (IN + HIDDEN) * $gates * HIDDEN;
                const MEMORY: Memory = Recurrent::<Self>::MEMORY;
                const FAULT: Fault = $crate::fault!(In::DIMS.rank() != 1 => "takes one time step, `Shape1<", IN, ">`, but receives ", In::DIMS)
                    .or(Fault::unless_vector(In::DIMS, IN, A::OPTIONS.name(Name::new(stringify!($layer), &[In::LEN, HIDDEN]))))
                    .or(Fault::ZeroSize.when(IN * HIDDEN == 0))
                    .or(A::OPTIONS.fault(Options::NO_BIAS));

                #[inline(always)]
                fn forward<T: Real>(pass: Forward<T>) {
                    Recurrent::<Self>::forward(pass);
                }

                #[inline(always)]
                fn backward<T: Real>(pass: Backward<T>) {
                    Recurrent::<Self>::backward(pass);
                }
            }
        };
    };
}
pub(super) use recurrent;

/// The row of one sequence in each of several slices, given the width of a row of each.
macro_rules! rows {
    ($row:expr; $($slice:ident: $width:expr),* $(; $($written:ident: $written_width:expr),*)?) => {
        $(let $slice = &$slice[$row * $width..][..$width];)*
        $($(let $written = &mut $written[$row * $written_width..][..$written_width];)*)?
    };
}
pub(super) use rows;
