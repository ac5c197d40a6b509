//! Prediction: one sample, a batch, or a stream.

use super::{Model, Network, State, Workspace, numbers_mut, run};
use crate::layer::Context;
use crate::{Real, Tensor};
#[cfg(feature = "alloc")]
use {super::buffer::Buffer, crate::kernel::max, crate::threads};

/// The largest workspace that [`Model::predict`] puts on the stack if there is a heap.
const STACK_BYTES: usize = 32 << 10;

impl<N: Network, T: Real> Model<N, T> {
    /// The output for one input, on the caller's thread. Nothing is dropped out and no statistics change.
    ///
    /// The [`Workspace`] is on the stack if it is at most 32 KiB, or if there is no heap. A larger one is allocated
    /// on a thread's first call and kept.
    #[inline]
    pub fn predict(&self, x: &Tensor<N::Input, T>) -> Tensor<N::Output, T> {
        let mut y = Tensor::zeros();
        self.predict_into(x, &mut y);
        y
    }

    /// [`predict`](Self::predict) for an output that is too large for the stack.
    #[inline]
    pub fn predict_into(&self, x: &Tensor<N::Input, T>, y: &mut Tensor<N::Output, T>) {
        if const { size_of::<Workspace<N, T>>() <= STACK_BYTES || !cfg!(feature = "alloc") } {
            self.predict_on_stack(x, y);
        } else {
            self.predict_batch(core::slice::from_ref(x), core::slice::from_mut(y));
        }
    }

    /// Inlined, the workspaces of several networks would add up in the caller's frame, which a device cannot spare.
    #[cfg_attr(feature = "alloc", inline)]
    #[cfg_attr(not(feature = "alloc"), inline(never))]
    fn predict_on_stack(&self, x: &Tensor<N::Input, T>, y: &mut Tensor<N::Output, T>) {
        self.advance(&mut Workspace::new(), x, y);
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
    pub fn predict_with(&self, workspace: &mut Workspace<N, T>, x: &Tensor<N::Input, T>) -> Tensor<N::Output, T> {
        let mut y = Tensor::zeros();
        numbers_mut(&mut workspace.state).fill(T::ZERO);
        self.advance(workspace, x, &mut y);
        y
    }

    /// The output for the next time step of a stream. It never allocates or locks.
    #[inline]
    pub fn step(&self, state: &mut State<N, T>, x: &Tensor<N::Input, T>) -> Tensor<N::Output, T> {
        let mut y = Tensor::zeros();
        self.advance(&mut state.0, x, &mut y);
        y
    }

    /// [`step`](Self::step) for each of a block of time steps.
    ///
    /// # Panics
    /// If there are not as many outputs as inputs.
    pub fn steps(&self, state: &mut State<N, T>, inputs: &[Tensor<N::Input, T>], outputs: &mut [Tensor<N::Output, T>]) {
        assert_eq!(inputs.len(), outputs.len(), "there must be one output for each input");
        inputs.iter().zip(outputs).for_each(|(x, y)| self.advance(&mut state.0, x, y));
    }

    #[inline(always)]
    fn advance(&self, workspace: &mut Workspace<N, T>, x: &Tensor<N::Input, T>, y: &mut Tensor<N::Output, T>) {
        let (state, arena) = (numbers_mut(&mut workspace.state), numbers_mut(&mut workspace.arena));
        run::forward::<N, T>(self.block(), x.as_slice(), y.as_mut_slice(), state, arena, Context::predicting(1));
    }

    /// The outputs for any number of unrelated inputs. A large batch uses every core.
    ///
    /// Sums may be rounded differently than in [`predict`](Self::predict).
    ///
    /// # Panics
    /// If there are not as many outputs as inputs.
    pub fn predict_batch(&self, inputs: &[Tensor<N::Input, T>], outputs: &mut [Tensor<N::Output, T>]) {
        assert_eq!(inputs.len(), outputs.len(), "there must be one output for each input");
        #[cfg(not(feature = "alloc"))]
        inputs.iter().zip(outputs).for_each(|(x, y)| self.predict_on_stack(x, y));
        #[cfg(feature = "alloc")]
        {
            let Portions { chunk, job } = const { Portions::of::<N, T>(false) };
            threads::each(inputs.chunks(job).zip(outputs.chunks_mut(job)), |(inputs, outputs)| {
                inputs.chunks(chunk).zip(outputs.chunks_mut(chunk)).for_each(|(x, y)| self.predict_chunk(x, y));
            });
        }
    }

    #[cfg(feature = "alloc")]
    fn predict_chunk(&self, inputs: &[Tensor<N::Input, T>], outputs: &mut [Tensor<N::Output, T>]) {
        let (samples, state) = (inputs.len(), inputs.len() * run::state_len::<N>());
        let (x, y) = (bytemuck::cast_slice(inputs), bytemuck::cast_slice_mut(outputs));
        Buffer::lend(state + run::arena_len::<N, N::Input>(samples), |memory| {
            let (state, arena) = memory.split_at_mut(state);
            state.fill(T::ZERO);
            run::forward::<N, T>(self.block(), x, y, state, arena, Context::predicting(samples));
        });
    }
}

/// How a batch is cut up. It depends on the network alone, so results do not depend on the number of threads.
#[cfg(feature = "alloc")]
#[derive(Clone, Copy)]
pub(crate) struct Portions {
    /// How many samples go through the network together.
    pub chunk: usize,
    /// How many samples a thread takes at a time. It is a multiple of `chunk`.
    pub job: usize,
}

#[cfg(feature = "alloc")]
impl Portions {
    pub const fn of<N: Network, T>(training: bool) -> Self {
        /// What a chunk's activations should fit in.
        const CACHE_BYTES: usize = 256 << 10;
        /// The multiply-adds that repay waking a thread.
        const JOB: usize = 2 << 20;
        let memory = run::memory::<N, N::Input>();
        let live = if training { memory.tape + memory.training_scratch.per_sample } else { memory.scratch.per_sample };
        let numbers = live + <N::Input as crate::Shape>::LEN;
        let work = (N::DESCRIPTION.multiply_adds + 8 * numbers) * if training { 3 } else { 1 };
        // Each chunk reads every weight, and each job of training has a gradient to add up. Enough samples hide both.
        let repays_weights =
            ((N::DESCRIPTION.block + memory.scratch.shared) * if training { 192 } else { 96 }).div_ceil(work);
        let fits_cache = CACHE_BYTES / (max(numbers, 1) * size_of::<T>());
        let chunk = max(repays_weights.next_power_of_two(), 1 << max(fits_cache, 1).ilog2());
        Self { chunk, job: max(chunk, JOB.div_ceil(work).next_power_of_two()) }
    }
}
