//! What the recurrent layers share: their shapes, their errors, and the choice between one time step and many.

pub(super) mod cell;
mod lone;
mod panels;
pub(super) mod unroll;
mod whole;

use super::options::Options;
use super::{Backward, Fault, Forward, Framing, Memory, Name, Parameter};
use crate::{Dims, Real, Shape, fault};
use cell::Cell;
use core::marker::PhantomData;

/// The cell `C` applied to the shape `In`. As a shape, it is the output.
pub struct Recurrent<In, C>(PhantomData<(In, C)>);

impl<In: Shape, C: Cell> Shape for Recurrent<In, C> {
    const DIMS: Dims =
        if Self::IS_WHOLE { Dims::new(&[Self::STEPS, Self::DIRECTIONS * C::HIDDEN]) } else { Dims::new(&[C::HIDDEN]) };
}

impl<In: Shape, C: Cell> Recurrent<In, C> {
    /// Whether a sample is a whole sequence or a whole frame of one, and not one time step.
    const IS_WHOLE: bool = In::DIMS.rank() > 1;
    /// Whether it is a frame, so that the state runs on from the frame before.
    const TAKES_FRAME: bool = C::OPTIONS.has(Options::STREAMING);
    const STEPS: usize = if Self::IS_WHOLE { In::DIMS.size(0) } else { 1 };
    const DIRECTIONS: usize = if C::OPTIONS.has(Options::BIDIRECTIONAL) { 2 } else { 1 };

    pub const PARAMETERS: &'static [Parameter] = C::TENSORS.split_at(Self::DIRECTIONS).0.as_flattened();
    pub const MULTIPLY_ADDS: usize =
        (Self::DIRECTIONS * Self::STEPS).saturating_mul((C::INPUTS + C::HIDDEN) * C::GATES);
    pub const MEMORY: Memory = if Self::IS_WHOLE { Self::WHOLE_MEMORY } else { unroll::memory::<C>() };
    pub const FRAMING: Framing = match Self::DIRECTIONS {
        _ if Self::TAKES_FRAME => Framing::Continues,
        1 => Framing::Breaks("would start anew in each frame of a stream: add `Streaming`"),
        _ => Framing::Breaks("looks ahead, so it cannot take a stream: write `Streaming` for `Bidirectional`"),
    };

    /// The name of the layer if it took so many inputs.
    pub const fn name(kind: &str, inputs: usize) -> Name {
        C::OPTIONS.name(Name::new(kind, &[inputs, C::HIDDEN]))
    }

    pub const fn fault(kind: &str) -> Fault {
        let input = In::DIMS;
        let features = input.size(Self::IS_WHOLE as usize);
        let cure = Self::name(kind, features);
        let unit = if Self::IS_WHOLE { "numbers at each step" } else { "numbers" };
        fault!(
            input.rank() > 2 => "takes one time step, `Shape1<", C::INPUTS, ">`, or a sequence, `Shape2<STEPS, ", C::INPUTS,
            ">`, but receives ", input, ": `Flatten` or `Reshape` it first"
        )
        .or(fault!(
            features != C::INPUTS && input.size(0) == C::INPUTS => "takes a sequence, `Shape2<STEPS, ", C::INPUTS,
            ">`, but receives ", input, ": if that is a signal of ", C::INPUTS,
            " channels, put `ChannelsLast` before this layer, and else write ", cure
        ))
        .or(Fault::unless_size(unit, C::INPUTS, features, cure))
        .or(Fault::ZeroSize.when(C::INPUTS * C::HIDDEN == 0))
        .or(fault!(Self::STEPS == 0 => "receives ", input, ", which has no steps: a sequence needs at least one"))
        .or(C::OPTIONS.fault(Options::NO_BIAS | Options::BIDIRECTIONAL | Options::STREAMING))
        .or(fault!(Self::TAKES_FRAME && Self::DIRECTIONS == 2 => "looks ahead, so it cannot be `Streaming`: keep one of the two options"))
        .or(fault!(
            Self::TAKES_FRAME && !Self::IS_WHOLE => "receives one time step, ", input,
            ", and so streams as it is: leave out `Streaming`, which is for a frame of steps"
        ))
        .or(fault!(
            Self::DIRECTIONS == 2 && !Self::IS_WHOLE => "looks ahead, so it cannot take one time step, ", input,
            ": give it a whole sequence, `Shape2<STEPS, ", C::INPUTS, ">`, or leave out `Bidirectional`"
        ))
    }

