//! Tensors whose shape is part of their type.

use crate::{Error, Real, Shape1, Shape2, Shape3, Shape4, TensorShape};
#[cfg(feature = "alloc")]
use alloc::boxed::Box;
use bytemuck::{Pod, Zeroable};
use core::ops::{Index, IndexMut};

/// Numbers in row-major order, held by value, with the shape `S`.
///
/// It is usually spelled [`Tensor1`] to [`Tensor4`].
///
/// ```
/// use shapewise::prelude::*;
///
/// let a = Tensor2::<2, 3>::from([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
/// assert_eq!(a[1][2], 6.0);
/// ```
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Tensor<S: TensorShape, T: Real = f32>(S::Array<T>);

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

    /// All zeros, made on the heap without passing through the stack.
    #[cfg(feature = "alloc")]
    pub fn boxed_zeros() -> Box<Self> {
        bytemuck::zeroed_box()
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

    /// The place of the largest number in row-major order: the first of equals, or the first NaN.
    pub fn argmax(&self) -> usize {
        let values = self.as_slice();
        let is_nan = |value: T| value.partial_cmp(&value).is_none();
        let beats = |next: T, best: T| next > best || is_nan(next) && !is_nan(best);
        (1..values.len()).fold(0, |best, next| if beats(values[next], values[best]) { next } else { best })
    }

    /// A slice of the right length as a tensor.
    #[inline(always)]
    pub(crate) fn view(values: &[T]) -> &Self {
        &bytemuck::cast_slice(values)[0]
    }
}

impl<S: TensorShape, T: Real> TryFrom<&[T]> for Tensor<S, T> {
    type Error = Error;

    fn try_from(values: &[T]) -> Result<Self, Error> {
        Error::check_length("numbers", S::LEN, values.len())?;
        Ok(*Self::view(values))
    }
}

impl<S: TensorShape, T: Real> PartialEq for Tensor<S, T> {
    fn eq(&self, other: &Self) -> bool {
        self.as_slice() == other.as_slice()
    }
}

impl<S: TensorShape, T: Real> core::fmt::Debug for Tensor<S, T> {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        self.as_slice().fmt(f)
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
