//! The planner: from a network's description to the steps that run it, and the memory that each step uses.
//!
//! 1. [`graph`] flattens blocks into one list of nodes, so grouping cannot change a result.
//! 2. [`rewrite`] drops, fuses and reorders nodes, and finds what a loss can take over.
//! 3. [`memory`] decides what is kept for the backward pass, and where every value and gradient lies.
//! 4. [`run`] hands each layer its slices, and [`walk`] calls it for each leaf of the network's type.
//!
//! The first three are `const fn`s. They run while compiling, and the third also when a trainer freezes layers.
#![allow(missing_docs, reason = "these items are public only for the macros and the tests")]

mod allocator;
mod arena;
pub mod frames;
pub mod graph;
pub mod memory;
pub mod output;
#[cfg(feature = "alloc")]
mod parallel;
pub mod rewrite;
pub mod run;
pub mod walk;

use crate::Shape;
use crate::layer::Layer;
use core::marker::PhantomData;
use graph::{FlatGraph, Node};
use memory::{MemoryPlan, Settings, Step, Totals};

/// What the planner's tests use.
pub mod internals {
    pub use super::{graph, memory, output, rewrite, run, walk};
}

/// Stands for all of a network's layers.
pub const ALL_LAYERS: usize = usize::MAX;

/// The plans of a network, as constants.
pub trait Plan: 'static {
    type Network: Layer<Self::Input>;
    type Input: Shape;
    /// The plans of the graph that prediction runs. It is [fused](rewrite::fuse), so it cannot train.
    type Fused: Plan;
    const GRAPH: FlatGraph<'static>;
    const PREDICTION: MemoryPlan<'static>;
    /// With nothing frozen, and with the gradient of the input.
    const TRAINING: MemoryPlan<'static>;
}

/// The plans for the output of the first `LAYERS` layers of `N`, whose graph has at most `NODES` nodes.
pub struct Planned<N, In, const NODES: usize, const LAYERS: usize, const IS_FUSED: bool = false>(PhantomData<(N, In)>);

impl<N: Layer<In>, In: Shape, const NODES: usize, const LAYERS: usize> Planned<N, In, NODES, LAYERS> {
    const REWRITTEN: &'static ([Node; NODES], [usize; 3]) = &{
        let mut nodes = [Node::BLANK; NODES];
        let [len, inputs, outputs] = graph::flatten(N::DESCRIPTION, LAYERS, &mut nodes);
        rewrite::rewrite(nodes.split_at_mut(len).0, outputs);
        (nodes, [len, inputs, outputs])
    };
}

impl<N: Layer<In>, In: Shape, const NODES: usize, const LAYERS: usize, const IS_FUSED: bool>
    Planned<N, In, NODES, LAYERS, IS_FUSED>
{
    const NODES: &'static ([Node; NODES], [usize; 3]) = &{
        let (mut nodes, counts) = *Planned::<N, In, NODES, LAYERS>::REWRITTEN;
        if IS_FUSED {
            rewrite::fuse(&mut nodes);
        }
        (nodes, counts)
    };
    const PREDICTION_STEPS: &'static ([Step; NODES], Totals) = &Self::steps(Settings::PREDICTION);
    const TRAINING_STEPS: &'static ([Step; NODES], Totals) = &Self::steps(Settings::TRAINING);

    const fn steps(settings: Settings) -> ([Step; NODES], Totals) {
        let mut steps = [Step::BLANK; NODES];
        let totals = memory::plan(Self::GRAPH, settings, &mut steps);
        (steps, totals)
    }
}

impl<N: Layer<In>, In: Shape, const NODES: usize, const LAYERS: usize, const IS_FUSED: bool> Plan
    for Planned<N, In, NODES, LAYERS, IS_FUSED>
{
    type Network = N;
    type Input = In;
    type Fused = Planned<N, In, NODES, LAYERS, true>;
    const GRAPH: FlatGraph<'static> = {
        let (nodes, [len, inputs, outputs]) = Self::NODES;
        FlatGraph { nodes: nodes.split_at(*len).0, inputs: *inputs, outputs: *outputs }
    };
    const PREDICTION: MemoryPlan<'static> =
        MemoryPlan { steps: &Self::PREDICTION_STEPS.0, totals: Self::PREDICTION_STEPS.1 };
    const TRAINING: MemoryPlan<'static> = MemoryPlan { steps: &Self::TRAINING_STEPS.0, totals: Self::TRAINING_STEPS.1 };
}
