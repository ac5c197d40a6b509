//! The loss for targets that are classes. It works from logits, where it is stable.

use super::loss::{Loss, Takes, Term};
use crate::kernel::activation::softmax::{exponentiate, log_softmax};
use crate::kernel::reduce::rows::Channels;
use crate::kernel::reduce::sum::Sum;
use crate::kernel::{Fixed, Scalar};
use crate::plan::output::OutputSet;
use crate::{Error, Real, Shape1, Shape2, Tensor, Tensor1, Tensor2, TensorShape};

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
///
/// # A class for each step
///
/// The target of a `Shape2<STEPS, CLASSES>` is an array of `STEPS` integers, such as `[usize; STEPS]` or the
/// `[u32; STEPS]` of some tokens. The network ends in logits, or in a softmax or log-softmax of each row. The loss is the
/// mean over the steps, and accuracy counts steps.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Bigrams: Tokens<4> -> Shape2<4, 3> { Embedding<3, 3> } }
/// let (mut model, data) = (Bigrams::init(1), [([0, 1, 2, 0], [1, 2, 0, 1])]);
/// let mut trainer = Trainer::new(CrossEntropy, Adam::new(0.1)).epochs(50);
/// trainer.fit(&mut model, &data)?;
/// assert_eq!(trainer.evaluate(&model, &data)?.accuracy, Some(1.0));
/// # Ok::<(), shapewise::Error>(())
/// ```
///
/// A plain `Softmax` works along the first axis, across the steps, so this does not build:
///
/// ```compile_fail,E0080
/// # use shapewise::prelude::*;
/// network! { struct Across: Tokens<4> -> Shape2<4, 3> { Embedding<3, 3>, Softmax } }
/// Trainer::new(CrossEntropy, Adam::new(0.1)).step(&mut Across::init(1), &[[0, 1, 2, 0]], &[[1, 2, 0, 1]]).unwrap();
/// ```
#[derive(Clone, Copy, Debug)]
pub struct CrossEntropy;

/// [`CrossEntropy`] in which each of `N` classes has a weight, from [`CrossEntropy::weighted`].
#[derive(Clone, Copy, Debug)]
pub struct Weighted<const N: usize>([f64; N]);

/// [`CrossEntropy`] or [`Weighted`] with an [ignored class](Self::ignore) or [smoothed labels](Self::label_smoothing).
///
/// ```
/// use shapewise::prelude::*;
///
/// const PADDING: usize = 0;
/// let loss = CrossEntropy.ignore(PADDING).label_smoothing(0.1);
///
/// network! { struct Bigrams: Tokens<4> -> Shape2<4, 3> { Embedding<3, 3> } }
/// let (mut model, mut trainer) = (Bigrams::init(1), Trainer::new(loss, Adam::new(0.1)));
/// assert!(trainer.step(&mut model, &[[1, 2, 0, 0]], &[[2, 1, PADDING, PADDING]])? > 0.0);
/// assert_eq!(trainer.step(&mut model, &[[0; 4]], &[[PADDING; 4]])?, 0.0);
/// # Ok::<(), shapewise::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct CrossEntropyWith<L = CrossEntropy> {
    base: L,
    ignored: Option<usize>,
    smoothing: f64,
}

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

impl CrossEntropyWith {
    /// See [`CrossEntropy::weighted`].
    pub const fn weighted<const N: usize>(self, weights: [f64; N]) -> CrossEntropyWith<Weighted<N>> {
        CrossEntropyWith { base: Weighted(weights), ignored: self.ignored, smoothing: self.smoothing }
    }
}

impl<L: Copy> CrossEntropyWith<L> {
    const fn of(base: L) -> Self {
        Self { base, ignored: None, smoothing: 0.0 }
    }

