//! The networks that are made on the desktop and kept in flash.

use shapewise::prelude::*;

network! {
    /// Tells two kinds of picture apart. It has 428 parameters.
    pub struct CatOrDog: Shape3<1, 100, 100> -> Shape1<2> {
        conv1: Conv<1, 4, 5, 5, STRIDE4>, Sigmoid, MaxPool<2>,
        conv2: Conv<4, 4, 2, 2>, Sigmoid, MaxPool<2>,
        conv3: Conv<4, 2, 2, 2, STRIDE2>, Sigmoid, Flatten,
        fc1: Dense<8, 10>, Sigmoid,
        fc2: Dense<10, 10>, Sigmoid,
        fc3: Dense<10, 2>, Softmax,
    }
}

network! {
    /// The first two stages of [`CatOrDog`], which turn a picture into features.
    pub struct Trunk: Shape3<1, 100, 100> -> Shape1<100> {
        conv1: Conv<1, 4, 5, 5, STRIDE4>, Sigmoid, MaxPool<2>,
        conv2: Conv<4, 4, 2, 2>, Sigmoid, MaxPool<2>, Flatten,
    }
}

network! {
    /// Approximates the sine from 0 to 2π.
    pub struct Sine: Shape1<1> -> Shape1<1> { Dense<1, 16>, Relu, Dense<16, 16>, Relu, Dense<16, 1> }
}

network! {
    /// Has sixty times as many bytes of parameters as the device has of RAM.
    pub struct Million: Shape1<1000> -> Shape1<1000> { Dense<1000, 1000> }
}

// Single layers whose instructions are counted.
network! { pub struct WideDense: Shape1<256> -> Shape1<128> { Dense<256, 128> } }
network! { pub struct UnevenDense: Shape1<120> -> Shape1<84> { Dense<120, 84> } }
network! { pub struct WideConv: Shape3<16, 12, 12> -> Shape3<32, 10, 10> { Conv<16, 32, 3, 3> } }
network! { pub struct PaddedConv: Shape3<16, 9, 9> -> Shape3<16, 9, 9> { Conv<16, 16, 3, 3, Same> } }
network! { pub struct PointwiseConv: Shape3<64, 6, 6> -> Shape3<64, 6, 6> { Conv<64, 64, 1, 1> } }
network! { pub struct SignalConv: Shape2<16, 64> -> Shape2<32, 60> { Conv1d<16, 32, 5> } }

network! {
    /// A layer with what a prepared model folds into it.
    pub struct NormedConv: Shape3<8, 12, 12> -> Shape3<16, 10, 10> { Conv<8, 16, 3, 3, NoBias>, BatchNorm<16>, Relu }
}
