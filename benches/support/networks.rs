//! The networks that the benchmarks time, and data for them.
#![allow(dead_code, reason = "each benchmark uses some")]

use shapewise::prelude::*;
use shapewise::rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

network! { pub struct Xor: Shape1<2> -> Shape1<1> { Dense<2, 4>, Sigmoid, Dense<4, 1>, Sigmoid } }

network! {
    pub struct CatOrDog: Shape3<1, 100, 100> -> Shape1<2> {
        Conv<1, 4, 5, 5, STRIDE4>, Sigmoid, MaxPool<2>, Conv<4, 4, 2, 2>, Sigmoid, MaxPool<2>,
        Conv<4, 2, 2, 2, STRIDE2>, Sigmoid, Flatten, Dense<8, 10>, Sigmoid, Dense<10, 10>, Sigmoid, Dense<10, 2>, Softmax,
    }
}

network! { pub struct Perceptron: Shape1<784> -> Shape1<10> { Dense<784, 128>, Relu, Dense<128, 10> } }

network! {
    pub struct Lenet: Shape3<1, 28, 28> -> Shape1<10> {
        Conv<1, 6, 5, 5>, Relu, MaxPool<2>, Conv<6, 16, 5, 5>, Relu, MaxPool<2>, Flatten,
        Dense<256, 120>, Relu, Dense<120, 84>, Relu, Dense<84, 10>,
    }
}

network! {
    pub struct Cifar: Shape3<3, 32, 32> -> Shape1<10> {
        Conv<3, 16, 3, 3, Same>, Relu, MaxPool<2>, Conv<16, 32, 3, 3, Same>, Relu, MaxPool<2>,
        Conv<32, 64, 3, 3, Same>, Relu, MaxPool<2>, Flatten, Dense<1024, 10>,
    }
}

/// Small, so that a repeated batch is never fitted down to subnormal gradients.
pub const RATE: f64 = 1e-4;

/// Tensors of numbers from 0 to 1.
pub fn tensors<S: TensorShape, T: Real>(count: usize) -> Vec<Tensor<S, T>> {
    let (mut generator, mut tensors) = (Xoshiro256PlusPlus::seed_from_u64(1), vec![Tensor::zeros(); count]);
    tensors.iter_mut().flat_map(Tensor::as_mut_slice).for_each(|value| *value = T::of(generator.random()));
    tensors
}

/// Classes that every classifier here has.
pub fn labels(count: usize) -> Vec<usize> {
    (0..count).map(|index| index % 2).collect()
}
