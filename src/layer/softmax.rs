//! Softmax and its logarithm, along the first or the last axis.

use super::options::{LayerOption, Options};
use super::{Backward, Fault, Forward, Kind, Layer, Layout, Name, Reads};
use crate::kernel::activation::softmax::{log_softmax, log_softmax_backward, softmax, softmax_backward};
use crate::kernel::reduce::rows::is_worth_specialising;
use crate::kernel::{Constant, Fixed};
use crate::{Real, Shape, fault};
use core::marker::PhantomData;

/// Turns scores into probabilities, PyTorch's `nn.Softmax(dim=1)`.
///
/// It works along the first axis, which holds the channels. Its option, [`Axis`](crate::Axis), may name the last
/// instead: `Softmax<Axis<1>>` works on each step of a `Shape2<STEPS, FEATURES>`, as `nn.Softmax(dim=-1)` does.
///
/// ```text
/// y  = eˣ / Σ eˣ
/// dx = y (dy - Σ y dy)     raising one score takes from all the others
/// ```
///
/// [`CrossEntropy`](crate::CrossEntropy) works from the scores when a network ends in this layer.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Odds: Shape1<2> -> Shape1<2> { Softmax } }
/// assert_eq!(Model::<Odds>::new(0).predict(&Tensor1::from([100.0, 100.0])).as_slice(), [0.5, 0.5]);
///
/// network! { struct EachStep: Shape2<1, 4> -> Shape2<1, 4> { Softmax<Axis<1>> } }
/// assert_eq!(Model::<EachStep>::new(0).predict(&Tensor2::zeros()).as_slice(), [0.25; 4]);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Softmax<A = ()> {
    option: PhantomData<A>,
}

/// The logarithm of [`Softmax`], PyTorch's `nn.LogSoftmax(dim=1)`. It has the same option.
///
/// ```text
/// y  = x - ln Σ eˣ
/// dx = dy - eʸ Σ dy
/// ```
///
/// ```
/// # use shapewise::prelude::*;
/// network! { struct Net: Shape1<8> -> Shape1<3> { Dense<8, 3>, LogSoftmax } }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct LogSoftmax<A = ()> {
    option: PhantomData<A>,
}

/// The rows that a softmax with the option `A` sees in the shape `S`.
struct Rows<S, A>(PhantomData<(S, A)>);

impl<S: Shape, A: LayerOption> Rows<S, A> {
    const LAYOUT: Layout = if A::OPTIONS.axis == 0 { Layout::ChannelsLast } else { Layout::RowMajor };
    const FAULT: Fault = {
        let (axis, last) = (A::OPTIONS.axis, S::DIMS.rank().saturating_sub(1));
        A::OPTIONS
            .fault(Options::AXIS)
            .or(fault!(axis != 0 && last == 0 => "receives ", S::DIMS, ", which has only axis 0: leave out `Axis`"))
            .or(fault!(
                axis != 0 && axis != last => "works along the first or the last axis of ", S::DIMS,
                ": write `Axis<0>` or `Axis<", last, ">`"
            ))
    };
}

impl<S: Shape, A: LayerOption> Constant<usize> for Rows<S, A> {
    const VALUE: usize = S::DIMS.size(A::OPTIONS.axis);
    const SMALL: bool = Self::VALUE <= 32 || Self::VALUE <= 128 && is_worth_specialising(Self::VALUE);
}

macro_rules! along_axis {
    ($layer:ident, is_log $is_log:literal: $forward:ident, $backward:ident) => {
        /// The layer as a value, for [`Mlp`](crate::Mlp).
        #[doc(hidden)]
        #[allow(non_upper_case_globals)]
        pub const $layer: $layer = $layer { option: PhantomData };

        impl<A: 'static> LayerOption for $layer<A> {
            const OPTIONS: Options = Options::mistaken(stringify!($layer));
        }

        impl<In: Shape, A: LayerOption> Layer<In> for $layer<A> {
            type Out = In;
            const NAME: Name = A::OPTIONS.name(Name::new(stringify!($layer), &[]));
            const LAYOUT: Layout = Rows::<In, A>::LAYOUT;
            const FAULT: Fault = Rows::<In, A>::FAULT;
            const READS: Reads = Reads::Output;
            const KIND: Kind = Kind::Softmax { is_log: $is_log, width: Rows::<In, A>::VALUE };

            #[inline(always)]
            fn forward<T: Real>(pass: Forward<T>) {
                $forward(Fixed::<Rows<In, A>>::PLAN, pass.input(), pass.y);
            }

            #[inline(always)]
            fn backward<T: Real>(Backward { y, dy, dx, .. }: Backward<T>) {
                if let Some(dx) = dx {
                    $backward(Fixed::<Rows<In, A>>::PLAN, y, dy, dx);
                }
            }
        }
    };
}
along_axis!(Softmax, is_log false: softmax, softmax_backward);
along_axis!(LogSoftmax, is_log true: log_softmax, log_softmax_backward);
