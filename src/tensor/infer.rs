//! The traits that work out the shape of a tensor operation's result. Only generic code needs to name them.
//!
//! Where a result has a size that neither operand has, `typenum` computes it. That size, and those it is computed
//! from, must then be at most 1,024. Networks have no such limit.

use super::numbers::{Formula, Places, Plus, Size, Solved, Value};
use crate::{Shape1, Shape2, Shape3, Shape4, TensorShape};
use typenum::Same;

/// A shape with `RANK` axes.
#[diagnostic::on_unimplemented(
    message = "an index into `{Self}` does not have {RANK} numbers",
    label = "give one for each axis"
)]
pub trait HasRank<const RANK: usize>: TensorShape {}

/// A shape that can be on the right of a matrix product with `Left`.
#[diagnostic::on_unimplemented(
    message = "cannot multiply a `{Left}` by a `{Self}`",
    label = "the first size of this must be the last size of `{Left}`",
    note = "`matmul` takes two matrices, or a matrix and a vector"
)]
pub trait Multiplies<Left>: TensorShape {
    /// The shape of the product.
    type Product: TensorShape;
}

#[diagnostic::do_not_recommend]
impl<const R: usize, const K: usize, const C: usize> Multiplies<Shape2<R, K>> for Shape2<K, C> {
    type Product = Shape2<R, C>;
}

#[diagnostic::do_not_recommend]
impl<const R: usize, const K: usize> Multiplies<Shape2<R, K>> for Shape1<K> {
    type Product = Shape1<R>;
}

#[diagnostic::do_not_recommend]
impl<const K: usize, const C: usize> Multiplies<Shape1<K>> for Shape2<K, C> {
    type Product = Shape1<C>;
}

/// A shape of at most 1,024 numbers.
#[diagnostic::on_unimplemented(
    message = "`{Self}` holds more than 1,024 numbers, so its flat size cannot be inferred",
    label = "write the size out: `.reshape::<Shape1<N>>()`"
)]
pub trait Flattens: TensorShape {
    /// The vector of as many numbers.
    type Flat: TensorShape;
}

#[diagnostic::do_not_recommend]
impl<S: TensorShape + Solved<Size = Size<N>>, const N: usize> Flattens for S {
    type Flat = Shape1<N>;
}

/// A shape that holds as many numbers as `Old`.
#[diagnostic::on_unimplemented(
    message = "cannot reshape a `{Old}` into a `{Self}`",
    label = "the two shapes must hold equally many numbers"
)]
pub trait Holds<Old>: TensorShape {}

#[diagnostic::do_not_recommend]
impl<New: TensorShape + Formula<Value: Same<Value<Old>>>, Old: Formula> Holds<Old> for New {}

/// A shape that can follow `First` along the first axis.
#[diagnostic::on_unimplemented(
    message = "cannot concatenate a `{First}` and a `{Self}`",
    label = "the first sizes must add up to at most 1,024, and the others must be equal"
)]
pub trait Follows<First>: TensorShape {
    /// The shape of both together.
    type Joined: TensorShape;
}

macro_rules! ranks {
    ($($rank:literal: $shape:ident<_ $(, $size:ident)*>;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<const A: usize $(, const $size: usize)*> HasRank<$rank> for $shape<A $(, $size)*> {}

        #[diagnostic::do_not_recommend]
        impl<const A: usize, const B: usize, const SUM: usize $(, const $size: usize)*> Follows<$shape<A $(, $size)*>>
            for $shape<B $(, $size)*>
        where
            Plus<Size<A>, Size<B>>: Solved<Size = Size<SUM>>,
        {
            type Joined = $shape<SUM $(, $size)*>;
        }
    )*};
}
ranks! { 1: Shape1<_>; 2: Shape2<_, C>; 3: Shape3<_, H, W>; 4: Shape4<_, C, H, W>; }

/// The shape of filters that can move over a `Picture`.
#[diagnostic::on_unimplemented(
    message = "cannot convolve a `{Picture}` with filters of `{Self}`, stride {STRIDE} and padding {PAD}",
    label = "the filters must have the picture's channels, and fit in it with its padding",
    note = "filters are `Shape4<OUTPUTS, CHANNELS, ROWS, COLUMNS>`; a stride is at least 1, and a side at most 1,024"
)]
pub trait Filters<Picture, const STRIDE: usize, const PAD: usize>: TensorShape {
    /// The shape of the result.
    type Convolved: TensorShape;
}

#[diagnostic::do_not_recommend]
impl<
    const OUT: usize,
    const C: usize,
    const KH: usize,
    const KW: usize,
    const H: usize,
    const W: usize,
    const STRIDE: usize,
    const PAD: usize,
    const ROWS: usize,
    const COLUMNS: usize,
> Filters<Shape3<C, H, W>, STRIDE, PAD> for Shape4<OUT, C, KH, KW>
where
    Places<H, KH, STRIDE, PAD>: Solved<Size = Size<ROWS>>,
    Places<W, KW, STRIDE, PAD>: Solved<Size = Size<COLUMNS>>,
{
    type Convolved = Shape3<OUT, ROWS, COLUMNS>;
}

/// The shape of a picture that a `K` by `K` window can move over.
#[diagnostic::on_unimplemented(
    message = "cannot pool a `{Self}` with a window of {K} and a stride of {STRIDE}",
    label = "the window must fit in the picture, and the stride must be at least 1",
    note = "a picture is a `Shape3` whose sides are at most 1,024"
)]
pub trait Pools<const K: usize, const STRIDE: usize>: TensorShape {
    /// The shape of the result.
    type Pooled: TensorShape;
}

#[diagnostic::do_not_recommend]
impl<const C: usize, const H: usize, const W: usize, const K: usize, const STRIDE: usize, Pooled: TensorShape>
    Pools<K, STRIDE> for Shape3<C, H, W>
where
    Shape4<C, C, K, K>: Filters<Self, STRIDE, 0, Convolved = Pooled>,
{
    type Pooled = Pooled;
}
