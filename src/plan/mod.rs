//! The planner: from a network's description to the steps that run it, and the memory that each step uses.
//!
//! 1. [`graph`] flattens blocks into one list of nodes, so grouping cannot change a result.
//! 2. [`rewrite`] drops and reorders nodes, and finds what a loss can take over. For prediction, [`fuse`] then joins
//!    them, and [`prepare`] writes the weights that a prepared model's nodes read.
//! 3. [`memory`] decides what is kept for the backward pass, and where every value and gradient lies.
//! 4. [`run`] hands each layer its slices, and [`walk`] calls it for each leaf of the network's type.
//!
//! The first three are `const fn`s. They run while compiling, and the third also when a trainer freezes layers.
#![allow(missing_docs, reason = "these items are public only for the macros and the tests")]

mod allocator;
mod arena;
pub mod frames;
pub mod fuse;
pub mod graph;
pub mod memory;
pub mod output;
#[cfg(feature = "alloc")]
mod parallel;
pub mod prepare;
pub mod rewrite;
pub mod run;
mod stand_in;
pub mod walk;

use crate::Shape;
use crate::layer::Layer;
use core::marker::PhantomData;
use graph::{FlatGraph, Node};
use memory::{MemoryPlan, Settings, Step, Totals};

/// What the planner's tests use.
pub mod internals {
    pub use super::{fuse, graph, memory, output, prepare, rewrite, run, walk};
}

/// Stands for all of a network's layers.
pub const ALL_LAYERS: usize = usize::MAX;

/// The plans of a network, as constants.
pub trait Plan: 'static {
    type Network: Layer<Self::Input>;
    type Input: Shape;
    /// The plans of the graphs that a model and a prepared one predict by. They are [fused](fuse), so they cannot train.
    type Fused: Plan;
    type Prepared: Plan;
    /// The length of the block that its nodes refer to.
    const BLOCK_LEN: usize;
    const GRAPH: FlatGraph<'static>;
    const PREDICTION: MemoryPlan<'static>;
    /// With nothing frozen, and with the gradient of the input.
    const TRAINING: MemoryPlan<'static>;
}

/// How far a graph has been taken.
const PLAIN: u8 = 0;
const FUSED: u8 = 1;
const PREPARED: u8 = 2;

/// The plans for the output of the first `LAYERS` layers of `N`, whose graph has at most `NODES` nodes.
pub struct Planned<N, In, const NODES: usize, const LAYERS: usize, const STAGE: u8 = PLAIN>(PhantomData<(N, In)>);

impl<N: Layer<In>, In: Shape, const NODES: usize, const LAYERS: usize> Planned<N, In, NODES, LAYERS> {
    const REWRITTEN: &'static ([Node; NODES], [usize; 3]) = &{
        let mut nodes = [Node::BLANK; NODES];
        let [len, inputs, outputs] = graph::flatten(N::DESCRIPTION, LAYERS, &mut nodes);
        rewrite::rewrite(nodes.split_at_mut(len).0, outputs);
        (nodes, [len, inputs, outputs])
    };
}

impl<N: Layer<In>, In: Shape, const NODES: usize, const LAYERS: usize, const STAGE: u8>
    Planned<N, In, NODES, LAYERS, STAGE>
{
    const NODES: &'static ([Node; NODES], [usize; 3], usize) = &{
        let (mut nodes, counts) = *Planned::<N, In, NODES, LAYERS>::REWRITTEN;
        let prepared_len = if STAGE == PLAIN { 0 } else { fuse::fuse(&mut nodes, STAGE == PREPARED) };
        (nodes, counts, if STAGE == PREPARED { prepared_len } else { N::DESCRIPTION.block })
    };
    const PREDICTION_STEPS: &'static ([Step; NODES], Totals) = &Self::steps(Settings::PREDICTION);
    const TRAINING_STEPS: &'static ([Step; NODES], Totals) = &Self::steps(Settings::TRAINING);

    const fn steps(settings: Settings) -> ([Step; NODES], Totals) {
        let mut steps = [Step::BLANK; NODES];
        let totals = memory::plan(Self::GRAPH, settings, &mut steps);
        (steps, totals)
    }
}

impl<N: Layer<In>, In: Shape, const NODES: usize, const LAYERS: usize, const STAGE: u8> Plan
    for Planned<N, In, NODES, LAYERS, STAGE>
{
    type Network = N;
    type Input = In;
    type Fused = Planned<N, In, NODES, LAYERS, FUSED>;
    type Prepared = Planned<N, In, NODES, LAYERS, PREPARED>;
    const BLOCK_LEN: usize = Self::NODES.2;
    const GRAPH: FlatGraph<'static> = {
        let (nodes, [len, inputs, outputs], _) = Self::NODES;
        FlatGraph { nodes: nodes.split_at(*len).0, inputs: *inputs, outputs: *outputs }
    };
    const PREDICTION: MemoryPlan<'static> =
        MemoryPlan { steps: &Self::PREDICTION_STEPS.0, totals: Self::PREDICTION_STEPS.1 };
    const TRAINING: MemoryPlan<'static> = MemoryPlan { steps: &Self::TRAINING_STEPS.0, totals: Self::TRAINING_STEPS.1 };
}