    /// Leaves the targets of one class out of the loss, its mean and the accuracy, as PyTorch's `ignore_index` does.
    ///
    /// The class need not be one of the network's. Where every target is ignored, the loss is 0 and not PyTorch's NaN.
    pub const fn ignore(self, class: usize) -> Self {
        Self { ignored: Some(class), ..self }
    }

    /// Spreads this share of each target, from 0 to 1, evenly over the classes, as PyTorch's `label_smoothing` does.
    pub const fn label_smoothing(self, smoothing: f64) -> Self {
        Self { smoothing, ..self }
    }
}

macro_rules! option_methods {
    ($([$($generics:tt)*] $loss:ty;)*) => {$(
        impl<$($generics)*> $loss {
            /// See [`CrossEntropyWith::ignore`].
            pub const fn ignore(self, class: usize) -> CrossEntropyWith<Self> {
                CrossEntropyWith::of(self).ignore(class)
            }

            /// See [`CrossEntropyWith::label_smoothing`].
            pub const fn label_smoothing(self, smoothing: f64) -> CrossEntropyWith<Self> {
                CrossEntropyWith::of(self).label_smoothing(smoothing)
            }
        }
    )*};
}
option_methods! { [] CrossEntropy; [const N: usize] Weighted<N>; }

/// The settings of a cross-entropy. Those that a type lacks are constants, and cost it nothing.
trait Settings {
    const IS_WEIGHTED: bool = false;

    #[inline(always)]
    fn class_weight(&self, _class: usize) -> f64 {
        1.0
    }

    #[inline(always)]
    fn ignored(&self) -> Option<usize> {
        None
    }

    #[inline(always)]
    fn smoothing(&self) -> f64 {
        0.0
    }

    #[inline(always)]
    fn counts(&self, label: usize) -> bool {
        self.ignored() != Some(label)
    }

    /// What a label adds to the divisor of the mean.
    #[inline(always)]
    fn label_weight(&self, label: usize) -> f64 {
        if self.counts(label) { self.class_weight(label) } else { 0.0 }
    }

    /// The factor of one of `N` classes' `-ln p` in the loss, given the probability that the target has for it.
    #[inline(always)]
    fn share<const N: usize, T: Real>(&self, class: usize, probability: T) -> T {
        let smoothing = self.smoothing();
        let smoothed = match smoothing == 0.0 {
            true => probability,
            false => probability * T::of(1.0 - smoothing) + T::of(smoothing / N as f64),
        };
        smoothed * T::of(self.class_weight(class))
    }

    /// [`share`](Self::share) for a target that is a label.
    #[inline(always)]
    fn label_share<const N: usize, T: Real>(&self, class: usize, label: usize) -> T {
        let probability = if class == label { T::ONE } else { T::ZERO };
        if self.counts(label) { self.share::<N, T>(class, probability) } else { T::ZERO }
    }

    #[inline(always)]
    fn measure_label<const N: usize, T: Real>(
        &self,
        logits: &Tensor1<N, T>,
        label: usize,
        gradient: &mut Tensor1<N, T>,
    ) -> T {
        let share = |class| (class, self.label_share::<N, T>(class, label));
        if self.smoothing() == 0.0 || !self.counts(label) {
            cross_entropy(logits, core::iter::once(share(label)), gradient)
        } else if Self::IS_WEIGHTED {
            cross_entropy(logits, (0..N).map(share), gradient)
        } else {
            smoothed(logits, label, self.smoothing(), gradient)
        }
    }

    /// Checks the settings that a loss with a share for each of these classes uses.
    #[inline(always)]
    fn check_settings(&self, mut classes: impl Iterator<Item = usize>) -> Result<(), Error> {
        if !(0.0..=1.0).contains(&self.smoothing()) {
            Err(Error::Invalid("label smoothing must be from 0 to 1"))
        } else if !classes.all(|class| (0.0..f64::INFINITY).contains(&self.class_weight(class))) {
            Err(Error::Invalid("a class weight must be finite and not negative"))
        } else {
            Ok(())
        }
    }

