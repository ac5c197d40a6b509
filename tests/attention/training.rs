//! Batches, frozen parts and dropout.

use crate::fixture::{self, assert_matches, assert_trained};
use crate::support::{assert_close, flat, samples, widen};
use shapewise::prelude::*;

#[test]
fn batches_train_as_in_pytorch() {
    network! {
        struct Net: Shape2<9, 6> -> Shape2<9, 3> { Positions<9, 6>, TransformerEncoderLayer<6, 2, 9, Causal>, Dense<6, 3> }
    }
    let (mut model, mut trainer) = (fixture::model::<Net>(), Trainer::new(Mse, Sgd::new(0.1)));
    let (inputs, targets) = (samples("x", 37), samples::<Shape2<9, 3>, f32>("target", 37));
    let losses: Vec<f64> = (0..10).map(|_| trainer.step(&mut model, &inputs, &targets).unwrap().into()).collect();
    assert_matches("batches", "losses", &losses);
    assert_trained("batches", &model.to_weights());
}

/// Plain descent keeps a large layer's gradient as factors, which have one row for each sample. Momentum never does.
#[test]
fn plain_descent_takes_every_step_of_a_large_dense_layer() {
    network! { struct Net: Shape2<3, 64> -> Shape1<64> { Dense<64, 64>, Flatten, Dense<192, 64> } }
    let (inputs, targets) = (samples("x", 2), samples::<Shape1<64>, f32>("target", 2));
    let [mut plain, mut with_momentum] = [(); 2].map(|()| Net::init(1));
    Trainer::new(Mse, Sgd::new(1.0)).step(&mut plain, &inputs, &targets).unwrap();
    Trainer::new(Mse, Sgd::new(1.0).momentum(0.5)).step(&mut with_momentum, &inputs, &targets).unwrap();
    assert_close("parameters", &widen(&plain.parameters()), &widen(&with_momentum.parameters()), 1e-5);
}

network! {
    struct Dropping: Shape2<35, 6> -> Shape2<35, 6> {
        before: TransformerEncoderLayer<6, 2, 5, NormFirst, Dropout<25>>,
        after: TransformerEncoderLayer<6, 3, 4, Gelu>,
    }
}

#[test]
fn dropout_agrees_with_finite_differences() {
    shapewise::check_gradients::<Dropping>(1).unwrap();
}

#[test]
fn the_parts_that_are_frozen_stay_and_the_others_learn() {
    let (mut model, inputs) = (fixture::model::<Dropping>(), samples("x", 3));
    let (attention, start) = (Dropping::after.inner(TransformerEncoderLayer::self_attn), model.to_weights());
    Trainer::new(Mse, Sgd::new(0.1))
        .freeze(Dropping::before.inner(TransformerEncoderLayer::norm1))
        .freeze(Dropping::before.inner(TransformerEncoderLayer::self_attn))
        .freeze(Dropping::before.inner(TransformerEncoderLayer::linear2))
        .freeze(Dropping::after.inner(TransformerEncoderLayer::norm2))
        .freeze(attention.inner(MultiheadAttention::in_proj))
        .step(&mut model, &inputs, &inputs)
        .unwrap();
    let frozen = ["before.norm1", "before.self_attn", "before.linear2", "after.norm2", "after.self_attn.in_proj"];
    let end = model.to_weights();
    for name in end.names() {
        assert_eq!(
            end.values::<f32>(name) == start.values(name),
            frozen.iter().any(|part| name.starts_with(part)),
            "{name}"
        );
    }
    let bias = model.layer(attention.inner(MultiheadAttention::out_proj)).bias();
    assert_eq!(bias.as_slice(), end.values::<f32>("after.self_attn.out_proj.bias").unwrap());
}

#[test]
fn dropped_attention_weights_keep_their_mean() {
    network! { struct Net: Shape2<5, 4> -> Shape2<5, 4> { MultiheadAttention<4, 2, Dropout<25>> } }
    let (model, mut tape, x) = (fixture::model::<Net>(), Tape::boxed(), samples("x", 1)[0]);
    let outputs: Vec<_> = (0..4000).map(|_| widen(model.forward(&mut tape, &x).output().as_slice())).collect();
    assert_ne!(outputs[0], outputs[1]);
    let mean: Vec<f64> = (0..20).map(|place| outputs.iter().map(|y| y[place]).sum::<f64>() / 4000.0).collect();
    assert_close("mean", &mean, &flat(&[model.predict(&x)]), 0.05);
}
