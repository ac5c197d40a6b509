//! A convolution and its max pool, which prediction runs as one.

use crate::support::{assert_close, flat, samples};
use shapewise::__private::{ALL_LAYERS, Kind, Plan};
use shapewise::prelude::*;

/// `Dropout<0>` keeps the layers apart.
#[test]
fn prediction_fuses_the_two_and_gives_the_same_in_less_memory() {
    type In = Shape3<2, 19, 18>;
    type First = Conv<2, 5, 3, 3, Same, NoBias>;
    type Second = Conv<5, 9, 2, 2>;
    network! { struct Together: In -> Shape3<9, 4, 4> { First, Tanh, MaxPool<2>, Second, MaxPool<2> } }
    network! { struct Apart: In -> Shape3<9, 4, 4> { First, Tanh, Dropout<0>, MaxPool<2>, Second, Dropout<0>, MaxPool<2> } }
    let nodes = <<Together as Graph>::Plan<ALL_LAYERS> as Plan>::Fused::GRAPH.nodes;
    assert_eq!(nodes.iter().filter(|node| matches!(node.kind, Kind::PooledConvolution(..))).count(), 2);
    assert!(Together::summary().prediction_bytes < Apart::summary().prediction_bytes);

    let (x, mut y) = (samples("x", 3), [Tensor::zeros(); 3]);
    Together::init(1).predict_batch(&x, &mut y);
    let expected: Vec<_> = x.iter().map(|x| Apart::init(1).predict(x)).collect();
    assert_close("y", &flat(&y), &flat(&expected), 1e-5);
}

/// The reshape moves no number, so the pool reads the convolution's output as it lies, but in other rows.
#[test]
fn a_reshape_between_the_two_keeps_them_apart() {
    network! {
        struct Reshaped: Shape3<6, 8, 12> -> Shape3<6, 4, 2> { Conv<6, 6, 5, 5>, Reshape<Shape3<6, 8, 4>>, MaxPool<2> }
    }
    shapewise::check_gradients::<Reshaped>(1).unwrap();
}
