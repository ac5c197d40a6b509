//! The `Loss` trait.

use crate::network::run::PlanOf;
use crate::plan::Plan;
use crate::plan::output::{OutputForm, OutputSet};
use crate::shape::{MOST_SHAPES, each_tuple};
#[cfg(feature = "alloc")]
use crate::{BatchGradient, BatchOutput};
use crate::{Error, Graph, LossGradient, Output, Real, Shapes, Tensor, TensorShape, Tensors};

/// How wrong an output of the shape `S` is, given a target of the type `Y`.
///
/// For a network with several outputs, `S` is a tuple of shapes. A tuple of losses is then a loss, and one of your own
/// sees all the outputs together.
///
/// ```
/// use shapewise::prelude::*;
///
/// /// Pulls the output toward the 90th percentile of the targets.
/// struct Quantile;
///
/// impl<T: Real> Loss<Shape1<1>, Tensor1<1, T>, T> for Quantile {
///     fn measure(&self, output: &Tensor1<1, T>, target: &Tensor1<1, T>, gradient: &mut Tensor1<1, T>) -> T {
///         gradient[0] = if output[0] < target[0] { T::of(-0.9) } else { T::of(0.1) };
///         gradient[0] * (output[0] - target[0])
///     }
/// }
///
/// shapewise::check_loss_gradients(&Quantile, &Tensor1::from([0.3]), &Tensor1::from([1.0]))?;
/// # Ok::<(), shapewise::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot compare an output of shape `{S}` with a target of type `{Y}`",
    note = "a target is a tensor of the output's shape and number type, or a `usize` class for `CrossEntropy`",
    note = "a `Shape1<1>` also takes a plain number, and a `Shape2<STEPS, CLASSES>` an array with a class for each step",
    note = "for several outputs, the loss and each target are tuples"
)]
pub trait Loss<S: Shapes, Y, T: Real = f32>: Sync {
    /// What [`measure`](Self::measure) is given.
    const TAKES: Takes = Takes::Outputs;

    /// Returns one sample's loss, and overwrites `gradient` with its gradient.
    fn measure(&self, output: &Tensors<S, T>, target: &Y, gradient: &mut Tensors<S, T>) -> T;

    /// Checks a target before it is used.
    ///
    /// # Errors
    /// If the loss cannot use it.
    #[inline]
    fn check(&self, _target: &Y) -> Result<(), Error> {
        Ok(())
    }

    /// How much a sample counts: a batch's loss is the sum of the losses over the sum of these.
    #[inline]
    fn weight(&self, _target: &Y) -> T {
        T::ONE
    }

    /// The right class and the predicted one, if the loss is for classes. Accuracy comes from this.
    #[inline]
    fn classes(&self, _output: &Tensors<S, T>, _target: &Y) -> Option<[usize; 2]> {
        None
    }