    /// Checks labels for so many classes, and the settings that they use.
    #[inline(always)]
    fn check_labels(&self, labels: impl IntoIterator<Item = usize>, classes: usize) -> Result<(), Error> {
        for label in labels.into_iter().filter(|&label| self.counts(label)) {
            if label >= classes {
                return Err(Error::Label { label, classes });
            }
            self.check_settings(core::iter::once(label))?;
        }
        if self.smoothing() == 0.0 { Ok(()) } else { self.check_settings(0..classes) }
    }
}

impl Settings for CrossEntropy {}

impl<const N: usize> Settings for Weighted<N> {
    const IS_WEIGHTED: bool = true;

    #[inline(always)]
    fn class_weight(&self, class: usize) -> f64 {
        self.0[class]
    }
}

impl<L: Settings> Settings for CrossEntropyWith<L> {
    const IS_WEIGHTED: bool = L::IS_WEIGHTED;

    #[inline(always)]
    fn class_weight(&self, class: usize) -> f64 {
        self.base.class_weight(class)
    }

    #[inline(always)]
    fn ignored(&self) -> Option<usize> {
        self.ignored
    }

    #[inline(always)]
    fn smoothing(&self) -> f64 {
        self.smoothing
    }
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

/// [`cross_entropy`] of a smoothed label. Every class has the same share of the smoothing, so it works on whole vectors.
fn smoothed<const N: usize, T: Real>(
    logits: &Tensor1<N, T>,
    label: usize,
    smoothing: f64,
    gradient: &mut Tensor1<N, T>,
) -> T {
    let (plan, kept, each) = (Fixed::<Channels<Shape1<N>>>::PLAN, T::of(1.0 - smoothing), T::of(smoothing / N as f64));
    log_softmax(plan, Some(logits.as_slice()), gradient.as_mut_slice());
    let loss = T::ZERO - (kept * gradient[label] + each * gradient.sum());
    exponentiate(plan, T::ONE, gradient.as_mut_slice());
    gradient.iter_mut().for_each(|slope| *slope -= each);
    gradient[label] -= kept;
    loss
}

/// The logarithm of a probability, and the divisor of its slope. Both are held off zero, as in PyTorch's `BCELoss`.
#[inline]
pub(super) fn guarded<T: Real>(probability: T) -> (T, T) {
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

/// The class of each step. [`Loss::check`] has refused any that is negative.
#[inline(always)]
fn labels<Label: Copy + TryInto<usize>>(steps: &[Label]) -> impl Iterator<Item = usize> {
    steps.iter().map(|&label| label.try_into().unwrap_or(usize::MAX))
}

macro_rules! cross_entropy {
    ($($loss:ty),*) => {$(
        impl<const N: usize, T: Real> Loss<Shape1<N>, usize, T> for $loss {
            const TAKES: Takes = Takes::SoftmaxLogits;
            const TAKES_PROBABILITIES: OutputSet = OutputSet::ALL;

            #[inline]
            fn measure(&self, logits: &Tensor1<N, T>, &label: &usize, gradient: &mut Tensor1<N, T>) -> T {
                self.measure_label(logits, label, gradient)
            }

            #[inline]
            fn check(&self, &label: &usize) -> Result<(), Error> {
                self.check_labels([label], N)
            }

            #[inline]
            fn weight(&self, &label: &usize) -> T {
                T::of(self.label_weight(label))
            }

            #[inline]
            fn classes(&self, logits: &Tensor1<N, T>, &label: &usize) -> Option<[usize; 2]> {
                self.counts(label).then(|| [label, logits.argmax()])
            }

            fn measure_probabilities(&self, odds: &Tensor1<N, T>, &label: &usize, gradient: &mut Tensor1<N, T>) -> T {
                from_probabilities(odds, |class| self.label_share::<N, T>(class, label), gradient)
            }

            #[inline(always)]
            fn classify(
                &self,
                logits: &Tensor1<N, T>,
                label: &usize,
                _: &[Term<T>],
                visit: impl FnMut([usize; 2]),
            ) -> Option<usize> {
                Loss::<Shape1<N>, usize, T>::classes(self, logits, label).into_iter().for_each(visit);
                Some(N)
            }
        }

        impl<const N: usize, T: Real> Loss<Shape1<N>, Tensor1<N, T>, T> for $loss {
            const TAKES: Takes = Takes::SoftmaxLogits;
            const TAKES_PROBABILITIES: OutputSet = OutputSet::ALL;

            fn measure(&self, logits: &Tensor1<N, T>, target: &Tensor1<N, T>, gradient: &mut Tensor1<N, T>) -> T {
                cross_entropy(logits, (0..N).map(|class| (class, self.share::<N, T>(class, target[class]))), gradient)
            }

            fn check(&self, target: &Tensor1<N, T>) -> Result<(), Error> {
                if self.ignored().is_some() {
                    return Err(Error::Invalid("to ignore a class, the targets must be classes and not probabilities"));
                }
                self.check_settings(0..N)?;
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
            ) -> T {
                from_probabilities(odds, |class| self.share::<N, T>(class, target[class]), gradient)
            }
        }

        impl<const STEPS: usize, const N: usize, T: Real, Label: Copy + TryInto<usize>>
            Loss<Shape2<STEPS, N>, [Label; STEPS], T> for $loss
        {
            // The softmax of a single step is that of the whole output.
            const TAKES: Takes = if STEPS == 1 { Takes::SoftmaxLogits } else { Takes::StepLogits };

            /// The sum over the steps. Their [`weight`](Loss::weight) makes it a mean.
            fn measure(
                &self,
                logits: &Tensor2<STEPS, N, T>,
                target: &[Label; STEPS],
                gradient: &mut Tensor2<STEPS, N, T>,
            ) -> T {
                let mut loss = Sum::new(Scalar(T::ZERO), STEPS);
                for (step, label) in labels(target).enumerate() {
                    let (logits, gradient) = (Tensor1::<N, T>::view(&logits[step]), Tensor1::view_mut(&mut gradient[step]));
                    loss.add(Scalar(self.measure_label(logits, label, gradient)));
                }
                loss.total().0
            }

            fn check(&self, target: &[Label; STEPS]) -> Result<(), Error> {
                if target.iter().any(|&label| label.try_into().is_err()) {
                    return Err(Error::Invalid("a label is negative, or too large for a `usize`"));
                }
                self.check_labels(labels(target), N)
            }

            fn weight(&self, target: &[Label; STEPS]) -> T {
                T::of(labels(target).map(|label| self.label_weight(label)).sum())
            }

            fn classify(
                &self,
                logits: &Tensor2<STEPS, N, T>,
                target: &[Label; STEPS],
                _: &[Term<T>],
                mut visit: impl FnMut([usize; 2]),
            ) -> Option<usize> {
                for (step, label) in labels(target).enumerate().filter(|&(_, label)| self.counts(label)) {
                    visit([label, Tensor1::<N, T>::view(&logits[step]).argmax()]);
                }
                Some(N)
            }

            fn scale_alone(&self, target: &[Label; STEPS], terms: &mut [Term<T>]) {
                terms[0].average_over(Loss::<Shape2<STEPS, N>, _, T>::weight(self, target).as_f64());
            }
        }
    )*};
}
cross_entropy!(CrossEntropy, Weighted<N>, CrossEntropyWith, CrossEntropyWith<Weighted<N>>);

pub(super) fn check_probabilities<S: TensorShape, T: Real>(target: &Tensor<S, T>) -> Result<(), Error> {
    let is_valid = target.as_slice().iter().fold(true, |all, &value| all & (value >= T::ZERO) & (value <= T::ONE));
    if is_valid { Ok(()) } else { Err(Error::Invalid("a cross-entropy's targets must lie between 0 and 1")) }
}
