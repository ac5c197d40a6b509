//! Tokens, embeddings, and tensors of the model as values.

#[path = "../support/fixture.rs"]
mod fixture;
#[path = "../support/numbers.rs"]
mod support;

use fixture::{assert_matches, assert_trained};
use shapewise::prelude::*;
use shapewise::{Error, check_gradients};
use support::{noise, redrawn, samples, widen};

const PYTORCH: &[u8] = include_bytes!("../fixtures/tokens.safetensors");

type Sentence = Tokens<5>;

network! {
    struct Bag: Sentence -> Shape1<3> { words: Embedding<11, 7>, Tanh, ChannelsFirst, GlobalAvgPool, head: Dense<7, 3> }

    struct Mixed: (text: Tokens<5>, speaker: Token, x: Shape1<2>) -> Shape1<3> {
        words: Embedding<11, 7>(text), offset: Learned<Shape2<5, 7>>(), sum: Add(words, offset),
        mask: Constant<Shape2<5, 7>>(), Mul(sum, mask), flat: Flatten,
        who: Embedding<3, 2>(speaker), Concat(flat, who, x), head: Dense<39, 3>,
    }

    struct Stream: Token -> Shape1<4> { Embedding<4, 3>, Gru<3, 6>, Dense<6, 4> }
}

fn tokens(name: &str, count: usize, words: u32) -> Vec<u32> {
    noise(name, count).iter().map(|value| ((value + 1.0) / 2.0 * f64::from(words)) as u32).collect()
}

fn sentences(count: usize) -> Vec<[u32; 5]> {
    tokens("text", 5 * count, 11).as_chunks().0.to_vec()
}

#[test]
fn they_agree_with_finite_differences() {
    check_gradients::<Bag>(1).unwrap();
    check_gradients::<Mixed>(1).unwrap();
    check_gradients::<Stream>(1).unwrap();
}

#[test]
fn they_train_as_in_pytorch() {
    let mut model = Model::<Mixed>::from_weights(&redrawn(&Mixed::init(0).to_weights())).unwrap();
    let others = tokens("speaker", 20, 3).into_iter().zip(samples("x", 20));
    let inputs: Vec<_> = sentences(20).into_iter().zip(others).map(|(text, (speaker, x))| (text, speaker, x)).collect();
    assert_matches("mixed", "prediction", &widen(model.predict(&inputs[0]).as_slice()));
    let (mut trainer, targets) = (Trainer::new(Mse, Sgd::new(0.3)), samples("target", 20));
    let losses: Vec<_> =
        inputs.chunks(5).zip(targets.chunks(5)).map(|(x, y)| trainer.step(&mut model, x, y).unwrap()).collect();
    assert_matches("mixed", "losses", &widen(&losses));
    assert_trained("mixed", &model.to_weights());
}

#[test]
fn every_way_to_run_reads_the_same_tokens() {
    let (model, inputs) = (Model::<Bag, f64>::boxed(1), sentences(9));
    let (mut outputs, mut tape) = ([Tensor1::zeros(); 9], BatchTape::new());
    model.predict_batch(&inputs, &mut outputs);
    let pass = model.forward_batch(&mut tape, &inputs).unwrap();
    for (index, x) in inputs.iter().enumerate() {
        for y in [outputs[index], pass.outputs()[index], **model.forward(&mut Tape::new(), x).output()] {
            support::assert_close("y", y.as_slice(), model.predict(x).as_slice(), 1e-12);
        }
    }
}

#[test]
fn a_token_out_of_range_is_an_error_in_training_and_nan_in_prediction() {
    for token in [11, 12, 1 << 24, u32::MAX] {
        let (mut model, inputs) = (Bag::init(1), [[0, 1, 2, 3, 10], [0, 1, token, 3, 4]]);
        let message = format!("sample 1: token {token} is out of range for 11 words, which are numbered from 0");
        let mut trainer = Trainer::new(CrossEntropy, Sgd::new(0.1)).batch(1).shuffle(false);
        assert_eq!(trainer.fit(&mut model, &(inputs, [0, 1])).unwrap_err().to_string(), message);
        assert_eq!(trainer.evaluate(&model, &(inputs, [0, 1])).unwrap_err().to_string(), message);
        assert_eq!(model.forward_batch(&mut BatchTape::new(), &inputs).err().unwrap().to_string(), message);
        assert!(model.predict(&inputs[1]).iter().all(|y| y.is_nan()));

        let mut gradients = Gradients::new();
        model.forward(&mut Tape::new(), &inputs[1]).accumulate(&Tensor1::zeros(), &mut gradients);
        assert!(matches!(Sgd::new(0.1).step(&mut model, &mut gradients), Err(Error::Overflow)));
        assert_eq!(model, Bag::init(1));
    }
}

#[test]
fn a_stream_of_tokens_learns_a_cycle() {
    let (mut model, mut data) = (Stream::init(1), Sequences::new());
    data.push([0, 1, 0, 2, 0, 3, 0, 1], [1, 0, 2, 0, 3, 0, 1, 0]).unwrap();
    Trainer::new(CrossEntropy, Adam::new(0.05)).epochs(200).fit(&mut model, &data).unwrap();
    let (mut state, mut token) = (State::new(), 0);
    let written = [(); 7].map(|()| {
        token = model.step(&mut state, &token).argmax() as u32;
        token
    });
    assert_eq!(written, [1, 0, 2, 0, 3, 0, 1]);
}

#[test]
fn an_embedding_starts_as_the_standard_normal_distribution() {
    network! { struct Table: Token -> Shape1<99> { Embedding<1001, 99> } }
    let values = widen(&Table::init(1).parameters());
    let moment = |power| values.iter().map(|value| value.powi(power)).sum::<f64>() / values.len() as f64;
    assert!(moment(1).abs() < 0.01 && (moment(2) - 1.0).abs() < 0.02 && (moment(4) - 3.0).abs() < 0.1);
}
