//! The loss for yes-or-no targets. It works from logits, where it is stable.

use super::cross_entropy::{check_probabilities, guarded};
use super::loss::{Loss, Takes, Term, with_plain_numbers};
use crate::kernel::Scalar;
use crate::kernel::reduce::sum::Sum;
use crate::kernel::simd::math::{exp, ln_1p, sigmoid};
use crate::kernel::training::loss::mean_of_terms;
use crate::plan::output::OutputSet;
use crate::{Error, Real, Tensor, TensorShape};

/// The mean cross-entropy of independent yes-or-no outputs, PyTorch's `nn.BCEWithLogitsLoss`.
///
/// A target is a tensor of numbers from 0 to 1, or a plain number for a single output. The network may end in
/// [`Sigmoid`](crate::Sigmoid) or in logits; the loss is the same. With one output, it also reports accuracy.
///
/// ```text
/// dlogits = (sigmoid(logits) - target) / outputs
/// ```
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape1<1> -> Shape1<1> { Sigmoid } }
/// let (model, mut tape) = (Model::<Net>::new(0), Tape::new());
/// let pass = model.forward(&mut tape, &Tensor1::from([20.0]));
/// assert_eq!(BinaryCrossEntropy.loss_and_gradient(pass.output(), &Tensor1::from([0.0])).0, 20.0);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct BinaryCrossEntropy;

mean_of_terms!(binary, |z, target, _| {
    let softplus_less_relu = ln_1p(exp(-z.abs()));
    (z.at_least(z.constant(0.0)) - z * target + softplus_less_relu, sigmoid(z) - target)
});

impl<S: TensorShape, T: Real> Loss<S, Tensor<S, T>, T> for BinaryCrossEntropy {
    const TAKES: Takes = Takes::SigmoidLogits;
    const TAKES_PROBABILITIES: OutputSet = OutputSet::ALL;

    #[inline]
    fn measure(&self, logits: &Tensor<S, T>, target: &Tensor<S, T>, gradient: &mut Tensor<S, T>) -> T {
        binary(0.0, logits, target, gradient)
    }

    #[inline]
    fn check(&self, target: &Tensor<S, T>) -> Result<(), Error> {
        check_probabilities(target)
    }

    #[inline]
    fn classes(&self, logits: &Tensor<S, T>, target: &Tensor<S, T>) -> Option<[usize; 2]> {
        answers(logits, T::ZERO, target)
    }

    fn measure_probabilities(&self, odds: &Tensor<S, T>, target: &Tensor<S, T>, gradient: &mut Tensor<S, T>) -> T {
        let (mut loss, count) = (Sum::new(Scalar(T::ZERO), S::LEN), T::count(S::LEN));
        for ((&yes, &target), slope) in odds.iter().zip(target.iter()).zip(gradient.iter_mut()) {
            let no = T::ONE - yes;
            let ((ln_yes, by_yes), (ln_no, by_no)) = (guarded(yes), guarded(no));
            loss.add(Scalar(target * ln_yes + (T::ONE - target) * ln_no));
            // Past 1, where dropout's scaling can take a probability, the logarithm of the rest is held level.
            let against = if no < T::ZERO { T::ZERO } else { (T::ONE - target) / by_no };
            *slope = (against - target / by_yes) / count;
        }
        (T::ZERO - loss.total().0) / count
    }

    #[inline(always)]
    fn classify(
        &self,
        output: &Tensor<S, T>,
        target: &Tensor<S, T>,
        terms: &[Term<T>],
        visit: impl FnMut([usize; 2]),
    ) -> Option<usize> {
        let threshold = if terms[0].is_probabilities { T::of(0.5) } else { T::ZERO };
        answers(output, threshold, target).map(visit).map(|()| 2)
    }
}
with_plain_numbers!(BinaryCrossEntropy);

/// The right answer and the predicted one, if there is a single question.
#[inline(always)]
fn answers<S: TensorShape, T: Real>(output: &Tensor<S, T>, threshold: T, target: &Tensor<S, T>) -> Option<[usize; 2]> {
    (S::LEN == 1).then(|| [target.as_slice()[0] > T::of(0.5), output.as_slice()[0] > threshold].map(usize::from))
}
