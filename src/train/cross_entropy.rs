//! Losses for targets that are classes. Both work from logits, where they are stable.

use super::loss::{Loss, Takes, mean_of_terms};
use crate::kernel::math::{exp, ln_1p, sigmoid};
use crate::kernel::rows::Channels;
use crate::kernel::sum::Sum;
use crate::kernel::{Fixed, Plan, Scalar, Vector, kernel, spans};
use crate::layer::softmax::log_softmax;
use crate::plan::output::OutputSet;
use crate::{Error, Real, Shape1, Tensor, Tensor1, TensorShape};

/// `-ln` of the probability given to the right class, PyTorch's `nn.CrossEntropyLoss`.
///
/// A target is a `usize` class, or a tensor of probabilities. The network may end in [`Softmax`](crate::Softmax),
/// in [`LogSoftmax`](crate::LogSoftmax) or in logits; the loss is the same. If a pool or the like follows the softmax,
/// the loss is taken from the probabilities.
///
/// ```text
/// dlogits = softmax(logits) - target
/// ```
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape1<2> -> Shape1<2> { Softmax } }
/// let (model, mut tape) = (Model::<Net>::new(0), Tape::new());
/// let pass = model.forward(&mut tape, &Tensor1::from([0.0, 200.0]));
/// assert_eq!(pass.output()[0], 0.0);
/// assert_eq!(CrossEntropy.loss_and_gradient(pass.output(), &0).0, 200.0);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct CrossEntropy;

/// [`CrossEntropy`] in which each of `N` classes has a weight, from [`CrossEntropy::weighted`].
#[derive(Clone, Copy, Debug)]
pub struct Weighted<const N: usize>([f64; N]);

impl CrossEntropy {
    /// Gives each class a weight, as PyTorch's `weight` argument does.
    ///
    /// ```
    /// # use shapewise::prelude::*;
    /// let rare_class_counts_more = Trainer::new(CrossEntropy.weighted([1.0, 9.0]), Adam::new(1e-3));
    /// ```
    pub const fn weighted<const N: usize>(self, weights: [f64; N]) -> Weighted<N> {
        Weighted(weights)
    }
}

kernel!(fn exponentiate(plan: usize, factor: T, values: &mut [T]) = scaled_powers);

#[inline(always)]
fn scaled_powers<V: Vector>(zero: V, plan: impl Plan<usize>, factor: V::Real, values: &mut [V::Real]) {
    spans!(V, plan.get(), |span| (exp(zero.read(values, span)) * zero.splat(factor)).write(values, span));
}

/// The loss for a target that gives these shares to these classes.
#[inline(always)]
fn cross_entropy<const N: usize, T: Real>(
    logits: &Tensor1<N, T>,
    shares: impl Iterator<Item = (usize, T)> + Clone,
    gradient: &mut Tensor1<N, T>,
) -> T {
    let [mut loss, mut total] = [Sum::new(Scalar(T::ZERO), shares.size_hint().0); 2];
    let (plan, shares) = (Fixed::<Channels<Shape1<N>>>::PLAN, shares.filter(|&(_, share)| share != T::ZERO));
    log_softmax(plan, Some(logits.as_slice()), gradient.as_mut_slice());
    for (class, share) in shares.clone() {
        loss.add(Scalar(share * gradient[class]));
        total.add(Scalar(share));
    }
    let (loss, total) = (T::ZERO - loss.total().0, total.total().0);
    // A sample that counts for nothing must still show a NaN, which would otherwise reach only the weights.
    let loss = if total == T::ZERO { loss + gradient[0] * total } else { loss };
    exponentiate(plan, total, gradient.as_mut_slice());
    shares.for_each(|(class, share)| gradient[class] -= share);
    loss
}

/// The logarithm of a probability, and the divisor of its slope. Both are held off zero, as in PyTorch's `BCELoss`.
#[inline]
fn guarded<T: Real>(probability: T) -> (T, T) {
    let at_least = |value: T, floor: T| if value < floor { floor } else { value };
    (at_least(at_least(probability, T::ZERO).ln(), T::of(-100.0)), at_least(probability, T::of(1e-12)))
}

/// [`cross_entropy`] of probabilities that have no logits.
fn from_probabilities<const N: usize, T: Real>(
    odds: &Tensor1<N, T>,
    share: impl Fn(usize) -> T,
    gradient: &mut Tensor1<N, T>,
) -> T {
    let mut loss = Sum::new(Scalar(T::ZERO), N);
    for class in 0..N {
        let (logarithm, divisor) = guarded(odds[class]);
        loss.add(Scalar(share(class) * logarithm));
        gradient[class] = -share(class) / divisor;
    }
    T::ZERO - loss.total().0
}

