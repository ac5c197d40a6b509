//! Compiled random graphs against PyTorch: their outputs, and three steps of training.

use crate::support::{assert_close, measured, noise, redrawn, widen};
use shapewise::prelude::*;
use shapewise::{Shapes, Tensors};
use std::sync::LazyLock;

macro_rules! cases {
    ($($case:ident: $inputs:tt -> ($($output:ident: $shape:ty),+) $layers:tt)*) => {$(
        #[test]
        #[allow(unused_parens, clippy::double_parens, reason = "one output needs no tuple")]
        fn $case() {
            network! { struct Net: $inputs -> ($($output: $shape),+) $layers }
            $(let $output = Mse;)+
            super::compare::<Net>(stringify!($case), ($($output),+));
        }
    )*};
}

mod generated;

const BATCH: usize = 5;

static RECORDED: LazyLock<Weights> =
    LazyLock::new(|| Weights::from_bytes(include_bytes!("pytorch.safetensors")).unwrap());

fn assert_matches(case: &str, quantity: &str, actual: &[f64]) {
    let name = format!("{case}.{quantity}");
    assert_close(&name, actual, &RECORDED.values(&name).unwrap(), 1e-4);
}

fn batch<S: Shapes>(name: &str) -> Vec<Tensors<S, f64>> {
    let mut batch = bytemuck::zeroed_vec(BATCH);
    for (sample, tensors) in batch.iter_mut().enumerate() {
        for (index, values) in S::slices_mut(tensors).as_mut().iter_mut().enumerate() {
            values.copy_from_slice(
                &noise(&format!("{index} {name}"), BATCH * values.len())[sample * values.len()..][..values.len()],
            );
        }
    }
    batch
}

fn numbers(weights: &Weights) -> Vec<f64> {
    measured(weights).flat_map(|name| weights.values::<f64>(name).unwrap()).collect()
}

/// It is in `f64`, so that the small changes of the weights can be compared, and not only the weights.
fn compare<N: Graph>(case: &str, loss: impl Loss<N::Outputs, Tensors<N::Outputs, f64>, f64>) {
    let start = redrawn(&Model::<N, f64>::boxed(0).to_weights());
    let (mut model, inputs, targets) =
        (Model::<N, f64>::from_weights(&start).unwrap(), batch::<N::Inputs>("x"), batch::<N::Outputs>("target"));
    assert_matches(case, "outputs", &N::Outputs::slices(&model.predict(&inputs[0])).as_ref().concat());
    assert_matches(case, "outputs", &N::Outputs::slices(&model.prepare().predict(&inputs[0])).as_ref().concat());
    let mut trainer = Trainer::new(loss, Sgd::new(0.02));
    assert_matches(case, "losses", &widen(&[(); 3].map(|()| trainer.step(&mut model, &inputs, &targets).unwrap())));
    let changes: Vec<f64> =
        numbers(&model.to_weights()).iter().zip(numbers(&start)).map(|(end, start)| end - start).collect();
    assert_matches(case, "changes", &changes);
}
