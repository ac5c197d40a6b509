//! The trainer visits only the rows of a large embedding that a batch touches.

use crate::support::{assert_close, noise};
use crate::{assert_trained, drawn, integers, on_any_threads};
use shapewise::optimizer::{Optimizer, Rule};
use shapewise::prelude::*;

network! {
    struct Table: Tokens<3> -> Shape1<3> { Embedding<20_000, 5>, Flatten, Dense<15, 256>, Tanh, Dense<256, 3> }

    /// Tables before, between and after other tensors. Two read one input, and the smaller ones go by rows in small batches only.
    struct Several: (text: Tokens<3>, speaker: Token) -> Shape1<3> {
        words: Embedding<9001, 3>(text), flat: Flatten, small: Embedding<70, 2>(speaker), Concat(flat, small),
        Dense<11, 256>, hidden: Tanh, middle: Embedding<9001, 1>(text), again: Flatten, head: Dense<256, 3>(hidden),
        last: Embedding<4000, 3>(speaker), Add(head, again, last),
    }
}

/// Most tokens are among the first, so that they repeat.
fn sentences(count: usize, words: f64) -> Vec<[u32; 3]> {
    let tokens: Vec<_> =
        noise("text", 3 * count).iter().map(|value| (((value + 1.0) / 2.0).powi(4) * words) as u32).collect();
    tokens.as_chunks().0.to_vec()
}

#[test]
fn sgd_and_dense_adam_train_as_in_pytorch_on_any_threads() {
    fn compare<R: Rule>(case: &str, optimizer: impl Fn() -> Optimizer<R> + Sync) {
        let (inputs, labels) = (sentences(1600, 20_000.0), integers("labels", 3, 1600));
        let (losses, model) = on_any_threads(|| {
            let (mut model, mut trainer) = (drawn::<Table, f32>(), Trainer::new(CrossEntropy, optimizer()));
            let batches = inputs.chunks(400).zip(labels.chunks(400));
            (batches.map(|(x, y)| trainer.step(&mut model, x, y).unwrap()).collect::<Vec<_>>(), model)
        });
        assert_trained(case, &losses, &model);
    }
    compare("table_sgd", || Sgd::new(0.3));
    compare("table_adam", || Adam::new(0.01));
}

/// Batches of one sample, and of several jobs.
fn batches() -> impl Iterator<Item = (Vec<([u32; 3], u32)>, Vec<usize>)> {
    let speakers = integers("speaker", 70, 2000).into_iter().map(|speaker| speaker as u32);
    let mut inputs: Vec<_> = sentences(2000, 9001.0).into_iter().zip(speakers).collect();
    inputs[0].0 = [9000, 0, 9000];
    let mut samples = inputs.into_iter().zip(integers("labels", 3, 2000));
    [1, 350, 3, 600, 300, 2].into_iter().map(move |batch| samples.by_ref().take(batch).unzip())
}

#[test]
fn the_trainer_gives_what_a_dense_gradient_does() {
    fn compare<R: Rule>(mut optimizer: Optimizer<R>) {
        let (mut sparse, mut dense) = (drawn::<Several, f64>(), drawn::<Several, f64>());
        let mut trainer = Trainer::new(CrossEntropy, optimizer.clone());
        let (mut tape, mut gradients) = (BatchTape::new(), Gradients::boxed());
        for (inputs, labels) in batches() {
            trainer.step(&mut sparse, &inputs, &labels).unwrap();
            let pass = dense.forward_batch(&mut tape, &inputs).unwrap();
            let (_, dy) = CrossEntropy.batch_loss_and_gradient(pass.outputs(), &labels).unwrap();
            pass.accumulate(&dy, &mut gradients).unwrap();
            optimizer.step(&mut dense, &mut gradients).unwrap();
        }
        assert_close("parameters", &sparse.parameters(), &dense.parameters(), 1e-10);
    }
    compare(Sgd::new(0.3));
    compare(Sgd::new(0.3).clip_norm(0.1));
    compare(Sgd::new(0.3).l2(0.1));
    compare(Sgd::new(0.3).l1(0.01));
    compare(Sgd::new(0.3).momentum(0.5).clip_norm(0.1));
}

#[test]
fn frozen_tables_stay_and_the_rest_learn_as_before() {
    for (inputs, labels) in batches() {
        let (mut all, mut some) = (drawn::<Several, f64>(), drawn::<Several, f64>());
        let (before, trainer) = (all.to_weights(), || Trainer::new(CrossEntropy, Sgd::new(0.3)));
        trainer().step(&mut all, &inputs, &labels).unwrap();
        trainer().freeze(Several::words).freeze(Several::middle).step(&mut some, &inputs, &labels).unwrap();
        let (all, some) = (all.to_weights(), some.to_weights());
        for name in before.names() {
            let expected = if matches!(name, "words.weight" | "middle.weight") { &before } else { &all };
            assert_close(name, &some.values(name).unwrap(), &expected.values(name).unwrap(), 1e-10);
        }
    }
}

#[test]
fn streams_of_tokens_learn_alike_from_a_small_table_and_from_the_same_rows_of_a_large_one() {
    network! { struct Small: Token -> Shape1<3> { Embedding<4, 2>, Gru<2, 40>, Dense<40, 3> } }
    network! { struct Large: Token -> Shape1<3> { Embedding<9000, 2>, Gru<2, 40>, Dense<40, 3> } }
    fn train<N: Graph<Inputs = Token, Outputs = Shape1<3>>>(words: usize) -> Vec<f64> {
        let (mut model, mut data) = (drawn::<N, f64>(), Sequences::new());
        for steps in 1..40 {
            let tokens: Vec<_> = integers(&format!("{steps} x"), 4, steps).iter().map(|&token| token as u32).collect();
            data.push(tokens, integers(&format!("{steps} y"), 3, steps)).unwrap();
        }
        Trainer::new(CrossEntropy, Sgd::new(0.3)).truncate(15).step_on(&mut model, &data).unwrap();
        [&model.parameters()[..4 * 2], &model.parameters()[words * 2..]].concat()
    }
    assert_close("parameters", &train::<Large>(9000), &train::<Small>(4), 1e-10);
}

/// A sweep would multiply the infinity by a penalty of zero.
#[test]
fn plain_sgd_does_not_visit_other_rows_and_a_failed_batch_leaves_nothing_behind() {
    let [mut model, mut twin] = [(); 2].map(|()| {
        let mut model = Table::init(1);
        let mut parameters = model.parameters();
        parameters[5 * 19_999..][..5].fill(f32::INFINITY);
        model.set_parameters(&parameters).unwrap();
        model
    });
    let (inputs, labels, trainer) = (sentences(400, 19_000.0), [1; 400], || Trainer::new(CrossEntropy, Sgd::new(0.3)));
    let (mut failing, mut spoiled) = (trainer(), inputs.clone());
    spoiled[399][0] = 19_999;
    assert!(matches!(failing.step(&mut model, &spoiled, &labels), Err(shapewise::Error::Diverged { .. })));
    failing.step(&mut model, &inputs[..300], &labels[..300]).unwrap();
    trainer().step(&mut twin, &inputs[..300], &labels[..300]).unwrap();
    assert_eq!(model.parameters()[5 * 19_999], f32::INFINITY);
    assert!(model.parameters() == twin.parameters());
}
