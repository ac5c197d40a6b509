//! What a layer is handed for its forward and backward pass.

use super::{Parameter, aligned};
use core::ops::Range;
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

/// Whether layers have code for many steps of one sequence. A device has neither the flash nor the stack to spare.
pub(crate) const TAKES_BLOCKS: bool = cfg!(feature = "std") && crate::kernel::HAS_SIMD;

/// The circumstances of a pass.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// How many samples the batch has. Each time step of each sequence counts as one.
    pub samples: usize,
    /// Whether a backward pass follows, so that the tape exists and must be filled.
    pub recording: bool,
    /// Whether to act as in training: drop out, and normalise by the batch.
    pub training: bool,
    /// How many sequences have a state. Outside sequences each sample is one, with a single step.
    pub sequences: usize,
    /// See [`Context::steps`]. Empty means one step.
    pub(crate) steps: &'a [usize],
    pub(crate) seed: u64,
    /// Whether dense layers may keep their gradient as [factors](crate::kernel::dense::factors).
    pub(crate) keeps_factors: bool,
    /// Whether a large layer shares its batch among threads. There must then be scratch for that.
    pub(crate) is_parallel: bool,
    /// Which of a join's inputs `x` is.
    pub(crate) operand: usize,
    /// Whether the layer also applies the ReLU that follows it.
    pub(crate) applies_relu: bool,
    /// How many numbers of each sample a sparse gradient has.
    pub(crate) sparse_len: usize,
}

impl<'a> Context<'a> {
    /// Prediction for unrelated samples.
    #[doc(hidden)]
    #[inline(always)]
    pub const fn predicting(samples: usize) -> Self {
        Self {
            samples,
            recording: false,
            training: false,
            sequences: samples,
            steps: &[],
            seed: 0,
            keeps_factors: false,
            is_parallel: false,
            operand: 0,
            applies_relu: false,
            sparse_len: 0,
        }
    }

    /// Prediction for a block of one stream. Each of the `steps` is 1.
    #[cfg(feature = "std")]
    #[inline(always)]
    pub(crate) const fn streaming(steps: &'a [usize]) -> Self {
        Self { sequences: 1, steps, ..Self::predicting(steps.len()) }
    }

    /// Training on unrelated samples.
    #[doc(hidden)]
    #[inline(always)]
    pub const fn training(samples: usize, seed: u64) -> Self {
        Self { recording: true, training: true, seed, ..Self::predicting(samples) }
    }

    /// The samples of each time step, in order.
    ///
    /// Sequences are sorted longest first, so a step of `n` samples holds the first `n` sequences.
    #[inline(always)]
    pub fn steps(&self) -> impl Iterator<Item = Range<usize>> + use<'a> {
        let (steps, samples, mut end) = (self.steps, self.samples, 0);
        (0..steps.len().max(1)).map(move |step| {
            let start = end;
            end += steps.get(step).copied().unwrap_or(samples);
            start..end
        })
    }

    /// [`Context::steps`], last first.
    pub fn steps_reversed(&self) -> impl Iterator<Item = Range<usize>> + use<'a> {
        let (steps, samples, mut start) = (self.steps, self.samples, self.samples);
        (0..steps.len().max(1)).rev().map(move |step| {
            let end = start;
            start -= steps.get(step).copied().unwrap_or(samples);
            start..end
        })
    }

    /// Random numbers that differ by layer and by batch, and repeat in the backward pass.
    pub fn generator(&self) -> impl rand::Rng + use<> {
        Xoshiro256PlusPlus::seed_from_u64(self.seed)
    }
}

