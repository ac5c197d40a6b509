//! Prediction and training of five networks, for one sample and for 64, on one thread.

#[path = "support/networks.rs"]
mod networks;

use criterion::{Criterion, Throughput, criterion_main};
use networks::{CatOrDog, Cifar, Lenet, Perceptron, RATE, Xor, labels, tensors};
use shapewise::prelude::*;
use std::{hint::black_box, time::Duration};

fn network<N: Network, Y: Sync>(criterion: &mut Criterion, name: &str, loss: impl Loss<N::Output, Y>, targets: Vec<Y>) {
    let (mut model, inputs, mut outputs) = (N::init(1), tensors(64), tensors(64));
    let (mut group, mut trainer) = (criterion.benchmark_group(name), Trainer::new(loss, Sgd::new(RATE)));
    group.bench_function("predict 1", |bench| bench.iter(|| black_box(&model).predict(black_box(&inputs[0]))));
    for batch in [1, 64] {
        group.throughput(Throughput::Elements(batch as u64)).bench_function(format!("train {batch}"), |bench| {
            bench.iter(|| trainer.step(black_box(&mut model), black_box(&inputs[..batch]), &targets[..batch]).unwrap());
        });
    }
    group.bench_function("predict 64", |bench| {
        bench.iter(|| model.predict_batch(black_box(&inputs), black_box(&mut outputs)))
    });
}

fn networks() {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().unwrap();
    let quick = Criterion::default().warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    let criterion = &mut quick.sample_size(20).configure_from_args();
    network::<Xor, _>(criterion, "xor", Mse, tensors(64));
    network::<CatOrDog, _>(criterion, "seedcnn", CrossEntropy, labels(64));
    network::<Perceptron, _>(criterion, "mlp", CrossEntropy, labels(64));
    network::<Lenet, _>(criterion, "lenet", CrossEntropy, labels(64));
    network::<Cifar, _>(criterion, "cifar", CrossEntropy, labels(64));
}

criterion_main!(networks);
