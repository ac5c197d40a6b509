//! Pools whose window is a whole picture or signal.

use super::visit::{Position, Sparse, Visitor};
use super::{Backward, Fault, Forward, Kind, Layer, Name, Reads};
use crate::kernel::pool::{self, Pool};
use crate::kernel::{Constant, Fixed};
use crate::shape::Slide;
use crate::{Dims, Real, Shape, fault};
use core::marker::PhantomData;

/// The mean of each channel of a picture or signal, as a vector.
///
/// It is PyTorch's `nn.AdaptiveAvgPool2d(1)` followed by `nn.Flatten()`.
///
/// ```
/// # use shapewise::prelude::*;
/// network! { struct Net: Shape3<64, 7, 7> -> Shape1<10> { GlobalAvgPool, Dense<64, 10> } }
/// ```
pub struct GlobalAvgPool;

/// The largest number in each channel of a picture or signal, as a vector. NaN wins.
///
/// It is PyTorch's `nn.AdaptiveMaxPool2d(1)` followed by `nn.Flatten()`. Only the largest input affects the output, so it
/// gets the whole gradient. Of equals, the first does.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Peaks: Shape2<2, 3> -> Shape1<2> { GlobalMaxPool } }
/// let x = Tensor2::from([[1.0, 5.0, 2.0], [-3.0, -4.0, -1.0]]);
/// assert_eq!(Model::<Peaks>::new(0).predict(&x).as_slice(), [5.0, -1.0]);
/// ```
pub struct GlobalMaxPool;

/// The fault of giving `input` to a layer that takes either.
pub(super) const fn picture_or_signal_fault(input: Dims) -> Fault {
    fault!(!matches!(input.rank(), 2 | 3) => "takes a picture or a signal, but receives ", input)
}

/// One number for each channel of `In`.
pub struct PerChannel<In>(PhantomData<In>);

impl<In: Shape> Shape for PerChannel<In> {
    const DIMS: Dims = Dims::new(&[In::DIMS.channels()]);
}

impl<In: Shape> Constant<Pool> for PerChannel<In> {
    const VALUE: Pool = {
        let (height, width) = (In::DIMS.height(), In::DIMS.width());
        let (rows, columns) = (Slide::new(height, height, height), Slide::new(width, width, width));
        Pool { channels: In::DIMS.channels(), rows, columns, counts_padding: true }
    };
    const SMALL: bool = true;
}

impl<In: Shape> Layer<In> for GlobalAvgPool {
    type Out = PerChannel<In>;
    const NAME: Name = Name::new("GlobalAvgPool", &[]);
    const READS: Reads = Reads::Neither;
    const KIND: Kind = Kind::AveragePool;
    const FAULT: Fault = picture_or_signal_fault(In::DIMS);

    #[inline(always)]
    fn forward<T: Real>(Forward { x, y, .. }: Forward<T>) {
        pool::average(Fixed::<PerChannel<In>>::PLAN, x, y);
    }

    #[inline(always)]
    fn backward<T: Real>(Backward { dy, dx, .. }: Backward<T>) {
        if let Some(dx) = dx {
            pool::average_backward(Fixed::<PerChannel<In>>::PLAN, dy, dx);
        }
    }
}

impl<In: Shape> Layer<In> for GlobalMaxPool {
    type Out = PerChannel<In>;
    const NAME: Name = Name::new("GlobalMaxPool", &[]);
    const KIND: Kind = Kind::MaxPool(&PerChannel::<In>::VALUE);
    const FAULT: Fault = picture_or_signal_fault(In::DIMS);

    #[inline(always)]
    fn forward<T: Real>(Forward { x, y, .. }: Forward<T>) {
        pool::max(Fixed::<PerChannel<In>>::PLAN, x, y);
    }

    #[inline(always)]
    fn backward<T: Real>(Backward { x, y, dy, dx, .. }: Backward<T>) {
        if let Some(dx) = dx {
            pool::max_backward(Fixed::<PerChannel<In>>::PLAN, x, y, dy, dx);
        }
    }

    #[inline(always)]
    fn visit<At: Position, V: Visitor>(visitor: &mut V) {
        visitor.max_pool::<Self, In, At>();
    }
}

impl<In: Shape> Sparse<In> for GlobalMaxPool {
    fn backward_sparse<T: Real>(Backward { x, y, dy, dx, .. }: Backward<T>) {
        if let Some(dx) = dx {
            pool::max_picks(Fixed::<PerChannel<In>>::PLAN, x, y, dy, dx);
        }
    }
}
