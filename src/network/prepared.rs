//! A model that only predicts, with its weights laid out for that.

use super::predict::Predicts;
use super::run::PlanOf;
use super::{Graph, Model, State, Workspace, numbers, numbers_mut};
use crate::plan::{Plan, graph::Node, prepare::prepare};
use crate::{Real, Tensors};
#[cfg(feature = "alloc")]
use alloc::boxed::Box;
use bytemuck::{Zeroable, must_cast};

/// A model that only predicts, and does so faster. [`Model::prepare`] makes one.
///
/// Norms are folded into the weights before them, and weights are transformed and packed for their kernels. Outputs
/// differ from the model's by rounding. It predicts and streams as a [`Model`] does, with the same [`Workspace`] and
/// [`State`], and [`include_prepared!`](crate::include_prepared) puts one in flash.
///
/// It is a copy, so it does not follow the model's further training. To keep it, save the model. With SIMD it is
/// larger than the model: the weights of a 3x3 convolution take up to four times their size.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! {
///     struct Net: Shape3<3, 8, 8> -> Shape1<2> { Conv<3, 16, 3, 3>, BatchNorm<16>, Relu, Flatten, Dense<576, 2> }
/// }
/// let (model, x) = (Net::init(1), Tensor3::filled(0.5));
/// let fast = model.prepare();
/// assert!((fast.predict(&x)[0] - model.predict(&x)[0]).abs() < 1e-5);
/// ```
#[derive(Zeroable)]
#[zeroable(bound = "")]
#[repr(C, align(64))]
pub struct Prepared<N: Graph, T: Real = f32>(N::PreparedBlock<T>);

impl<N: Graph, T: Real> Model<N, T> {
    /// A copy that only predicts, and does so faster. It is built in place on the heap, at any size.
    #[cfg(feature = "alloc")]
    pub fn prepare(&self) -> Box<Prepared<N, T>> {
        let mut prepared = bytemuck::zeroed_box::<Prepared<N, T>>();
        prepared.fill(self);
        prepared
    }
}

impl<N: Graph, T: Real> Prepared<N, T> {
    /// [`Model::prepare`] by value, with no heap.
    pub fn new(model: &Model<N, T>) -> Self {
        let mut prepared = Self::zeroed();
        prepared.fill(model);
        prepared
    }

    /// The body of [`include_prepared!`](crate::include_prepared). The lengths are those of the two blocks.
    #[doc(hidden)]
    pub const fn constant<const FROM: usize, const TO: usize>(model: Model<N, T>) -> Self {
        let (from, mut to): ([T; FROM], _) = (must_cast(model.0), [T::ZERO; TO]);
        prepare(Self::NODES, &from, &mut to);
        Self(must_cast(to))
    }

    /// Prepares this anew from a model, such as one that has learned since. It never allocates.
    pub fn update(&mut self, model: &Model<N, T>) {
        bytemuck::write_zeroes(self);
        self.fill(model);
    }

    const NODES: [&[Node]; 2] = [PlanOf::<N>::GRAPH.nodes, <Self as Predicts<N, T>>::Plan::GRAPH.nodes];

    fn fill(&mut self, model: &Model<N, T>) {
        prepare(Self::NODES, model.block(), numbers_mut(&mut self.0));
    }

    /// As [`Model::predict`].
    #[inline]
    pub fn predict(&self, x: &Tensors<N::Inputs, T>) -> Tensors<N::Outputs, T> {
        Predicts::predict(self, x)
    }

    /// As [`Model::predict_into`].
    #[inline]
    pub fn predict_into(&self, x: &Tensors<N::Inputs, T>, y: &mut Tensors<N::Outputs, T>) {
        Predicts::predict_into(self, x, y);
    }

    /// As [`Model::predict_with`]. It never allocates or locks.
    #[inline]
    pub fn predict_with(&self, workspace: &mut Workspace<N, T>, x: &Tensors<N::Inputs, T>) -> Tensors<N::Outputs, T> {
        Predicts::predict_with(self, workspace, x)
    }

    /// As [`Model::predict_batch`].
    ///
    /// # Panics
    /// If there are not as many outputs as inputs.
    pub fn predict_batch(&self, inputs: &[Tensors<N::Inputs, T>], outputs: &mut [Tensors<N::Outputs, T>]) {
        Predicts::predict_batch(self, inputs, outputs);
    }

    /// As [`Model::step`]. It never allocates or locks, and can take turns with the model on one [`State`].
    #[inline]
    pub fn step(&self, state: &mut State<N, T>, x: &Tensors<N::Inputs, T>) -> Tensors<N::Outputs, T> {
        Predicts::step(self, state, x)
    }

    /// As [`Model::steps`]. It never allocates or locks.
    ///
    /// # Panics
    /// If there are not as many outputs as inputs.
    pub fn steps(
        &self,
        state: &mut State<N, T>,
        inputs: &[Tensors<N::Inputs, T>],
        outputs: &mut [Tensors<N::Outputs, T>],
    ) {
        Predicts::steps(self, state, inputs, outputs);
    }
}

impl<N: Graph, T: Real> Predicts<N, T> for Prepared<N, T> {
    type Plan = <PlanOf<N> as Plan>::Prepared;

    #[inline(always)]
    fn numbers(&self) -> &[T] {
        numbers(&self.0)
    }
}

#[cfg(feature = "alloc")]
impl<N: Graph, T: Real> Clone for Box<Prepared<N, T>> {
    fn clone(&self) -> Self {
        let mut copy = bytemuck::zeroed_box::<Prepared<N, T>>();
        numbers_mut(&mut copy.0).copy_from_slice(self.numbers());
        copy
    }
}

impl<N: Graph, T: Real> core::fmt::Debug for Prepared<N, T> {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        write!(f, "Prepared<{}> of {} bytes", N::NAME, size_of::<Self>())
    }
}
