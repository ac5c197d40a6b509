//! Losses for targets that are quantities. Each is a mean over the outputs.

use super::loss::{Loss, with_plain_numbers};
use crate::kernel::simd::math::sign;
use crate::kernel::training::loss::mean_of_terms;
use crate::{Error, Real, Tensor, TensorShape};

/// Mean squared error, PyTorch's `nn.MSELoss`.
///
/// ```
/// use shapewise::prelude::*;
///
/// let (loss, dy) = Mse.loss_and_gradient(&Tensor1::from([1.0, 5.0]), &Tensor1::from([1.0, 2.0]));
/// assert_eq!((loss, dy[1]), (4.5, 3.0));
///
/// // The target of a single output may be a plain number, with every loss that takes a tensor number by number.
/// assert_eq!(Mse.loss_and_gradient(&Tensor1::from([5.0]), &2.0).0, 9.0);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Mse;

/// Mean absolute error, PyTorch's `nn.L1Loss`.
///
/// ```
/// use shapewise::prelude::*;
///
/// let (loss, dy) = Mae.loss_and_gradient(&Tensor1::from([1.0, 5.0]), &Tensor1::from([1.0, 2.0]));
/// assert_eq!((loss, dy[1]), (1.5, 0.5));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Mae;

/// Half the squared error up to a threshold, and a straight line beyond it. PyTorch's `nn.HuberLoss`.
///
/// ```
/// use shapewise::prelude::*;
///
/// let (loss, dy) = Huber::new(1.0).loss_and_gradient(&Tensor1::from([5.0]), &Tensor1::from([2.0]));
/// assert_eq!((loss, dy[0]), (2.5, 1.0));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Huber {
    delta: f64,
}

impl Huber {
    /// Turns from square to straight at an error of `delta`, which must be above zero.
    pub const fn new(delta: f64) -> Self {
        Self { delta }
    }
}

mean_of_terms!(squared, |y, target, _| ((y - target) * (y - target), (y - target) + (y - target)));
mean_of_terms!(absolute, |y, target, _| ((y - target).abs(), sign(y - target)));
mean_of_terms!(huber, |y, target, delta| {
    let slope = (y - target).at_least(-delta).at_most(delta);
    (slope * (y - target - slope * y.constant(0.5)), slope)
});

impl<S: TensorShape, T: Real> Loss<S, Tensor<S, T>, T> for Mse {
    #[inline]
    fn measure(&self, output: &Tensor<S, T>, target: &Tensor<S, T>, gradient: &mut Tensor<S, T>) -> T {
        squared(0.0, output, target, gradient)
    }

    #[inline]
    fn quantities<'a>(&self, output: &'a Tensor<S, T>, target: &'a Tensor<S, T>) -> Option<[&'a [T]; 2]> {
        Some([target.as_slice(), output.as_slice()])
    }
}

impl<S: TensorShape, T: Real> Loss<S, Tensor<S, T>, T> for Mae {
    #[inline]
    fn measure(&self, output: &Tensor<S, T>, target: &Tensor<S, T>, gradient: &mut Tensor<S, T>) -> T {
        absolute(0.0, output, target, gradient)
    }

    #[inline]
    fn quantities<'a>(&self, output: &'a Tensor<S, T>, target: &'a Tensor<S, T>) -> Option<[&'a [T]; 2]> {
        Some([target.as_slice(), output.as_slice()])
    }
}

impl<S: TensorShape, T: Real> Loss<S, Tensor<S, T>, T> for Huber {
    #[inline]
    fn measure(&self, output: &Tensor<S, T>, target: &Tensor<S, T>, gradient: &mut Tensor<S, T>) -> T {
        huber(self.delta, output, target, gradient)
    }

    #[inline]
    fn quantities<'a>(&self, output: &'a Tensor<S, T>, target: &'a Tensor<S, T>) -> Option<[&'a [T]; 2]> {
        Some([target.as_slice(), output.as_slice()])
    }

    #[inline]
    fn check(&self, _: &Tensor<S, T>) -> Result<(), Error> {
        if self.delta > 0.0 { Ok(()) } else { Err(Error::Invalid("Huber's delta must be above 0")) }
    }
}

with_plain_numbers!(Mse, Mae, Huber);
