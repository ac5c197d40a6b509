//! Prediction: one sample, a batch, or a stream.

use super::run::{self, PlanOf};
#[cfg(feature = "std")]
use super::stream::Blocks;
use super::{Graph, Model, State, Workspace, numbers_mut};
use crate::layer::Context;
use crate::plan::Plan;
use crate::{Real, Shapes, Tensors};
use bytemuck::zeroed;
#[cfg(feature = "alloc")]
use {
    super::batches::{copied_len, with_slices},
    super::{buffer::Buffer, workers::MicroBatches},
    crate::{layer::split_off, threads},
};

/// The largest workspace that [`Model::predict`] puts on the stack if there is a heap.
const STACK_BYTES: usize = 32 << 10;

impl<N: Graph, T: Real> Model<N, T> {
    /// The output for one input, or a tuple for several, on the caller's thread. Nothing is dropped out and no statistics change.
    ///
    /// The [`Workspace`] is on the stack if it is at most 32 KiB, or if there is no heap. A larger one is allocated
    /// on a thread's first call and kept.
    #[inline]
    pub fn predict(&self, x: &Tensors<N::Inputs, T>) -> Tensors<N::Outputs, T> {
        Predicts::predict(self, x)
    }

    /// [`predict`](Self::predict) for an output that is too large for the stack.
    #[inline]
    pub fn predict_into(&self, x: &Tensors<N::Inputs, T>, y: &mut Tensors<N::Outputs, T>) {
        Predicts::predict_into(self, x, y);
    }

    /// [`predict`](Self::predict) in the caller's memory. It never allocates or locks.
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Net: Shape1<2> -> Shape1<1> { Dense<2, 8>, Tanh, Dense<8, 1> } }
    /// let (model, mut workspace, x) = (Model::<Net>::new(1), Workspace::new(), Tensor1::from([0.0, 1.0]));
    /// assert_eq!(model.predict_with(&mut workspace, &x), model.predict(&x));
    /// ```
    #[inline]
    pub fn predict_with(&self, workspace: &mut Workspace<N, T>, x: &Tensors<N::Inputs, T>) -> Tensors<N::Outputs, T> {
        Predicts::predict_with(self, workspace, x)
    }

    /// The output for the next time step of a stream. It never allocates or locks.
    #[inline]
    pub fn step(&self, state: &mut State<N, T>, x: &Tensors<N::Inputs, T>) -> Tensors<N::Outputs, T> {
        Predicts::step(self, state, x)
    }

    /// [`step`](Self::step) for each of a block of time steps. It never allocates or locks.
    ///
    /// With `std` and SIMD, each layer takes up to 64 steps at once, which needs up to 96 KiB of the stack. That is faster, and
    /// sums may be rounded differently than in `step`. The two can take turns on one [`State`].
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

    /// The outputs for any number of unrelated inputs. A large batch uses every core.
    ///
    /// Sums may be rounded differently than in [`predict`](Self::predict).
    ///
    /// # Panics
    /// If there are not as many outputs as inputs.
    pub fn predict_batch(&self, inputs: &[Tensors<N::Inputs, T>], outputs: &mut [Tensors<N::Outputs, T>]) {
        Predicts::predict_batch(self, inputs, outputs);
    }
}

impl<N: Graph, T: Real> Predicts<N, T> for Model<N, T> {
    type Plan = <PlanOf<N> as Plan>::Fused;

    #[inline(always)]
    fn numbers(&self) -> &[T] {
        self.block()
    }
}

/// What a model and a prepared one do alike.
pub(super) trait Predicts<N: Graph, T: Real>: Sync {
    type Plan: Plan;

    /// The block that the plan's nodes refer to.
    fn numbers(&self) -> &[T];

    #[inline(always)]
    fn predict(&self, x: &Tensors<N::Inputs, T>) -> Tensors<N::Outputs, T> {
        let mut y = zeroed();
        self.predict_into(x, &mut y);
        y
    }

    #[inline(always)]
    fn predict_into(&self, x: &Tensors<N::Inputs, T>, y: &mut Tensors<N::Outputs, T>) {
        if const { size_of::<Workspace<N, T>>() <= STACK_BYTES || !cfg!(feature = "alloc") } {
            self.predict_on_stack(x, y);
        } else {
            self.predict_batch(core::slice::from_ref(x), core::slice::from_mut(y));
        }
    }

