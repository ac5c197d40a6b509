//! Layers that take a stream in frames. PyTorch takes the same frames as one signal, padded on the left.

use crate::fixture::{self, assert_matches, assert_trained};
use crate::support::{assert_close, flat, samples};
use shapewise::prelude::*;

fn compare_with_pytorch<N: Network>(case: &str) {
    let mut outputs = [Tensor::<N::Output>::zeros(); 9];
    fixture::model::<N>().steps(&mut State::new(), &samples::<N::Input, f32>("x", 9), &mut outputs);
    assert_matches(case, "prediction", &flat(&outputs));

    let mut data = Sequences::new();
    for (index, frames) in [3, 7, 1, 5, 3].into_iter().enumerate() {
        let inputs = samples::<N::Input, f32>(&format!("x{index}"), frames);
        data.push(inputs, samples::<N::Output, f32>(&format!("target{index}"), frames)).unwrap();
    }
    for (mode, window) in [("whole", usize::MAX), ("truncated", 3)] {
        let mut model = fixture::model::<N>();
        let mut trainer = Trainer::new(Mse, Sgd::new(0.1).momentum(0.5)).truncate(window);
        for _ in 0..5 {
            trainer.step_on(&mut model, &data).unwrap();
        }
        assert_trained(&format!("{case}.{mode}"), &model.to_weights());
    }
}

macro_rules! stream_cases {
    ($($case:ident: $input:ident<$($size:literal),+> -> $output:ty { $($layers:tt)* })*) => {$(
        #[test]
        fn $case() {
            network! { struct Net: $input<$($size),+> -> $output { $($layers)* } }
            shapewise::check_gradients::<Net>(1).unwrap();
            compare_with_pytorch::<Net>(stringify!($case));
        }
    )*};
}

stream_cases! {
    audio: Shape2<1, 12> -> Shape1<5> {
        Conv1d<1, 3, 7, Causal, Streaming, Stride<3>>, Tanh, Conv1d<3, 4, 5, Causal, Streaming, Stride<4>>, Flatten, Gru<4, 5>,
    }
    cells: Shape2<1, 6> -> Shape2<2, 3> {
        Conv1d<1, 3, 5, Causal, Streaming, Stride<2>>,
        ChannelsLast, Gru<3, 5, Streaming>, Lstm<5, 9, Streaming, NoBias>, Rnn<9, 2, Streaming>, ChannelsFirst,
    }
    // A window of one point, and one that reaches three frames back.
    far_back: Shape2<2, 6> -> Shape2<5, 3> {
        Conv1d<2, 9, 1, Causal, Streaming>, Conv1d<9, 5, 4, Causal, Streaming, Stride<2>, Dilation<5>>,
    }
    // A stride that is longer than its window leaves points unread.
    gaps: Shape2<3, 10> -> Shape2<2, 2> { Conv1d<3, 2, 2, Causal, Streaming>, Conv1d<2, 2, 2, Causal, Streaming, Stride<5>> }
    groups: Shape2<4, 4> -> Shape2<6, 2> {
        Conv1d<4, 4, 3, Causal, Streaming, Groups<4>>,
        Conv1d<4, 6, 3, Causal, Streaming, Stride<2>, Dilation<3>, Groups<2>, NoBias>,
    }
    grouped_steps: Shape1<3> -> Shape1<6> {
        Conv1d<3, 3, 3, Causal, Groups<3>>, Conv1d<3, 6, 2, Causal, Dilation<2>, Groups<3>>,
    }
    // A max pool must not hand a sparse gradient to a convolution that streams.
    pooled: Shape2<4, 8> -> Shape2<3, 2> { Conv1d<4, 3, 4, Causal, Streaming>, MaxPool1d<4> }
}

#[test]
fn frames_of_any_length_give_what_the_whole_signal_gives() {
    type Filters<S> =
        (Conv1d<1, 19, 9, Causal, Stride<2>, S>, Relu, Conv1d<19, 1, 4, Causal, Stride<3>, Dilation<4>, S>);
    network! { struct Whole: Shape2<1, 420> -> Shape2<1, 70> { Filters<()> } }
    network! { struct Short: Shape2<1, 6> -> Shape2<1, 1> { Filters<Streaming> } }
    network! { struct Long: Shape2<1, 42> -> Shape2<1, 7> { Filters<Streaming> } }

    fn streamed<N: Network>(parameters: &[f32]) -> Vec<f64> {
        let (mut model, mut state) = (N::init(0), State::new());
        model.set_parameters(parameters).unwrap();
        let frames = samples::<N::Input, f32>("x", 420 / N::Input::LEN);
        flat(&frames.iter().map(|frame| model.step(&mut state, frame)).collect::<Vec<_>>())
    }
    let whole = Whole::init(3);
    let expected = flat(&[whole.predict(&samples("x", 1)[0])]);
    assert_close("short frames", &streamed::<Short>(&whole.parameters()), &expected, 1e-5);
    assert_close("long frames", &streamed::<Long>(&whole.parameters()), &expected, 1e-5);
}

/// Sequences of unequal lengths, more of them than go through together, and longer than a window of `evaluate`.
#[test]
fn evaluation_in_windows_measures_what_a_stream_gives() {
    network! {
        struct Net: Shape2<1, 4> -> Shape2<2, 70> {
            Conv1d<1, 3, 7, Causal, Streaming, Stride<2>>, Conv1d<3, 2, 1>, ChannelsLast, Gru<2, 70, Streaming>,
        }
    }
    let (model, mut data, mut squares) = (Net::init(1), Sequences::new(), Vec::new());
    for (index, frames) in (1..20).chain([70, 67]).enumerate() {
        let inputs = samples(&format!("x{index}"), frames);
        let mut outputs = vec![Tensor::zeros(); frames];
        model.steps(&mut State::new(), &inputs, &mut outputs);
        squares.extend(flat(&outputs).iter().map(|y| y * y));
        data.push(inputs, vec![Tensor2::zeros(); frames]).unwrap();
    }
    let loss = Trainer::new(Mse, Sgd::new(0.1)).evaluate(&model, &data).unwrap().loss;
    assert_close("loss", &[loss], &[squares.iter().sum::<f64>() / squares.len() as f64], 1e-5);
}

#[test]
fn a_reshaped_frame_may_be_taken_alone() {
    network! {
        struct Net: Shape2<1, 4> -> Shape2<2, 2> {
            Conv1d<1, 2, 2, Causal, Streaming, Stride<2>>, Flatten, Reshape<Shape2<2, 2>>, Rnn<2, 1, Bidirectional>,
        }
    }
    let (model, mut state, x) = (Net::init(1), State::new(), samples("x", 1)[0]);
    let [first, second, third] = [(); 3].map(|()| model.step(&mut state, &x));
    // Only the convolution remembers, and its one point is the same after each frame.
    assert_ne!(first, second);
    assert_eq!(second, third);
}
