//! Training and prediction as a user meets them: each feature, each error, and the inputs that break libraries.

mod edges;
mod errors;
mod fitting;
mod overflow;
mod programs;
mod rtneural;
mod sizes;
mod streams;
#[path = "../support/numbers.rs"]
mod support;
mod threads;

use shapewise::prelude::*;

network! {
    /// The network of most tests, so that it is compiled once.
    struct Small: Shape1<2> -> Shape1<2> { trunk: Dense<2, 8>, Tanh, head: Dense<8, 2>, Softmax }
}

network! {
    /// One with everything that sets training apart from prediction.
    struct Noisy: Shape1<2> -> Shape1<2> { Dense<2, 8>, norm: BatchNorm<8>, Relu, Dropout<25>, Dense<8, 2> }
}

type Points = Vec<(Tensor1<2>, usize)>;

/// Points on either side of a line, sorted by class.
fn points(count: usize) -> Points {
    let classify = |x: Tensor1<2>| (x, usize::from(x[0] > 0.5 * x[1]));
    let mut points: Points = support::samples("points", count).into_iter().map(classify).collect();
    points.sort_by_key(|point| point.1);
    points
}

/// A trainer that does not draw over the tests' output.
fn adam(rate: f64) -> Trainer<CrossEntropy, shapewise::optimizer::Moments<false>> {
    Trainer::new(CrossEntropy, Adam::new(rate)).progress(false)
}
