//! The last step of a sequence.

use super::{Backward, Fault, Forward, Kind, Layer, Layout, Name, Reads};
use crate::kernel::Varying;
use crate::kernel::layout::columns::{Columns, put_columns, take_columns};
use crate::{Dims, Real, Shape, fault};
use core::marker::PhantomData;

/// Keeps the last step of a sequence: `Shape2<STEPS, FEATURES>` to `Shape1<FEATURES>`. It is PyTorch's `x[:, -1]`.
///
/// The last step gets `dy`, and the others get a gradient of zero.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape2<3, 2> -> Shape1<2> { LastStep } }
/// let x = Tensor2::from([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]);
/// assert_eq!(Model::<Net>::new(0).predict(&x).as_slice(), [5.0, 6.0]);
/// ```
pub struct LastStep;

/// One step of the sequence `In`.
pub struct StepOf<In>(PhantomData<In>);

impl<In: Shape> Shape for StepOf<In> {
    const DIMS: Dims = Dims::new(&[In::DIMS.size(1)]);
}

impl<In: Shape> StepOf<In> {
    /// Where the last lies in a sample.
    const LAST: Columns = Columns { first: In::LEN.saturating_sub(Self::LEN), count: Self::LEN, width: In::LEN };
}

impl<In: Shape> Layer<In> for LastStep {
    type Out = StepOf<In>;
    const NAME: Name = Name::new("LastStep", &[]);
    const KIND: Kind = if StepOf::<In>::LEN == In::LEN { Kind::Copy } else { Kind::Slice };
    const LAYOUT: Layout = Layout::RowMajor;
    const READS: Reads = Reads::Neither;
    const FAULT: Fault = {
        let cure = if In::DIMS.rank() == 1 {
            "that is one step already, so leave this layer out"
        } else {
            "`Reshape` it first"
        };
        fault!(In::DIMS.rank() != 2 => "takes a sequence, `Shape2<STEPS, FEATURES>`, but receives ", In::DIMS, ": ", cure)
            .or(fault!(In::LEN == 0 => "receives ", In::DIMS, ", which is empty: each size must be at least 1"))
    };

    fn forward<T: Real>(Forward { x, y, .. }: Forward<T>) {
        take_columns(Varying(StepOf::<In>::LAST), x, y);
    }

    fn backward<T: Real>(Backward { dy, dx, .. }: Backward<T>) {
        if let Some(dx) = dx {
            bytemuck::fill_zeroes(dx);
            put_columns(Varying(StepOf::<In>::LAST), dy, dx);
        }
    }
}
