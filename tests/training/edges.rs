//! Numbers that have broken other libraries.

use crate::{Small, adam, points};
use shapewise::prelude::*;
use std::hint::black_box;

/// The output of a network without parameters, and the gradient of the sum of the outputs.
fn pass<N: Network>(x: Tensor<N::Input>) -> (Tensor<N::Output>, Tensor<N::Input>) {
    let (model, mut tape) = (Model::<N>::new(0), Tape::new());
    let pass = model.forward(&mut tape, &x);
    (**pass.output(), pass.backward(&Tensor::filled(1.0), &mut Gradients::new()))
}

fn loss<N: Network, Y>(loss: impl Loss<N::Output, Y>, x: Tensor<N::Input>, target: Y) -> (f32, Tensor<N::Input>) {
    let (model, mut tape) = (Model::<N>::new(0), Tape::new());
    let pass = model.forward(&mut tape, &x);
    let (loss, dy) = loss.loss_and_gradient(pass.output(), &target);
    (loss, pass.backward(&dy, &mut Gradients::new()))
}

network! { struct Chance: Shape1<1> -> Shape1<1> { Sigmoid } }
network! { struct Odds: Shape1<2> -> Shape1<2> { Softmax } }

#[test]
fn a_saturated_activation_has_a_gradient_near_zero() {
    network! { struct Smooth: Shape1<1> -> Shape1<1> { Residual<Residual<Swish, Gelu>, Residual<GeluTanh, Residual<Elu, Tanh>>> } }
    for x in [-90.0, -1e4, -1e12] {
        assert!(pass::<Chance>([x].into()).1[0].abs() < 1e-30);
        assert!(pass::<Chance>([-x].into()).1[0].abs() < 1e-30);
        assert!(pass::<Smooth>([x].into()).1[0].abs() < 1e-6);
        assert_eq!(pass::<Smooth>([-x].into()).1[0], 4.0);
    }
}

#[test]
fn binary_cross_entropy_is_exact_at_a_logit_of_twenty() {
    network! { struct Logit: Shape1<1> -> Shape1<1> { Identity } }
    for (target, expected) in [(1.0, 2.061_153_6e-9), (0.0, 20.0)] {
        let (x, target) = (Tensor1::from([20.0]), Tensor1::from([target]));
        assert!((loss::<Chance, _>(BinaryCrossEntropy, x, target).0 / expected - 1.0).abs() < 1e-6);
        assert!((loss::<Logit, _>(BinaryCrossEntropy, x, target).0 / expected - 1.0).abs() < 1e-6);
    }
}

#[test]
fn cross_entropy_is_finite_where_a_probability_rounds_to_zero_or_one() {
    let x = Tensor1::from([-500.0, 500.0]);
    assert_eq!(pass::<Odds>(x).0.as_slice(), [0.0, 1.0]);
    assert_eq!(loss::<Odds, _>(CrossEntropy, x, 0), (1000.0, [-1.0, 1.0].into()));
    assert_eq!(loss::<Odds, _>(CrossEntropy, x, 1), (0.0, Tensor::zeros()));
    assert_eq!(loss::<Odds, _>(CrossEntropy, x, Tensor1::from([0.25, 0.75])), (250.0, [-0.25, 0.25].into()));
}

#[test]
fn softmax_of_equal_scores_is_even_at_any_size() {
    for score in [100.0, -1000.0, f32::MAX] {
        assert_eq!(pass::<Odds>(Tensor::filled(score)).0.as_slice(), [0.5, 0.5]);
    }
}

#[test]
fn one_of_equal_maxima_gets_the_gradient() {
    network! { struct Four: Shape3<1, 2, 2> -> Shape3<1, 1, 1> { MaxPool<2> } }
    network! { struct Overlapping: Shape3<19, 5, 5> -> Shape3<19, 3, 3> { MaxPool<3, Stride<2>, Pad<1>> } }
    assert_eq!(pass::<Four>(Tensor::filled(3.0)).1.as_slice(), [1.0, 0.0, 0.0, 0.0]);
    for value in [0.0, -2.0, f32::NEG_INFINITY] {
        let (y, dx) = pass::<Overlapping>(Tensor::filled(value));
        assert_eq!((y, dx.sum()), (Tensor::filled(value), 19.0 * 9.0));
    }
}

#[test]
fn same_padding_puts_the_odd_row_last() {
    network! { struct Net: Shape3<1, 49, 10> -> Shape3<1, 25, 5> { Conv<1, 1, 10, 4, Same, Stride<2>, NoBias> } }
    let mut model = Net::init(0);
    model.update_parameters(|weight| *weight = 1.0);
    let covered = model.predict(&Tensor::filled(1.0));
    assert_eq!((covered[0][0][2], covered[0][24][2]), ((10.0 - 4.0) * 4.0, (10.0 - 5.0) * 4.0));
}

#[test]
fn normalising_survives_a_large_offset_and_a_constant() {
    network! { struct Net: Shape2<1, 4> -> Shape2<1, 4> { Residual<BatchNorm<1>, LayerNorm<4>> } }
    let y = pass::<Net>([[1e4 - 1.0, 1e4 + 1.0, 1e4 - 1.0, 1e4 + 1.0]].into()).0;
    assert!(y.iter().all(|value| (value.abs() - 2.0).abs() < 2e-3), "{y}");
    assert_eq!(pass::<Net>(Tensor::filled(8.0)), (Tensor::zeros(), Tensor::zeros()));
}

#[test]
fn the_first_step_of_adam_moves_each_weight_by_the_rate() {
    let mut model = Small::init(1);
    adam(0.01).step_on(&mut model, &points(9)).unwrap();
    for (after, before) in model.parameters().iter().zip(Small::init(1).parameters()) {
        assert!(((after - before).abs() - 0.01).abs() < 1e-5);
    }
}

/// Arithmetic on subnormal numbers is what makes later epochs slow.
#[test]
fn the_moments_of_adam_never_become_subnormal() {
    let (mut model, mut trainer) = (Small::init(1), adam(1e-3));
    trainer.optimizer = Adam::new(1e-3).betas(0.5, 0.6);
    trainer.step_on(&mut model, &points(9)).unwrap();
    let (mut gradients, mut moments) = (Gradients::new(), Vec::new());
    for _ in 0..250 {
        trainer.optimizer.step(&mut model, &mut gradients).unwrap();
        let state = trainer.checkpoint(&model).unwrap();
        moments = state
            .names()
            .filter(|name| name.contains("exp_avg"))
            .flat_map(|name| state.values::<f32>(name).unwrap())
            .collect();
        assert!(!moments.iter().any(|moment| moment.is_subnormal()));
    }
    assert_eq!(moments, [0.0; 2 * Small::PARAMETER_COUNT]);
    assert!((black_box(f32::MIN_POSITIVE) / black_box(2.0)).is_subnormal(), "the floating-point mode is untouched");
}

#[test]
fn clipping_tames_a_gradient_too_large_to_square() {
    network! { struct Line: Shape1<1> -> Shape1<1> { Dense<1, 1, NoBias> } }
    let (mut model, mut tape, mut gradients) = (Model::<Line>::new(1), Tape::new(), Gradients::new());
    let before = model.parameters()[0];
    model.forward(&mut tape, &[1e15].into()).accumulate(&Tensor1::from([1e15]), &mut gradients);
    Sgd::new(0.5).clip_norm(1.0).step(&mut model, &mut gradients).unwrap();
    assert!((before - model.parameters()[0] - 0.5).abs() < 1e-6);
}
