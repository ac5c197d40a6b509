//! The memory that prediction works in, owned by the caller.

use super::{Network, numbers_mut, zeroed};
use crate::Real;
use bytemuck::Zeroable;

/// All the memory that [`Model::predict_with`](super::Model::predict_with) needs.
///
/// It holds nothing between calls, so one can serve any number of models of the same network.
#[derive(Zeroable)]
#[zeroable(bound = "")]
#[repr(C, align(64))]
pub struct Workspace<N: Network, T: Real = f32> {
    pub(super) state: N::Recall<T>,
    pub(super) arena: N::Arena<T>,
}
zeroed!(Workspace);

/// What a network remembers of a stream between calls of [`Model::step`](super::Model::step), and room to work in.
///
/// It belongs to the stream and not to the model: clone it to branch, and keep it when you swap the weights.
#[derive(Zeroable)]
#[zeroable(bound = "")]
pub struct State<N: Network, T: Real = f32>(pub(super) Workspace<N, T>);
zeroed!(State);

impl<N: Network, T: Real> State<N, T> {
    /// Forgets the stream so far.
    #[inline]
    pub fn reset(&mut self) {
        numbers_mut(&mut self.0.state).fill(T::ZERO);
    }
}

impl<N: Network, T: Real> Clone for State<N, T> {
    fn clone(&self) -> Self {
        let mut copy = Self::new();
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, source: &Self) {
        numbers_mut::<_, T>(&mut self.0.state).copy_from_slice(super::numbers(&source.0.state));
    }
}
