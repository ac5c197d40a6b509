//! The fully connected layer.

use super::options::{LayerOption, Options};
use super::{Backward, Context, Fault, Forward, Kind, Layer, Layout, Name, Parameter, Reads};
use crate::kernel::dense::factors::Factors;
use crate::kernel::dense::{By, Sizes, add_outer_products, multiply, multiply_by_transpose};
use crate::kernel::fused::Linear;
use crate::kernel::reduce::rows::{Channels, add_rows};
use crate::kernel::{Fixed, Start};
use crate::{Dims, Real, Shape, Shape1, fault};
use core::marker::PhantomData;

/// A fully connected layer, PyTorch's `nn.Linear`. Its option is [`NoBias`](crate::NoBias).
///
/// It works on the last axis, so each step of a `Shape2<STEPS, IN>` meets the same weights. With the samples, or their
/// steps, as the rows of `x`, and a row of `W` for each input:
///
/// ```text
/// y  = x W + b
/// dx = dy Wᵀ       an input is to blame for each output, by the weight between them
/// dW = xᵀ dy       a weight is to blame by the input that it carried
/// db = Σ dy        over the rows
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
    type Out = WithLast<In, Shape1<OUT>>;
    const NAME: Name = A::OPTIONS.name(Name::new("Dense", &[IN, OUT]));
    const PARAMETERS: &'static [Parameter] =
        &[weights::<In, By<IN, OUT>>("weight").random(IN), A::OPTIONS.bias(Parameter::new("bias", &[OUT]).random(IN))];
    const MULTIPLY_ADDS: usize = In::LEN * OUT;
    const LAYOUT: Layout = Layout::RowMajor;
    const READS: Reads = Reads::InputToLearn;
    const KIND: Kind = Kind::Linear { layer: &linear::<In, By<IN, OUT>>(&A::OPTIONS), sparse_scratch: None };
    const FAULT: Fault = input_fault(In::DIMS, IN, A::OPTIONS.name(Name::new("Dense", &[last_size(In::DIMS), OUT])))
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
            add_weight_gradient::<In, By<IN, OUT>, T>(x, dy, weight_gradient, context);
            add_bias_gradient::<Shape1<OUT>, T>(dy, bias_gradient);
        }
    }
}

/// `dW += xᵀ dy`, unless the trainer would rather have the two [`Factors`].
#[inline(always)]
pub(super) fn add_weight_gradient<In: Shape, W: Sizes, T: Real>(
    x: &[T],
    dy: &[T],
    gradient: &mut [T],
    context: Context,
) {
    match Factors::of([W::INPUTS, W::OUTPUTS], context.samples)
        .filter(|_| const { is_one_row(In::DIMS) } && context.keeps_factors)
    {
        Some(factors) => factors.keep(x, dy, gradient),
        None => add_outer_products::<W, T>(x, dy, gradient),
    }
}

/// Sums `dy` over everything but the channels of `S`, unless there is no bias.
#[inline(always)]
pub(super) fn add_bias_gradient<S: Shape, T: Real>(dy: &[T], gradient: &mut [T]) {
    if !gradient.is_empty() {
        add_rows(Fixed::<Channels<S>>::PLAN, dy, gradient);
    }
}

/// The tensor of the matrix `W`. The trainer expects [`Factors`] only where each sample is one row.
pub(super) const fn weights<In: Shape, W: Sizes>(name: &'static str) -> Parameter {
    Parameter { is_dense: is_one_row(In::DIMS), ..Parameter::new(name, &[W::OUTPUTS, W::INPUTS]).as_matrix::<W>() }
}

/// A layer with the matrix `W`, as the planner sees it.
pub(super) const fn linear<In: Shape, W: Sizes>(options: &Options) -> Linear {
    let rows = In::LEN / crate::kernel::max(W::INPUTS, 1);
    Linear::dense([W::INPUTS, W::OUTPUTS], rows, W::IS_IN_PANELS, !options.has(Options::NO_BIAS))
}

/// The shape `In` with the length of `Row` as its last size.
pub struct WithLast<In, Row>(PhantomData<(In, Row)>);

impl<In: Shape, Row: Shape> Shape for WithLast<In, Row> {
    const DIMS: Dims = In::DIMS.with_size(In::DIMS.rank().saturating_sub(1), Row::LEN);
}

pub(super) const fn last_size(dims: Dims) -> usize {
    dims.size(dims.rank().saturating_sub(1))
}

const fn is_one_row(dims: Dims) -> bool {
    dims.len() == last_size(dims)
}

/// `cure` is the layer that would fit the last axis.
const fn input_fault(input: Dims, declared: usize, cure: Name) -> Fault {
    if input.rank() == 1 || declared == input.len() && declared != last_size(input) {
        return Fault::unless_vector(input, declared, cure);
    }
    fault!(
        declared != last_size(input) => "takes ", declared, " numbers along the last axis, but receives ", input, ": write ",
        cure, ", or put `Flatten` before it, which gives ", input.len(), " numbers"
    )
}
