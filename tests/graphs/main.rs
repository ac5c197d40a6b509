//! Networks that branch: the planner, joins, blocks, several inputs and outputs, and what a loss makes of each output.

mod batches;
mod blocks;
mod files;
mod fusion;
mod losses;
mod memory;
#[path = "../support/naive.rs"]
mod naive;
#[path = "../support/naive_fused.rs"]
mod naive_fused;
mod planner;
mod pytorch;
#[path = "../support/numbers.rs"]
mod support;
mod typed;

use shapewise::prelude::*;

network! {
    pub struct Agent: (view: Shape3<3, 9, 7>, body: Shape1<5>) -> (policy: Shape1<4>, value: Shape1<1>) {
        Conv<3, 6, 3, 3>(view), Relu, seen: GlobalAvgPool,
        Concat(seen, body), fc: Dense<11, 32>, trunk: Tanh,
        Dense<32, 4>, policy: Softmax,
        value: Dense<32, 1>(trunk),
    }
}

type Observation = (Tensor3<3, 9, 7>, Tensor1<5>);

fn observations(count: usize) -> Vec<Observation> {
    support::samples("view", count).into_iter().zip(support::samples("body", count)).collect()
}

fn returns(count: usize) -> Vec<(usize, Tensor1<1>)> {
    support::samples("return", count).into_iter().enumerate().map(|(index, value)| (index % 4, value)).collect()
}

/// How far training moved each parameter of a model that started from the seed 1.
fn change<N: Graph>(model: &Model<N>) -> Vec<f64> {
    model
        .parameters()
        .iter()
        .zip(Model::<N>::boxed(1).parameters())
        .map(|(end, start)| f64::from(end - start))
        .collect()
}
