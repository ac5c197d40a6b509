//! What PyTorch computed, as a script in `tests/fixtures` recorded it in the file that the test's `PYTORCH` holds.
#![allow(dead_code, unused_imports, unused_macros, reason = "each test uses a part")]

use crate::support::{assert_close, measured, noise, redrawn, samples, tensors, widen};
use shapewise::prelude::*;
use std::sync::LazyLock;

static RECORDED: LazyLock<Weights> = LazyLock::new(|| Weights::from_bytes(crate::PYTORCH).unwrap());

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

/// One sample's prediction, training output and gradients, and then ten steps with momentum.
pub fn compare_with_pytorch<N: Network>(case: &str) {
    // Inputs reach past the corners of every activation.
    let reach = if case.starts_with("activation") { 8.0 } else { 1.0 };
    let inputs: Vec<f64> = noise("x", 10 * N::Input::LEN).iter().map(|value| reach * value).collect();
    let (inputs, slopes) = (tensors(&inputs), samples::<N::Output, f32>("dy", 10));
    let (mut model, mut tape, mut gradients) = (model::<N>(), Tape::boxed(), Gradients::boxed());
    let mut optimizer = Sgd::new(0.01).momentum(0.5);
    assert_matches(case, "prediction", &widen(model.predict(&inputs[0]).as_slice()));

    for (step, (x, dy)) in inputs.iter().zip(&slopes).enumerate() {
        let pass = model.forward(&mut tape, x);
        let (y, dx) = (widen(pass.output().as_slice()), pass.backward(dy, &mut gradients));
        if step == 0 {
            assert_matches(case, if N::MIXES_SAMPLES { "output" } else { "prediction" }, &y);
            assert_matches(case, "input_gradient", &widen(dx.as_slice()));
            assert_matches(case, "gradients", &widen(&gradients.to_vec()));
        }
        optimizer.step(&mut model, &mut gradients).unwrap();
    }
    assert_trained(case, &model.to_weights());
}

/// Tests each network against finite differences, and against the `layer_case` of its name.
macro_rules! layer_cases {
    ($($case:ident: $input:ident<$($size:literal),+> -> $output:ty { $($layers:tt)* })*) => {$(
        mod $case {
            use super::*;

            network! { struct Net: $input<$($size),+> -> $output { $($layers)* } }

            #[test]
            fn agrees_with_finite_differences() {
                shapewise::check_gradients::<Net>(1).unwrap();
            }

            #[test]
            fn agrees_with_pytorch() {
                crate::fixture::compare_with_pytorch::<Net>(stringify!($case));
            }
        }
    )*};
}

pub(crate) use layer_cases;
