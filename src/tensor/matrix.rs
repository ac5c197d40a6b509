//! Vectors and matrices: products, transposes, sums along an axis, and nalgebra's types.

use super::arithmetic::sum;
use super::infer::Multiplies;
use super::{Tensor, Tensor1, Tensor2};
use crate::kernel::dense::{Sizes, multiply};
use crate::kernel::reduce::rows::add_rows;
use crate::kernel::{Start, Varying, transpose_each};
use crate::{Real, Shape, Shape1, TensorShape};
use core::marker::PhantomData;
use nalgebra::{Const, SMatrix, SVector};

/// Up to so many multiplications, or numbers to move, calling a kernel costs more than the work.
const TINY: usize = 64;

/// The shape on the right of a product. A vector is a column.
struct Right<S>(PhantomData<S>);

impl<S: Shape> Sizes for Right<S> {
    const INPUTS: usize = S::DIMS.size(0);
    const OUTPUTS: usize = S::DIMS.size(1);
}

#[inline]
fn product<Left: Shape, S: Shape, T: Real>(left: &[T], right: &[T], result: &mut [T]) {
    let (depth, columns) = (Right::<S>::INPUTS, Right::<S>::OUTPUTS);
    if const { Left::LEN * Right::<S>::OUTPUTS > TINY } {
        return multiply::<Right<S>, T>(left, right, result, Start::ZERO);
    }
    bytemuck::fill_zeroes(result);
    for (left, sums) in left.chunks_exact(depth.max(1)).zip(result.chunks_exact_mut(columns.max(1))) {
        for (&factor, row) in left.iter().zip(right.chunks_exact(columns.max(1))) {
            sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += factor * value);
        }
    }
}

impl<S: TensorShape, T: Real> Tensor<S, T> {
    /// The matrix product. A vector is a row on the left of it, and a column on the right.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let a = Tensor2::<2, 3>::from([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    /// assert_eq!(a.matmul(&a.transpose()), Tensor2::from([[14.0, 32.0], [32.0, 77.0]]));
    /// assert_eq!(a.matmul(&Tensor1::from([1.0, 0.0, 1.0])), Tensor1::from([4.0, 10.0]));
    /// ```
    #[inline]
    pub fn matmul<Other: Multiplies<S>>(&self, other: &Tensor<Other, T>) -> Tensor<Other::Product, T> {
        let mut result = Tensor::zeros();
        self.matmul_into(other, &mut result);
        result
    }

    /// [`matmul`](Self::matmul) for a result that is too large for the stack.
    #[inline]
    pub fn matmul_into<Other: Multiplies<S>>(&self, other: &Tensor<Other, T>, result: &mut Tensor<Other::Product, T>) {
        product::<S, Other, T>(self.as_slice(), other.as_slice(), result.as_mut_slice());
    }
}

impl<const N: usize, T: Real> Tensor1<N, T> {
    /// The sum of the products of the numbers in the same place.
    #[inline]
    pub fn dot(&self, other: &Self) -> T {
        let mut result = [T::ZERO];
        product::<Shape1<N>, Shape1<N>, T>(self.as_slice(), other.as_slice(), &mut result);
        result[0]
    }
}

impl<const R: usize, const C: usize, T: Real> Tensor2<R, C, T> {
    /// Swaps rows and columns.
    #[inline]
    pub fn transpose(&self) -> Tensor2<C, R, T> {
        if const { R * C <= TINY } {
            return Tensor::from_fn(|[column, row]| self[row][column]);
        }
        let mut result = Tensor::zeros();
        transpose_each(self.as_slice(), [R, C], result.as_mut_slice());
        result
    }

    /// The sum of each row.
    #[inline]
    pub fn row_sums(&self) -> Tensor1<R, T> {
        Tensor::from_fn(|[row]| sum(&self[row]))
    }

    /// The sum of each column.
    #[inline]
    pub fn column_sums(&self) -> Tensor1<C, T> {
        if const { R * C <= TINY } {
            return self.transpose().row_sums();
        }
        let mut sums = Tensor::zeros();
        add_rows(Varying(C), self.as_slice(), sums.as_mut_slice());
        sums
    }

    /// The mean of each row.
    #[inline]
    pub fn row_means(&self) -> Tensor1<R, T> {
        self.row_sums() / T::count(C)
    }

    /// The mean of each column.
    #[inline]
    pub fn column_means(&self) -> Tensor1<C, T> {
        self.column_sums() / T::count(R)
    }
}

/// A view of a [`Tensor2`] as a matrix of nalgebra's, whose rows are `C` numbers apart.
pub type MatrixView<'a, const R: usize, const C: usize, T> =
    nalgebra::MatrixView<'a, T, Const<R>, Const<C>, Const<C>, Const<1>>;
/// The same, to change.
pub type MatrixViewMut<'a, const R: usize, const C: usize, T> =
    nalgebra::MatrixViewMut<'a, T, Const<R>, Const<C>, Const<C>, Const<1>>;

impl<const R: usize, const C: usize, T: Real> Tensor2<R, C, T> {
    /// The same numbers as a matrix of nalgebra's, without a copy.
    #[inline]
    pub fn as_matrix(&self) -> MatrixView<'_, R, C, T> {
        MatrixView::from_slice_with_strides_generic(self.as_slice(), Const, Const, Const, Const)
    }

    /// [`as_matrix`](Self::as_matrix), to change.
    #[inline]
    pub fn as_matrix_mut(&mut self) -> MatrixViewMut<'_, R, C, T> {
        MatrixViewMut::from_slice_with_strides_generic(self.as_mut_slice(), Const, Const, Const, Const)
    }
}

impl<const N: usize, T: Real> Tensor1<N, T> {
    /// The same numbers as a vector of nalgebra's, without a copy.
    #[inline]
    pub fn as_vector(&self) -> &SVector<T, N> {
        bytemuck::cast_ref(self)
    }

    /// [`as_vector`](Self::as_vector), to change.
    #[inline]
    pub fn as_vector_mut(&mut self) -> &mut SVector<T, N> {
        bytemuck::cast_mut(self)
    }
}

// nalgebra stores a matrix column by column, so its arrays are those of the transpose.

impl<const R: usize, const C: usize, T: Real> From<SMatrix<T, R, C>> for Tensor2<R, C, T> {
    #[inline]
    fn from(matrix: SMatrix<T, R, C>) -> Self {
        Tensor2::from(matrix.data.0).transpose()
    }
}

impl<const R: usize, const C: usize, T: Real> From<Tensor2<R, C, T>> for SMatrix<T, R, C> {
    #[inline]
    fn from(tensor: Tensor2<R, C, T>) -> Self {
        Self::from(tensor.transpose().0)
    }
}

impl<const N: usize, T: Real> From<SVector<T, N>> for Tensor1<N, T> {
    #[inline]
    fn from(vector: SVector<T, N>) -> Self {
        Self(vector.data.0[0])
    }
}

impl<const N: usize, T: Real> From<Tensor1<N, T>> for SVector<T, N> {
    #[inline]
    fn from(tensor: Tensor1<N, T>) -> Self {
        Self::from([tensor.0])
    }
}
