//! The fully connected layer.

use super::options::{LayerOption, Options};
use super::{Backward, Fault, Forward, Layer, Name, Parameter, Reads};
use crate::kernel::factors::Factors;
use crate::kernel::matrix::{By, add_outer_products, multiply, multiply_by_transpose};
use crate::kernel::rows::{Channels, add_rows};
use crate::kernel::{Fixed, Start};
use crate::{Real, Shape, Shape1};
use core::marker::PhantomData;

/// A fully connected layer, PyTorch's `nn.Linear`. Its option is [`NoBias`](crate::NoBias).
///
/// With the samples as the rows of `x`, and a row of `W` for each input:
///
/// ```text
/// y  = x W + b
/// dx = dy Wᵀ       an input is to blame for each output, by the weight between them
/// dW = xᵀ dy       a weight is to blame by the input that it carried
/// db = Σ dy        over the samples
/// ```
///
/// ```
/// use shapewise::{nalgebra, prelude::*};
///
/// network! { struct Line: Shape1<2> -> Shape1<1> { fit: Dense<2, 1> } }
/// let mut model = Model::<Line>::new(1);
/// model.layer_mut(Line::fit).set_weight(&nalgebra::Matrix1x2::new(2.0, 3.0));
/// model.layer_mut(Line::fit).bias_mut()[0] = 1.0;
/// assert_eq!(model.predict(&Tensor1::from([10.0, 100.0]))[0], 321.0);
/// ```
pub struct Dense<const IN: usize, const OUT: usize, A = ()>(PhantomData<A>);

impl<In: Shape, const IN: usize, const OUT: usize, A: LayerOption> Layer<In> for Dense<IN, OUT, A> {
    type Out = Shape1<OUT>;
    const NAME: Name = A::OPTIONS.name(Name::new("Dense", &[IN, OUT]));
    const PARAMETERS: &'static [Parameter] = &[
        Parameter::new("weight", &[OUT, IN]).as_matrix::<By<IN, OUT>>().random(IN),
        Parameter::new("bias", &[OUT]).random(IN).only_if(!A::OPTIONS.has(Options::NO_BIAS)),
    ];
    const MULTIPLY_ADDS: usize = IN * OUT;
    const READS: Reads = Reads::InputToLearn;
    const FAULT: Fault = Fault::unless_vector(In::DIMS, IN, A::OPTIONS.name(Name::new("Dense", &[In::LEN, OUT])))
        .or(Fault::ZeroSize.when(IN * OUT == 0))
        .or(A::OPTIONS.fault(Options::NO_BIAS));

    #[inline(always)]
    fn forward<T: Real>(Forward { parameters, x, y, .. }: Forward<T>) {
        let [weight, bias] = parameters.tensors();
        multiply::<By<IN, OUT>, T>(x, weight, y, Start::Bias(bias));
    }

    #[inline(always)]
    fn backward<T: Real>(Backward { parameters, x, dy, dx, context, .. }: Backward<T>) {
        if let Some(dx) = dx {
            let [weight] = parameters.tensors();
            multiply_by_transpose::<By<IN, OUT>, T>(dy, weight, dx);
        }
        if let Some([weight_gradient, bias_gradient]) = parameters.gradients() {
            match Factors::of([IN, OUT], context.samples).filter(|_| context.keeps_factors) {
                Some(factors) => factors.keep(x, dy, weight_gradient),
                None => add_outer_products::<By<IN, OUT>, T>(x, dy, weight_gradient),
            }
            add_bias_gradient::<Shape1<OUT>, T>(dy, bias_gradient);
        }
    }
}

/// Sums `dy` over everything but the channels of `S`, unless there is no bias.
#[inline(always)]
pub(super) fn add_bias_gradient<S: Shape, T: Real>(dy: &[T], gradient: &mut [T]) {
    if !gradient.is_empty() {
        add_rows(Fixed::<Channels<S>>::PLAN, dy, gradient);
    }
}
