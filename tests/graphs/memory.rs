//! The tape keeps only what a backward pass reads.

use shapewise::prelude::*;

#[test]
fn cat_or_dog_trains_in_80_kib() {
    network! {
        struct CatOrDog: Shape3<1, 100, 100> -> Shape1<2> {
            Conv<1, 4, 5, 5, STRIDE4>, Sigmoid, MaxPool<2>, Conv<4, 4, 2, 2>, Sigmoid, MaxPool<2>,
            Conv<4, 2, 2, 2, STRIDE2>, Sigmoid, Flatten, Dense<8, 10>, Sigmoid, Dense<10, 10>, Sigmoid, Dense<10, 2>, Softmax,
        }
    }
    assert!(CatOrDog::summary().training_bytes <= 80 << 10, "{}", CatOrDog::summary());
}

/// As in PyTorch, each has the convolution's output for the norm, and the ReLU's for itself and the next convolution.
#[test]
fn a_convolution_with_its_norm_and_relu_keeps_two_pictures() {
    type Picture = Shape3<8, 64, 64>;
    type Unit = (Conv<8, 8, 1, 1, NoBias>, BatchNorm<8>, Relu);
    network! { struct Two: Picture -> Picture { Unit, Unit } }
    network! { struct Six: Picture -> Picture { Unit, Unit, Unit, Unit, Unit, Unit } }
    let pictures = (size_of::<Tape<Six>>() - size_of::<Tape<Two>>()) / size_of::<Tensor<Picture>>();
    assert_eq!(pictures, 4 * 2);
}

#[test]
fn skips_do_not_add_up_in_prediction() {
    network! { struct Skip(x) { Dense<64, 64>, Relu, y: Dense<64, 64>, Add(y, x), Relu } }
    network! { struct Deep: Shape1<64> -> Shape1<64> { Skip, Skip, Skip, Skip, Skip, Skip, Skip, Skip } }
    assert_eq!(Deep::summary().prediction_bytes, 3 * size_of::<Tensor1<64>>());
}