    /// The right numbers and the predicted ones, if the loss is for quantities. An evaluation's mean absolute error and
    /// R² come from this.
    #[inline]
    fn quantities<'a>(&self, _output: &'a Tensors<S, T>, _target: &'a Y) -> Option<[&'a [T]; 2]> {
        None
    }

    /// One sample's loss, and the gradient to give to [`Pass::backward`](crate::Pass::backward).
    ///
    /// # Panics
    /// If [`check`](Self::check) refuses the target, as it does a class that is out of range.
    #[inline]
    fn loss_and_gradient<P: Prediction<S, T>>(&self, output: &P, target: &Y) -> (T, LossGradient<S, T>) {
        if let Err(error) = self.check(target) {
            panic!("{error}");
        }
        let of_logits = const { of_logits(P::FORMS, Self::TAKES, Self::TAKES_PROBABILITIES) };
        let (mut values, mut terms) = (bytemuck::zeroed(), const { Term::<T>::ones(P::FORMS) });
        self.scale_alone(target, &mut terms);
        let loss =
            with_logits::<S, T, _>(output.parts(), of_logits, |output| self.score(output, target, &mut values, &terms));
        (loss, LossGradient { values, of_logits })
    }

    /// A batch's mean loss, and the gradient to give to [`BatchPass::backward`](crate::BatchPass::backward).
    ///
    /// # Errors
    /// If there is not one target for each sample, or [`check`](Self::check) refuses one.
    #[cfg(feature = "alloc")]
    fn batch_loss_and_gradient<N: Graph<Outputs = S>>(
        &self,
        outputs: &BatchOutput<N, T>,
        targets: &[Y],
    ) -> Result<(T, BatchGradient<S, T>), Error> {
        Error::check_length("targets, one for each input", outputs.len(), targets.len())?;
        let mut weights = S::each(|_| 0.0);
        for (index, target) in targets.iter().enumerate() {
            self.check(target).map_err(|cause| Error::Sample { index, cause: cause.into() })?;
            self.add_weights(target, weights.as_mut());
        }
        let of_logits = const { of_logits(forms::<N>(), Self::TAKES, Self::TAKES_PROBABILITIES) };
        let (terms, mut values, mut mean) =
            (Term::means(const { forms::<N>() }, weights.as_ref()), bytemuck::zeroed_vec(targets.len()), 0.0);
        for (index, (target, gradient)) in targets.iter().zip(&mut values).enumerate() {
            let parts = [&outputs[index], &outputs.logits[index]];
            mean += with_logits::<S, T, _>(parts, of_logits, |output| self.score(output, target, gradient, &terms))
                .as_f64();
        }
        Ok((T::of(mean), BatchGradient { values, of_logits }))
    }

    /// The outputs for which a loss of logits has [`measure_probabilities`](Self::measure_probabilities) too.
    #[doc(hidden)]
    const TAKES_PROBABILITIES: OutputSet = OutputSet::NONE;

    /// [`measure`](Self::measure) for probabilities that have no logits.
    #[doc(hidden)]
    #[inline]
    fn measure_probabilities(&self, output: &Tensors<S, T>, target: &Y, gradient: &mut Tensors<S, T>) -> T {
        self.measure(output, target, gradient)
    }

    /// Visits each right class with the predicted one. If the loss is for classes, it returns how many there are.
    #[doc(hidden)]
    #[inline(always)]
    fn classify(
        &self,
        output: &Tensors<S, T>,
        target: &Y,
        _terms: &[Term<T>],
        visit: impl FnMut([usize; 2]),
    ) -> Option<usize> {
        self.classes(output, target).map(visit).map(|()| S::LEN)
    }

    /// Sets the terms for a sample that is no part of a batch.
    #[doc(hidden)]
    #[inline(always)]
    fn scale_alone(&self, _target: &Y, _terms: &mut [Term<T>]) {}

    /// Adds a sample's [`weight`](Self::weight) to the sum of each output.
    #[doc(hidden)]
    #[inline]
    fn add_weights(&self, target: &Y, sums: &mut [f64]) {
        let weight = self.weight(target).as_f64();
        sums.iter_mut().for_each(|sum| *sum += weight);
    }

    /// One sample's scaled loss and gradient, given a term for each output.
    #[doc(hidden)]
    #[inline(always)]
    fn score(&self, output: &Tensors<S, T>, target: &Y, gradient: &mut Tensors<S, T>, terms: &[Term<T>]) -> T {
        let Term { scale, is_probabilities } = terms[0];
        let loss = match const { !Self::TAKES_PROBABILITIES.is_empty() } && is_probabilities {
            true => self.measure_probabilities(output, target, gradient),
            false => self.measure(output, target, gradient),
        };
        for slopes in S::slices_mut(gradient).as_mut() {
            slopes.iter_mut().for_each(|slope| *slope *= scale);
        }
        loss * scale
    }
}

/// What a [`Loss`] works from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Takes {
    /// The network's output.
    Outputs,
    /// The input of the network's closing `Softmax` or `LogSoftmax`, or its output if it has neither.
    SoftmaxLogits,
    /// The input of the network's closing `Sigmoid`, or its output if it has none.
    SigmoidLogits,
    /// The input of a closing `Softmax` or `LogSoftmax` along each row of a `Shape2<STEPS, CLASSES>`, or the output if
    /// the network has neither.
    StepLogits,
    /// One of the above for each of several outputs.
    Each(&'static [Takes]),
}

/// What each output of a network holds. `None` stands for bare tensors, of which that is not known.
pub type Forms = Option<[OutputForm; MOST_SHAPES]>;