macro_rules! cross_entropy {
    ($loss:ty, |$this:ident, $class:pat_param| $weight:expr, $are_weights_valid:expr) => {
        impl<const N: usize, T: Real> Loss<Shape1<N>, usize, T> for $loss {
            const TAKES: Takes = Takes::SoftmaxLogits;
            const TAKES_PROBABILITIES: OutputSet = OutputSet::ALL;

            #[inline]
            fn measure(&self, logits: &Tensor1<N, T>, &class: &usize, gradient: &mut Tensor1<N, T>) -> T {
                let weight = <Self as Loss<Shape1<N>, usize, T>>::weight(self, &class);
                cross_entropy(logits, core::iter::once((class, weight)), gradient)
            }

            #[inline]
            fn check(&self, &label: &usize) -> Result<(), Error> {
                let $this = self;
                match label < N {
                    false => Err(Error::Label { label, classes: N }),
                    true if $are_weights_valid(label) => Ok(()),
                    true => Err(Error::Invalid("a class weight must be finite and not negative")),
                }
            }

            #[inline]
            fn weight(&self, &class: &usize) -> T {
                let ($this, $class) = (self, class);
                $weight
            }

            #[inline]
            fn classes(&self, logits: &Tensor1<N, T>, &class: &usize) -> Option<[usize; 2]> {
                Some([class, logits.argmax()])
            }

            fn measure_probabilities(
                &self,
                odds: &Tensor1<N, T>,
                &class: &usize,
                gradient: &mut Tensor1<N, T>,
            ) -> (T, Option<[usize; 2]>) {
                let weight = <Self as Loss<Shape1<N>, usize, T>>::weight(self, &class);
                let loss = from_probabilities(odds, |other| if other == class { weight } else { T::ZERO }, gradient);
                (loss, Some([class, odds.argmax()]))
            }
        }

        impl<const N: usize, T: Real> Loss<Shape1<N>, Tensor1<N, T>, T> for $loss {
            const TAKES: Takes = Takes::SoftmaxLogits;
            const TAKES_PROBABILITIES: OutputSet = OutputSet::ALL;

            fn measure(&self, logits: &Tensor1<N, T>, target: &Tensor1<N, T>, gradient: &mut Tensor1<N, T>) -> T {
                let weight = |class| <Self as Loss<Shape1<N>, usize, T>>::weight(self, &class);
                cross_entropy(logits, (0..N).map(|class| (class, target[class] * weight(class))), gradient)
            }

            fn check(&self, target: &Tensor1<N, T>) -> Result<(), Error> {
                (0..N).try_for_each(|class| <Self as Loss<Shape1<N>, usize, T>>::check(self, &class))?;
                check_probabilities(target)
            }

            fn classes(&self, logits: &Tensor1<N, T>, target: &Tensor1<N, T>) -> Option<[usize; 2]> {
                Some([target.argmax(), logits.argmax()])
            }

            fn measure_probabilities(
                &self,
                odds: &Tensor1<N, T>,
                target: &Tensor1<N, T>,
                gradient: &mut Tensor1<N, T>,
            ) -> (T, Option<[usize; 2]>) {
                let share = |class| target[class] * <Self as Loss<Shape1<N>, usize, T>>::weight(self, &class);
                (from_probabilities(odds, share, gradient), Some([target.argmax(), odds.argmax()]))
            }
        }
    };
}
cross_entropy!(CrossEntropy, |_this, _| T::ONE, |_| true);
cross_entropy!(Weighted<N>, |this, class| T::of(this.0[class]), |class: usize| (0.0..f64::INFINITY)
    .contains(&this.0[class]));

fn check_probabilities<S: TensorShape, T: Real>(target: &Tensor<S, T>) -> Result<(), Error> {
    let is_valid = target.as_slice().iter().fold(true, |all, &value| all & (value >= T::ZERO) & (value <= T::ONE));
    if is_valid { Ok(()) } else { Err(Error::Invalid("a cross-entropy's targets must lie between 0 and 1")) }
}

/// The mean cross-entropy of independent yes-or-no outputs, PyTorch's `nn.BCEWithLogitsLoss`.
///
/// A target is a tensor of numbers from 0 to 1. The network may end in [`Sigmoid`](crate::Sigmoid) or in logits; the
/// loss is the same. With one output, it also reports accuracy.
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
        (S::LEN == 1).then(|| [target.as_slice()[0] > T::of(0.5), logits.as_slice()[0] > T::ZERO].map(usize::from))
    }

    fn measure_probabilities(
        &self,
        odds: &Tensor<S, T>,
        target: &Tensor<S, T>,
        gradient: &mut Tensor<S, T>,
    ) -> (T, Option<[usize; 2]>) {
        let (mut loss, count) = (Sum::new(Scalar(T::ZERO), S::LEN), T::count(S::LEN));
        for ((&yes, &target), slope) in odds.iter().zip(target.iter()).zip(gradient.iter_mut()) {
            let no = T::ONE - yes;
            let ((ln_yes, by_yes), (ln_no, by_no)) = (guarded(yes), guarded(no));
            loss.add(Scalar(target * ln_yes + (T::ONE - target) * ln_no));
            // Past 1, where dropout's scaling can take a probability, the logarithm of the rest is held level.
            let against = if no < T::ZERO { T::ZERO } else { (T::ONE - target) / by_no };
            *slope = (against - target / by_yes) / count;
        }
        let classes = (S::LEN == 1).then(|| [target, odds].map(|it| usize::from(it.as_slice()[0] > T::of(0.5))));
        ((T::ZERO - loss.total().0) / count, classes)
    }
}
