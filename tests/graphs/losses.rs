//! A loss is right for every arrangement of the last layers, and for several outputs.

use crate::support::{assert_close, noise, samples, widen};
use crate::{Agent, change, observations, returns};
use shapewise::Takes;
use shapewise::prelude::*;

type Pixels = Shape3<1, 2, 2>;

/// The loss of a target of ones is the mean of `-ln p`, and a step moves each weight down that loss's slope.
fn assert_is_logarithm<N: Network<Input = Pixels>, Y: Sync + Copy>(
    loss: impl Loss<N::Output, Y, f64> + Copy,
    target: Y,
    of: fn(&[f64]) -> f64,
) {
    let (mut model, x) = (Model::<N, f64>::boxed(1), samples::<Pixels, f64>("x", 1)[0]);
    let before = model.parameters();
    let expected_at = |parameters: &[f64]| {
        let mut model = Model::<N, f64>::boxed(1);
        model.set_parameters(parameters).unwrap();
        of(model.predict(&x).as_slice())
    };
    let mut tape = Tape::boxed();
    tape.set_training(false);
    let (manual, _) = loss.loss_and_gradient(model.forward(&mut tape, &x).output(), &target);
    let mut trainer = Trainer::new(loss, Sgd::new(1.0));
    let evaluated = trainer.evaluate(&model, &[(x, target)]).unwrap().loss;
    let stepped = trainer.step(&mut model, &[x], &[target]).unwrap();
    assert_close("loss", &[manual, evaluated, stepped], &[expected_at(&before); 3], 1e-12);

    let slope = |index: usize| {
        let moved = |by: f64| {
            expected_at(
                &(0..before.len()).map(|at| before[at] + if at == index { by } else { 0.0 }).collect::<Vec<_>>(),
            )
        };
        (moved(1e-6) - moved(-1e-6)) / 2e-6
    };
    let taken: Vec<f64> = before.iter().zip(model.parameters()).map(|(before, after)| before - after).collect();
    assert_close("gradient", &taken, &(0..before.len()).map(slope).collect::<Vec<_>>(), 1e-6);
}

macro_rules! binary {
    ($($test:ident: $output:ty { $($layers:tt)* })*) => {$(
        #[test]
        fn $test() {
            network! { struct Net: (x: Pixels) -> $output { $($layers)* } }
            let mean_logarithm = |odds: &[f64]| odds.iter().map(|p| -p.ln()).sum::<f64>() / odds.len() as f64;
            assert_is_logarithm::<Net, _>(BinaryCrossEntropy, Tensor::filled(1.0), mean_logarithm);
        }
    )*};
}
binary! {
    the_mean_of_sigmoids: Shape1<1> { Conv<1, 1, 1, 1>, Sigmoid, GlobalAvgPool }
    a_pooled_sigmoid_in_a_tuple: Shape3<1, 1, 1> { (Conv<1, 1, 1, 1>, Sigmoid, MaxPool<2>) }
    a_flattened_sigmoid: Shape1<4> { Conv<1, 2, 1, 2>, Sigmoid, Flatten }
    a_hard_sigmoid: Pixels { Conv<1, 1, 1, 1>, HardSigmoid }
    a_softmax_of_each_pixel: Shape3<2, 2, 2> { Conv<1, 2, 1, 1>, Softmax }
    a_product_of_sigmoids: Pixels { Conv<1, 1, 1, 1>, a: Sigmoid, b: Sigmoid(x), Mul(a, b) }
}

macro_rules! classes {
    ($($test:ident { $($layers:tt)* })*) => {$(
        #[test]
        fn $test() {
            network! { struct Net: Pixels -> Shape1<2> { $($layers)* } }
            assert_is_logarithm::<Net, _>(CrossEntropy, 1, |odds| -odds[1].ln());
        }
    )*};
}
classes! {
    the_mean_of_softmaxes { Conv<1, 2, 1, 1>, Softmax, GlobalAvgPool }
    a_softmax_before_dropout { Flatten, Dense<4, 2>, Softmax, Dropout<0> }
    a_softmax_in_a_nested_tuple { Flatten, (Dense<4, 2>, (Softmax, Identity)) }
    a_slice_of_a_softmax { Flatten, Dense<4, 3>, Softmax, Slice<0, 2> }
}

#[test]
fn a_dropped_probability_gives_a_finite_step() {
    network! { struct Net: Shape1<2> -> Shape1<2> { Dense<2, 2>, Softmax, Dropout<50> } }
    let mut model = Net::init(1);
    let loss = Trainer::new(CrossEntropy, Sgd::new(0.1)).step(&mut model, &samples("x", 20), &[1; 20]).unwrap();
    assert!(loss > 10.0 && change(&model).iter().all(|change| change.abs() < 1.0));
}

