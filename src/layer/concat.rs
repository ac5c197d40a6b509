//! Putting inputs side by side along an axis, and taking a part of one. Each is the other's backward pass.

use super::options::{LayerOption, Options};
use super::{Backward, Fault, Forward, Kind, Layer, Name, Reads};
use crate::kernel::layout::columns::{Columns, put_columns, take_columns};
use crate::kernel::{Constant, Fixed, Varying, min};
use crate::{Dims, Real, Shape, fault};
use core::marker::PhantomData;

/// The entries from `start` to `end` of an axis, as the columns of a matrix. The channels come last in memory.
const fn columns(dims: &Dims, axis: usize, start: usize, end: usize) -> Columns {
    let inner = match axis {
        0 => 1,
        _ => dims.channels() * dims.size(axis + 1),
    };
    Columns { first: start * inner, count: end.saturating_sub(start) * inner, width: dims.size(axis) * inner }
}

pub(super) const fn axis_fault(options: &Options, input: &Dims) -> Fault {
    options.fault(Options::AXIS).or(fault!(
        options.axis >= input.rank() => "has no `Axis<", options.axis, ">` in ", *input, ": axes count from 0, without the batch"
    ))
}

/// Puts two to eight inputs side by side along their first axis, or along an [`Axis`](crate::Axis). It is `torch.cat`.
///
/// Each input gets its own part of `dy`.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Pair: (a: Shape1<2>, b: Shape1<1>) -> Shape1<3> { Concat(a, b) } }
/// let y = Model::<Pair>::new(0).predict(&(Tensor1::from([1.0, 2.0]), Tensor1::from([3.0])));
/// assert_eq!(y.as_slice(), [1.0, 2.0, 3.0]);
/// ```
pub struct Concat<A = ()>(PhantomData<A>);

/// The shapes `In` side by side.
pub struct Concatenated<In, A>(PhantomData<(In, A)>);

impl<In: Shape, A: LayerOption> Concatenated<In, A> {
    /// Where an input starts along the axis.
    const fn start(operand: usize) -> usize {
        if operand == 0 { 0 } else { Self::start(operand - 1) + In::EACH[operand - 1].size(A::OPTIONS.axis) }
    }

    /// The columns of the output that each input fills.
    const COLUMNS: [Columns; crate::shape::MOST_SHAPES] = {
        let (mut all, mut operand) = ([Columns { first: 0, count: 0, width: 0 }; _], 0);
        while operand < In::EACH.len() {
            all[operand] = columns(&Self::DIMS, A::OPTIONS.axis, Self::start(operand), Self::start(operand + 1));
            operand += 1;
        }
        all
    };
}

impl<In: Shape, A: LayerOption> Shape for Concatenated<In, A> {
    const DIMS: Dims = In::DIMS.with_size(A::OPTIONS.axis, Self::start(In::EACH.len()));
}

impl<In: Shape, A: LayerOption> Layer<In> for Concat<A> {
    type Out = Concatenated<In, A>;
    const NAME: Name = A::OPTIONS.name(Name::new("Concat", &[]));
    const KIND: Kind = Kind::Concat;
    const READS: Reads = Reads::Neither;
    const FAULT: Fault = {
        let (axis, first, mut inputs) = (A::OPTIONS.axis, In::DIMS, In::EACH);
        let mut fault = axis_fault(&A::OPTIONS, &first);
        while let [next, rest @ ..] = inputs {
            let cure = match first.rank() == next.rank() {
                true => "every other size must be the same",
                false => "they must have as many axes, so use `Flatten`, `GlobalAvgPool` or `Reshape` first",
            };
            let fits = next.with_size(axis, first.size(axis)).same(&first);
            fault = fault.or(fault!(!fits => "cannot join ", first, " and ", *next, " along axis ", axis, ": ", cure));
            inputs = rest;
        }
        fault
    };

    #[inline(always)]
    fn forward<T: Real>(Forward { x, y, context, .. }: Forward<T>) {
        put_columns(Varying(const { &Concatenated::<In, A>::COLUMNS }[context.operand]), x, y);
    }

    fn backward<T: Real>(Backward { dy, dx, context, .. }: Backward<T>) {
        if let Some(dx) = dx {
            take_columns(Varying(const { &Concatenated::<In, A>::COLUMNS }[context.operand]), dy, dx);
        }
    }
}

/// Keeps the entries from `START` to before `END` of the first axis, or of an [`Axis`](crate::Axis).
///
/// It is PyTorch's `x[:, START:END]`. The entries that it drops get a gradient of zero.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! {
///     /// A gated linear unit: half of the channels let the other half through.
///     struct Gate: (x: Shape2<8, 100>) -> Shape2<4, 50> {
///         value: Slice<0, 4>, Slice<4, 8>(x), gate: Sigmoid, Mul(value, gate), Slice<50, 100, Axis<1>>,
///     }
/// }
/// ```
pub struct Slice<const START: usize, const END: usize, A = ()>(PhantomData<A>);

/// The part `S` of the shape `In`.
pub struct Sliced<In, S>(PhantomData<(In, S)>);

impl<In: Shape, const START: usize, const END: usize, A: LayerOption> Shape for Sliced<In, Slice<START, END, A>> {
    const DIMS: Dims =
        In::DIMS.with_size(A::OPTIONS.axis, min(END, In::DIMS.size(A::OPTIONS.axis)).saturating_sub(START));
}

impl<In: Shape, const START: usize, const END: usize, A: LayerOption> Constant<Columns>
    for Sliced<In, Slice<START, END, A>>
{
    const VALUE: Columns = columns(&In::DIMS, A::OPTIONS.axis, START, END);
    const SMALL: bool = Self::VALUE.count <= 16;
}

impl<In: Shape, const START: usize, const END: usize, A: LayerOption> Layer<In> for Slice<START, END, A> {
    type Out = Sliced<In, Self>;
    const NAME: Name = A::OPTIONS.name(Name::new("Slice", &[START, END]));
    const KIND: Kind = if Sliced::<In, Self>::LEN == In::LEN { Kind::Copy } else { Kind::Slice };
    const READS: Reads = Reads::Neither;
    const FAULT: Fault = {
        let (axis, size) = (A::OPTIONS.axis, In::DIMS.size(A::OPTIONS.axis));
        axis_fault(&A::OPTIONS, &In::DIMS)
            .or(fault!(START >= END => "is empty: its second number is its end, and must be above its start"))
            .or(fault!(END > size => "ends at ", END, ", but axis ", axis, " of ", In::DIMS, " has ", size, " entries"))
    };

    #[inline(always)]
    fn forward<T: Real>(Forward { x, y, .. }: Forward<T>) {
        take_columns(Fixed::<Sliced<In, Self>>::PLAN, x, y);
    }

    fn backward<T: Real>(Backward { dy, dx, .. }: Backward<T>) {
        if let Some(dx) = dx {
            bytemuck::fill_zeroes(dx);
            put_columns(Fixed::<Sliced<In, Self>>::PLAN, dy, dx);
        }
    }
}