pub(super) const fn forms<N: Graph>() -> Forms {
    let (mut forms, mut output) = ([OutputForm::Plain; MOST_SHAPES], 0);
    while output < PlanOf::<N>::GRAPH.outputs {
        forms[output] = PlanOf::<N>::GRAPH.form(output);
        output += 1;
    }
    Some(forms)
}

/// The outputs whose logits a loss takes. It fails to compile where the loss would squash what is squashed already.
pub(super) const fn of_logits(forms: Forms, takes: Takes, takes_probabilities: OutputSet) -> OutputSet {
    use OutputForm::*;
    let (mut set, mut output) = (OutputSet::NONE, 0);
    while output < MOST_SHAPES {
        let takes = match takes {
            Takes::Each(each) if output < each.len() => each[output],
            Takes::Each(_) => Takes::Outputs,
            takes => takes,
        };
        match (takes, if let Some(forms) = forms { Some(forms[output]) } else { None }) {
            (Takes::Outputs, _) => {}
            (Takes::Each(_), _) => panic!("`Takes::Each` cannot hold another"),
            (_, None) => {
                panic!("a cross-entropy needs `pass.output()`: a bare tensor could be logits or probabilities")
            }
            (Takes::SoftmaxLogits | Takes::StepLogits, Some(Sigmoid | SigmoidProbabilities)) => {
                panic!("this network ends in `Sigmoid`: use `BinaryCrossEntropy`, or end it in `Softmax`")
            }
            (Takes::SigmoidLogits, Some(Softmax | LogSoftmax)) => {
                panic!("this network ends in a softmax: use `CrossEntropy`, or end it in `Sigmoid`")
            }
            (_, Some(Mixed)) => {
                panic!("this output is neither logits nor probabilities: move its activation behind the join")
            }
            (Takes::StepLogits, Some(Plain | StepSoftmax | StepLogSoftmax)) => set = set.with(output, true),
            (Takes::StepLogits, _) => panic!(
                "a class for each step needs a softmax of each step: end the network in `Softmax<Axis<1>>`, or in logits"
            ),
            // To a loss of the whole output, these are numbers like any other.
            (_, Some(StepLogSoftmax)) => {}
            (_, Some(SigmoidProbabilities | SoftmaxProbabilities | StepSoftmax)) => assert!(
                takes_probabilities.contains(output),
                "this loss takes logits, but the output is probabilities that have none: make the activation the last layer"
            ),
            (_, Some(_)) => set = set.with(output, true),
        }
        output += 1;
    }
    set
}

/// Lends the output as a loss takes it, given the output and its logits.
#[inline(always)]
fn with_logits<S: Shapes, T: Real, R>(
    [output, logits]: [&Tensors<S, T>; 2],
    of_logits: OutputSet,
    work: impl FnOnce(&Tensors<S, T>) -> R,
) -> R {
    if const { S::EACH.len() == 1 } {
        return work(if of_logits.contains(0) { logits } else { output });
    }
    let mut mixed = *output;
    for (index, (to, from)) in S::slices_mut(&mut mixed).as_mut().iter_mut().zip(S::slices(logits).as_ref()).enumerate()
    {
        if of_logits.contains(index) {
            to.copy_from_slice(from);
        }
    }
    work(&mixed)
}

/// How one output enters a batch's loss.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Term<T> {
    pub(super) scale: T,
    /// Whether it is probabilities that have no logits.
    pub(super) is_probabilities: bool,
}

impl<T: Real> Term<T> {
    pub(super) const ONES: [Self; MOST_SHAPES] = Self::ones(None);

    const fn ones(forms: Forms) -> [Self; MOST_SHAPES] {
        let (mut terms, mut output) = ([Self { scale: T::ONE, is_probabilities: false }; _], 0);
        while let (Some(forms), true) = (forms, output < MOST_SHAPES) {
            terms[output].is_probabilities = forms[output].is_bare_probabilities();
            output += 1;
        }
        terms
    }

    /// The terms that make each output's loss a mean, given the sums of its samples' weights.
    #[cfg(feature = "alloc")]
    #[inline(always)]
    pub(super) fn means(forms: Forms, weights: &[f64]) -> [Self; MOST_SHAPES] {
        let mut terms = Self::ones(forms);
        for (term, &weight) in terms.iter_mut().zip(weights) {
            term.average_over(weight);
        }
        terms
    }

