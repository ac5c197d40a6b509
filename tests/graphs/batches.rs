//! The manual step, on one sample and on a batch, and the other ways to run a graph.

use crate::support::{assert_close, flat, samples, widen};
use crate::{Agent, change, observations, returns};
use shapewise::prelude::*;

#[test]
fn a_graph_agrees_with_finite_differences() {
    shapewise::check_gradients::<Agent>(1).unwrap();
}

#[test]
fn a_batch_of_tuples_predicts_as_each_sample_does() {
    let (model, inputs, mut outputs) = (Agent::init(1), observations(70), vec![Default::default(); 70]);
    model.predict_batch(&inputs, &mut outputs);
    for (x, (policy, value)) in inputs.iter().zip(outputs) {
        let expected = model.predict_with(&mut Workspace::new(), x);
        assert_close(
            "outputs",
            &widen(policy.concat(&value).as_slice()),
            &widen(expected.0.concat(&expected.1).as_slice()),
            1e-5,
        );
    }
}

/// The larger batch is several jobs.
#[test]
fn both_manual_steps_are_the_trainers() {
    for count in [5, 700] {
        let (inputs, targets, loss) = (observations(count), returns(count), (CrossEntropy, Scaled(0.5, Mse)));
        let mut expected = Agent::init(1);
        let expected_loss = Trainer::new(loss, Sgd::new(10.0)).step(&mut expected, &inputs, &targets).unwrap();

        let (mut model, mut tape, mut gradients, mut one_by_one) =
            (Agent::init(1), Tape::boxed(), Gradients::boxed(), Vec::new());
        for (x, target) in inputs.iter().zip(&targets) {
            let pass = model.forward(&mut tape, x);
            let (_, dy) = loss.loss_and_gradient(pass.output(), target);
            one_by_one.push(pass.backward(&(dy * (1.0 / count as f32)), &mut gradients));
        }
        Sgd::new(10.0).step(&mut model, &mut gradients).unwrap();
        assert_close("one at a time", &change(&model), &change(&expected), 1e-4);

        let (mut model, mut tape) = (Agent::init(1), BatchTape::new());
        let pass = model.forward_batch(&mut tape, &inputs).unwrap();
        let (mean, dy) = loss.batch_loss_and_gradient(pass.outputs(), &targets).unwrap();
        let together = pass.backward(&dy, &mut gradients).unwrap().to_vec();
        assert_eq!(model.forward_batch(&mut tape, &inputs).unwrap().input_gradients(&dy).unwrap(), together);
        Sgd::new(10.0).step(&mut model, &mut gradients).unwrap();
        assert_close("loss", &[mean.into()], &[expected_loss.into()], 1e-5);
        assert_close("as a batch", &change(&model), &change(&expected), 1e-4);

        let [together, one_by_one]: [(Vec<_>, Vec<_>); 2] = [together, one_by_one].map(|all| all.into_iter().unzip());
        assert_close("view", &flat(&together.0), &flat(&one_by_one.0), 1e-4);
        assert_close("body", &flat(&together.1), &flat(&one_by_one.1), 1e-4);
    }
}

#[test]
fn a_manual_batch_is_normalised_as_a_whole() {
    network! { struct Net: Shape3<2, 24, 24> -> Shape1<8> { Conv<2, 8, 3, 3, NoBias>, BatchNorm<8>, Relu, GlobalAvgPool, Sigmoid } }
    let (inputs, targets, mut expected) = (samples("x", 40), samples("target", 40), Net::init(1));
    Trainer::new(Mse, Sgd::new(1.0)).step(&mut expected, &inputs, &targets).unwrap();

    let (mut model, mut tape, mut gradients) = (Net::init(1), BatchTape::new(), Gradients::boxed());
    let pass = model.forward_batch(&mut tape, &inputs).unwrap();
    let dy: Vec<_> = pass.outputs().iter().zip(&targets).map(|(y, target)| (y - target) * (2.0 / 320.0)).collect();
    pass.accumulate(&dy, &mut gradients).unwrap();
    Sgd::new(1.0).step(&mut model, &mut gradients).unwrap();
    assert_close("parameters", &change(&model), &change(&expected), 1e-4);
    assert_close("prediction", &flat(&[model.predict(&inputs[0])]), &flat(&[expected.predict(&inputs[0])]), 1e-5);
}

