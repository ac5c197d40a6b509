//! The memory that prediction works in, owned by the caller.

use super::{Graph, numbers_mut, zeroed};
use crate::Real;
use crate::kernel::max;
use crate::layer::Layer;
use crate::plan::Plan;
use bytemuck::Zeroable;

/// All the memory that [`Model::predict_with`](super::Model::predict_with) needs.
///
/// It holds nothing between calls, so one can serve any number of models of the same network, prepared or not.
#[derive(Zeroable)]
#[zeroable(bound = "")]
#[repr(C, align(64))]
pub struct Workspace<N: Graph, T: Real = f32> {
    pub(super) state: N::State<T>,
    pub(super) arena: N::PredictionArena<T>,
}
zeroed!(Workspace);

/// What a network remembers of a stream between calls of [`Model::step`](super::Model::step), and room to work in.
///
/// It belongs to the stream and not to the model: clone it to branch, and keep it when you swap the weights.
#[derive(Zeroable)]
#[zeroable(bound = "")]
pub struct State<N: Graph, T: Real = f32>(pub(super) Workspace<N, T>);
zeroed!(State);

impl<N: Graph, T: Real> State<N, T> {
    /// Forgets the stream so far.
    #[inline]
    pub fn reset(&mut self) {
        numbers_mut(&mut self.0.state).fill(T::ZERO);
    }
}

impl<N: Graph, T: Real> Clone for State<N, T> {
    fn clone(&self) -> Self {
        let mut copy = Self::new();
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, source: &Self) {
        numbers_mut::<_, T>(&mut self.0.state).copy_from_slice(super::numbers(&source.0.state));
    }
}

/// The lengths of a network's storage, in numbers.
#[doc(hidden)]
pub struct Sizes {
    pub block: usize,
    pub prepared_block: usize,
    pub prediction_arena: usize,
    pub training_arena: usize,
    pub state: usize,
}

impl Sizes {
    pub const fn of<P: Plan>() -> Self {
        Self {
            block: P::Network::DESCRIPTION.block,
            prepared_block: P::Prepared::BLOCK_LEN,
            prediction_arena: max(
                P::Fused::PREDICTION.totals.arena_len(1),
                P::Prepared::PREDICTION.totals.arena_len(1),
            ),
            training_arena: P::TRAINING.totals.arena_len(1),
            state: P::GRAPH.state_len(),
        }
    }
}
