//! Optimisers, and the types that spell their variants.

pub use super::custom::{Custom, TensorStep, Update};
use super::gradient::{Gradient, Whole, has_factors, sum_squares};
pub use super::rms_prop::{MeanSquare, RmsProp};
use super::rules::require;
pub use super::rules::{Descent, Rule};
pub use crate::kernel::training::optimizer::{Moments, Velocity};
use crate::kernel::training::optimizer::{Slices, Step, largest_gradient, largest_rate};
use crate::kernel::{Fixed, Varying};
use crate::layer::Role;
#[cfg(feature = "alloc")]
use crate::network::buffer::Buffer;
use crate::network::{numbers_mut, tokens::takes_tokens};
use crate::{Error, Gradients, Graph, Model, Real};
use core::ops::Range;

/// Changes a model by its gradients. It is made as [`Sgd`], [`Adam`], [`AdamW`] or [`RmsProp`], with PyTorch's
/// formulas, or as [`custom`](Self::custom) with your own.
///
/// What it remembers of each parameter is on the heap, unless it is made [`inline`](Self::inline). It starts afresh
/// if it is given a model of another network.
///
/// ```
/// use shapewise::prelude::*;
///
/// let nesterov = Sgd::new(0.1).nesterov(0.9).l2(1e-4).clip_norm(1.0);
/// let decaying = AdamW::new(1e-3).weight_decay(0.05).cosine_decay(10_000);
/// let warming = Adam::new(1e-3).schedule(|step| 1e-3 * (step as f64 / 100.0).min(1.0));
/// assert_eq!(warming.rate(), 0.0);
/// ```
#[derive(Clone, Debug)]
pub struct Optimizer<R, Rate = f64, Store = Heap> {
    pub(super) rule: R,
    rate: Rate,
    pub(super) store: Store,
    settings: Settings,
    pub(super) counts: Counts,
}

#[derive(Clone, Copy, Debug)]
struct Settings {
    l1: f64,
    l2: f64,
    largest_norm: f64,
}

/// Stochastic gradient descent, PyTorch's `optim.SGD`.
pub type Sgd = Optimizer<Descent>;
/// Adam, PyTorch's `optim.Adam`, with betas of 0.9 and 0.999 and an epsilon of 1e-8.
pub type Adam = Optimizer<Moments<false>>;
/// Adam with weights that shrink apart from their gradient, PyTorch's `optim.AdamW`. The decay starts as 0.01.
pub type AdamW = Optimizer<Moments<true>>;

impl<R> Optimizer<R> {
    pub(super) const fn with(rule: R, rate: f64) -> Self {
        Self {
            rule,
            rate,
            store: Heap::EMPTY,
            settings: Settings { l1: 0.0, l2: 0.0, largest_norm: f64::INFINITY },
            counts: Counts::ZERO,
        }
    }
}

impl<R, Rate> Optimizer<R, Rate> {
    pub(super) fn with_rule<New>(self, rule: New) -> Optimizer<New, Rate> {
        let Self { rate, store, settings, counts, .. } = self;
        Optimizer { rule, rate, store, settings, counts }
    }
}

impl Sgd {
    /// Moves each parameter by `rate` times its gradient.
    pub const fn new(rate: f64) -> Self {
        Self::with(Descent, rate)
    }
}

impl<Rate> Optimizer<Descent, Rate> {
    /// Moves by a velocity, which keeps this share of itself each step and gains the gradient.
    pub fn momentum(self, momentum: f64) -> Optimizer<Velocity, Rate> {
        self.with_rule(Velocity { momentum, is_nesterov: false })
    }

    /// [`momentum`](Self::momentum) that looks one step ahead.
    pub fn nesterov(self, momentum: f64) -> Optimizer<Velocity, Rate> {
        let mut optimizer = self.momentum(momentum);
        optimizer.rule.is_nesterov = true;
        optimizer
    }
}

impl<const DECOUPLED: bool> Optimizer<Moments<DECOUPLED>> {
    /// Moves each parameter by up to about `rate` a step.
    pub const fn new(rate: f64) -> Self {
        Self::with(Moments { betas: [0.9, 0.999], epsilon: 1e-8, decay: if DECOUPLED { 0.01 } else { 0.0 } }, rate)
    }
}

impl<const DECOUPLED: bool, Rate, Store> Optimizer<Moments<DECOUPLED>, Rate, Store> {
    /// Sets how much the averages of the gradient and of its square keep of themselves each step.
    pub const fn betas(mut self, first: f64, second: f64) -> Self {
        self.rule.betas = [first, second];
        self
    }

    /// Sets what is added to the divisor.
    pub const fn epsilon(mut self, epsilon: f64) -> Self {
        self.rule.epsilon = epsilon;
        self
    }
}