#[test]
fn a_manual_batch_refuses_what_does_not_pair_up() {
    let (model, mut tape, inputs) = (Agent::init(1), BatchTape::new(), observations(3));
    assert!(model.forward_batch(&mut tape, &[]).is_err());
    let pass = model.forward_batch(&mut tape, &inputs).unwrap();
    assert!((CrossEntropy, Mse).batch_loss_and_gradient(pass.outputs(), &returns(2)).is_err());
    let error = (CrossEntropy, Mse).batch_loss_and_gradient(pass.outputs(), &[(4, Tensor1::zeros()); 3]).unwrap_err();
    assert!(error.to_string().contains("sample 0: label 4"), "{error}");
    assert!(pass.input_gradients(&[Default::default(); 2]).is_err());
}

network! {
    struct Gate<const C: usize, const GAP: usize>(x) {
        Conv1d<C, C, 2, Causal, Dilation<GAP>>, filter: Tanh, Conv1d<C, C, 2, Causal, Dilation<GAP>>(x), gate: Sigmoid,
        gated: Mul(filter, gate), Add(x, gated),
    }
}

#[test]
fn a_gated_stack_streams_as_it_filters_a_whole_signal() {
    type Stack = (Conv1d<1, 3, 1, Causal>, Gate<3, 1>, Gate<3, 2>, Gate<3, 4>, Conv1d<3, 1, 1, Causal>);
    network! { struct Whole: Shape2<1, 30> -> Shape2<1, 30> { Stack } }
    network! { struct Live: Shape1<1> -> Shape1<1> { Stack } }
    let mut outputs = [Tensor1::zeros(); 30];
    Live::init(3).steps(&mut State::new(), &samples("x", 30), &mut outputs);
    assert_close("output", &flat(&outputs), &flat(&[Whole::init(3).predict(&samples("x", 1)[0])]), 1e-5);
}

#[test]
fn sequences_of_tuples_train_what_a_stream_then_gives() {
    network! {
        struct Net: (signal: Shape1<1>, knob: Shape1<2>) -> (now: Shape1<1>, state: Shape1<3>) {
            Concat(signal, knob), state: Gru<3, 3>, echo: Dense<3, 1>, now: Add(echo, signal),
        }
    }
    shapewise::check_gradients::<Net>(1).unwrap();
    let (teacher, mut data) = (Net::init(2), Sequences::new());
    for steps in 3..9 {
        let (inputs, mut state): (Vec<_>, _) =
            (samples("signal", steps).into_iter().zip(samples("knob", steps)).collect(), State::new());
        let targets: Vec<_> = inputs.iter().map(|x| teacher.step(&mut state, x)).collect();
        data.push(inputs, targets).unwrap();
    }
    let mut trainer = Trainer::new((Mse, Mse), Adam::new(0.03)).epochs(60).truncate(4).progress(false);
    assert!(trainer.evaluate(&teacher, &data).unwrap().loss < 1e-12);
    let history = trainer.fit(&mut Net::init(1), &data).unwrap();
    assert!(history.epochs[59].loss < 0.02 * history.epochs[0].loss);
}

#[test]
fn a_summary_shows_the_inputs_the_joins_and_the_outputs() {
    let summary = Agent::summary().to_string();
    for part in ["3x9x7", "Conv<3, 6, 3, 3>(view)", "Concat(seen, body)", "Dense<32, 1>(trunk)", "4, 1"] {
        assert!(summary.contains(part), "{summary}");
    }
    assert_eq!(Agent::PARAMETER_COUNT, 168 + 384 + 132 + 33);
}

#[cfg(feature = "image")]
#[test]
fn a_feature_map_is_that_of_one_branch() {
    let (model, x) = (Agent::init(1), observations(1)[0]);
    let (seen, joined) = (model.feature_maps::<3>(&x), model.feature_maps::<4>(&x));
    assert_eq!(*joined, seen.concat(&x.1));
    assert_eq!(*model.feature_maps::<8>(&x), model.predict(&x).0);
}
