//! Layers that only move numbers, between channels and pixels or among the channels.

use super::global_pool::picture_or_signal_fault;
use super::{Backward, Fault, Forward, Kind, Layer, Name, Reads};
use crate::kernel::layout::resample::{Blocks, depth_to_space, space_to_depth};
use crate::kernel::{Constant, Fixed, max};
use crate::{Dims, Real, Shape, fault};
use core::marker::PhantomData;

/// Turns each `R * R` channels of a pixel into an `R` by `R` block of one channel. It is PyTorch's `nn.PixelShuffle`.
///
/// Each gradient moves back to where its number came from:
///
/// ```text
/// y[c][R h + i][R w + j] = x[R R c + R i + j][h][w]
/// dx                     = PixelUnshuffle(dy)
/// ```
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Spread: Shape3<4, 1, 1> -> Shape3<1, 2, 2> { PixelShuffle<2> } }
/// let x = Tensor3::from([[[1.0]], [[2.0]], [[3.0]], [[4.0]]]);
/// assert_eq!(Model::<Spread>::new(0).predict(&x), Tensor3::from([[[1.0, 2.0], [3.0, 4.0]]]));
/// ```
pub struct PixelShuffle<const R: usize>;

/// The inverse of [`PixelShuffle`], which is therefore its backward pass. It is PyTorch's `nn.PixelUnshuffle`.
///
/// ```
/// # use shapewise::prelude::*;
/// network! { struct Net: Shape3<3, 32, 24> -> Shape3<12, 16, 12> { PixelUnshuffle<2> } }
/// ```
pub struct PixelUnshuffle<const R: usize>;

/// Deals out the channels of a picture or signal, one from each group in turn. It is PyTorch's `nn.ChannelShuffle`.
///
/// With `n` channels in a group, it transposes them as a `GROUPS` by `n` matrix, and the gradient is transposed back:
///
/// ```text
/// y[GROUPS k + g] = x[n g + k]
/// dx[n g + k]     = dy[GROUPS k + g]
/// ```
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Deal: Shape2<6, 1> -> Shape2<6, 1> { ChannelShuffle<2> } }
/// let x = Tensor2::from([[1.0], [2.0], [3.0], [10.0], [20.0], [30.0]]);
/// assert_eq!(Model::<Deal>::new(0).predict(&x).as_slice(), [1.0, 10.0, 2.0, 20.0, 3.0, 30.0]);
/// ```
pub struct ChannelShuffle<const GROUPS: usize>;

/// The shuffle `S` applied to the shape `In`. As a shape, it is the output.
pub struct Shuffled<In, S>(PhantomData<(In, S)>);

const fn picture_fault(input: Dims, factor: usize) -> Fault {
    fault!(input.rank() != 3 => "takes a picture, `Shape3<CHANNELS, ROWS, COLUMNS>`, but receives ", input, ": `Reshape` it first")
        .or(Fault::ZeroSize.when(factor == 0))
}

/// Implements a layer from its output, its [`Blocks`], its fault and its two kernels. The sizes may use the `input`.
macro_rules! shuffle {
    ($layer:ident<$size:ident>, |$input:ident| $output:expr, $blocks:expr, $fault:expr, $forward:ident, $backward:ident) => {
        impl<In: Shape, const $size: usize> Shape for Shuffled<In, $layer<$size>> {
            const DIMS: Dims = {
                let $input = In::DIMS;
                $output
            };
        }

        impl<In: Shape, const $size: usize> Constant<Blocks> for Shuffled<In, $layer<$size>> {
            const VALUE: Blocks = {
                let $input = In::DIMS;
                $blocks
            };
            const SMALL: bool = true;
        }

        impl<In: Shape, const $size: usize> Layer<In> for $layer<$size> {
            type Out = Shuffled<In, Self>;
            const NAME: Name = Name::new(stringify!($layer), &[$size]);
            const READS: Reads = Reads::Neither;
            const KIND: Kind = Kind::Slice;
            const FAULT: Fault = {
                let $input = In::DIMS;
                $fault
            };

            fn forward<T: Real>(Forward { x, y, .. }: Forward<T>) {
                $forward(Fixed::<Shuffled<In, Self>>::PLAN, x, y);
            }

            fn backward<T: Real>(Backward { dy, dx, .. }: Backward<T>) {
                if let Some(dx) = dx {
                    $backward(Fixed::<Shuffled<In, Self>>::PLAN, dy, dx);
                }
            }
        }
    };
}

shuffle!(
    PixelShuffle<R>,
    |input| input.resized(input.channels() / max(R * R, 1), R * input.height(), R * input.width()),
    Blocks { width: input.width(), block: [R, R], channels: Self::DIMS.channels() },
    picture_fault(input, R).or(fault!(
        !input.channels().is_multiple_of(R * R) => "takes a multiple of ", R * R, " channels, but receives ", input,
        ": give it ", input.channels().next_multiple_of(max(R * R, 1)), ", for example"
    )),
    depth_to_space,
    space_to_depth
);

shuffle!(
    PixelUnshuffle<R>,
    |input| input.resized(R * R * input.channels(), input.height() / max(R, 1), input.width() / max(R, 1)),
    Blocks { width: Self::DIMS.width(), block: [R, R], channels: input.channels() },
    picture_fault(input, R).or(fault!(
        !input.height().is_multiple_of(R) || !input.width().is_multiple_of(R) =>
        "takes rows and columns that are multiples of ", R, ", but receives ", input, ": pad it or `Slice` it first"
    )),
    space_to_depth,
    depth_to_space
);

// A pixel's groups are the channels of a block of one row.
shuffle!(
    ChannelShuffle<GROUPS>,
    |input| input,
    Blocks { width: 1, block: [1, input.channels() / max(GROUPS, 1)], channels: GROUPS },
    picture_or_signal_fault(input).or(Fault::ZeroSize.when(GROUPS == 0)).or(fault!(
        !input.channels().is_multiple_of(GROUPS) => "cannot split the ", input.channels(), " channels of ", input,
        " into ", GROUPS, " equal groups: choose a number that divides them"
    )),
    depth_to_space,
    space_to_depth
);
