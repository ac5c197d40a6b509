//! Layers that only move numbers about. Each backward pass moves the gradients back the same way.

use super::{Backward, Fault, Forward, Kind, Layer, Memory, Name, Reads, Scratch};
use crate::kernel::transpose_each;
use crate::{Dims, Real, Shape, fault};
use core::marker::PhantomData;

/// A batch of matrices of this size is transposed to put the channels of `dims` first.
const fn to_channels_first(dims: Dims) -> [usize; 2] {
    [dims.positions(), dims.channels()]
}

const fn to_channels_last(dims: Dims) -> [usize; 2] {
    [dims.channels(), dims.positions()]
}

const STAY: [usize; 2] = [1, 1];

/// Two transpositions, one after the other.
#[derive(Clone, Copy)]
struct Move([usize; 2], [usize; 2]);

impl Move {
    const fn moves([rows, columns]: [usize; 2]) -> bool {
        rows > 1 && columns > 1
    }

    const fn is_copy(self) -> bool {
        let Self(first, second) = self;
        !Self::moves(first) && !Self::moves(second) || first[0] == second[1] && first[1] == second[0]
    }

    const fn needs_scratch(self) -> bool {
        Self::moves(self.0) && Self::moves(self.1) && !self.is_copy()
    }

    const fn reversed(self) -> Self {
        Self([self.1[1], self.1[0]], [self.0[1], self.0[0]])
    }

    #[inline(always)]
    fn apply<T: Real>(self, from: &[T], to: &mut [T], scratch: &mut [T]) {
        if self.is_copy() {
            to.copy_from_slice(from);
        } else if self.needs_scratch() {
            transpose_each(from, self.0, &mut scratch[..from.len()]);
            transpose_each(&scratch[..from.len()], self.1, to);
        } else {
            transpose_each(from, if Self::moves(self.0) { self.0 } else { self.1 }, to);
        }
    }
}

macro_rules! moving {
    ([$($generics:tt)*] $layer:ty => $out:ty, $name:expr, $move:expr, $fault:expr) => {
        impl<In: Shape, $($generics)*> Layer<In> for $layer {
            type Out = $out;
            const NAME: Name = $name;
            const FAULT: Fault = $fault;
            const MEMORY: Memory =
                Memory { scratch: Scratch::new(if $move.needs_scratch() { In::LEN } else { 0 }, 0), ..Memory::NONE };
            const READS: Reads = Reads::Neither;
            const KIND: Kind = if $move.is_copy() { Kind::Copy } else { Kind::Move };

            #[inline(always)]
            fn forward<T: Real>(Forward { x, y, scratch, .. }: Forward<T>) {
                const { $move }.apply(x, y, scratch);
            }

            #[inline(always)]
            fn backward<T: Real>(Backward { dy, dx, scratch, .. }: Backward<T>) {
                if let Some(dx) = dx {
                    const { $move.reversed() }.apply(dy, dx, scratch);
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
moving!([] Identity => In, Name::new("Identity", &[]), Move(STAY, STAY), Fault::None);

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
moving!([] Flatten => Flat<In>, Name::new("Flatten", &[]), Move(to_channels_first(In::DIMS), STAY), Fault::None);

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
moving!(
    [S: Shape] Reshape<S> => S,
    Name::new("Reshape", S::DIMS.sizes()),
    Move(to_channels_first(In::DIMS), to_channels_last(S::DIMS)),
    fault!(In::LEN != S::LEN => "returns ", S::LEN, " numbers, but receives ", In::LEN, " in ", In::DIMS)
);

/// Moves the last axis to the front, so that a network can take Keras's `[row][column][channel]` pictures.
///
/// ```
/// # use shapewise::prelude::*;
/// network! { struct Net: Shape3<32, 24, 3> -> Shape3<3, 32, 24> { ChannelsFirst } }
/// ```
pub struct ChannelsFirst;
moving!(
    [] ChannelsFirst => Rotated<In, true>,
    Name::new("ChannelsFirst", &[]),
    Move(to_channels_first(In::DIMS), STAY),
    fault!(!matches!(In::DIMS.rank(), 2 | 3) => "takes a picture or a signal, but receives ", In::DIMS)
);

/// Moves the channels to the last axis. Followed by [`Flatten`], it flattens as Keras does.
///
/// ```
/// # use shapewise::prelude::*;
/// network! { struct Net: Shape3<3, 32, 24> -> Shape3<32, 24, 3> { ChannelsLast } }
/// ```
pub struct ChannelsLast;
moving!(
    [] ChannelsLast => Rotated<In, false>,
    Name::new("ChannelsLast", &[]),
    Move(STAY, to_channels_last(Rotated::<In, false>::DIMS)),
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
