//! The layers that a trainer keeps as they are, and the plan that follows from that.

use crate::network::run::PlanOf;
use crate::network::workers::MicroBatches;
use crate::plan::Plan;
use crate::plan::graph::FlatGraph;
use crate::plan::memory::{self, MemoryPlan, Settings, Step, Totals};
use crate::{Graph, Real};
use alloc::vec::Vec;
use core::{any::TypeId, ops::Range};

/// Stands for the network of a [`Trainer`](crate::Trainer) that has frozen no layer, and so can train any.
pub struct AnyNetwork;

/// A trainer whose frozen layers are those of `Self` can train the network `N`.
#[diagnostic::on_unimplemented(
    message = "this trainer has frozen a layer of `{Self}`, so it cannot be used with `{N}`",
    label = "a frozen layer belongs to another network"
)]
pub trait Trains<N> {
    /// Whether a layer may be frozen, so that the plan is made at run time.
    #[doc(hidden)]
    const MAY_FREEZE: bool;
}

#[diagnostic::do_not_recommend]
impl<N> Trains<N> for AnyNetwork {
    const MAY_FREEZE: bool = false;
}
#[diagnostic::do_not_recommend]
impl<N: Graph> Trains<N> for N {
    const MAY_FREEZE: bool = true;
}

/// The frozen leaves, and the plan of the network that was last trained.
#[derive(Default)]
pub struct Planner {
    frozen: Vec<Range<usize>>,
    plan: Option<TrainingPlan>,
}

pub struct TrainingPlan {
    /// The network and the number type.
    owner: TypeId,
    steps: Vec<Step>,
    totals: Totals,
    pub sizes: MicroBatches,
    /// The parts of the model that are frozen, in order.
    pub frozen: Vec<Range<usize>>,
}

impl Planner {
    pub fn freeze(&mut self, leaves: Range<usize>) {
        self.frozen.push(leaves);
        self.plan = None;
    }

    #[inline]
    pub fn plan<N: Graph, T: Real>(&mut self) -> &TrainingPlan {
        let owner = TypeId::of::<(N, T)>();
        self.plan.take_if(|plan| plan.owner != owner);
        self.plan
            .get_or_insert_with(|| TrainingPlan::new(owner, PlanOf::<N>::GRAPH, &self.frozen, MicroBatches::of::<N, T>))
    }
}

impl TrainingPlan {
    #[cold]
    fn new(owner: TypeId, graph: FlatGraph, frozen: &[Range<usize>], sizes: fn(&Totals, bool) -> MicroBatches) -> Self {
        let mut steps = alloc::vec![Step::BLANK; graph.nodes.len()];
        // With nothing frozen this is the constant plan, so that a batch is cut up and rounded alike.
        let settings = Settings { has_input_gradient: frozen.is_empty(), frozen, ..Settings::TRAINING };
        let totals = memory::plan(graph, settings, &mut steps);
        let frozen_nodes = graph.nodes.iter().zip(&steps).filter(|(node, step)| step.is_frozen && node.block_len > 0);
        let frozen = frozen_nodes.map(|(node, _)| node.block_start..node.block_start + node.block_len).collect();
        Self { owner, steps, totals, sizes: sizes(&totals, true), frozen }
    }

    #[inline]
    pub fn memory(&self) -> MemoryPlan<'_> {
        MemoryPlan { steps: &self.steps, totals: self.totals }
    }
}
