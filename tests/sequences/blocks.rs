//! `steps` against `step`, however the stream is cut. This is a part of the test of instruction sets, which holds each.

use crate::instruction_sets::on_each;
use crate::support::{assert_close, flat, samples};
use shapewise::layer::{Backward, Forward, Layer, Memory, Name};
use shapewise::prelude::*;
use shapewise::{Graph, Tensors};

const STEPS: usize = 330;

/// Streams the inputs in blocks of some lengths, which take turns, as do the model and a prepared one.
/// The last steps show what is left in the state.
fn assert_cuts_agree<N: Graph, T: Real>(
    inputs: &[Tensors<N::Inputs, T>],
    numbers: impl Fn(&[Tensors<N::Outputs, T>]) -> Vec<f64>,
) {
    let model = Model::<N, T>::boxed(1);
    let prepared = model.prepare();
    let tolerance = if size_of::<T>() == 4 { 1e-4 } else { 1e-12 };
    let cuts: [&[usize]; 4] = [&[STEPS], &[64], &[17, 1, 0, 2, 70, 7, 25], &[16, 3]];
    on_each(|| {
        let mut state = State::boxed();
        let expected: Vec<_> = inputs.iter().map(|x| model.step(&mut state, x)).collect();
        for lengths in cuts {
            state.reset();
            let mut outputs: Vec<_> = expected.iter().rev().copied().collect();
            let (mut start, end) = (0, inputs.len() - 60);
            for (turn, length) in lengths.iter().cycle().enumerate() {
                let block = start..end.min(start + length);
                let (x, y) = (&inputs[block.clone()], &mut outputs[block.clone()]);
                if turn % 3 == 1 {
                    prepared.steps(&mut state, x, y)
                } else {
                    model.steps(&mut state, x, y)
                }
                start = block.end;
                if start == end {
                    break;
                }
            }
            (end..inputs.len()).for_each(|time| outputs[time] = model.step(&mut state, &inputs[time]));
            let what = format!("blocks of {lengths:?} on {:?}", shapewise::InstructionSet::current());
            assert_close(&what, &numbers(&outputs), &numbers(&expected), tolerance);
        }
    });
}

fn assert_plain_cuts_agree<N: Network, T: Real>() {
    assert_cuts_agree::<N, T>(&samples::<N::Input, T>("x", STEPS), flat);
}

network! {
    /// Its rings are longer than a block, shorter, and empty, and its layers fill the widest vectors.
    struct Wide: Shape1<1> -> Shape1<1> {
        Gru<1, 12, NoBias>, Conv1d<12, 16, 2, Causal, Dilation<50>>, Tanh, Conv1d<16, 16, 3, Causal, Dilation<3>>,
        Conv1d<16, 16, 1, Causal, NoBias>, Lstm<16, 32>, Dense<32, 1>,
    }
}

#[test]
fn cells_of_awkward_widths() {
    assert_plain_cuts_agree::<crate::Signals, f32>();
    assert_plain_cuts_agree::<crate::Signals, f64>();
}

#[test]
fn wide_layers_and_long_rings() {
    assert_plain_cuts_agree::<Wide, f32>();
    assert_plain_cuts_agree::<Wide, f64>();
}

#[test]
fn frames() {
    network! {
        struct Net: Shape2<1, 6> -> Shape2<3, 3> {
            Conv1d<1, 4, 9, Causal, Streaming, Stride<2>>, Conv1d<4, 2, 3, Causal, Streaming, Dilation<40>, Groups<2>>,
            ChannelsLast, Lstm<2, 3, Streaming>,
        }
    }
    assert_plain_cuts_agree::<Net, f32>();
}

/// A user's layer, which gives the input of the step before.
struct Delay;

impl Layer<Shape1<1>> for Delay {
    type Out = Shape1<1>;
    const NAME: Name = Name::new("Delay", &[]);
    const MEMORY: Memory = Memory { state: 1, ..Memory::NONE };

    fn forward<T: Real>(Forward { x, y, state, context, .. }: Forward<T>) {
        for step in context.steps() {
            step.zip(&mut *state).for_each(|(sample, last)| y[sample] = std::mem::replace(last, x[sample]));
        }
    }

    fn backward<T: Real>(_: Backward<T>) {
        unreachable!("it is not trained");
    }
}

#[test]
fn tokens_attention_and_a_users_layer_with_two_inputs_and_outputs() {
    network! {
        struct Net: (word: Token, level: Shape1<1>) -> (odds: Shape1<6>, sum: Shape1<6>) {
            Embedding<5, 6>(word), Positions<100, 6>, seen: MultiheadAttention<6, 2, Causal, Cache<5>>,
            late: Delay(level), sum: Add(seen, late), odds: Softmax,
        }
    }
    let inputs: Vec<_> = (0..).map(|time: u32| time * time / 3 % 5).zip(samples("x", STEPS)).collect();
    assert_cuts_agree::<Net, f32>(&inputs, |outputs| outputs.iter().flat_map(|&(a, b)| flat(&[a, b])).collect());
}

/// The frames of an unoptimised build say nothing about an audio thread's.
#[test]
#[cfg(not(debug_assertions))]
fn a_long_block_fits_a_small_stack() {
    let (model, inputs) = (Wide::init(1), samples("x", 4096));
    let play = || {
        let mut outputs = vec![Tensor::zeros(); inputs.len()];
        model.steps(&mut State::boxed(), &inputs, &mut outputs);
        outputs
    };
    let on_small_stack = || {
        let thread = std::thread::Builder::new().stack_size(96 << 10);
        std::thread::scope(|scope| thread.spawn_scoped(scope, play).unwrap().join().unwrap())
    };
    on_each(|| assert_eq!(on_small_stack(), play()));
}