impl<Rate, Store> Optimizer<Moments<true>, Rate, Store> {
    /// Shrinks each parameter by `rate * decay` of itself a step.
    pub const fn weight_decay(mut self, decay: f64) -> Self {
        self.rule.decay = decay;
        self
    }
}

impl<R, Store> Optimizer<R, f64, Store> {
    /// Changes the rate.
    pub const fn set_rate(&mut self, rate: f64) {
        self.rate = rate;
    }

    /// Takes the rate from a function of the step, which counts from 0. It returns the rate itself, not a factor.
    pub fn schedule<F: Fn(u64) -> f64>(self, rate: F) -> Optimizer<R, F, Store> {
        Optimizer { rule: self.rule, rate, store: self.store, settings: self.settings, counts: self.counts }
    }

    /// Lowers the rate to zero along half a cosine, over so many steps, after which it stays at zero. A step is one
    /// batch.
    pub fn cosine_decay(self, steps: usize) -> Optimizer<R, Cosine, Store> {
        Optimizer {
            rule: self.rule,
            rate: Cosine { rate: self.rate, steps },
            store: self.store,
            settings: self.settings,
            counts: self.counts,
        }
    }
}

impl<R: Rule, Rate: Schedule, Store> Optimizer<R, Rate, Store> {
    /// Adds `strength * sign(w)` to each gradient, the slope of the penalty `strength * Σ |w|`.
    ///
    /// Penalties apply to biases too, come after clipping, and are not part of the reported loss.
    pub const fn l1(mut self, strength: f64) -> Self {
        self.settings.l1 = strength;
        self
    }

    /// Adds `strength * w` to each gradient, the slope of `strength / 2 * Σ w²`.
    ///
    /// It is the `weight_decay` of PyTorch's `SGD`, `Adam` and `RMSprop`.
    pub const fn l2(mut self, strength: f64) -> Self {
        self.settings.l2 = strength;
        self
    }

    /// Scales the gradients down where their norm is above `largest`, as PyTorch's `clip_grad_norm_` does.
    pub const fn clip_norm(mut self, largest: f64) -> Self {
        self.settings.largest_norm = largest;
        self
    }