    #[inline(always)]
    pub fn forward<T: Real>(pass: Forward<T>) {
        if const { Self::IS_WHOLE } {
            Self::forward_whole(pass);
        } else {
            let steps = pass.context.steps();
            unroll::forward::<C, T, false>(pass, steps);
        }
    }

    #[inline(always)]
    pub fn backward<T: Real>(pass: Backward<T>) {
        if const { Self::IS_WHOLE } {
            Self::backward_whole(pass);
        } else {
            let steps = pass.context.steps_reversed();
            unroll::backward::<C, T, false>(pass, steps);
        }
    }
}

/// Declares a recurrent layer, given the widths of its [`Cell`] in multiples of `HIDDEN`, and the kernels `step` and
/// `step_back`.
macro_rules! recurrent {
    (
        $(#[$doc:meta])* $layer:ident
        { gates: $gates:literal, cell: $cell:literal, saved: $saved:literal, gradients_differ: $differ:literal }
    ) => {
        $(#[$doc])*
        pub struct $layer<const IN: usize, const HIDDEN: usize, A = (), B = ()>(core::marker::PhantomData<(A, B)>);

        const _: () = {
            use super::options::{LayerOption, Options};
            use super::recurrent::{Recurrent, cell::Cell, unroll::Units};
            use super::{Backward, Fault, Forward, Framing, Layer, Layout, Memory, Name, Parameter, Reads};
            use $crate::kernel::{Fixed, Varying, recurrent::cell_kernel};
            use $crate::{Real, Shape};

            cell_kernel!(run_step = step(Step));
            cell_kernel!(run_step_back = step_back(StepBack));

            impl<const IN: usize, const HIDDEN: usize, A: LayerOption, B: LayerOption> Cell for $layer<IN, HIDDEN, A, B> {
                const INPUTS: usize = IN;
                const HIDDEN: usize = HIDDEN;
                const GATES: usize = $gates * HIDDEN;
                const CELL: usize = $cell * HIDDEN;
                const SAVED: usize = $saved * HIDDEN;
                const GRADIENTS_DIFFER: bool = $differ;
                const OPTIONS: Options = Options::all(&[A::OPTIONS, B::OPTIONS]);

                type Gates<T: Real> = [[T; HIDDEN]; $gates];

                #[inline(always)]
                fn step<T: Real>(slices: Step<T>) {
                    run_step(Fixed::<Units<Self>>::PLAN, slices);
                }

                #[inline(always)]
                fn step_on<V: Vector>(zero: V, slices: Step<V::Real>) {
                    step(zero, Varying(slices.hidden.len()), slices);
                }

                #[inline(always)]
                fn step_back<T: Real>(slices: StepBack<T>) {
                    run_step_back(Fixed::<Units<Self>>::PLAN, slices);
                }
            }

            impl<In: Shape, const IN: usize, const HIDDEN: usize, A: LayerOption, B: LayerOption> Layer<In>
                for $layer<IN, HIDDEN, A, B>
            {
                type Out = Recurrent<In, Self>;
                const NAME: Name = Recurrent::<In, Self>::name(stringify!($layer), IN);
                const PARAMETERS: &'static [Parameter] = Recurrent::<In, Self>::PARAMETERS;
                const MULTIPLY_ADDS: usize = Recurrent::<In, Self>::MULTIPLY_ADDS;
                const MEMORY: Memory = Recurrent::<In, Self>::MEMORY;
                const LAYOUT: Layout = Layout::RowMajor;
                const READS: Reads = Reads::InputToLearn;
                const FRAMING: Framing = Recurrent::<In, Self>::FRAMING;
                const FAULT: Fault = Recurrent::<In, Self>::fault(stringify!($layer));

                #[inline(always)]
                fn forward<T: Real>(pass: Forward<T>) {
                    Recurrent::<In, Self>::forward(pass);
                }

                #[inline(always)]
                fn backward<T: Real>(pass: Backward<T>) {
                    Recurrent::<In, Self>::backward(pass);
                }
            }
        };
    };
}
pub(super) use recurrent;
