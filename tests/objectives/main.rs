//! Losses, optimisers, data sets and evaluation.

mod cross_entropy;
mod embeddings;
#[path = "../support/fixture.rs"]
mod fixture;
mod optimizers;
mod regression;
mod sequences;
#[path = "../support/numbers.rs"]
mod support;

use shapewise::prelude::*;
use support::{measured, noise, redrawn, widen};

const PYTORCH: &[u8] = include_bytes!("../fixtures/objectives.safetensors");

fn integers(name: &str, limit: usize, count: usize) -> Vec<usize> {
    noise(name, count).iter().map(|value| ((value + 1.0) / 2.0 * limit as f64) as usize).collect()
}

/// A model whose tensors are drawn from their names, as PyTorch's are.
fn drawn<N: Graph, T: Real>() -> Box<Model<N, T>> {
    Model::from_weights(&redrawn(&Model::<N>::boxed(0).to_weights())).unwrap()
}

/// Asserts that the loss of each step, and then the start of each tensor, are PyTorch's.
#[track_caller]
fn assert_trained<N: Graph>(case: &str, losses: &[f32], model: &Model<N>) {
    fixture::assert_matches(case, "losses", &widen(losses));
    let weights = model.to_weights();
    let starts = measured(&weights).flat_map(|name| weights.values::<f64>(name).unwrap().into_iter().take(200));
    fixture::assert_matches(case, "trained", &starts.collect::<Vec<_>>());
}

/// Asserts that one, two and three threads give the same bits.
fn on_any_threads<R: PartialEq + Send>(work: impl Fn() -> R + Sync) -> R {
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let [one, two, three] = [1, 2, 3].map(|threads| pool(threads).install(&work));
    assert!(one == two && one == three);
    one
}
