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

/// The model, the inputs, and the outputs that PyTorch gave for them.
type Case<N> = (Box<Model<N>>, Vec<Tensor<<N as Network>::Input>>, Vec<f32>);

fn load<N: Network>(name: &str, batch: usize) -> Case<N> {
    let data = Weights::open(format!("data/{name}.{batch}.safetensors")).unwrap();
    let inputs = bytemuck::cast_slice(&data.values::<f32>("x").unwrap()).to_vec();
    (Model::load(format!("data/{name}.safetensors")).unwrap(), inputs, data.values("y").unwrap())
}

fn assert_agrees<S: shapewise::TensorShape>(name: &str, ours: &[Tensor<S>], theirs: &[f32]) {
    let ours: &[f32] = bytemuck::cast_slice(ours);
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(theirs) {
        assert!((ours - theirs).abs() <= 1e-4 * (1.0 + theirs.abs()), "{name} gives {ours}, and PyTorch {theirs}");
    }
}

pub fn feed_forward<N: Network, Y: Sync, const BATCH: usize>(name: &str, loss: impl Loss<N::Output, Y>, target: fn(usize) -> Y) {
    let (mut model, inputs, expected) = load::<N>(name, BATCH);
    let mut outputs = vec![Tensor::zeros(); BATCH];
    let time = best(BATCH, || {
        if const { BATCH == 1 } {
            black_box(&mut outputs)[0] = black_box(&model).predict(black_box(&inputs[0]));
        } else {
            black_box(&model).predict_batch(black_box(&inputs), black_box(&mut outputs));
        }
    });
    assert_agrees(name, &outputs, &expected);
    report::<N>(name, &format!("predict {BATCH}"), time);

    let (mut trainer, targets) = (Trainer::new(loss, Sgd::new(RATE)), (0..BATCH).map(target).collect::<Vec<_>>());
    let time = best(BATCH, || _ = black_box(trainer.step(black_box(&mut model), black_box(&inputs), black_box(&targets)).unwrap()));
    report::<N>(name, &format!("train {BATCH}"), time);
}

/// The inputs are `[step][sequence]`.
pub fn recurrent<N: Network<Input = Shape1<1>, Output = Shape1<1>>, const BATCH: usize>(name: &str) {
    let ((mut model, inputs, expected), mut sequences) = (load::<N>(name, BATCH), Sequences::new());
    let mut states = vec![State::new(); BATCH];
    let outputs: Vec<_> = inputs.iter().enumerate().map(|(index, x)| model.step(&mut states[index % BATCH], x)).collect();
    assert_agrees(name, &outputs, &expected);
    let stream = || inputs.iter().for_each(|x| _ = black_box(black_box(&model).step(black_box(&mut states[0]), black_box(x))));
    report::<N>(name, "stream", best(inputs.len(), stream));

    for first in 0..BATCH {
        let steps: Vec<_> = inputs.iter().skip(first).step_by(BATCH).copied().collect();
        sequences.push(steps.clone(), steps).unwrap();
    }
    let mut trainer = Trainer::new(Mse, Sgd::new(RATE));
    let time = best(inputs.len(), || _ = black_box(trainer.step_on(black_box(&mut model), black_box(&sequences)).unwrap()));
    report::<N>(name, &format!("train {BATCH}"), time);
}
