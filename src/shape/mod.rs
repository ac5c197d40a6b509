//! Shapes as types, and as values that can be compared while compiling.

mod slide;

pub use slide::Slide;

use crate::Real;
use bytemuck::{Pod, Zeroable};
use core::fmt;

/// The shape of one sample, as a type.
pub trait Shape: 'static {
    /// The shape as a value. Computing it must never panic, or one mistake would give many errors.
    const DIMS: Dims;
    /// How many numbers a sample holds.
    const LEN: usize = Self::DIMS.len();
    /// Each shape of a tuple, which stands for several inputs or outputs. Its other constants are those of the first.
    const EACH: &'static [Dims] = &[Self::DIMS];
}

/// The most inputs of a layer or network, and the most outputs.
pub(crate) const MOST_SHAPES: usize = 8;

/// Calls a macro for each size of tuple, with the index and three names of each member.
macro_rules! each_tuple {
    ($macro:ident) => {
        $crate::shape::each_tuple!(
            $macro [0 A LA YA] 1 B LB YB 2 C LC YC 3 D LD YD 4 E LE YE 5 F LF YF 6 G LG YG 7 H LH YH
        );
    };
    ($macro:ident [$($done:tt)*]) => {};
    ($macro:ident [$($done:tt)*] $index:tt $first:ident $second:ident $third:ident $($rest:tt)*) => {
        $macro!($($done)* $index $first $second $third);
        $crate::shape::each_tuple!($macro [$($done)* $index $first $second $third] $($rest)*);
    };
}
pub(crate) use each_tuple;

macro_rules! shape_tuple {
    ($($index:tt $shape:ident $_second:ident $_third:ident)+) => {
        impl<$($shape: Shape),+> Shape for ($($shape,)+) {
            const DIMS: Dims = A::DIMS;
            const EACH: &'static [Dims] = &[$($shape::DIMS),+];
        }
    };
}
each_tuple!(shape_tuple);

/// The input of a layer that takes none.
impl Shape for () {
    const DIMS: Dims = Dims::new(&[]);
    const EACH: &'static [Dims] = &[];
}

/// A shape that is written out, such as `Shape3<1, 28, 28>`, so that a [`Tensor`](crate::Tensor) can have it.
pub trait TensorShape: Shape + Pod + Send + Sync {
    /// Nested arrays of this shape, such as `[[T; COLUMNS]; ROWS]`.
    type Array<T: Real>: Pod + Send + Sync;
}

macro_rules! shape {
    ($(#[$doc:meta])* $name:ident<$($size:ident),+> = $array:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name<$(const $size: usize),+>(());

        impl<$(const $size: usize),+> Shape for $name<$($size),+> {
            const DIMS: Dims = Dims::new(&[$($size),+]);
        }

        impl<$(const $size: usize),+> TensorShape for $name<$($size),+> {
            type Array<T: Real> = $array;
        }
    };
}
shape! {
    /// A vector of `N` numbers.
    Shape1<N> = [T; N]
}
shape! {
    /// A matrix of `R` rows and `C` columns. To a layer it is a signal of `R` channels and length `C`.
    Shape2<R, C> = [[T; C]; R]
}
shape! {
    /// A picture of `C` channels, `H` rows and `W` columns.
    Shape3<C, H, W> = [[[T; W]; H]; C]
}
shape! {
    /// `N` blocks of `C` channels, `H` rows and `W` columns, such as the filters of a convolution.
    Shape4<N, C, H, W> = [[[[T; W]; H]; C]; N]
}

/// A shape as a value: up to four sizes, in PyTorch's order.
///
/// ```
/// use shapewise::{Shape, Shape3};
///
/// let dims = Shape3::<3, 32, 24>::DIMS;
/// assert_eq!((dims.channels(), dims.height(), dims.width()), (3, 32, 24));
/// assert_eq!(dims.to_string(), "3x32x24");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dims {
    rank: usize,
    sizes: [usize; 4],
    are_tokens: bool,
}

#[expect(clippy::len_without_is_empty, reason = "`len` is a product of sizes, not the length of a collection")]
impl Dims {
    /// A shape of the given sizes. No sizes make the shape of a single number.
    ///
    /// # Panics
    /// If there are more than four.
    pub const fn new(sizes: &[usize]) -> Self {
        let mut dims = Self { rank: sizes.len(), sizes: [1; 4], are_tokens: false };
        dims.sizes.split_at_mut(sizes.len()).0.copy_from_slice(sizes);
        dims
    }

    pub(crate) const fn of_tokens(sizes: &[usize]) -> Self {
        Self { are_tokens: true, ..Self::new(sizes) }
    }

    /// Whether it is that of [`Tokens`](crate::Tokens) or of a [`Token`](crate::Token), which has no axes.
    pub const fn are_tokens(&self) -> bool {
        self.are_tokens
    }

    /// How many axes there are.
    #[inline]
    pub const fn rank(&self) -> usize {
        self.rank
    }

    /// The size of each axis.
    pub const fn sizes(&self) -> &[usize] {
        self.sizes.split_at(self.rank).0
    }

    /// The size of an axis, or 1 past the last axis.
    #[inline]
    pub const fn size(&self, axis: usize) -> usize {
        if axis < self.rank { self.sizes[axis] } else { 1 }
    }

    /// How many numbers the shape holds.
    #[inline]
    pub const fn len(&self) -> usize {
        self.channels() * self.positions()
    }

    /// The first size: the channels of a picture or signal, or the length of a vector.
    pub const fn channels(&self) -> usize {
        self.sizes[0]
    }

    /// How many pixels or points each channel has. It is 1 for a vector.
    #[inline]
    pub const fn positions(&self) -> usize {
        self.sizes[1] * self.sizes[2] * self.sizes[3]
    }

    /// The rows of a picture. It is 1 for a signal or vector.
    pub const fn height(&self) -> usize {
        if self.rank > 2 { self.sizes[self.rank - 2] } else { 1 }
    }

    /// The columns of a picture, or the length of a signal. It is 1 for a vector.
    pub const fn width(&self) -> usize {
        if self.rank > 1 { self.sizes[self.rank - 1] } else { 1 }
    }

    /// `self == other`, for constants.
    pub const fn same(&self, other: &Self) -> bool {
        let ([a, b, c, d], [e, f, g, h]) = (self.sizes, other.sizes);
        self.rank == other.rank && self.are_tokens == other.are_tokens && a == e && b == f && c == g && d == h
    }

    /// The shape with another size along an axis, if it has that axis.
    pub(crate) const fn with_size(mut self, axis: usize, size: usize) -> Self {
        if axis < self.rank {
            self.sizes[axis] = size;
        }
        self
    }

    /// A shape of the same rank with other sizes. Sizes that the rank lacks are ignored.
    pub(crate) const fn resized(&self, channels: usize, height: usize, width: usize) -> Self {
        match self.rank {
            1 => Self::new(&[channels]),
            2 => Self::new(&[channels, width]),
            _ => Self::new(&[channels, height, width]),
        }
    }
}

impl fmt::Display for Dims {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.sizes[0])?;
        self.sizes().iter().skip(1).try_for_each(|size| write!(f, "x{size}"))
    }
}
