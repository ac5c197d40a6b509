//! The same numbers in another shape.

use super::Tensor;
use super::infer::{Flattens, Follows, Holds};
use crate::{Real, Shape, TensorShape};

impl<S: TensorShape, T: Real> Tensor<S, T> {
    /// All the numbers as a vector, if there are at most 1,024. For more, [`reshape`](ReshapeAny::reshape).
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let flat = Tensor3::<1, 28, 28>::zeros().flatten();
    /// assert_eq!(flat, Tensor1::<784>::zeros());
    /// ```
    #[inline]
    pub fn flatten<Flat: TensorShape>(&self) -> Tensor<Flat, T>
    where
        S: Flattens<Flat = Flat>,
    {
        ReshapeAny::reshape(self)
    }

    /// This tensor followed by `other` along the first axis, which may grow to 1,024.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let both = Tensor2::from([[1.0, 2.0]]).concat(&Tensor2::from([[3.0, 4.0], [5.0, 6.0]]));
    /// assert_eq!(both, Tensor2::<3, 2>::from([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]));
    /// ```
    #[inline]
    pub fn concat<Other: Follows<S>>(&self, other: &Tensor<Other, T>) -> Tensor<Other::Joined, T> {
        const { assert!(Other::Joined::LEN == S::LEN + Other::LEN) };
        let mut joined = Tensor::zeros();
        let (first, second) = joined.as_mut_slice().split_at_mut(S::LEN);
        first.copy_from_slice(self.as_slice());
        second.copy_from_slice(other.as_slice());
        joined
    }
}

// An inherent method wins over a trait's, but only where the bounds of its `impl` hold.
impl<S: Flattens, T: Real> Tensor<S, T> {
    /// The same numbers, in row-major order, in the shape `New`.
    ///
    /// A tensor of more than 1,024 numbers gets this method from [`ReshapeAny`], which is in the prelude.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let square: Tensor2<2, 2> = Tensor1::from([1.0, 2.0, 3.0, 4.0]).reshape();
    /// assert_eq!(square[1], [3.0, 4.0]);
    /// ```
    #[inline]
    pub fn reshape<New: Holds<S>>(&self) -> Tensor<New, T> {
        ReshapeAny::reshape(self)
    }
}

/// [`Tensor::reshape`] for tensors that are large or generic. `cargo build` reports a wrong shape; `cargo check` cannot.
///
/// ```
/// # use shapewise::prelude::*;
/// let frames = Tensor1::<44_100>::zeros().reshape::<Shape2<100, 441>>();
/// ```
///
/// ```compile_fail,E0080
/// # use shapewise::prelude::*;
/// let frames = Tensor1::<44_100>::zeros().reshape::<Shape2<100, 440>>();
/// ```
pub trait ReshapeAny<T: Real> {
    /// The same numbers, in row-major order, in the shape `New`.
    fn reshape<New: TensorShape>(&self) -> Tensor<New, T>;
}

impl<S: TensorShape, T: Real> ReshapeAny<T> for Tensor<S, T> {
    #[inline]
    fn reshape<New: TensorShape>(&self) -> Tensor<New, T> {
        const { assert!(S::LEN == New::LEN, "cannot reshape: the two shapes must hold equally many numbers") };
        *Tensor::view(self.as_slice())
    }
}
