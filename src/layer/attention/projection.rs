//! The dense layer that gives each step its query, key and value.

use crate::kernel::Start;
use crate::kernel::dense::{Sizes, is_in_panels, multiply, multiply_by_transpose};
use crate::layer::dense::{WithLast, add_bias_gradient, add_weight_gradient, linear, weights};
use crate::layer::options::{LayerOption, Options};
use crate::layer::{Backward, Forward, Kind, Layer, Layout, Name, Parameter, Reads};
use crate::{Dims, Real, Shape};
use core::marker::PhantomData;

/// `Dense<D, { 3 * D }>`, which a generic type cannot spell, with the names and the start that PyTorch gives it.
pub struct InProjection<const D: usize, O>(PhantomData<O>);

/// The sizes of its weights, and the shape of a row of its output.
pub struct Tripled<const D: usize>;

impl<const D: usize> Sizes for Tripled<D> {
    const INPUTS: usize = D;
    const OUTPUTS: usize = 3 * D;
    const IS_IN_PANELS: bool = is_in_panels(D, 3 * D);
}

impl<const D: usize> Shape for Tripled<D> {
    const DIMS: Dims = Dims::new(&[3 * D]);
}

impl<In: Shape, const D: usize, O: LayerOption> Layer<In> for InProjection<D, O> {
    type Out = WithLast<In, Tripled<D>>;
    const NAME: Name =
        Name::new("InProjection", &[D, 3 * D]).option(O::OPTIONS.has(Options::NO_BIAS), Name::new("NoBias", &[]));
    const PARAMETERS: &'static [Parameter] = &[
        // Xavier's bound, √(6 / (D + 3 D)), is that of a fan-in of 2 D / 3, which is rounded.
        weights::<In, Tripled<D>>("in_proj_weight").random((2 * D + 1) / 3),
        O::OPTIONS.bias(Parameter::new("in_proj_bias", &[3 * D])),
    ];
    const MULTIPLY_ADDS: usize = In::LEN * 3 * D;
    const LAYOUT: Layout = Layout::RowMajor;
    const READS: Reads = Reads::InputToLearn;
    const KIND: Kind = Kind::Linear { layer: &linear::<In, Tripled<D>>(&O::OPTIONS), sparse_scratch: None };

    fn forward<T: Real>(Forward { parameters, x, y, .. }: Forward<T>) {
        let [weight, bias] = parameters.tensors();
        multiply::<Tripled<D>, T>(x, weight, y, Start::Bias(bias));
    }

    fn backward<T: Real>(Backward { parameters, x, dy, dx, context, .. }: Backward<T>) {
        if let Some(dx) = dx {
            let [weight] = parameters.tensors();
            multiply_by_transpose::<Tripled<D>, T>(dy, weight, dx);
        }
        if let Some([weight_gradient, bias_gradient]) = parameters.gradients() {
            add_weight_gradient::<In, Tripled<D>, T>(x, dy, weight_gradient, context);
            add_bias_gradient::<Tripled<D>, T>(dy, bias_gradient);
        }
    }
}
