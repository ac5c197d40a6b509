//! Losses made of others: one for each output, and one with a weight.

use super::loss::{Loss, Takes, Term};
use crate::plan::output::OutputSet;
use crate::shape::each_tuple;
use crate::{Error, Real, Shapes, Tensor, TensorShape, Tensors};

/// A loss times a factor, which weighs it against the losses of a network's other outputs.
///
/// A tuple of losses has one for each output, and takes a tuple of targets. Each is a mean over the batch, and they are
/// summed. Accuracy is that of the first which is for classes, and R² that of the first which is for quantities.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! {
///     struct Net: Shape1<2> -> (class: Shape1<3>, size: Shape1<1>) { Dense<2, 8>, trunk: Tanh, class: Dense<8, 3>, size: Dense<8, 1>(trunk) }
/// }
/// let mut trainer = Trainer::new((CrossEntropy, Scaled(0.5, Mse)), Adam::new(1e-2));
/// trainer.step(&mut Net::init(1), &[Tensor1::from([0.1, 0.7])], &[(2, Tensor1::from([4.0]))])?;
/// # Ok::<(), shapewise::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Scaled<L>(pub f64, pub L);

impl<S: Shapes, Y, T: Real, L: Loss<S, Y, T>> Loss<S, Y, T> for Scaled<L> {
    const TAKES: Takes = L::TAKES;
    const TAKES_PROBABILITIES: OutputSet = L::TAKES_PROBABILITIES;

    fn measure(&self, output: &Tensors<S, T>, target: &Y, gradient: &mut Tensors<S, T>) -> T {
        self.score(output, target, gradient, &Term::ONES)
    }

    fn check(&self, target: &Y) -> Result<(), Error> {
        if self.0.is_finite() { self.1.check(target) } else { Err(Error::Invalid("a loss's factor must be finite")) }
    }

    fn weight(&self, target: &Y) -> T {
        self.1.weight(target)
    }

    fn classes(&self, output: &Tensors<S, T>, target: &Y) -> Option<[usize; 2]> {
        self.1.classes(output, target)
    }

    fn quantities<'a>(&self, output: &'a Tensors<S, T>, target: &'a Y) -> Option<[&'a [T]; 2]> {
        self.1.quantities(output, target)
    }

    #[inline]
    fn classify(
        &self,
        output: &Tensors<S, T>,
        target: &Y,
        terms: &[Term<T>],
        visit: impl FnMut([usize; 2]),
    ) -> Option<usize> {
        self.1.classify(output, target, terms, visit)
    }

    #[inline]
    fn scale_alone(&self, target: &Y, terms: &mut [Term<T>]) {
        self.1.scale_alone(target, terms);
    }

    #[inline]
    fn add_weights(&self, target: &Y, sums: &mut [f64]) {
        self.1.add_weights(target, sums);
    }

    #[inline]
    fn score(&self, output: &Tensors<S, T>, target: &Y, gradient: &mut Tensors<S, T>, terms: &[Term<T>]) -> T {
        let terms = S::each(|output| Term { scale: terms[output].scale * T::of(self.0), ..terms[output] });
        self.1.score(output, target, gradient, terms.as_ref())
    }
}

macro_rules! loss_tuple {
    ($($index:tt $shape:ident $loss:ident $target:ident)+) => {
        impl<T: Real, $($shape: TensorShape, $target, $loss: Loss<$shape, $target, T>),+> Loss<($($shape,)+), ($($target,)+), T> for ($($loss,)+) {
            const TAKES: Takes = Takes::Each(&[$($loss::TAKES),+]);
            const TAKES_PROBABILITIES: OutputSet = OutputSet::NONE$(.with($index, $loss::TAKES_PROBABILITIES.contains(0)))+;

            fn measure(&self, output: &($(Tensor<$shape, T>,)+), target: &($($target,)+), gradient: &mut ($(Tensor<$shape, T>,)+)) -> T {
                self.score(output, target, gradient, &Term::ONES)
            }

            #[inline]
            fn check(&self, target: &($($target,)+)) -> Result<(), Error> {
                $(self.$index.check(&target.$index)?;)+
                Ok(())
            }

            fn classes(&self, output: &($(Tensor<$shape, T>,)+), target: &($($target,)+)) -> Option<[usize; 2]> {
                None$(.or_else(|| self.$index.classes(&output.$index, &target.$index)))+
            }

            fn quantities<'a>(&self, output: &'a ($(Tensor<$shape, T>,)+), target: &'a ($($target,)+)) -> Option<[&'a [T]; 2]> {
                None$(.or_else(|| self.$index.quantities(&output.$index, &target.$index)))+
            }

            #[inline]
            fn classify(&self, output: &($(Tensor<$shape, T>,)+), target: &($($target,)+), terms: &[Term<T>], mut visit: impl FnMut([usize; 2])) -> Option<usize> {
                None$(.or_else(|| self.$index.classify(&output.$index, &target.$index, &terms[$index..], &mut visit)))+
            }

            #[inline]
            fn scale_alone(&self, target: &($($target,)+), terms: &mut [Term<T>]) {
                $(self.$index.scale_alone(&target.$index, &mut terms[$index..=$index]);)+
            }

            #[inline]
            fn add_weights(&self, target: &($($target,)+), sums: &mut [f64]) {
                $(self.$index.add_weights(&target.$index, &mut sums[$index..=$index]);)+
            }

            #[inline]
            fn score(&self, output: &($(Tensor<$shape, T>,)+), target: &($($target,)+), gradient: &mut ($(Tensor<$shape, T>,)+), terms: &[Term<T>]) -> T {
                let losses = [$(self.$index.score(&output.$index, &target.$index, &mut gradient.$index, &terms[$index..])),+];
                losses.into_iter().sum()
            }
        }
    };
}
each_tuple!(loss_tuple);
