//! A step at a time through the cache: against whole sequences, finite differences and PyTorch.

use crate::fixture::{self, assert_trained};
use crate::support::{assert_close, flat, samples};
use shapewise::prelude::*;

/// Asserts that a stream, given the weights of a network for whole sequences, gives what that does.
fn assert_twins<Whole: Network, Live: Network>() {
    let whole = fixture::model::<Whole>();
    let (live, mut state) = (Model::<Live>::from_weights(&whole.to_weights()).unwrap(), State::new());
    let (expected, steps) = (whole.predict(&samples("x", 1)[0]), samples("x", Whole::Input::LEN / Live::Input::LEN));
    for _ in 0..2 {
        let streamed: Vec<_> = steps.iter().map(|x| live.step(&mut state, x)).collect();
        assert_close("output", &flat(&streamed), &flat(&[expected]), 1e-5);
        state.reset();
    }
}

#[test]
fn a_transformer_streams_as_it_takes_a_whole_sequence() {
    type Body<Memory> = (Positions<50, 18>, TransformerEncoderLayer<18, 2, 7, Causal, NormFirst, Memory>, Dense<18, 3>);
    network! { struct Whole: Shape2<41, 18> -> Shape2<41, 3> { Body<Dropout<10>> } }
    network! { struct Live: Shape1<18> -> Shape1<3> { Body<Cache<45>> } }
    assert_twins::<Whole, Live>();
}

#[test]
fn a_full_cache_slides_as_the_window_of_a_whole_sequence_does() {
    // There are more heads than a vector has lanes, and the stream goes round its ring several times.
    type Body = MultiheadAttention<19, 19, Causal, Cache<33>>;
    network! { struct Whole: Shape2<131, 19> -> Shape2<131, 19> { Body } }
    network! { struct Live: Shape1<19> -> Shape1<19> { Body } }
    assert_twins::<Whole, Live>();
}

network! {
    struct Short: Shape1<6> -> Shape1<6> { Positions<6, 6>, MultiheadAttention<6, 2, Causal, Cache<4>> }
}

#[test]
fn streams_agree_with_finite_differences() {
    network! {
        struct Stacked: Shape1<4> -> Shape1<4> {
            Positions<3, 4>,
            TransformerEncoderLayer<4, 2, 5, Causal, Cache<9>, Dropout<30>, Gelu>,
            MultiheadAttention<4, 1, Causal, Cache<1>>,
        }
    }
    shapewise::check_gradients::<Short>(1).unwrap();
    shapewise::check_gradients::<Stacked>(1).unwrap();
}

#[test]
fn a_stream_trains_as_in_pytorch_past_the_ends_of_its_cache_and_its_positions() {
    let mut data = Sequences::new();
    for (index, steps) in [4, 11, 1, 7, 4].into_iter().enumerate() {
        data.push(samples(&format!("x{index}"), steps), samples(&format!("target{index}"), steps)).unwrap();
    }
    for (case, window) in [("stream", usize::MAX), ("stream_truncated", 3)] {
        let mut model = fixture::model::<Short>();
        let mut trainer = Trainer::new(Mse, Sgd::new(0.1).momentum(0.5)).truncate(window);
        (0..10).for_each(|_| _ = trainer.step_on(&mut model, &data).unwrap());
        assert_trained(case, &model.to_weights());
    }
}

#[test]
fn causal_attention_refuses_the_weights_of_attention_that_looked_ahead() {
    network! { struct Ahead: Shape2<6, 6> -> Shape2<6, 6> { Positions<6, 6>, MultiheadAttention<6, 2> } }
    let error = Model::<Short>::from_weights(&Ahead::init(1).to_weights()).unwrap_err().to_string();
    assert!(error.contains("DotProductAttention<6, 2, Causal>"), "{error}");
}

#[test]
fn tokens_stream_one_at_a_time_or_in_blocks() {
    type Body = (Embedding<5, 6>, Positions<7, 6>, MultiheadAttention<6, 2, Causal, Cache<4>>);
    network! { struct Whole: Tokens<7> -> Shape2<7, 6> { Body } }
    network! { struct Live: Token -> Shape1<6> { Body } }
    let (whole, text) = (Whole::init(1), [3, 1, 4, 1, 0, 2, 4]);
    let live = Model::<Live>::from_weights(&whole.to_weights()).unwrap();
    let (mut state, mut outputs) = (State::new(), [Tensor::zeros(); 7]);
    live.steps(&mut state, &text[..6], &mut outputs[..6]);
    outputs[6] = live.step(&mut state, &text[6]);
    assert_close("output", &flat(&outputs), &flat(&[whole.predict(&text)]), 1e-5);
}
