//! A layer and a loss that let a training step show a network's gradients.

use crate::support::{narrow, tensors, widen};
use shapewise::layer::{Backward, Forward, Layer, Name, Parameter};
use shapewise::prelude::*;

/// Multiplies each number by its own gain. Its gradient, `Σ x dx`, shows the input gradient of the layer after it.
pub struct Gain;

impl<In: Shape> Layer<In> for Gain {
    type Out = In;
    const NAME: Name = Name::new("Gain", &[]);
    const PARAMETERS: &[Parameter] = &[Parameter::new("gain", &[In::LEN])];

    fn forward<T: Real>(Forward { parameters, x, y, .. }: Forward<T>) {
        multiply(x, parameters.tensors::<1>()[0], y);
    }

    fn backward<T: Real>(Backward { parameters, x, dy, .. }: Backward<T>) {
        add_products(x, dy, parameters.gradients::<1>().unwrap()[0]);
    }
}

fn multiply<T: Real>(x: &[T], gains: &[T], y: &mut [T]) {
    y.iter_mut().zip(x).zip(gains.iter().cycle()).for_each(|((y, &x), &gain)| *y = x * gain);
}

fn add_products<T: Real>(x: &[T], dy: &[T], sums: &mut [T]) {
    (0..x.len()).for_each(|i| sums[i % sums.len()] += x[i] * dy[i]);
}

/// The loss whose gradient is the target.
struct Dot;

impl<S: TensorShape, T: Real> Loss<S, Tensor<S, T>, T> for Dot {
    fn measure(&self, _: &Tensor<S, T>, target: &Tensor<S, T>, gradient: &mut Tensor<S, T>) -> T {
        gradient.as_mut_slice().copy_from_slice(target.as_slice());
        T::ZERO
    }
}

/// The gradient of each parameter, summed over a batch whose outputs have the gradient `dy`.
pub fn gradient<N: Network, T: Real>(parameters: &[f64], x: &[f64], dy: &[f64]) -> Vec<f64> {
    let (mut model, x) = (Model::<N, T>::boxed(0), tensors(x));
    model.set_parameters(&narrow(parameters)).unwrap();
    Trainer::new(Dot, Sgd::new(x.len() as f64)).step(&mut model, &x, &tensors::<N::Output, T>(dy)).unwrap();
    parameters.iter().zip(widen(&model.parameters())).map(|(before, after)| before - after).collect()
}
