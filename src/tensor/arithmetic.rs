//! Work on each number of a tensor, and sums over them.

use super::Tensor;
use crate::kernel::Varying;
use crate::kernel::reduce::rows::add_rows;
use crate::{Real, TensorShape};
use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

impl<S: TensorShape, T: Real> Tensor<S, T> {
    /// Applies a function to each number. It may change the number type.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let doubles: Tensor1<2, f64> = Tensor1::<2>::from([4.0, 9.0]).map(f32::sqrt).map(f64::from);
    /// assert_eq!(doubles.as_slice(), [2.0, 3.0]);
    /// ```
    #[inline]
    pub fn map<U: Real>(&self, mut function: impl FnMut(T) -> U) -> Tensor<S, U> {
        self.zip_map(self, |value, _| function(value))
    }

    /// Applies a function to each number and the one in the same place of `other`.
    #[inline]
    pub fn zip_map<U: Real>(&self, other: &Self, mut function: impl FnMut(T, T) -> U) -> Tensor<S, U> {
        let mut result = Tensor::zeros();
        result.iter_mut().zip(self).zip(other).for_each(|((result, &a), &b)| *result = function(a, b));
        result
    }

    /// The sum of all the numbers.
    #[inline]
    pub fn sum(&self) -> T {
        sum(self.as_slice())
    }

    /// The mean of all the numbers.
    #[inline]
    pub fn mean(&self) -> T {
        self.sum() / T::count(S::LEN)
    }

    /// The place of the largest number in row-major order: the first of equals, or the first NaN.
    pub fn argmax(&self) -> usize {
        let values = self.as_slice();
        let is_nan = |value: T| value.partial_cmp(&value).is_none();
        let beats = |next: T, best: T| next > best || is_nan(next) && !is_nan(best);
        (1..values.len()).fold(0, |best, next| if beats(values[next], values[best]) { next } else { best })
    }
}

/// A long sum is taken as the columns of a matrix, which is faster and rounds less than one running total.
#[inline]
pub(super) fn sum<T: Real>(values: &[T]) -> T {
    const COLUMNS: usize = 32;
    if values.len() < 2 * COLUMNS {
        return values.iter().fold(T::ZERO, |sum, &value| sum + value);
    }
    let (mut sums, (rows, rest)) = ([T::ZERO; COLUMNS], values.as_chunks::<COLUMNS>());
    sums[..rest.len()].copy_from_slice(rest);
    add_rows(Varying(COLUMNS), rows.as_flattened(), &mut sums);
    for half in [16, 8, 4, 2, 1] {
        (0..half).for_each(|column| sums[column] += sums[column + half]);
    }
    sums[0]
}

impl<S: TensorShape, T: Real> Neg for &Tensor<S, T> {
    type Output = Tensor<S, T>;

    #[inline]
    fn neg(self) -> Tensor<S, T> {
        self.map(|value| -value)
    }
}

impl<S: TensorShape, T: Real> Neg for Tensor<S, T> {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        -&self
    }
}

/// Defines one operator for each pairing of a tensor with a tensor or a number, by value or by reference.
macro_rules! operator {
    ($operator:ident $method:ident, $in_place:ident $assign:ident) => {
        operator!(@right $operator $method, $in_place $assign, Tensor<S, T>, |other| other.iter().copied());
        operator!(@right $operator $method, $in_place $assign, &Tensor<S, T>, |other| other.iter().copied());
        operator!(@right $operator $method, $in_place $assign, T, |other| (0..S::LEN).map(|_| other));
        operator!(@left $operator $method, f32, Tensor<S, f32>, &Tensor<S, f32>);
        operator!(@left $operator $method, f64, Tensor<S, f64>, &Tensor<S, f64>);
    };
    (@right $operator:ident $method:ident, $in_place:ident $assign:ident, $right:ty, |$other:ident| $numbers:expr) => {
        impl<S: TensorShape, T: Real> $in_place<$right> for Tensor<S, T> {
            #[inline]
            fn $assign(&mut self, $other: $right) {
                self.iter_mut().zip($numbers).for_each(|(value, other)| $in_place::$assign(value, other));
            }
        }

        impl<S: TensorShape, T: Real> $operator<$right> for Tensor<S, T> {
            type Output = Self;

            #[inline]
            fn $method(mut self, other: $right) -> Self {
                self.$assign(other);
                self
            }
        }

        impl<S: TensorShape, T: Real> $operator<$right> for &Tensor<S, T> {
            type Output = Tensor<S, T>;

            #[inline]
            fn $method(self, other: $right) -> Tensor<S, T> {
                (*self).$method(other)
            }
        }
    };
    (@left $operator:ident $method:ident, $number:ty, $($right:ty),+) => {$(
        impl<S: TensorShape> $operator<$right> for $number {
            type Output = Tensor<S, $number>;

            #[inline]
            fn $method(self, other: $right) -> Self::Output {
                other.map(|value| $operator::$method(self, value))
            }
        }
    )+};
}
operator!(Add add, AddAssign add_assign);
operator!(Sub sub, SubAssign sub_assign);
operator!(Mul mul, MulAssign mul_assign);
operator!(Div div, DivAssign div_assign);
