//! Optimisers, and the types that spell their variants.

pub use super::rules::{Descent, Moments, Rule, Velocity};
use super::rules::{Slices, Step, sum_squares};
use crate::kernel::Varying;
use crate::layer::{Description, Role};
#[cfg(feature = "alloc")]
use crate::network::buffer::Buffer;
use crate::network::numbers_mut;
use crate::{Error, Gradients, Model, Network, Real};
use core::ops::Range;

/// Changes a model by its gradients. It is made as [`Sgd`], [`Adam`] or [`AdamW`], with PyTorch's formulas.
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
    pub(super) settings: Settings,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub steps: u64,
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
    const fn with(rule: R, rate: f64) -> Self {
        Self {
            rule,
            rate,
            store: Heap::EMPTY,
            settings: Settings { steps: 0, l1: 0.0, l2: 0.0, largest_norm: f64::INFINITY },
        }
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
        let Self { rate, store, settings, .. } = self;
        Optimizer { rule: Velocity { momentum, is_nesterov: false }, rate, store, settings }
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

    /// Takes the rate from a function of the step, which counts from 0.
    pub fn schedule<F: Fn(u64) -> f64>(self, rate: F) -> Optimizer<R, F, Store> {
        Optimizer { rule: self.rule, rate, store: self.store, settings: self.settings }
    }

    /// Lowers the rate to zero along half a cosine, over so many steps. A step is one batch.
    pub fn cosine_decay(self, steps: usize) -> Optimizer<R, Cosine, Store> {
        Optimizer {
            rule: self.rule,
            rate: Cosine { rate: self.rate, steps },
            store: self.store,
            settings: self.settings,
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
    /// It is the `weight_decay` of PyTorch's `SGD` and `Adam`.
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
    /// adam.step(&mut Model::<Net>::new(1), &mut Gradients::new());
    /// ```
    pub fn inline<N: Network, T: Real>(self) -> Optimizer<R, Rate, Inline<R, N, T>> {
        let settings = Settings { steps: 0, ..self.settings };
        Optimizer { rule: self.rule, rate: self.rate, store: Inline(bytemuck::zeroed()), settings }
    }

    /// The rate of the next step.
    #[inline]
    pub fn rate(&self) -> f64 {
        self.rate.at(self.settings.steps)
    }

    /// How many steps it has taken.
    pub const fn steps(&self) -> u64 {
        self.settings.steps
    }

    /// Changes the model by the gradients, and clears them.
    #[inline]
    pub fn step<N: Network, T: Real>(&mut self, model: &mut Model<N, T>, gradients: &mut Gradients<N, T>)
    where
        Store: Storage<R, N, T>,
    {
        self.apply(model, gradients.block_mut(), &[]);
    }

    /// Whether the settings make sense.
    #[inline]
    #[cfg_attr(not(feature = "alloc"), expect(dead_code))]
    pub(super) fn check(&self) -> Result<(), Error> {
        let Settings { l1, l2, largest_norm, .. } = self.settings;
        if !(0.0..f64::INFINITY).contains(&self.rate()) {
            Err(Error::Invalid("the rate must be finite and not negative"))
        } else if !(self.rule.is_valid() && l1 >= 0.0 && l2 >= 0.0 && largest_norm > 0.0) {
            Err(Error::Invalid(
                "momentum and betas must be from 0 to below 1, epsilon and the clipping norm above 0, and penalties not negative",
            ))
        } else {
            Ok(())
        }
    }

    /// Whether a step only subtracts `rate` times the gradient, so that the backward pass can do it.
    #[inline]
    #[cfg_attr(not(feature = "alloc"), expect(dead_code))]
    pub(super) fn is_plain(&self) -> bool {
        R::SLOTS.is_empty()
            && self.settings.l1 == 0.0
            && self.settings.l2 == 0.0
            && self.settings.largest_norm == f64::INFINITY
    }

    /// The rule's slots, one after another.
    #[cfg(feature = "alloc")]
    pub(super) fn state<N: Network, T: Real>(&mut self) -> &mut [T]
    where
        Store: Storage<R, N, T>,
    {
        self.store.state(&mut self.settings.steps)
    }

    #[inline]
    pub(super) fn apply<N: Network, T: Real>(
        &mut self,
        model: &mut Model<N, T>,
        gradient: &mut [T],
        frozen: &[Range<usize>],
    ) where
        Store: Storage<R, N, T>,
    {
        let (values, network) = (model.block_mut(), N::DESCRIPTION);
        if const { N::DESCRIPTION.has_buffers } {
            move_statistics(network, values, gradient);
        }
        let Settings { steps, l1, l2, largest_norm } = &mut self.settings;
        let state = self.store.state(steps);
        *steps += 1;
        let clip = if *largest_norm < f64::INFINITY { T::of(clip_factor(gradient, *largest_norm)) } else { T::ONE };
        let step = Step { count: *steps, rate: self.rate.at(*steps - 1), clip, l1: T::of(*l1), l2: T::of(*l2) };

        let (first, second) = state.split_at_mut(if R::SLOTS.is_empty() { 0 } else { network.block });
        let mut update = |range: Range<usize>| {
            let slot = |slot: usize| if slot < R::SLOTS.len() { range.clone() } else { 0..0 };
            let slots = [&mut first[slot(0)], &mut second[slot(1)]];
            self.rule
                .update(step, Slices { values: &mut values[range.clone()], gradient: &mut gradient[range], slots });
        };
        if const { !N::DESCRIPTION.has_buffers } && frozen.is_empty() {
            return update(0..network.block);
        }
        network.each_tensor(|_, tensor, range| {
            if tensor.role == Role::Trained && !frozen.iter().any(|frozen| frozen.contains(&range.start)) {
                update(range);
            }
        });
    }
}

fn clip_factor<T: Real>(gradient: &[T], largest_norm: f64) -> f64 {
    let mut sum = 0.0;
    sum_squares(Varying(()), gradient, &mut sum);
    (largest_norm / (libm::sqrt(sum) + 1e-6)).min(1.0)
}

/// Moves each running tensor toward the mean of what the backward passes measured, and clears the measurements.
fn move_statistics<T: Real>(network: &'static Description, values: &mut [T], measured: &mut [T]) {
    network.each_layer(&mut |_, layer, start| {
        let Some((_, counter)) = layer.tensors_from(start).find(|(tensor, _)| tensor.role == Role::Counter) else {
            return;
        };
        let passes = core::mem::take(&mut measured[counter.start]);
        if passes == T::ZERO {
            return;
        }
        values[counter.start] += T::ONE;
        for (tensor, range) in layer.tensors_from(start) {
            let Role::Running { momentum } = tensor.role else { continue };
            for (value, sum) in values[range.clone()].iter_mut().zip(&mut measured[range]) {
                *value += T::of(momentum) * (core::mem::take(sum) / passes - *value);
            }
        }
    });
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
    /// The slots one after another. If they were for another network, they and the count of `steps` start again.
    #[doc(hidden)]
    fn state(&mut self, steps: &mut u64) -> &mut [T];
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
}

impl core::fmt::Debug for Heap {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        f.write_str("Heap")
    }
}

impl<R: Rule, N: Network, T: Real> Storage<R, N, T> for Heap {
    #[cfg(feature = "alloc")]
    #[inline]
    fn state(&mut self, steps: &mut u64) -> &mut [T] {
        let owner = (N::DESCRIPTION.fingerprint, size_of::<T>());
        if self.owner.replace(owner).is_some_and(|earlier| earlier != owner) {
            (self.buffer, *steps) = (Buffer::EMPTY, 0);
        }
        self.buffer.take(R::SLOTS.len() * N::DESCRIPTION.block)
    }

    #[cfg(not(feature = "alloc"))]
    fn state(&mut self, _: &mut u64) -> &mut [T] {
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
pub struct Inline<R: Rule, N: Network, T: Real = f32>(R::State<N::Block<T>>);

impl<R: Rule, N: Network, T: Real> Storage<R, N, T> for Inline<R, N, T> {
    #[inline]
    fn state(&mut self, _: &mut u64) -> &mut [T] {
        numbers_mut(&mut self.0)
    }
}
