//! Layers with a state: through time against finite differences and PyTorch, and streamed against the whole pass.

use crate::fixture::{self, assert_matches, assert_trained};
use crate::support::{assert_close, flat, samples};
use shapewise::prelude::*;

/// The lengths of the sequences of a batch, in no order.
const LENGTHS: [usize; 5] = [4, 9, 1, 7, 4];

type Data<N> = Sequences<<N as Network>::Input, Tensor<<N as Network>::Output>>;

fn data<N: Network>(lengths: &[usize], only_last: bool) -> Data<N> {
    let mut data = Sequences::new();
    for (index, &steps) in lengths.iter().enumerate() {
        let (inputs, targets) = (samples(&format!("x{index}"), steps), samples(&format!("target{index}"), steps));
        if only_last { data.push_last(inputs, targets[steps - 1]) } else { data.push(inputs, targets) }.unwrap();
    }
    data
}

fn stream<N: Network>(model: &Model<N>, inputs: &[Tensor<N::Input>]) -> Vec<Tensor<N::Output>> {
    let mut state = State::new();
    inputs.iter().map(|x| model.step(&mut state, x)).collect()
}

fn compare_with_pytorch<N: Network>(case: &str) {
    assert_matches(case, "prediction", &flat(&stream(&fixture::model::<N>(), &samples("x", 9))));
    for (mode, only_last, window) in
        [("each", false, usize::MAX), ("last", true, usize::MAX), ("truncated", false, 3), ("truncated_last", true, 2)]
    {
        let (mut model, data, case) = (fixture::model::<N>(), data::<N>(&LENGTHS, only_last), format!("{case}.{mode}"));
        let mut trainer = Trainer::new(Mse, Sgd::new(0.1).momentum(0.5)).truncate(window);
        let losses: Vec<f64> = (0..10).map(|_| trainer.step_on(&mut model, &data).unwrap().into()).collect();
        assert_matches(&case, "losses", &losses);
        assert_trained(&case, &model.to_weights());
    }
}

/// With the streamed outputs as targets, the loss of the whole-sequence pass is its distance from them.
fn compare_stream_with_whole_pass<N: Network>() {
    let (mut model, mut data) = (fixture::model::<N>(), Data::<N>::new());
    for index in 0..37 {
        let inputs = samples(&format!("x{index}"), 1 + index * 41 % 150);
        data.push(&inputs[..], stream(&model, &inputs)).unwrap();
    }
    let mut trainer = Trainer::new(Mse, Sgd::new(0.0).momentum(0.0));
    assert!(trainer.evaluate(&model, &data).unwrap().loss < 1e-12);
    assert!(trainer.step_on(&mut model, &data).unwrap() < 1e-12);
}

macro_rules! cases {
    ($($case:ident: $inputs:literal -> $outputs:literal { $($layers:tt)* })*) => {$(
        mod $case {
            use super::*;

            network! { struct Net: Shape1<$inputs> -> Shape1<$outputs> { $($layers)* } }

            #[test]
            fn agrees_with_finite_differences() {
                shapewise::check_gradients::<Net>(1).unwrap();
            }

            #[test]
            fn agrees_with_pytorch() {
                compare_with_pytorch::<Net>(stringify!($case));
            }

            #[test]
            fn streams_as_the_whole_pass() {
                compare_stream_with_whole_pass::<Net>();
            }
        }
    )*};
}

cases! {
    rnn: 3 -> 5 { Rnn<3, 5> }
    gru: 2 -> 5 { Gru<2, 5> }
    lstm: 1 -> 1 { Lstm<1, 17>, Dense<17, 1> }
    stacked: 2 -> 2 { Dense<2, 3>, Lstm<3, 3, NoBias>, Gru<3, 2, NoBias>, Rnn<2, 1, NoBias>, Dense<1, 2> }
    causal: 2 -> 3 { Conv1d<2, 3, 3, Causal, Dilation<2>>, Tanh, Residual<(Conv1d<3, 3, 2, Causal, NoBias>, Gru<3, 3>)> }
}

#[test]
fn a_causal_convolution_streams_as_it_filters_a_whole_signal() {
    type Filters = (Conv1d<1, 5, 3, Causal>, Relu, Conv1d<5, 1, 4, Causal, Dilation<7>>);
    network! { struct Whole: Shape2<1, 67> -> Shape2<1, 67> { Filters } }
    network! { struct Live: Shape1<1> -> Shape1<1> { Filters } }
    let whole = Whole::init(3).predict(&samples("x", 1)[0]);
    assert_close("output", &flat(&stream(&Live::init(3), &samples("x", 67))), &flat(&[whole]), 1e-5);
}
