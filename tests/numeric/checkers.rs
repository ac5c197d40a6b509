//! The losses and the remaining layers against finite differences, and proof that the checkers catch mistakes.

use crate::support::{noise, samples, tensors};
use shapewise::layer::{Backward, Forward, Layer, Name, Parameter};
use shapewise::prelude::*;
use shapewise::{Error, check_gradients, check_loss_gradients};

#[test]
fn dropout_and_batch_norm_of_vectors_agree_with_finite_differences() {
    network! { struct Net: Shape1<5> -> Shape1<19> { Dense<5, 19>, BatchNorm<19>, Dropout<30>, Tanh, Dropout<0> } }
    check_gradients::<Net>(1).unwrap();
}

#[test]
fn an_mlp_agrees_with_finite_differences() {
    fn check<N: Network>(_: N) {
        check_gradients::<N>(1).unwrap();
    }
    check(Mlp::<3, 2>::new().hidden::<17>().hidden::<1>().activation(Swish).output(Softmax));
}

fn check_losses<const N: usize>() {
    let output = tensors::<Shape1<N>, f64>(&noise("y", N).iter().map(|value| 4.0 * value).collect::<Vec<_>>())[0];
    let target = samples::<Shape1<N>, f64>("target", 1)[0];
    let shares = tensors::<Shape1<N>, f64>(&noise("target", N).iter().map(|value| value.abs()).collect::<Vec<_>>())[0];
    let weighted = CrossEntropy.weighted::<N>(std::array::from_fn(|class| 0.5 + class as f64));
    check_loss_gradients(&Mse, &output, &target).unwrap();
    check_loss_gradients(&Mae, &output, &target).unwrap();
    check_loss_gradients(&Huber::new(1.5), &output, &target).unwrap();
    check_loss_gradients(&BinaryCrossEntropy, &output, &shares).unwrap();
    check_loss_gradients(&CrossEntropy, &output, &(N / 2)).unwrap();
    check_loss_gradients(&CrossEntropy, &output, &shares).unwrap();
    check_loss_gradients(&weighted, &output, &(N - 1)).unwrap();
    check_loss_gradients(&weighted, &output, &shares).unwrap();
}

#[test]
fn every_loss_agrees_with_finite_differences() {
    check_losses::<1>();
    check_losses::<3>();
    check_losses::<19>();
}

const RIGHT: u8 = 0;
const WRONG_INPUT_GRADIENT: u8 = 1;
const WRONG_PARAMETER_GRADIENT: u8 = 2;
const OVERWRITES_GRADIENT: u8 = 3;
const ADDS_TO_INPUT_GRADIENT: u8 = 4;

/// `y = gain x`, with one mistake in its backward pass.
struct Faulty<const MISTAKE: u8>;

impl<const MISTAKE: u8> Layer<Shape1<1>> for Faulty<MISTAKE> {
    type Out = Shape1<1>;
    const NAME: Name = Name::new("Faulty", &[]);
    const PARAMETERS: &[Parameter] = &[Parameter::new("gain", &[1]).filled(1.0)];

    fn forward<T: Real>(Forward { parameters, x, y, .. }: Forward<T>) {
        let [gain] = parameters.tensors();
        (0..x.len()).for_each(|i| y[i] = gain[0] * x[i]);
    }

    fn backward<T: Real>(Backward { parameters, x, dy, dx, .. }: Backward<T>) {
        let gain = if MISTAKE == WRONG_INPUT_GRADIENT { T::ONE } else { parameters.tensors::<1>()[0][0] };
        for (dx, &dy) in dx.into_iter().flatten().zip(dy) {
            *dx = gain * dy + if MISTAKE == ADDS_TO_INPUT_GRADIENT { *dx } else { T::ZERO };
        }
        let ([gradient], sum) =
            (parameters.gradients().unwrap(), (0..x.len()).fold(T::ZERO, |sum, i| sum + x[i] * dy[i]));
        gradient[0] = match MISTAKE {
            WRONG_PARAMETER_GRADIENT => gradient[0] + sum * T::of(1.001),
            OVERWRITES_GRADIENT => sum,
            _ => gradient[0] + sum,
        };
    }
}

#[test]
fn the_checker_names_the_tensor_of_a_wrong_backward_pass() {
    macro_rules! blamed {
        ($mistake:ident) => {{
            network! { struct Net: Shape1<1> -> Shape1<1> { faulty: Faulty<$mistake> } }
            check_gradients::<Net>(1).err().map(|error| match error {
                Error::Gradient { name, .. } => name,
                other => panic!("{other}"),
            })
        }};
    }
    assert_eq!(blamed!(RIGHT), None);
    assert_eq!(blamed!(WRONG_INPUT_GRADIENT).unwrap(), "input");
    assert_eq!(blamed!(ADDS_TO_INPUT_GRADIENT).unwrap(), "input");
    assert_eq!(blamed!(WRONG_PARAMETER_GRADIENT).unwrap(), "faulty.gain");
    assert_eq!(blamed!(OVERWRITES_GRADIENT).unwrap(), "faulty.gain");
}

#[test]
fn the_checker_catches_a_wrong_loss() {
    struct ForgetsTheTwo;
    impl Loss<Shape1<1>, f64, f64> for ForgetsTheTwo {
        fn measure(&self, output: &Tensor1<1, f64>, target: &f64, gradient: &mut Tensor1<1, f64>) -> f64 {
            gradient[0] = output[0] - target;
            gradient[0] * gradient[0]
        }
    }
    let error = check_loss_gradients(&ForgetsTheTwo, &Tensor1::from([3.0]), &1.0).unwrap_err();
    assert!(error.to_string().starts_with("the gradient of output[0] is 2, but finite differences give"), "{error}");
}
