//! Pools whose window is a whole picture or signal.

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
    const FAULT: Fault =
        fault!(!matches!(In::DIMS.rank(), 2 | 3) => "takes a picture or a signal, but receives ", In::DIMS);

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