    /// Makes the loss a mean over targets of this weight in all, or zero if there are none.
    #[inline(always)]
    pub(super) fn average_over(&mut self, weight: f64) {
        self.scale = T::of(if weight == 0.0 { 0.0 } else { 1.0 / weight });
    }
}

/// Lets a loss of tensors take a plain number as the target of a `Shape1<1>`.
macro_rules! with_plain_numbers {
    ($($loss:ty),*) => {$(
        const _: () = {
            use $crate::plan::output::OutputSet;
            use $crate::train::loss::{Takes, Term};
            use $crate::{Error, Shape1, Tensor1};

            #[inline(always)]
            fn tensor<T: Real>(number: &T) -> &Tensor1<1, T> {
                Tensor1::view(core::slice::from_ref(number))
            }

            #[diagnostic::do_not_recommend]
            impl<T: Real> Loss<Shape1<1>, T, T> for $loss {
                const TAKES: Takes = <Self as Loss<Shape1<1>, Tensor1<1, T>, T>>::TAKES;
                const TAKES_PROBABILITIES: OutputSet = <Self as Loss<Shape1<1>, Tensor1<1, T>, T>>::TAKES_PROBABILITIES;

                #[inline]
                fn measure(&self, output: &Tensor1<1, T>, target: &T, gradient: &mut Tensor1<1, T>) -> T {
                    Loss::<Shape1<1>, _, T>::measure(self, output, tensor(target), gradient)
                }

                #[inline]
                fn check(&self, target: &T) -> Result<(), Error> {
                    Loss::<Shape1<1>, _, T>::check(self, tensor(target))
                }

                #[inline]
                fn classes(&self, output: &Tensor1<1, T>, target: &T) -> Option<[usize; 2]> {
                    Loss::<Shape1<1>, _, T>::classes(self, output, tensor(target))
                }

                #[inline]
                fn quantities<'a>(&self, output: &'a Tensor1<1, T>, target: &'a T) -> Option<[&'a [T]; 2]> {
                    Loss::<Shape1<1>, _, T>::quantities(self, output, tensor(target))
                }

                #[inline]
                fn measure_probabilities(&self, output: &Tensor1<1, T>, target: &T, gradient: &mut Tensor1<1, T>) -> T {
                    Loss::<Shape1<1>, _, T>::measure_probabilities(self, output, tensor(target), gradient)
                }

                #[inline(always)]
                fn classify(
                    &self,
                    output: &Tensor1<1, T>,
                    target: &T,
                    terms: &[Term<T>],
                    visit: impl FnMut([usize; 2]),
                ) -> Option<usize> {
                    Loss::<Shape1<1>, _, T>::classify(self, output, tensor(target), terms, visit)
                }
            }
        };
    )*};
}
pub(super) use with_plain_numbers;

/// What [`Loss::loss_and_gradient`] takes: the [`Output`] of a pass, or tensors for a loss that needs no logits.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an output of shape `{S}`")]
pub trait Prediction<S: Shapes, T: Real> {
    #[doc(hidden)]
    const FORMS: Forms;

    /// The output and its logits.
    #[doc(hidden)]
    fn parts(&self) -> [&Tensors<S, T>; 2];
}

impl<S: TensorShape, T: Real> Prediction<S, T> for Tensor<S, T> {
    const FORMS: Forms = None;

    #[inline]
    fn parts(&self) -> [&Self; 2] {
        [self; 2]
    }
}

macro_rules! prediction_tuple {
    ($($_index:tt $shape:ident $_second:ident $_third:ident)+) => {
        impl<$($shape: TensorShape,)+ T: Real> Prediction<($($shape,)+), T> for ($(Tensor<$shape, T>,)+) {
            const FORMS: Forms = None;

            #[inline]
            fn parts(&self) -> [&Self; 2] {
                [self; 2]
            }
        }
    };
}
each_tuple!(prediction_tuple);

impl<N: Graph, T: Real> Prediction<N::Outputs, T> for Output<'_, N, T> {
    const FORMS: Forms = forms::<N>();

    #[inline]
    fn parts(&self) -> [&Tensors<N::Outputs, T>; 2] {
        [self, self.logits]
    }
}
