//! Steps so small that only a gradient that is summed first, and added once, moves a weight at all.

use crate::fixture::{self, recorded};
use crate::support::{assert_close, noise, samples, tensors, widen};
use shapewise::prelude::*;

/// How far 50 steps of plain descent on one batch move each parameter, against PyTorch in `f32`.
fn compare_with_pytorch<N: Network>(case: &str, batch: usize) {
    let inputs = samples("x", batch);
    let targets = tensors(&noise("target", batch * N::Output::LEN).iter().map(|y| y + 1.0).collect::<Vec<_>>());
    for (name, rate) in [("1e-3", 1e-3), ("1e-5", 1e-5)] {
        let (mut model, mut trainer) = (fixture::model::<N>(), Trainer::new(Mse, Sgd::new(rate)));
        let before = widen(&model.parameters());
        (0..50).for_each(|_| _ = trainer.step(&mut model, &inputs, &targets).unwrap());
        let changes: Vec<f64> = widen(&model.parameters()).iter().zip(before).map(|(end, start)| end - start).collect();
        // Of a step of a few units in the last place, one may round the other way.
        let name = format!("{case}.{name}");
        assert_close(&name, &changes, &recorded(&name), 2e-2);
    }
}

macro_rules! cases {
    ($($case:ident: $batch:literal of $input:ty => $output:ty { $($layers:tt)* })*) => {$(
        #[test]
        fn $case() {
            type Input = $input;
            network! { struct Net: Input -> $output { $($layers)* } }
            compare_with_pytorch::<Net>(stringify!($case), $batch);
        }
    )*};
}

cases! {
    slow_depthwise: 2 of Shape3<3, 48, 48> => Shape3<3, 46, 46> { Conv<3, 3, 3, 3, Groups<3>> }
    slow_layer_norm: 8 of Shape2<64, 16> => Shape2<64, 16> { LayerNorm<16> }
    slow_pooled: 1 of Shape3<3, 64, 64> => Shape3<8, 31, 31> { Conv<3, 8, 3, 3>, MaxPool<2> }
    slow_dense: 4 of Shape1<64> => Shape1<3> { Dense<64, 33>, Tanh, Dense<33, 3> }
}