    /// Inlined, the workspaces of several networks would add up in the caller's frame, which a device cannot spare.
    #[cfg_attr(feature = "alloc", inline)]
    #[cfg_attr(not(feature = "alloc"), inline(never))]
    fn predict_on_stack(&self, x: &Tensors<N::Inputs, T>, y: &mut Tensors<N::Outputs, T>) {
        self.advance(&mut Workspace::new(), x, y);
    }

    #[inline(always)]
    fn predict_with(&self, workspace: &mut Workspace<N, T>, x: &Tensors<N::Inputs, T>) -> Tensors<N::Outputs, T> {
        let mut y = zeroed();
        numbers_mut(&mut workspace.state).fill(T::ZERO);
        self.advance(workspace, x, &mut y);
        y
    }

    #[inline(always)]
    fn step(&self, state: &mut State<N, T>, x: &Tensors<N::Inputs, T>) -> Tensors<N::Outputs, T> {
        let mut y = zeroed();
        self.advance(&mut state.0, x, &mut y);
        y
    }

    #[inline(always)]
    fn steps(&self, state: &mut State<N, T>, inputs: &[Tensors<N::Inputs, T>], outputs: &mut [Tensors<N::Outputs, T>]) {
        assert_eq!(inputs.len(), outputs.len(), "there must be one output for each input");
        #[cfg(feature = "std")]
        let (inputs, outputs) = if Blocks::<N, Self::Plan, T>::suit(inputs.len()) {
            let taken = Blocks::<N, Self::Plan, T>::advance(self.numbers(), state, inputs, outputs);
            (&inputs[taken..], &mut outputs[taken..])
        } else {
            (inputs, outputs)
        };
        inputs.iter().zip(outputs).for_each(|(x, y)| self.advance(&mut state.0, x, y));
    }

    #[inline(always)]
    fn advance(&self, workspace: &mut Workspace<N, T>, x: &Tensors<N::Inputs, T>, y: &mut Tensors<N::Outputs, T>) {
        let state = &mut numbers_mut(&mut workspace.state)[..const { run::state_len::<N>() }];
        let mut converted = zeroed();
        let (x, mut y) = (N::Inputs::numbers(x, &mut converted), N::Outputs::slices_mut(y));
        run::predict::<Self::Plan, N::Outputs, T>(
            self.numbers(),
            x.as_ref(),
            y.as_mut(),
            state,
            numbers_mut(&mut workspace.arena),
            Context::predicting(1),
        );
    }

    fn predict_batch(&self, inputs: &[Tensors<N::Inputs, T>], outputs: &mut [Tensors<N::Outputs, T>]) {
        assert_eq!(inputs.len(), outputs.len(), "there must be one output for each input");
        #[cfg(not(feature = "alloc"))]
        inputs.iter().zip(outputs).for_each(|(x, y)| self.predict_on_stack(x, y));
        #[cfg(feature = "alloc")]
        {
            let MicroBatches { size, job } = const { MicroBatches::of::<N, T>(&Self::Plan::PREDICTION.totals, false) };
            threads::each(inputs.chunks(job).zip(outputs.chunks_mut(job)), |(inputs, outputs)| {
                inputs.chunks(size).zip(outputs.chunks_mut(size)).for_each(|(x, y)| self.predict_micro_batch(x, y));
            });
        }
    }

    #[cfg(feature = "alloc")]
    fn predict_micro_batch(&self, inputs: &[Tensors<N::Inputs, T>], outputs: &mut [Tensors<N::Outputs, T>]) {
        let (samples, state_len) = (inputs.len(), const { run::state_len::<N>() });
        let len =
            samples * (const { copied_len::<N>() } + state_len) + Self::Plan::PREDICTION.totals.arena_len(samples);
        Buffer::lend(len, |mut memory| {
            let state = split_off(&mut memory, samples, state_len);
            bytemuck::fill_zeroes(state);
            with_slices::<N, T>(inputs, outputs, memory, |x, y, arena| {
                run::predict::<Self::Plan, N::Outputs, T>(
                    self.numbers(),
                    x,
                    y,
                    state,
                    arena,
                    Context::predicting(samples),
                );
            });
        });
    }
}