    /// Keeps the state for the network `N` inside the optimiser, so that it needs no heap.
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Net: Shape1<2> -> Shape1<1> { Dense<2, 1> } }
    /// let mut adam = Adam::new(1e-2).inline::<Net, f32>();
    /// adam.step(&mut Model::<Net>::new(1), &mut Gradients::new())?;
    /// # Ok::<(), shapewise::Error>(())
    /// ```
    pub fn inline<N: Graph, T: Real>(self) -> Optimizer<R, Rate, Inline<R, N, T>> {
        let Self { rule, rate, settings, .. } = self;
        Optimizer { rule, rate, store: Inline(bytemuck::zeroed()), settings, counts: Counts::ZERO }
    }

    /// The rate of the next step.
    #[inline]
    pub fn rate(&self) -> f64 {
        self.rate.at(self.counts.steps)
    }

    /// How many steps it has taken.
    pub const fn steps(&self) -> u64 {
        self.counts.steps
    }

    /// Changes the model by the gradients, and clears them.
    ///
    /// # Errors
    /// If a setting is out of range, or a gradient or statistic is NaN or so large that the step could overflow: in
    /// `f32`, a norm above 1e19 after clipping. The model and the optimiser are then unchanged, and the gradients
    /// cleared.
    #[inline]
    pub fn step<N: Graph, T: Real>(
        &mut self,
        model: &mut Model<N, T>,
        gradients: &mut Gradients<N, T>,
    ) -> Result<(), Error>
    where
        Store: Storage<R, N, T>,
    {
        let gradient =
            Gradient { numbers: gradients.block_mut(), start: 0, frozen: &[], factored_samples: 0, parts: None };
        self.check::<T>().and_then(|()| self.apply(model, gradient)).inspect_err(|_| gradients.clear())
    }

    /// Whether the settings make sense.
    #[inline]
    pub(super) fn check<T: Real>(&self) -> Result<(), Error> {
        let (Settings { l1, l2, largest_norm, .. }, rate) = (self.settings, self.rate());
        let is_rate_valid = (0.0..largest_rate::<T>()).contains(&rate);
        require(is_rate_valid, "the rate must be finite, not negative, and in `f32` below 1e11")?;
        require(
            l1 >= 0.0 && l2 >= 0.0 && largest_norm > 0.0,
            "penalties must not be negative, and the clipping norm must be above 0",
        )?;
        self.rule.check(rate)
    }

    /// Whether a step only subtracts `rate` times the gradient, so that the gradient may be kept as factors.
    #[inline]
    #[cfg_attr(not(feature = "alloc"), expect(dead_code))]
    pub(super) fn is_plain(&self) -> bool {
        self.moves_only_by_gradient() && self.settings.largest_norm == f64::INFINITY
    }

    /// Whether a number whose gradient is zero stays as it is.
    #[inline]
    fn moves_only_by_gradient(&self) -> bool {
        R::IS_DESCENT && self.settings.l1 == 0.0 && self.settings.l2 == 0.0
    }

    /// The rule's slots, one after another.
    #[cfg(feature = "alloc")]
    pub(super) fn state<N: Graph, T: Real>(&mut self) -> &mut [T]
    where
        Store: Storage<R, N, T>,
    {
        self.store.state(&mut self.counts)
    }

    /// Takes a step, and leaves the gradient as zeros. After an error, nothing has changed.
    #[inline(always)]
    pub(super) fn apply<N: Graph, T: Real>(
        &mut self,
        model: &mut Model<N, T>,
        mut gradient: Gradient<T>,
    ) -> Result<(), Error>
    where
        Store: Storage<R, N, T>,
    {
        let (values, network, Settings { l1, l2, largest_norm }) = (model.block_mut(), N::DESCRIPTION, self.settings);
        let is_factored = const { R::IS_DESCENT && has_factors(N::DESCRIPTION) } && gradient.factored_samples > 0;
        let is_uniform = const { R::IS_ELEMENTWISE && !N::DESCRIPTION.has_buffers }
            && gradient.frozen.is_empty()
            && !is_factored
            && !gradient.is_sparse::<N>();
        let norm = libm::sqrt(if is_uniform {
            Whole::<N>::sum_squares(gradient.numbers)
        } else {
            gradient.squared_norm::<N>()
        });
        let clip = if largest_norm == f64::INFINITY { 1.0 } else { clip_factor(norm, largest_norm) };
        let penalty = l1 + if l2 > 0.0 { l2 * libm::sqrt(sum_squares(values)) } else { 0.0 };
        if !(..largest_gradient::<T>()).contains(&(norm * clip + penalty)) {
            return Err(Error::Overflow);
        }

        let skips_zeros = gradient.is_sparse::<N>() && self.moves_only_by_gradient();
        let (state, counts) = (self.store.state(&mut self.counts), &mut self.counts);
        let rate = self.rate.at(counts.steps);
        counts.steps += 1;
        let step = Step { count: counts.steps, rate, clip: T::of(clip), l1: T::of(l1), l2: T::of(l2) };
        let stride = network.block;
        if is_uniform && const { R::IS_DESCENT } {
            Whole::<N>::each_part(
                #[inline(always)]
                |part| {
                    let slices = Slices {
                        gradient: &mut gradient.numbers[part.clone()],
                        values: &mut values[part],
                        state: &mut [],
                        stride,
                    };
                    self.rule.update(Fixed::<Whole<N>>::PLAN, step, slices);
                },
            );
            return Ok(());
        } else if is_uniform && counts.are_equal() {
            self.rule.update(Varying(()), step, Slices { values, gradient: gradient.numbers, state, stride });
            return Ok(());
        } else if const { N::DESCRIPTION.has_buffers } {
            gradient.move_statistics(network, values);
        }
        network.each_tensor(|_, tensor, range| {
            if tensor.role == Role::Trained && gradient.is_frozen(&range) {
                counts.skip(range.start);
            } else if tensor.role == Role::Trained && gradient.factors(tensor).is_none() {
                let step = Step { count: counts.of(range.start), ..step };
                let mut update = |part: Range<usize>, gradient: &mut [T]| {
                    let state = state.get_mut(part.start..).unwrap_or_default();
                    self.rule.update(Varying(()), step, Slices { values: &mut values[part], gradient, state, stride });
                };
                if const { takes_tokens::<N>() } && skips_zeros {
                    gradient.each_part::<N>(range, update);
                } else {
                    update(range.clone(), gradient.of(&range));
                }
            }
        });
        if const { R::IS_DESCENT && has_factors(N::DESCRIPTION) } {
            gradient.descend_by_factors::<N>(values, rate);
        }
        Ok(())
    }
}

/// What clipping multiplies a gradient by. As a call, it keeps a step without clipping from waiting for the norm.
#[inline(never)]
fn clip_factor(norm: f64, largest: f64) -> f64 {
    if norm + 1e-6 > largest { largest / (norm + 1e-6) } else { 1.0 }
}

