//! The `Loss` trait.

use crate::layer::Ending;
use crate::network::run;
use crate::{Error, LossGradient, Network, Output, Real, Tensor, TensorShape};

/// How wrong an output of the shape `S` is, given a target of the type `Y`.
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
    note = "a target is a tensor of the output's shape and number type, or a `usize` class for `CrossEntropy`"
)]
pub trait Loss<S: TensorShape, Y, T: Real = f32>: Sync {
    /// What [`measure`](Self::measure) is given.
    const TAKES: Takes = Takes::Outputs;

    /// Returns one sample's loss, and overwrites `gradient` with its gradient.
    fn measure(&self, output: &Tensor<S, T>, target: &Y, gradient: &mut Tensor<S, T>) -> T;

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
    fn classes(&self, _output: &Tensor<S, T>, _target: &Y) -> Option<[usize; 2]> {
        None
    }

    /// One sample's loss, and the gradient to give to [`Pass::backward`](crate::Pass::backward).
    ///
    /// # Panics
    /// If [`check`](Self::check) refuses the target, as it does a class that is out of range.
    #[inline]
    fn loss_and_gradient<P: Prediction<S, T>>(&self, output: &P, target: &Y) -> (T, LossGradient<S, T>) {
        const { Self::TAKES.check(P::ENDING) };
        if let Err(error) = self.check(target) {
            panic!("{error}");
        }
        let mut gradient = LossGradient { values: Tensor::zeros(), is_of_logits: Self::TAKES != Takes::Outputs };
        (self.measure(output.tensor(gradient.is_of_logits), target, &mut gradient.values), gradient)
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
}

impl Takes {
    /// Fails to compile where a loss would squash what is squashed already. `None` is the ending of a bare tensor.
    pub(crate) const fn check(self, ending: Option<Ending>) {
        match (self, ending) {
            (Self::Outputs, _) => {}
            (_, None) => {
                panic!("a cross-entropy needs `pass.output()`: a bare tensor could be logits or probabilities")
            }
            (Self::SoftmaxLogits, Some(Ending::Sigmoid)) => {
                panic!("this network ends in `Sigmoid`: use `BinaryCrossEntropy`, or end it in `Softmax`")
            }
            (Self::SigmoidLogits, Some(Ending::Softmax | Ending::LogSoftmax)) => {
                panic!("this network ends in a softmax: use `CrossEntropy`, or end it in `Sigmoid`")
            }
            _ => {}
        }
    }
}

/// What [`Loss::loss_and_gradient`] takes: the [`Output`] of a pass, or a tensor for a loss that needs no logits.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an output of shape `{S}`")]
pub trait Prediction<S: TensorShape, T: Real> {
    #[doc(hidden)]
    const ENDING: Option<Ending>;

    #[doc(hidden)]
    fn tensor(&self, logits: bool) -> &Tensor<S, T>;
}

impl<S: TensorShape, T: Real> Prediction<S, T> for Tensor<S, T> {
    const ENDING: Option<Ending> = None;

    #[inline]
    fn tensor(&self, _: bool) -> &Self {
        self
    }
}

impl<N: Network, T: Real> Prediction<N::Output, T> for Output<'_, N, T> {
    const ENDING: Option<Ending> = Some(run::ending::<N>());

    #[inline]
    fn tensor(&self, logits: bool) -> &Tensor<N::Output, T> {
        if logits { self.logits } else { self }
    }
}

/// Defines a kernel for a loss that is the mean of a term for each number, from the term and its slope.
macro_rules! mean_of_terms {
    ($name:ident, |$output:ident, $target:ident, $setting:pat_param| $term_and_slope:expr) => {
        #[inline(always)]
        fn $name<S: TensorShape, T: Real>(setting: f64, output: &Tensor<S, T>, target: &Tensor<S, T>, gradient: &mut Tensor<S, T>) -> T {
            use $crate::kernel::rows::{Elements, TINY, sum_row};
            use $crate::kernel::{Fixed, Plan, Vector, kernel};

            kernel!(fn run(plan: (), setting: T, pair: [&[T]; 2], gradient: &mut [T], loss: &mut T) = terms; tiny if gradient.len() <= TINY);

            #[inline(always)]
            fn terms<V: Vector>(zero: V, _: impl Plan<()>, setting: V::Real, pair: [&[V::Real]; 2], gradient: &mut [V::Real], loss: &mut V::Real) {
                let share = V::Real::ONE / V::Real::count(gradient.len());
                *loss = share * sum_row!(zero, gradient.len(), |span| {
                    let ($output, $target, $setting) = (zero.read(pair[0], span), zero.read(pair[1], span), zero.splat(setting));
                    let (term, slope): (V, V) = $term_and_slope;
                    (slope * zero.splat(share)).write(gradient, span);
                    term
                });
            }

            let mut loss = T::ZERO;
            run(Fixed::<Elements<S>>::PLAN, T::of(setting), [output.as_slice(), target.as_slice()], gradient.as_mut_slice(), &mut loss);
            loss
        }
    };
}
pub(super) use mean_of_terms;
