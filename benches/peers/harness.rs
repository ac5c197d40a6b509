//! Shapewise's side of the comparison. `compare.py` builds it with the networks, and reads what it prints.

mod timing;

use shapewise::prelude::*;
use std::hint::black_box;
use timing::{best, fma_limit};

const RATE: f64 = 1e-4;

pub fn report_limit() {
    println!("limit,,{},0", fma_limit(fearless_simd::Level::new()));
}

fn report<N: Network>(name: &str, cell: &str, time: f64) {
    println!("{name},{cell},{time},{}", N::DESCRIPTION.multiply_adds);
}

fn numbers(name: &str, cell: &str, tensor: &str) -> Vec<f32> {
    Weights::open(format!("data/{name}.{cell}.safetensors")).unwrap().values(tensor).unwrap()
}

/// The model, and the inputs of a cell.
fn load<N: Network>(name: &str, cell: &str) -> (Box<Model<N>>, Vec<Tensor<N::Input>>) {
    (Model::load(format!("data/{name}.safetensors")).unwrap(), bytemuck::cast_slice(&numbers(name, cell, "x")).to_vec())
}

fn assert_agrees<S: shapewise::TensorShape>(name: &str, cell: &str, ours: &[Tensor<S>]) {
    let ours: &[f32] = bytemuck::cast_slice(ours);
    let theirs = numbers(name, cell, "y");
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(theirs) {
        assert!((ours - theirs).abs() <= 1e-4 * (1.0 + theirs.abs()), "{name} gives {ours}, and PyTorch {theirs}");
    }
}

/// Declares the two ways to predict, for a model as `$ready` leaves it. What they report has the `$suffix`.
macro_rules! predictions {
    ($predict:ident, $stream:ident, $suffix:literal, |$model:ident| $ready:expr) => {
        pub fn $predict<N: Network, const BATCH: usize>(name: &str) {
            let cell = format!("predict {BATCH}");
            let ($model, inputs) = load::<N>(name, &cell);
            let (model, mut outputs) = ($ready, vec![Tensor::zeros(); BATCH]);
            let time = best(BATCH, || {
                if const { BATCH == 1 } {
                    black_box(&mut outputs)[0] = black_box(&model).predict(black_box(&inputs[0]));
                } else {
                    black_box(&model).predict_batch(black_box(&inputs), black_box(&mut outputs));
                }
            });
            assert_agrees(name, &cell, &outputs);
            report::<N>(name, &(cell + $suffix), time);
        }

        pub fn $stream<N: Network<Input = Shape1<1>, Output = Shape1<1>>, const BLOCK: usize>(name: &str) {
            let cell = format!("stream {BLOCK}");
            let ($model, inputs) = load::<N>(name, &cell);
            let (model, mut state) = ($ready, Box::new(State::new()));
            let mut play = |outputs: &mut [Tensor1<1>]| {
                for (x, y) in inputs.chunks_exact(BLOCK).zip(outputs.chunks_exact_mut(BLOCK)) {
                    if const { BLOCK == 1 } {
                        black_box(y)[0] = black_box(&model).step(black_box(&mut state), black_box(&x[0]));
                    } else {
                        black_box(&model).steps(black_box(&mut state), black_box(x), black_box(y));
                    }
                }
            };
            let mut outputs = vec![Tensor::zeros(); inputs.len()];
            play(&mut outputs);
            assert_agrees(name, &cell, &outputs);
            report::<N>(name, &(cell + $suffix), best(inputs.len(), || play(&mut outputs)));
        }
    };
}
predictions!(predict, stream, "", |model| model.prepare());
predictions!(predict_unprepared, stream_unprepared, " unprepared", |model| model);

pub fn train<N: Network, Y: Sync, const BATCH: usize>(name: &str, loss: impl Loss<N::Output, Y>, target: fn(usize) -> Y) {
    let cell = format!("train {BATCH}");
    let (mut model, inputs) = load::<N>(name, &cell);
    let (mut trainer, targets) = (Trainer::new(loss, Sgd::new(RATE)), (0..BATCH).map(target).collect::<Vec<_>>());
    let time = best(BATCH, || _ = black_box(trainer.step(black_box(&mut model), black_box(&inputs), black_box(&targets)).unwrap()));
    report::<N>(name, &cell, time);
}

/// The inputs are `[step][sequence]`.
pub fn train_on_sequences<N: Network<Input = Shape1<1>, Output = Shape1<1>>, const BATCH: usize>(name: &str) {
    let cell = format!("train {BATCH}");
    let (mut model, inputs) = load::<N>(name, &cell);
    let mut sequences = Sequences::new();
    for first in 0..BATCH {
        let steps: Vec<_> = inputs.iter().skip(first).step_by(BATCH).copied().collect();
        sequences.push(steps.clone(), steps).unwrap();
    }
    let mut trainer = Trainer::new(Mse, Sgd::new(RATE));
    let time = best(inputs.len(), || _ = black_box(trainer.step_on(black_box(&mut model), black_box(&sequences)).unwrap()));
    report::<N>(name, &cell, time);
}
