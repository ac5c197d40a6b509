//! A convolution directly before a max pool, whose backward pass visits only the outputs that the pool picked.

use crate::support::{assert_close, noise, samples, tensors, widen};
use shapewise::__private::{ALL_LAYERS, Plan};
use shapewise::prelude::*;

fn is_sparse<N: Graph>() -> bool {
    N::Plan::<ALL_LAYERS>::GRAPH.nodes.iter().any(|node| node.sparse_len > 0)
}

/// How one step of plain descent moves each parameter.
fn change<N: Network>(inputs: &[f64]) -> Vec<f64> {
    let (mut model, inputs) = (N::init(1), tensors(inputs));
    let before = widen(&model.parameters());
    Trainer::new(Mse, Sgd::new(100.0)).step(&mut model, &inputs, &samples("target", inputs.len())).unwrap();
    widen(&model.parameters()).iter().zip(before).map(|(after, before)| after - before).collect()
}

/// The batch norm's gradient shows the convolution's input gradient. `Dropout<0>` keeps the other two layers apart.
macro_rules! cases {
    ($($test:ident: $input:ident<$channels:literal $(, $size:literal)+> -> $output:ty { $conv:ty, $pool:ty })*) => {$(
        #[test]
        fn $test() {
            type In = $input<$channels $(, $size)+>;
            network! { struct Together: In -> $output { BatchNorm<$channels>, $conv, $pool } }
            network! { struct Apart: In -> $output { BatchNorm<$channels>, $conv, Dropout<0>, $pool } }
            assert!(is_sparse::<Together>() && !is_sparse::<Apart>());
            shapewise::check_gradients::<Together>(1).unwrap();

            // Where the input is level, a window's outputs tie.
            let varied = noise("x", 5 * In::LEN);
            let mostly_level = varied.iter().map(|&value| f64::from(value > 0.97)).collect();
            for inputs in [varied, mostly_level] {
                assert_close("change", &change::<Together>(&inputs), &change::<Apart>(&inputs), 1e-4);
            }
        }
    )*};
}

cases! {
    plain: Shape3<1, 15, 18> -> Shape3<6, 5, 7> { Conv<1, 6, 5, 5>, MaxPool<2> }
    padded: Shape3<6, 9, 11> -> Shape3<17, 3, 3> { Conv<6, 17, 5, 5, Pad<2>>, MaxPool<3> }
    strided_and_dilated: Shape3<7, 15, 13> -> Shape3<5, 3, 3> { Conv<7, 5, 2, 3, Stride<2>, Dilation<3, 1>>, MaxPool<2> }
    overlapping: Shape3<5, 9, 10> -> Shape3<9, 4, 4> { Conv<5, 9, 3, 3>, MaxPool<3, Stride<2>, Pad<1>> }
    rounded_up: Shape3<11, 9, 11> -> Shape3<3, 4, 5> { Conv<11, 3, 3, 3, NoBias>, MaxPool<2, CeilMode> }
    wide: Shape3<32, 7, 9> -> Shape3<64, 3, 4> { Conv<32, 64, 3, 3, Same>, MaxPool<2> }
    signal: Shape2<9, 37> -> Shape2<13, 9> { Conv1d<9, 13, 5, Causal>, MaxPool1d<4> }
}