/// How many steps an optimiser has taken.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Counts {
    pub(super) steps: u64,
    /// How many of them a tensor was frozen for, by its offset in the model. Adam counts only the others.
    #[cfg(feature = "alloc")]
    pub(super) skipped: alloc::collections::BTreeMap<usize, u64>,
}

impl Counts {
    const ZERO: Self = Self {
        steps: 0,
        #[cfg(feature = "alloc")]
        skipped: alloc::collections::BTreeMap::new(),
    };
}

#[cfg(feature = "alloc")]
impl Counts {
    #[inline]
    fn are_equal(&self) -> bool {
        self.skipped.is_empty()
    }

    /// The steps that the tensor at this offset has taken.
    pub(super) fn of(&self, tensor: usize) -> u64 {
        self.steps - self.skipped.get(&tensor).unwrap_or(&0)
    }

    fn skip(&mut self, tensor: usize) {
        *self.skipped.entry(tensor).or_default() += 1;
    }
}

/// Only a trainer freezes layers, and it needs a heap.
#[cfg(not(feature = "alloc"))]
impl Counts {
    fn are_equal(&self) -> bool {
        true
    }

    fn of(&self, _: usize) -> u64 {
        self.steps
    }

    fn skip(&mut self, _: usize) {}
}

/// The rate as a function of the step: a constant, a closure or [`Cosine`].
pub trait Schedule {
    /// The rate of a step, which counts from 0.
    fn at(&self, step: u64) -> f64;
}

impl Schedule for f64 {
    #[inline]
    fn at(&self, _: u64) -> f64 {
        *self
    }
}

impl<F: Fn(u64) -> f64> Schedule for F {
    fn at(&self, step: u64) -> f64 {
        self(step)
    }
}

/// The schedule of [`Optimizer::cosine_decay`].
#[derive(Clone, Copy, Debug)]
pub struct Cosine {
    rate: f64,
    steps: usize,
}

impl Schedule for Cosine {
    fn at(&self, step: u64) -> f64 {
        let progress = (step as f64 / self.steps.max(1) as f64).min(1.0);
        self.rate * 0.5 * (1.0 + libm::cos(core::f64::consts::PI * progress))
    }
}

/// Where the rule `R` keeps its state for a `Model<N, T>`: [`Heap`] or [`Inline`].
#[diagnostic::on_unimplemented(message = "this optimiser was made inline for another network or number type")]
pub trait Storage<R, N, T> {
    /// The slots one after another. If they were for another network, they and the `counts` start again.
    #[doc(hidden)]
    fn state(&mut self, counts: &mut Counts) -> &mut [T];
}

/// State that is allocated on the first step.
#[derive(Clone, Default)]
pub struct Heap {
    #[cfg(feature = "alloc")]
    buffer: Buffer,
    /// The fingerprint of the network and the size of its numbers.
    #[cfg(feature = "alloc")]
    owner: Option<(u64, usize)>,
}

impl Heap {
    const EMPTY: Self = Self {
        #[cfg(feature = "alloc")]
        buffer: Buffer::EMPTY,
        #[cfg(feature = "alloc")]
        owner: None,
    };

    #[cfg(feature = "alloc")]
    #[cold]
    fn change_owner(&mut self, owner: (u64, usize), counts: &mut Counts) {
        if self.owner.replace(owner).is_some() {
            (self.buffer, *counts) = (Buffer::EMPTY, Counts::ZERO);
        }
    }
}

impl core::fmt::Debug for Heap {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        f.write_str("Heap")
    }
}

impl<R: Rule, N: Graph, T: Real> Storage<R, N, T> for Heap {
    #[cfg(feature = "alloc")]
    #[inline(always)]
    fn state(&mut self, counts: &mut Counts) -> &mut [T] {
        let owner = (N::DESCRIPTION.fingerprint, size_of::<T>());
        if self.owner != Some(owner) {
            self.change_owner(owner, counts);
        }
        self.buffer.take(R::SLOTS.len() * N::DESCRIPTION.block)
    }

    #[cfg(not(feature = "alloc"))]
    fn state(&mut self, _: &mut Counts) -> &mut [T] {
        const {
            assert!(
                R::SLOTS.is_empty(),
                "there is no heap for this optimiser's state: call `.inline::<Network, f32>()` on it"
            )
        };
        &mut []
    }
}

/// State that is part of the optimiser, from [`Optimizer::inline`].
#[repr(C, align(64))]
pub struct Inline<R: Rule, N: Graph, T: Real = f32>(R::State<N::Block<T>>);

impl<R: Rule, N: Graph, T: Real> Storage<R, N, T> for Inline<R, N, T> {
    #[inline]
    fn state(&mut self, _: &mut Counts) -> &mut [T] {
        numbers_mut(&mut self.0)
    }
}
