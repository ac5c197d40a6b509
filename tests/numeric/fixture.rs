//! What PyTorch computed, as `fixtures/make.py` recorded it.

use crate::support::{assert_close, measured, redrawn};
use shapewise::prelude::*;
use std::sync::LazyLock;

static RECORDED: LazyLock<Weights> =
    LazyLock::new(|| Weights::from_bytes(include_bytes!("fixtures/pytorch.safetensors")).unwrap());

/// Asserts that `actual` is PyTorch's `quantity` for this `case`, to a part in 10,000.
#[track_caller]
pub fn assert_matches(case: &str, quantity: &str, actual: &[f64]) {
    let name = format!("{case}.{quantity}");
    assert_close(&name, actual, &recorded(&name), 1e-4);
}

pub fn recorded(name: &str) -> Vec<f64> {
    RECORDED.values(name).unwrap_or_else(|| panic!("`{name}` was not recorded"))
}

/// A model whose tensors are drawn from their names, so it equals PyTorch's only if the names and layouts do.
pub fn model<N: Network>() -> Box<Model<N>> {
    Model::from_weights(&redrawn(&N::init(0).to_weights())).unwrap()
}

/// Asserts that the tensors, running statistics included, are those that PyTorch had after training.
#[track_caller]
pub fn assert_trained(case: &str, weights: &Weights) {
    let values: Vec<f64> = measured(weights).flat_map(|name| weights.values(name).unwrap()).collect();
    assert_matches(case, "trained", &values);
}
