//! Layers that are written for one sample, on tensors.

use crate::change;
use crate::support::{assert_close, samples};
use shapewise::layer::typed::{Backward, Forward, TypedLayer};
use shapewise::layer::{Name, Parameter};
use shapewise::prelude::*;

/// Mixes the channels of a signal, as a convolution of one point does.
struct Mix<const IN: usize, const OUT: usize, const LEN: usize>;

impl<const IN: usize, const OUT: usize, const LEN: usize> TypedLayer for Mix<IN, OUT, LEN> {
    type Input = Shape2<IN, LEN>;
    type Output = Shape2<OUT, LEN>;
    type Parameters = (Shape2<OUT, IN>, Shape1<OUT>);
    const NAME: Name = Name::new("Mix", &[IN, OUT]);
    const PARAMETERS: &[Parameter] =
        &[Parameter::new("weight", &[OUT, IN]).random(IN), Parameter::new("bias", &[OUT]).random(IN)];

    fn forward<T: Real>(Forward { parameters: (weight, bias), x, y, .. }: Forward<Self, T>) {
        *y = weight.matmul(x) + Tensor::from_fn(|[channel, _]| bias[channel]);
    }

    fn backward<T: Real>(
        Backward { parameters: (weight, _), gradients: (dweight, dbias), x, dy, dx, .. }: Backward<Self, T>,
    ) {
        dx.as_matrix_mut().copy_from(&weight.as_matrix().tr_mul(&dy.as_matrix()));
        *dweight += dy.matmul(&x.transpose());
        *dbias.as_vector_mut() += dy.as_matrix().column_sum();
    }
}

network! { struct Typed: Shape2<2, 7> -> Shape2<4, 7> { Mix<2, 3, 7>, Tanh, middle: (Mix<3, 5, 7>, Tanh), Mix<5, 4, 7> } }
network! { struct BuiltIn: Shape2<2, 7> -> Shape2<4, 7> { Conv1d<2, 3, 1>, Tanh, middle: (Conv1d<3, 5, 1>, Tanh), Conv1d<5, 4, 1> } }

#[test]
fn a_typed_layer_agrees_with_finite_differences() {
    shapewise::check_gradients::<Typed>(1).unwrap();
}

#[test]
fn a_typed_layer_trains_as_its_built_in_twin_does_and_can_be_frozen() {
    let (mut typed, mut built_in, x, y) = (Typed::init(1), BuiltIn::init(1), samples("x", 6), samples("y", 6));
    built_in.set_parameters(&typed.parameters()).unwrap();
    Trainer::new(Mse, Sgd::new(1.0)).freeze(Typed::middle).step(&mut typed, &x, &y).unwrap();
    Trainer::new(Mse, Sgd::new(1.0)).freeze(BuiltIn::middle).step(&mut built_in, &x, &y).unwrap();
    let mut twin = Typed::init(1);
    twin.set_parameters(&built_in.parameters()).unwrap();
    assert_close("change", &change(&typed), &change(&twin), 1e-4);
}
