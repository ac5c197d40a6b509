//! Tensors whose shape is part of their type.

mod arithmetic;
mod format;
pub mod infer;
mod matrix;
mod numbers;
mod reshape;
pub(crate) mod tokens;
mod tuple;
mod window;

pub(crate) use format::Counter;
pub use matrix::{MatrixView, MatrixViewMut};
pub use reshape::ReshapeAny;
pub use tokens::{Token, Tokens};
pub(crate) use tuple::{ShapeVisitor, copy};
pub use tuple::{Shapes, Tensors, TensorsOf};

use crate::{Error, Real, Shape1, Shape2, Shape3, Shape4, TensorShape};
#[cfg(feature = "alloc")]
use alloc::boxed::Box;
use bytemuck::{Pod, Zeroable};
use core::ops::{Index, IndexMut};
use core::slice::{Iter, IterMut};
use infer::HasRank;

/// Numbers in row-major order, held by value, with the shape `S`.
///
/// It is usually spelled [`Tensor1`] to [`Tensor4`]. The operators work number by number, between tensors of one
/// shape or with a single number. A tensor is `Copy`, so keep a large one in a `Box` and change it with `+=` and the
/// like, which work in place.
///
/// ```
/// use shapewise::prelude::*;
///
/// let a = Tensor2::<2, 3>::from([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
/// assert_eq!(a[1][2], 6.0);
/// assert_eq!((2.0 * a - a * a).sum(), -49.0);
/// ```
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Tensor<S, T = f32>(S::Array<T>)
where
    S: TensorShape,
    T: Real;

/// A vector of `N` numbers.
pub type Tensor1<const N: usize, T = f32> = Tensor<Shape1<N>, T>;
/// A matrix of `R` rows and `C` columns.
pub type Tensor2<const R: usize, const C: usize, T = f32> = Tensor<Shape2<R, C>, T>;
/// A picture of `C` channels, `H` rows and `W` columns.
pub type Tensor3<const C: usize, const H: usize, const W: usize, T = f32> = Tensor<Shape3<C, H, W>, T>;
/// `N` blocks of `C` channels, `H` rows and `W` columns.
pub type Tensor4<const N: usize, const C: usize, const H: usize, const W: usize, T = f32> =
    Tensor<Shape4<N, C, H, W>, T>;

impl<S: TensorShape, T: Real> Tensor<S, T> {
    /// All zeros.
    #[inline]
    pub const fn zeros() -> Self {
        bytemuck::zeroed()
    }

    /// The same number everywhere.
    #[inline]
    pub fn filled(value: T) -> Self {
        Self::zeros().map(|_| value)
    }

    /// Computes each number from its index, in row-major order.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let table = Tensor2::<2, 3>::from_fn(|[row, column]| (10 * row + column) as f32);
    /// assert_eq!(table[1], [10.0, 11.0, 12.0]);
    /// ```
    #[inline]
    pub fn from_fn<const RANK: usize>(value: impl FnMut([usize; RANK]) -> T) -> Self
    where
        S: HasRank<RANK>,
    {
        let mut tensor = Self::zeros();
        tensor.fill_with(value);
        tensor
    }

    /// [`from_fn`](Self::from_fn) on the heap, without passing through the stack.
    #[cfg(feature = "alloc")]
    pub fn boxed_from_fn<const RANK: usize>(value: impl FnMut([usize; RANK]) -> T) -> Box<Self>
    where
        S: HasRank<RANK>,
    {
        let mut tensor = Self::boxed_zeros();
        tensor.fill_with(value);
        tensor
    }

    #[inline]
    fn fill_with<const RANK: usize>(&mut self, mut value: impl FnMut([usize; RANK]) -> T) {
        let (sizes, mut index) = (const { &S::DIMS }, [0; RANK]);
        for row in self.as_mut_slice().chunks_exact_mut(sizes.size(RANK - 1).max(1)) {
            for (column, number) in row.iter_mut().enumerate() {
                index[RANK - 1] = column;
                *number = value(index);
            }
            for axis in (0..RANK - 1).rev() {
                index[axis] = (index[axis] + 1) % sizes.size(axis);
                if index[axis] > 0 {
                    break;
                }
            }
        }
    }

    /// All zeros, made on the heap without passing through the stack.
    #[cfg(feature = "alloc")]
    pub fn boxed_zeros() -> Box<Self> {
        bytemuck::zeroed_box()
    }