/// A seed for the part numbered `part` of whatever `seed` seeds.
#[inline(always)]
pub(crate) const fn mix(seed: u64, part: u64) -> u64 {
    (seed.rotate_left(29) ^ part.wrapping_add(1)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A layer's tensors, as it declared them in [`Layer::PARAMETERS`](super::Layer::PARAMETERS).
#[derive(Clone, Copy)]
pub struct Parameters<'a, T> {
    pub(crate) block: &'a [T],
    pub(crate) table: &'static [Parameter],
}

impl<'a, T> Parameters<'a, T> {
    /// The first `N` tensors.
    #[inline(always)]
    pub fn tensors<const N: usize>(&self) -> [&'a [T]; N] {
        let (mut tensors, mut start) = ([&[][..]; N], 0);
        for (tensor, parameter) in tensors.iter_mut().zip(&self.table[..N]) {
            *tensor = &self.block[start..][..parameter.len()];
            start += aligned(parameter.len());
        }
        tensors
    }
}

/// A layer's tensors and their gradients.
pub struct Trainable<'a, T> {
    pub(crate) values: &'a [T],
    pub(crate) gradient: Option<&'a mut [T]>,
    pub(crate) table: &'static [Parameter],
}

impl<'a, T> Trainable<'a, T> {
    /// The first `N` tensors.
    #[inline(always)]
    pub fn tensors<const N: usize>(&self) -> [&'a [T]; N] {
        Parameters { block: self.values, table: self.table }.tensors()
    }

    /// The gradients of the first `N` tensors, to add to. A frozen layer has none.
    #[inline(always)]
    pub fn gradients<const N: usize>(self) -> Option<[&'a mut [T]; N]> {
        let (mut gradients, mut rest) = ([(); N].map(|()| <&mut [T]>::default()), self.gradient?);
        for (gradient, parameter) in gradients.iter_mut().zip(&self.table[..N]) {
            *gradient = split_off(&mut rest, 1, parameter.len());
        }
        Some(gradients)
    }
}

/// Takes `samples * len` numbers off the front of `memory`, and leaves the rest aligned.
#[inline(always)]
pub(crate) fn split_off<'a, T>(memory: &mut &'a mut [T], samples: usize, len: usize) -> &'a mut [T] {
    let (front, rest) = core::mem::take(memory).split_at_mut(samples * aligned(len));
    *memory = rest;
    &mut front[..samples * len]
}

/// The arguments of [`Layer::forward`](super::Layer::forward).
#[non_exhaustive]
pub struct Forward<'a, T> {
    /// The layer's tensors.
    pub parameters: Parameters<'a, T>,
    /// The batch of inputs.
    pub x: &'a [T],
    /// With the second input of a join: the first, unless it lies in `y`.
    pub(crate) other: &'a [T],
    /// The batch of outputs, to overwrite.
    pub y: &'a mut [T],
    /// [`Memory::tape`](super::Memory::tape) numbers a sample when recording, else empty.
    pub tape: &'a mut [T],
    /// [`Memory::state`](super::Memory::state) numbers a sequence.
    pub state: &'a mut [T],
    /// At least the scratch that the layer asked for.
    pub scratch: &'a mut [T],
    /// The circumstances.
    pub context: Context<'a>,
}

impl<'a, T> Forward<'a, T> {
    /// The inputs, unless the layer works in place and they lie in `y`.
    #[inline(always)]
    pub(crate) fn input(&self) -> Option<&'a [T]> {
        (!self.x.is_empty()).then_some(self.x)
    }

    /// The inputs of a fused layer. The second is empty unless it adds a skip.
    #[doc(hidden)]
    #[inline(always)]
    pub fn input_and_skip(&self) -> (&'a [T], &'a [T]) {
        if self.context.operand == 0 { (self.x, &[]) } else { (self.other, self.x) }
    }
}

/// The arguments of [`Layer::backward`](super::Layer::backward).
#[non_exhaustive]
pub struct Backward<'a, T> {
    /// The layer's tensors and their gradients.
    pub parameters: Trainable<'a, T>,
    /// The inputs of the forward pass, if the layer [reads](super::Layer::READS) them.
    pub x: &'a [T],
    /// The other input of a join of two.
    pub(crate) other: &'a [T],
    /// Its outputs, if the layer reads them.
    pub y: &'a [T],
    /// The gradient of the loss with respect to `y`.
    pub dy: &'a [T],
    /// The gradient with respect to `x`, to overwrite, unless nothing needs it.
    pub dx: Option<&'a mut [T]>,
    /// The tape, as the forward pass left it.
    pub tape: &'a mut [T],
    /// At least the scratch that the layer asked for.
    pub scratch: &'a mut [T],
    /// The circumstances of the forward pass.
    pub context: Context<'a>,
}
