//! A cross-entropy knows whether a function at the end of a network gives logits or probabilities.

use crate::support::{assert_close, samples};
use shapewise::prelude::*;

/// Asserts that the loss of a target whose class is 1 is `-ln p`, given how to read `p` off the prediction.
fn assert_loss<N: Network, Y: Sync>(loss: impl Loss<N::Output, Y, f64>, target: Y, probability: fn(&[f64]) -> f64) {
    let (model, x) = (Model::<N, f64>::new(1), samples("x", 1)[0]);
    let (actual, _) = loss.loss_and_gradient(model.forward(&mut Tape::new(), &x).output(), &target);
    assert_close("loss", &[actual], &[-probability(model.predict(&x).as_slice()).ln()], 1e-12);
}

#[test]
fn a_clamp_keeps_probabilities() {
    network! { struct Net: Shape1<3> -> Shape1<3> { Softmax, Clamp<1, { i64::MAX }, 100> } }
    assert_loss::<Net, _>(CrossEntropy, 1, |y| y[1]);
}

#[test]
fn a_clamp_from_0_to_1_makes_probabilities() {
    network! { struct Net: Shape1<1> -> Shape1<1> { Clamp<1, 99, 100> } }
    assert_loss::<Net, _>(BinaryCrossEntropy, Tensor::filled(1.0), |y| y[0]);
}

#[test]
fn the_exp_of_a_log_softmax_is_probabilities() {
    network! { struct Net: Shape2<2, 2> -> Shape1<4> { LogSoftmax, Flatten, Exp } }
    assert_loss::<Net, _>(CrossEntropy, 1, |y| y[1]);
}

#[test]
fn the_log_of_a_softmax_is_logits_and_a_clamp_keeps_them() {
    network! { struct Net: Shape1<3> -> Shape1<3> { Softmax, Log, Clamp<-30, 30> } }
    assert_loss::<Net, _>(CrossEntropy, 1, |y| y[1].exp());
}