    /// A copy on the heap. Unlike `clone` on a `Box`, it does not pass through the stack.
    #[cfg(feature = "alloc")]
    pub fn to_boxed(&self) -> Box<Self> {
        let mut copy = Self::boxed_zeros();
        copy.as_mut_slice().copy_from_slice(self.as_slice());
        copy
    }

    /// The numbers in row-major order.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        bytemuck::cast_slice(core::slice::from_ref(self))
    }

    /// The numbers in row-major order, to change.
    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(core::slice::from_mut(self))
    }

    /// Each number in row-major order.
    #[inline]
    pub fn iter(&self) -> Iter<'_, T> {
        self.as_slice().iter()
    }

    /// Each number in row-major order, to change.
    #[inline]
    pub fn iter_mut(&mut self) -> IterMut<'_, T> {
        self.as_mut_slice().iter_mut()
    }

    /// A slice of the right length as a tensor.
    #[inline(always)]
    pub(crate) fn view(values: &[T]) -> &Self {
        bytemuck::from_bytes(bytemuck::cast_slice(&values[..S::LEN]))
    }

    #[inline(always)]
    pub(crate) fn view_mut(values: &mut [T]) -> &mut Self {
        bytemuck::from_bytes_mut(bytemuck::cast_slice_mut(&mut values[..S::LEN]))
    }
}

impl<S: TensorShape, T: Real> Default for Tensor<S, T> {
    fn default() -> Self {
        Self::zeros()
    }
}

/// Sees numbers in row-major order as a tensor, without a copy.
impl<'a, S: TensorShape, T: Real> TryFrom<&'a [T]> for &'a Tensor<S, T> {
    type Error = Error;

    fn try_from(values: &'a [T]) -> Result<Self, Error> {
        Error::check_length("numbers", S::LEN, values.len())?;
        Ok(Tensor::view(values))
    }
}

/// Copies numbers in row-major order.
impl<S: TensorShape, T: Real> TryFrom<&[T]> for Tensor<S, T> {
    type Error = Error;

    fn try_from(values: &[T]) -> Result<Self, Error> {
        <&Self>::try_from(values).copied()
    }
}

/// Copies numbers in row-major order to the heap, without passing through the stack.
#[cfg(feature = "alloc")]
impl<S: TensorShape, T: Real> TryFrom<&[T]> for Box<Tensor<S, T>> {
    type Error = Error;

    fn try_from(values: &[T]) -> Result<Self, Error> {
        <&Tensor<S, T>>::try_from(values).map(Tensor::to_boxed)
    }
}

impl<'a, S: TensorShape, T: Real> IntoIterator for &'a Tensor<S, T> {
    type Item = &'a T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<'a, S: TensorShape, T: Real> IntoIterator for &'a mut Tensor<S, T> {
    type Item = &'a mut T;
    type IntoIter = IterMut<'a, T>;

    fn into_iter(self) -> IterMut<'a, T> {
        self.iter_mut()
    }
}

impl<S: TensorShape, T: Real> PartialEq for Tensor<S, T> {
    fn eq(&self, other: &Self) -> bool {
        self.as_slice() == other.as_slice()
    }
}

macro_rules! nested {
    ($tensor:ident<$first:ident $(, $size:ident)*> = [$inner:ty]) => {
        impl<const $first: usize, $(const $size: usize,)* T: Real> From<[$inner; $first]> for $tensor<$first, $($size,)* T> {
            #[inline]
            fn from(array: [$inner; $first]) -> Self {
                Self(array)
            }
        }

        impl<const $first: usize, $(const $size: usize,)* T: Real> From<$tensor<$first, $($size,)* T>> for [$inner; $first] {
            #[inline]
            fn from(tensor: $tensor<$first, $($size,)* T>) -> Self {
                tensor.0
            }
        }

        impl<const $first: usize, $(const $size: usize,)* T: Real> Index<usize> for $tensor<$first, $($size,)* T> {
            type Output = $inner;

            #[inline]
            fn index(&self, index: usize) -> &$inner {
                &self.0[index]
            }
        }

        impl<const $first: usize, $(const $size: usize,)* T: Real> IndexMut<usize> for $tensor<$first, $($size,)* T> {
            #[inline]
            fn index_mut(&mut self, index: usize) -> &mut $inner {
                &mut self.0[index]
            }
        }
    };
}
nested!(Tensor1<N> = [T]);
nested!(Tensor2<R, C> = [[T; C]]);
nested!(Tensor3<C, H, W> = [[[T; W]; H]]);
nested!(Tensor4<N, C, H, W> = [[[[T; W]; H]; C]]);
