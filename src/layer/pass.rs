//! What a layer is handed for its forward and backward pass.

#[cfg(feature = "alloc")]
use super::spread::Spread;
use super::{Layer, Parameter, aligned};
use crate::{Real, Shape};
use core::ops::Range;
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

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
    /// The parts of the model that do not learn, and where the current layer's part starts.
    pub(crate) frozen: &'a [Range<usize>],
    pub(crate) start: usize,
    /// Whether the network's last function is left out, because the loss includes it.
    pub(crate) stops_at_logits: bool,
    /// Whether a large layer shares its batch among threads. There must then be scratch for that.
    #[cfg_attr(not(feature = "alloc"), expect(dead_code))]
    pub(crate) spreads: bool,
    /// Whether dense layers may keep their gradient as [factors](crate::kernel::factors).
    pub(crate) keeps_factors: bool,
}

impl<'a> Context<'a> {
    /// Prediction for unrelated samples.
    #[inline(always)]
    pub(crate) const fn predicting(samples: usize) -> Self {
        let (recording, training, stops_at_logits) = (false, false, false);
        Self {
            samples,
            recording,
            training,
            sequences: samples,
            steps: &[],
            seed: 0,
            frozen: &[],
            start: 0,
            spreads: false,
            keeps_factors: false,
            stops_at_logits,
        }
    }

    /// Training on unrelated samples.
    #[inline(always)]
    pub(crate) const fn training(samples: usize, seed: u64) -> Self {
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

    /// The context of the layer at `position` in a block, whose part of the model starts `offset` numbers in.
    #[inline(always)]
    pub(crate) fn inner(self, position: usize, offset: usize) -> Self {
        Self { seed: mix(self.seed, position as u64), start: self.start + offset, ..self }
    }

    /// Whether the next `len` numbers of the model are all frozen.
    #[inline(always)]
    pub(crate) fn is_frozen(&self, len: usize) -> bool {
        self.frozen.iter().any(|range| range.start <= self.start && self.start + len <= range.end)
    }
}

/// A seed for the part numbered `part` of whatever `seed` seeds.
#[inline(always)]
pub(crate) const fn mix(seed: u64, part: u64) -> u64 {
    (seed.rotate_left(29) ^ part.wrapping_add(1)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A layer's tensors, as it declared them in [`Layer::PARAMETERS`].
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
    pub(crate) gradient: &'a mut [T],
    pub(crate) table: &'static [Parameter],
    pub(crate) is_frozen: bool,
}

impl<'a, T> Trainable<'a, T> {
    #[inline(always)]
    pub(crate) fn new(values: &'a [T], gradient: &'a mut [T]) -> Self {
        Self { values, gradient, table: &[], is_frozen: false }
    }

    /// The first `N` tensors.
    #[inline(always)]
    pub fn tensors<const N: usize>(&self) -> [&'a [T]; N] {
        Parameters { block: self.values, table: self.table }.tensors()
    }

    /// The gradients of the first `N` tensors, to add to. A frozen layer has none.
    #[inline(always)]
    pub fn gradients<const N: usize>(self) -> Option<[&'a mut [T]; N]> {
        let (mut gradients, mut rest) = ([(); N].map(|()| <&mut [T]>::default()), self.gradient);
        for (gradient, parameter) in gradients.iter_mut().zip(&self.table[..N]) {
            *gradient = carve(&mut rest, 1, parameter.len());
        }
        (!self.is_frozen).then_some(gradients)
    }

    /// The parts before and after `offset`.
    #[inline(always)]
    pub(crate) fn split_at(self, offset: usize) -> (Self, Self) {
        let (values, (before, after)) = (self.values.split_at(offset), self.gradient.split_at_mut(offset));
        (Self::new(values.0, before), Self::new(values.1, after))
    }
}

/// Takes `samples * len` numbers off the front of `memory`, and leaves the rest aligned.
#[inline(always)]
pub(crate) fn carve<'a, T>(memory: &mut &'a mut [T], samples: usize, len: usize) -> &'a mut [T] {
    let (front, rest) = core::mem::take(memory).split_at_mut(samples * aligned(len));
    *memory = rest;
    &mut front[..samples * len]
}

