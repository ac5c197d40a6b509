//! Each instruction set that the processor has, against the baseline. Holding one affects the whole process.

#[path = "sequences/blocks.rs"]
mod blocks;
#[path = "support/instruction_sets.rs"]
mod instruction_sets;
#[path = "support/numbers.rs"]
mod support;

use instruction_sets::on_each;
use shapewise::InstructionSet::{self, Baseline};
use shapewise::prelude::*;
use support::{assert_close, flat, noise, samples, tensors, widen};

fn assert_agree<const N: usize>(tolerance: f64, work: impl Fn() -> [Vec<f64>; N]) {
    let results = on_each(work);
    assert_eq!(results[0].0, Baseline);
    for (set, parts) in &results[1..] {
        for (part, (actual, expected)) in parts.iter().zip(&results[0].1).enumerate() {
            assert_close(&format!("{set:?}, part {part}"), actual, expected, tolerance);
        }
    }
}

/// How far training moved each parameter.
fn change<N: Network, T: Real>(model: &Model<N, T>) -> Vec<f64> {
    let start = Model::<N, T>::boxed(1).parameters();
    widen(&model.parameters()).iter().zip(widen(&start)).map(|(end, start)| end - start).collect()
}

network! {
    struct Pictures: Shape3<3, 15, 13> -> Shape1<7> {
        Standardize<3>, Conv<3, 5, 3, 3, Pad<1>>, Swish, MaxPool<2, Stride<1>>,
        Conv<5, 19, 3, 2, Stride<2>, NoBias>, BatchNorm<19>, Gelu,
        Residual<(Conv<19, 19, 3, 3, Same>, Tanh, Conv<19, 19, 3, 3, Same, Groups<19>>)>, AvgPool<2>, Flatten,
        Dense<171, 67>, LayerNorm<67>, Elu, Dropout<20>, Dense<67, 7>, Softmax,
    }
}

fn pictures<T: Real>() -> [Vec<f64>; 3] {
    let (mut model, inputs) = (Model::<Pictures, T>::boxed(1), samples("x", 13));
    let (one, mut outputs) = (model.predict(&inputs[0]), [Tensor::zeros(); 13]);
    model.predict_batch(&inputs, &mut outputs);
    let labels: Vec<usize> = (0..13).map(|index| index % 7).collect();
    Trainer::new(CrossEntropy, Sgd::new(1.0).nesterov(0.9).clip_norm(5.0)).step(&mut model, &inputs, &labels).unwrap();
    [flat(&[one]), flat(&outputs), change(&model)]
}

network! {
    struct Signals: Shape1<2> -> Shape1<3> {
        Conv1d<2, 5, 3, Causal>, Lstm<5, 19>, Gru<19, 33>, Rnn<33, 7>, Sigmoid, Dense<7, 3>,
    }
}

fn signals<T: Real>() -> [Vec<f64>; 2] {
    let (mut model, mut outputs, mut data) = (Model::<Signals, T>::boxed(1), [Tensor::zeros(); 9], Sequences::new());
    model.steps(&mut State::new(), &samples("x", 9), &mut outputs);
    (1..8).for_each(|steps| data.push(samples("x", steps), samples("target", steps)).unwrap());
    Trainer::new(Huber::new(0.5), AdamW::new(0.5).epsilon(0.01)).step_on(&mut model, &data).unwrap();
    [flat(&outputs), change(&model)]
}

#[test]
fn pictures_agree_with_the_baseline() {
    assert_agree(1e-4, pictures::<f32>);
    assert_agree(1e-12, pictures::<f64>);
}

#[test]
fn signals_agree_with_the_baseline() {
    assert_agree(1e-4, signals::<f32>);
    assert_agree(1e-12, signals::<f64>);
}

/// Puts a NaN in each place of the input in turn. It must reach the output at `reached(place)`, and no other.
fn assert_nan_passes<N: Network, T: Real>(reached: fn(usize) -> usize) {
    on_each(|| {
        let (model, mut tape) = (Model::<N, T>::new(0), Tape::new());
        for place in 0..N::Input::LEN {
            let mut x = noise("x", N::Input::LEN);
            x[place] = f64::NAN;
            let x = tensors(&x)[0];
            for y in [model.predict(&x), **model.forward(&mut tape, &x).output()] {
                let places: Vec<usize> = (0..N::Output::LEN).filter(|&at| y.as_slice()[at].as_f64().is_nan()).collect();
                assert_eq!(places, [reached(place)], "on {:?}", InstructionSet::current());
            }
        }
    });
}

#[test]
fn nan_comes_out_of_relu() {
    network! { struct Few: Shape1<3> -> Shape1<3> { Relu } }
    network! { struct Many: Shape1<37> -> Shape1<37> { Relu, Relu6, Relu } }
    assert_nan_passes::<Few, f32>(|place| place);
    assert_nan_passes::<Many, f32>(|place| place);
    assert_nan_passes::<Many, f64>(|place| place);
}

#[test]
fn nan_comes_out_of_a_max_pool() {
    network! { struct Narrow: Shape3<1, 2, 38> -> Shape3<1, 1, 19> { MaxPool<2> } }
    network! { struct Wide: Shape3<19, 3, 3> -> Shape3<19, 1, 1> { Relu, MaxPool<3> } }
    assert_nan_passes::<Narrow, f32>(|place| place % 38 / 2);
    assert_nan_passes::<Wide, f32>(|place| place / 9);
    assert_nan_passes::<Wide, f64>(|place| place / 9);
}
