//! Samples that are whole sequences.

use crate::fixture::{self, assert_matches, assert_trained, layer_cases};
use crate::support::{assert_close, flat, samples, tensors, widen};
use shapewise::prelude::*;

layer_cases! {
    rnn: Shape2<5, 3> -> Shape2<5, 7> { Rnn<3, 7> }
    gru: Shape2<7, 2> -> Shape2<7, 9> { Gru<2, 9> }
    lstm: Shape2<4, 1> -> Shape2<4, 9> { Lstm<1, 9> }
    rnn_both_ways: Shape2<6, 1> -> Shape2<6, 34> { Rnn<1, 17, Bidirectional> }
    gru_both_ways: Shape2<1, 3> -> Shape1<4> { Gru<3, 2, NoBias, Bidirectional>, LastStep }
    lstm_both_ways: Shape2<5, 3> -> Shape2<5, 10> { Lstm<3, 5, Bidirectional> }
    last_step: Shape2<3, 19> -> Shape1<19> { LastStep }
}

network! {
    struct Stacked: Shape2<5, 2> -> Shape2<5, 3> {
        Lstm<2, 3, Bidirectional, NoBias>, middle: Gru<6, 2, Bidirectional>, Rnn<4, 3, NoBias>,
    }
}

network! {
    struct Listener: Shape2<2, 11> -> Shape1<5> { Conv1d<2, 3, 4, Causal, Stride<2>>, ChannelsLast, Gru<3, 5>, LastStep }
}

/// Takes five steps on a batch of 21 samples.
fn compare_batch<N: Network>(
    case: &str,
    mut step: impl FnMut(&mut Model<N>, &[Tensor<N::Input>], &[Tensor<N::Output>]) -> Result<f32, shapewise::Error>,
) {
    let (mut model, inputs, targets) =
        (fixture::model::<N>(), samples("x", 21), samples::<N::Output, f32>("targets", 21));
    let losses: Vec<f64> = (0..5).map(|_| step(&mut model, &inputs, &targets).unwrap().into()).collect();
    assert_matches(case, "losses", &losses);
    assert_trained(case, &model.to_weights());
}

#[test]
fn stacked_layers_agree_with_pytorch() {
    shapewise::check_gradients::<Stacked>(1).unwrap();
    fixture::compare_with_pytorch::<Stacked>("stacked");
    let mut trainer = Trainer::new(Mse, Sgd::new(0.1).momentum(0.5));
    compare_batch::<Stacked>("stacked_batch", |model, x, y| trainer.step(model, x, y));
}

#[test]
fn a_frozen_layer_passes_the_gradient_on() {
    let mut trainer = Trainer::new(Mse, Sgd::new(0.1).momentum(0.5)).freeze(Stacked::middle);
    compare_batch::<Stacked>("stacked_frozen", |model, x, y| trainer.step(model, x, y));
}

#[test]
fn a_convolution_into_a_gru_agrees_with_pytorch() {
    shapewise::check_gradients::<Listener>(1).unwrap();
    fixture::compare_with_pytorch::<Listener>("listener");
    let mut trainer = Trainer::new(Mse, Sgd::new(0.1).momentum(0.5));
    compare_batch::<Listener>("listener_batch", |model, x, y| trainer.step(model, x, y));
}

#[test]
fn a_batch_is_predicted_as_its_samples_are() {
    let (model, inputs, mut outputs) = (Stacked::init(1), samples("x", 37), [Tensor::zeros(); 37]);
    model.predict_batch(&inputs, &mut outputs);
    let alone: Vec<_> = inputs.iter().map(|x| model.predict(x)).collect();
    assert_close("outputs", &flat(&outputs), &flat(&alone), 1e-5);
}

#[test]
fn nothing_is_remembered_from_one_whole_sequence_to_the_next() {
    let (model, mut state, x) = (Stacked::init(1), State::new(), samples("x", 1)[0]);
    assert_eq!([(); 2].map(|()| model.step(&mut state, &x)), [model.predict(&x); 2]);
}

#[test]
fn nan_reaches_each_output_that_depends_on_it() {
    let mut x: Tensor2<5, 2> = samples("x", 1)[0];
    x[2][0] = f32::NAN;
    assert!(Stacked::init(1).predict(&x).as_slice().iter().all(|y| y.is_nan()));
}

#[test]
fn the_weights_of_a_whole_sequence_stream_a_step_at_a_time() {
    type Layers = (Lstm<3, 70>, Gru<70, 67>);
    network! { struct Whole: Shape2<41, 3> -> Shape2<41, 67> { Layers } }
    network! { struct Live: Shape1<3> -> Shape1<67> { Layers } }
    let (whole, x) = (Whole::init(1), samples("x", 1));
    let (live, mut outputs) = (Model::<Live>::from_weights(&whole.to_weights()).unwrap(), [Tensor::zeros(); 41]);
    live.steps(&mut State::new(), &tensors(&flat(&x)), &mut outputs);
    assert_close("outputs", &flat(&outputs), &flat(&[whole.predict(&x[0])]), 1e-5);
}

/// The layer is wide enough for both passes to copy `W_hh` into panels, of which the last is ragged.
#[test]
fn whole_sequences_train_as_their_steps_do() {
    network! { struct Whole: Shape2<4, 2> -> Shape2<4, 133> { Gru<2, 133> } }
    network! { struct Live: Shape1<2> -> Shape1<133> { Gru<2, 133> } }
    let (inputs, targets) = (samples("x", 5), samples::<Shape2<4, 133>, f32>("targets", 5));
    let mut steps = Sequences::new();
    for (x, target) in inputs.iter().zip(&targets) {
        steps.push(tensors(&flat(&[*x])), tensors::<Shape1<133>, f32>(&flat(&[*target]))).unwrap();
    }
    let (mut whole, mut live) = (Whole::init(1), Live::init(1));
    Trainer::new(Mse, Sgd::new(100.0)).step(&mut whole, &inputs, &targets).unwrap();
    Trainer::new(Mse, Sgd::new(100.0)).step_on(&mut live, &steps).unwrap();
    assert_close("parameters", &widen(&whole.parameters()), &widen(&live.parameters()), 1e-5);
}

/// Batch norm keeps a batch in one piece, and a layer with enough work is then cut into parts for the threads.
#[test]
fn a_batch_that_is_shared_among_threads_learns_as_any_other() {
    network! { struct Plain: Shape2<30, 4> -> Shape1<16> { rec: Gru<4, 8, Bidirectional>, LastStep } }
    network! {
        struct Shared: Shape2<30, 4> -> (last: Shape1<16>, normalised: Shape1<16>) {
            rec: Gru<4, 8, Bidirectional>, last: LastStep, normalised: BatchNorm<16, NoAffine>,
        }
    }
    let (inputs, dy) = (samples("x", 131), samples("dy", 131));
    let (mut plain, mut shared) = (Gradients::boxed(), Gradients::boxed());
    Plain::init(1).forward_batch(&mut BatchTape::new(), &inputs).unwrap().accumulate(&dy, &mut plain).unwrap();
    let dy: Vec<_> = dy.iter().map(|&dy| (dy, Tensor::zeros())).collect();
    Shared::init(1).forward_batch(&mut BatchTape::new(), &inputs).unwrap().accumulate(&dy, &mut shared).unwrap();
    assert_close("gradients", &widen(&shared.to_vec()), &widen(&plain.to_vec()), 1e-4);
}