/// The arguments of [`Layer::forward`].
#[non_exhaustive]
pub struct Forward<'a, T> {
    /// The layer's tensors.
    pub parameters: Parameters<'a, T>,
    /// The batch of inputs.
    pub x: &'a [T],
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

/// The arguments of [`Layer::backward`].
#[non_exhaustive]
pub struct Backward<'a, T> {
    /// The layer's tensors and their gradients.
    pub parameters: Trainable<'a, T>,
    /// The inputs of the forward pass.
    pub x: &'a [T],
    /// Its outputs.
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

/// Whether `L` is the function that a pass to the logits leaves out.
const fn is_ending<L: Layer<In>, In: Shape>() -> bool {
    L::TRAITS.ending.is_function() && L::CHILDREN.is_empty()
}

/// Whether `L` is so little work that a call would show. Other layers are compiled once, however they are reached.
const fn is_inlined<L: Layer<In>, In: Shape>() -> bool {
    !cfg!(debug_assertions) && (!L::CHILDREN.is_empty() || L::MULTIPLY_ADDS <= 8192 && In::LEN <= 64)
}

/// Calls a layer's pass in a function of its own, or in several threads.
macro_rules! outlined {
    ($name:ident: $pass:ident) => {
        #[inline(never)]
        #[cfg_attr(not(feature = "alloc"), expect(clippy::extra_unused_type_parameters))]
        fn $name<L: Layer<In>, In: Shape, T: Real>(pass: $pass<T>, run: fn($pass<T>)) {
            #[cfg(feature = "alloc")]
            if const { Spread::of::<L, In>().work > 0 } && const { Spread::of::<L, In>() }.pays(&pass.context) {
                return const { Spread::of::<L, In>() }.$name(pass, run);
            }
            run(pass);
        }
    };
}
outlined!(forward: Forward);
outlined!(backward: Backward);

/// A frozen layer acts as it does in prediction.
#[inline(always)]
fn enter<L: Layer<In>, In: Shape>(mut context: Context<'_>) -> (Context<'_>, bool) {
    let is_frozen = const { L::DESCRIPTION.block > 0 } && context.is_frozen(const { L::DESCRIPTION.block });
    context.training &= !is_frozen;
    (context, is_frozen)
}

impl<T: Real> Forward<'_, T> {
    /// Runs the pass of one layer.
    #[inline(always)]
    pub(crate) fn run<L: Layer<In>, In: Shape>(mut self) {
        if const { is_ending::<L, In>() } && self.context.stops_at_logits {
            return self.y.copy_from_slice(self.x);
        }
        (self.context, self.parameters.table) = (enter::<L, In>(self.context).0, L::PARAMETERS);
        if const { is_inlined::<L, In>() } { L::forward(self) } else { forward::<L, In, T>(self, L::forward) }
    }
}

impl<T: Real> Backward<'_, T> {
    /// Runs the pass of one layer, if anything needs it.
    #[inline(always)]
    pub(crate) fn run<L: Layer<In>, In: Shape>(self) {
        self.run_as::<L, In>(L::backward);
    }

    /// [`run`](Self::run) with another of the layer's backward passes.
    #[inline(always)]
    pub(crate) fn run_as<L: Layer<In>, In: Shape>(mut self, run: fn(Backward<T>)) {
        ((self.context, self.parameters.is_frozen), self.parameters.table) =
            (enter::<L, In>(self.context), L::PARAMETERS);
        if const { is_ending::<L, In>() } && self.context.stops_at_logits {
            self.dx.into_iter().for_each(|dx| dx.copy_from_slice(self.dy));
        } else if self.dx.is_some() || const { L::DESCRIPTION.block > 0 } && !self.parameters.is_frozen {
            if const { is_inlined::<L, In>() } { run(self) } else { backward::<L, In, T>(self, run) }
        }
    }
}