#[test]
fn a_reshaped_softmax_is_the_same_in_the_manual_step() {
    network! { struct Net: Shape1<6> -> Shape2<2, 3> { Softmax, Reshape<Shape2<2, 3>> } }
    let (model, x) = (Model::<Net, f64>::new(1), samples("x", 1)[0]);
    let powers: Vec<f64> = noise("x", 6).iter().map(|x| x.exp()).collect();
    let expected: Vec<f64> = powers.iter().map(|power| power / powers.iter().sum::<f64>()).collect();
    assert_close("prediction", model.predict(&x).as_slice(), &expected, 1e-12);
    assert_close("pass", model.forward(&mut Tape::new(), &x).output().as_slice(), &expected, 1e-12);
    shapewise::check_gradients::<Net>(1).unwrap();
}

#[test]
fn grouping_changes_no_bit() {
    network! { struct Flat: Shape3<1, 6, 6> -> Shape1<4> { Conv<1, 1, 3, 3>, Sigmoid, MaxPool<2>, Dropout<30>, Flatten, Dense<4, 4>, Softmax } }
    network! { struct Middle(x) { (MaxPool<2>, (Dropout<30>,)), Flatten } }
    network! { struct Grouped: Shape3<1, 6, 6> -> Shape1<4> { (Conv<1, 1, 3, 3>, Sigmoid), Middle, (Dense<4, 4>, Softmax) } }
    fn train<N: Network<Output = Shape1<4>>>() -> (f32, Vec<f64>) {
        let mut model = N::init(1);
        (Trainer::new(CrossEntropy, Sgd::new(0.1)).step(&mut model, &samples("x", 9), &[2; 9]).unwrap(), change(&model))
    }
    assert_eq!(train::<Flat>(), train::<Grouped>());
}

#[cfg(feature = "image")]
#[test]
fn a_classifier_reports_probabilities_as_they_are() {
    network! { struct Net: Pixels -> Shape1<2> { Conv<1, 2, 1, 1, NoBias>, Softmax, GlobalAvgPool } }
    let mut model = Net::init(1);
    model.set_parameters(&[3.0, -3.0]).unwrap();
    let classifier = Classifier::new(model, &["a", "b"], Preprocessing::new()).unwrap();
    let guess = classifier.classify_bytes(b"P5 1 1 255\n\xff").unwrap();
    assert_close("probability", &guess.probabilities[..1], &[1.0 / (1.0 + (-6.0_f64).exp())], 1e-6);
}

/// The policy's cross-entropy and half the value's squared error, written as one loss.
struct Joint;

impl<T: Real> Loss<(Shape1<4>, Shape1<1>), (usize, Tensor1<1, T>), T> for Joint {
    const TAKES: Takes = Takes::Each(&[Takes::SoftmaxLogits, Takes::Outputs]);

    fn measure(
        &self,
        output: &(Tensor1<4, T>, Tensor1<1, T>),
        (action, target): &(usize, Tensor1<1, T>),
        gradient: &mut (Tensor1<4, T>, Tensor1<1, T>),
    ) -> T {
        gradient.1 = output.1 - target;
        CrossEntropy.measure(&output.0, action, &mut gradient.0) + gradient.1[0] * gradient.1[0] / T::of(2.0)
    }
}

#[test]
fn a_loss_for_each_output_is_one_that_sees_them_together() {
    fn train(loss: impl Loss<(Shape1<4>, Shape1<1>), (usize, Tensor1<1>)>) -> Vec<f64> {
        let mut model = Agent::init(1);
        let loss = Trainer::new(loss, Sgd::new(1.0)).step(&mut model, &observations(7), &returns(7)).unwrap();
        [vec![loss.into()], change(&model)].concat()
    }
    assert_close("step", &train((CrossEntropy, Scaled(0.5, Mse))), &train(Joint), 1e-5);
    let output = (samples::<Shape1<4>, f64>("logits", 1)[0], Tensor1::from([0.3]));
    shapewise::check_loss_gradients(&Joint, &output, &(2, Tensor1::from([1.0]))).unwrap();
}

#[test]
fn each_loss_is_a_mean_by_its_own_weights() {
    let (model, inputs, targets, weights) = (Agent::init(1), observations(7), returns(7), [1.0, 2.0, 5.0, 0.5]);
    let (mut policy_loss, mut weight, mut value_loss, mut correct) = (0.0, 0.0, 0.0, 0);
    for ((policy, value), (action, target)) in inputs.iter().map(|x| model.predict(x)).zip(&targets) {
        policy_loss -= weights[*action] * f64::from(policy[*action]).ln();
        weight += weights[*action];
        value_loss += f64::from(value[0] - target[0]).powi(2);
        correct += usize::from(policy.argmax() == *action);
    }
    let mut trainer = Trainer::new((CrossEntropy.weighted(weights), Mse), Sgd::new(0.0));
    let evaluation = trainer.evaluate(&model, &(&inputs, &targets)).unwrap();
    let stepped = trainer.step(&mut model.clone(), &inputs, &targets).unwrap();
    assert_close("loss", &[evaluation.loss, widen(&[stepped])[0]], &[policy_loss / weight + value_loss / 7.0; 2], 1e-5);
    assert_eq!((evaluation.accuracy, evaluation.confusion.unwrap().classes()), (Some(correct as f64 / 7.0), 4));
}
