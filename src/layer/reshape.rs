//! Layers that only change a shape. Each is a copy between two layouts, so the plan does what moving there is.

use super::{Backward, Fault, Forward, Kind, Layer, Layout, Name, Reads};
use crate::{Dims, Real, Shape, fault};
use core::marker::PhantomData;

macro_rules! copying {
    ([$($generics:tt)*] $layer:ty => $out:ty, $name:expr, $from:ident to $to:ident, $fault:expr) => {
        impl<In: Shape, $($generics)*> Layer<In> for $layer {
            type Out = $out;
            const NAME: Name = $name;
            const FAULT: Fault = $fault;
            const LAYOUT: Layout = Layout::$from;
            const OUTPUT_LAYOUT: Layout = Layout::$to;
            const READS: Reads = Reads::Neither;
            const KIND: Kind = Kind::Copy;

            fn forward<T: Real>(Forward { x, y, .. }: Forward<T>) {
                y.copy_from_slice(x);
            }

            fn backward<T: Real>(Backward { dy, dx, .. }: Backward<T>) {
                if let Some(dx) = dx {
                    dx.copy_from_slice(dy);
                }
            }
        }
    };
}

/// Passes its input on, PyTorch's `nn.Identity`. It costs nothing.
///
/// ```
/// # use shapewise::prelude::*;
/// network! { struct Net: Shape1<3> -> Shape1<3> { Identity } }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Identity;
copying!([] Identity => In, Name::new("Identity", &[]), Any to Any, Fault::None);

/// Makes a vector of a picture or signal, channel after channel, as PyTorch's `nn.Flatten` does.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape3<2, 1, 2> -> Shape1<4> { Flatten } }
/// let x = Tensor3::from([[[1.0, 2.0]], [[3.0, 4.0]]]);
/// assert_eq!(Model::<Net>::new(0).predict(&x).as_slice(), [1.0, 2.0, 3.0, 4.0]);
/// ```
pub struct Flatten;
copying!([] Flatten => Flat<In>, Name::new("Flatten", &[]), RowMajor to RowMajor, Fault::None);

pub struct Flat<In>(PhantomData<In>);

impl<In: Shape> Shape for Flat<In> {
    const DIMS: Dims = Dims::new(&[In::LEN]);
}

/// Gives the same numbers, in row-major order, the shape `S`. It is PyTorch's `reshape` or `nn.Unflatten`.
///
/// ```
/// # use shapewise::prelude::*;
/// network! { struct Net: Shape1<784> -> Shape3<4, 26, 26> { Reshape<Shape3<1, 28, 28>>, Conv<1, 4, 3, 3> } }
/// ```
pub struct Reshape<S>(PhantomData<S>);
copying!(
    [S: Shape] Reshape<S> => S,
    Name::new("Reshape", S::DIMS.sizes()),
    RowMajor to RowMajor,
    fault!(In::LEN != S::LEN => "returns ", S::LEN, " numbers, but receives ", In::LEN, " in ", In::DIMS)
);

/// Moves the last axis to the front, so that a network can take Keras's `[row][column][channel]` pictures.
///
/// ```
/// # use shapewise::prelude::*;
/// network! { struct Net: Shape3<32, 24, 3> -> Shape3<3, 32, 24> { ChannelsFirst } }
/// ```
pub struct ChannelsFirst;
copying!(
    [] ChannelsFirst => Rotated<In, true>,
    Name::new("ChannelsFirst", &[]),
    RowMajor to ChannelsLast,
    fault!(!matches!(In::DIMS.rank(), 2 | 3) => "takes a picture or a signal, but receives ", In::DIMS)
);

/// Moves the channels to the last axis. Followed by [`Flatten`], it flattens as Keras does.
///
/// ```
/// # use shapewise::prelude::*;
/// network! { struct Net: Shape3<3, 32, 24> -> Shape3<32, 24, 3> { ChannelsLast } }
/// ```
pub struct ChannelsLast;
copying!(
    [] ChannelsLast => Rotated<In, false>,
    Name::new("ChannelsLast", &[]),
    ChannelsLast to RowMajor,
    fault!(!matches!(In::DIMS.rank(), 2 | 3) => "takes a picture or a signal, but receives ", In::DIMS)
);

pub struct Rotated<In, const LAST_TO_FRONT: bool>(PhantomData<In>);

impl<In: Shape, const LAST_TO_FRONT: bool> Shape for Rotated<In, LAST_TO_FRONT> {
    const DIMS: Dims = match (In::DIMS.sizes(), LAST_TO_FRONT) {
        (&[a, b], _) => Dims::new(&[b, a]),
        (&[a, b, c], true) => Dims::new(&[c, a, b]),
        (&[a, b, c], false) => Dims::new(&[b, c, a]),
        _ => In::DIMS,
    };
}
