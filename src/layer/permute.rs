//! Putting the three axes of a shape in any order.

use super::{Backward, Fault, Forward, Kind, Layer, Layout, Name, Reads};
use crate::{Dims, Real, Shape, fault};
use core::marker::PhantomData;

/// Makes the axes `A`, `B` and `C` of a `Shape3` its first, second and third. It is PyTorch's `permute`.
///
/// `dx` is `dy`, moved back. [`ChannelsFirst`](crate::ChannelsFirst) and [`ChannelsLast`](crate::ChannelsLast) give two
/// of the orders, often without moving a number.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Heads: Shape3<2, 2, 1> -> Shape3<2, 2, 1> { Permute<1, 0, 2> } }
/// let x = Tensor3::from([[[1.0], [2.0]], [[3.0], [4.0]]]);
/// assert_eq!(Model::<Heads>::new(0).predict(&x).as_slice(), [1.0, 3.0, 2.0, 4.0]);
/// ```
pub struct Permute<const A: usize, const B: usize, const C: usize>;

/// The shape `In` with its axes in another order.
pub struct Permuted<In, const A: usize, const B: usize, const C: usize>(PhantomData<In>);

impl<In: Shape, const A: usize, const B: usize, const C: usize> Shape for Permuted<In, A, B, C> {
    const DIMS: Dims = Dims::new(&[In::DIMS.size(A % 3), In::DIMS.size(B % 3), In::DIMS.size(C % 3)]);
}

impl<In: Shape, const A: usize, const B: usize, const C: usize> Permuted<In, A, B, C> {
    /// How far apart the neighbours along each of the output's axes lie in the input.
    const STRIDES: [usize; 3] = {
        let strides = [In::DIMS.size(1) * In::DIMS.size(2), In::DIMS.size(2), 1];
        [strides[A % 3], strides[B % 3], strides[C % 3]]
    };
    const ROW: usize = Self::DIMS.size(2);

    /// Where a row of a batch of outputs starts in the inputs.
    fn start(row: usize) -> usize {
        let [planes, rows] = const { [Self::DIMS.size(0), Self::DIMS.size(1)] };
        row / (planes * rows) * In::LEN + row / rows % planes * Self::STRIDES[0] + row % rows * Self::STRIDES[1]
    }
}

impl<In: Shape, const A: usize, const B: usize, const C: usize> Layer<In> for Permute<A, B, C> {
    type Out = Permuted<In, A, B, C>;
    const NAME: Name = Name::new("Permute", &[A, B, C]);
    const KIND: Kind = Kind::Slice;
    const LAYOUT: Layout = Layout::RowMajor;
    const READS: Reads = Reads::Neither;
    const FAULT: Fault = fault!(In::DIMS.rank() != 3 => "takes a `Shape3`, but receives ", In::DIMS, ": `Reshape` it first")
        .or(fault!(A > 2 || B > 2 || C > 2 || A == B || A == C || B == C => "must list each of the axes 0, 1 and 2 once"));

    fn forward<T: Real>(Forward { x, y, .. }: Forward<T>) {
        let stride = Permuted::<In, A, B, C>::STRIDES[2];
        for (row, y) in y.chunks_exact_mut(Permuted::<In, A, B, C>::ROW).enumerate() {
            let x = &x[Permuted::<In, A, B, C>::start(row)..];
            y.iter_mut().enumerate().for_each(|(column, y)| *y = x[column * stride]);
        }
    }

    fn backward<T: Real>(Backward { dy, dx, .. }: Backward<T>) {
        let (Some(dx), stride) = (dx, Permuted::<In, A, B, C>::STRIDES[2]) else { return };
        for (row, dy) in dy.chunks_exact(Permuted::<In, A, B, C>::ROW).enumerate() {
            let dx = &mut dx[Permuted::<In, A, B, C>::start(row)..];
            dy.iter().enumerate().for_each(|(column, &dy)| dx[column * stride] = dy);
        }
    }
}
