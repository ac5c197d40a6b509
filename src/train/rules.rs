//! The update rules of the optimisers, with PyTorch's formulas.

use super::regression::sign;
use crate::kernel::{Element, Plan, Span, Varying, Vector, kernel, spans};
use crate::{Error, Real};
use bytemuck::Pod;

/// What every rule is told about one step.
#[derive(Clone, Copy)]
pub struct Step<T> {
    /// How many steps these numbers have taken, this one included.
    pub count: u64,
    pub rate: f64,
    /// The gradient is multiplied by `clip`, and then the slopes of the penalties are added.
    pub clip: T,
    pub l1: T,
    pub l2: T,
}

/// The numbers that a rule updates. It leaves the gradient as zeros.
pub struct Slices<'a, T> {
    pub values: &'a mut [T],
    pub gradient: &'a mut [T],
    /// The rule's state, from where the first slot has that of these values. The slots lie `stride` apart.
    pub state: &'a mut [T],
    pub stride: usize,
}

impl<'a, T> Slices<'a, T> {
    /// The values, their gradient and each slot, all of one length.
    #[inline(always)]
    pub(super) fn split<const SLOTS: usize>(self) -> (&'a mut [T], &'a mut [T], [&'a mut [T]; SLOTS]) {
        let Self { values, gradient, mut state, stride } = self;
        let len = values.len();
        let slots = core::array::from_fn(
            #[inline(always)]
            |_| &mut state.split_off_mut(..stride.min(state.len())).unwrap_or_default()[..len],
        );
        (values, &mut gradient[..len], slots)
    }
}

/// How an optimiser turns gradients into changes. Name it to be generic over optimisers. To write one, implement
/// [`Update`](super::optimizer::Update).
pub trait Rule: Copy + 'static {
    /// PyTorch's name for each number that it keeps for each parameter.
    #[doc(hidden)]
    const SLOTS: &'static [&'static str];
    /// One `Block` for each slot.
    #[doc(hidden)]
    type State<Block: Pod>: Pod;
    /// Whether it only subtracts the rate times the gradient.
    #[doc(hidden)]
    const IS_DESCENT: bool = false;
    /// Whether it treats every number alike and keeps zeros as they are, so that it can take a whole model at once.
    #[doc(hidden)]
    const IS_ELEMENTWISE: bool = true;

    #[doc(hidden)]
    fn check(&self, rate: f64) -> Result<(), Error>;
    #[doc(hidden)]
    fn update<T: Real>(&self, plan: impl Plan<()>, step: Step<T>, slices: Slices<T>);
}

#[inline(always)]
pub(super) fn require(is_met: bool, requirement: &'static str) -> Result<(), Error> {
    if is_met { Ok(()) } else { Err(Error::Invalid(requirement)) }
}

/// The rule of [`Sgd`](crate::Sgd) without momentum.
#[derive(Clone, Copy, Debug)]
pub struct Descent;

/// The rule of [`Sgd`](crate::Sgd) with momentum.
#[derive(Clone, Copy, Debug)]
pub struct Velocity {
    pub(super) momentum: f64,
    pub(super) is_nesterov: bool,
}

/// The rule of [`Adam`](crate::Adam), or of [`AdamW`](crate::AdamW) if `DECOUPLED`.
#[derive(Clone, Copy, Debug)]
pub struct Moments<const DECOUPLED: bool> {
    pub(super) betas: [f64; 2],
    pub(super) epsilon: f64,
    pub(super) decay: f64,
}

impl Rule for Descent {
    const SLOTS: &'static [&'static str] = &[];
    type State<Block: Pod> = [Block; 0];
    const IS_DESCENT: bool = true;

    #[inline]
    fn check(&self, _: f64) -> Result<(), Error> {
        Ok(())
    }

    #[inline(always)]
    fn update<T: Real>(&self, plan: impl Plan<()>, step: Step<T>, slices: Slices<T>) {
        descend(plan, step, slices);
    }
}

impl Rule for Velocity {
    const SLOTS: &'static [&'static str] = &["momentum_buffer"];
    type State<Block: Pod> = [Block; 1];

    #[inline]
    fn check(&self, _: f64) -> Result<(), Error> {
        require((0.0..1.0).contains(&self.momentum), "momentum must be from 0 to below 1")
    }

    #[inline]
    fn update<T: Real>(&self, _: impl Plan<()>, step: Step<T>, slices: Slices<T>) {
        roll(Varying(*self), step, slices);
    }
}

impl<const DECOUPLED: bool> Rule for Moments<DECOUPLED> {
    const SLOTS: &'static [&'static str] = &["exp_avg", "exp_avg_sq"];
    type State<Block: Pod> = [Block; 2];

    #[inline]
    fn check(&self, rate: f64) -> Result<(), Error> {
        let is_shrinking = self.decay >= 0.0 && rate * self.decay <= 2.0;
        require(
            self.betas.iter().all(|beta| (0.0..1.0).contains(beta)) && self.epsilon > 0.0 && is_shrinking,
            "betas must be from 0 to below 1, epsilon above 0, and the weight decay from 0 to at most 2 / rate",
        )
    }

    #[inline]
    fn update<T: Real>(&self, _: impl Plan<()>, step: Step<T>, slices: Slices<T>) {
        adapt(Varying(Moments { betas: self.betas, epsilon: self.epsilon, decay: self.decay }), step, slices);
    }
}

kernel!(fn descend(plan: (), step: Step<T>, slices: Slices<T>) = plain; tiny if true);
kernel!(fn roll(plan: Velocity, step: Step<T>, slices: Slices<T>) = with_momentum);
kernel!(fn adapt(plan: Moments<true>, step: Step<T>, slices: Slices<T>) = with_moments);

/// Takes the gradient, clipped and with the penalties, and leaves zeros.
#[inline(always)]
pub(super) fn take<V: Vector>(zero: V, step: &Step<V::Real>, value: V, gradient: &mut [V::Real], span: Span) -> V {
    let taken = value.mul_add(zero.splat(step.l2), zero.read(gradient, span) * zero.splat(step.clip));
    zero.write(gradient, span);
    if step.l1 == V::Real::ZERO { taken } else { sign(value).mul_add(zero.splat(step.l1), taken) }
}

/// A running average whose gradient has stopped decays forever. Arithmetic on subnormal numbers is slow, so it is
/// cut to zero below this, well before it gets there.
pub(super) const fn negligible<T: Real>() -> f64 {
    if T::IS_DOUBLE { 1e-290 } else { 1e-30 }
}

#[inline(always)]
pub(super) fn flushed<V: Vector>(x: V, below: V) -> V {
    V::select(x.abs().less(below), x.constant(0.0), x)
}

/// A gradient is applied only below this size, so that its square is finite.
pub const fn largest_gradient<T: Real>() -> f64 {
    if T::IS_DOUBLE { 1e154 } else { 1e19 }
}

/// Below this rate, the largest gradient moves a number by less than the spacing of the largest floats. No finite
/// number can then overflow.
pub const fn largest_rate<T: Real>() -> f64 {
    if T::IS_DOUBLE { 1e137 } else { 1e11 }
}

#[inline(always)]
fn plain<V: Vector>(zero: V, _: impl Plan<()>, step: Step<V::Real>, Slices { values, gradient, .. }: Slices<V::Real>) {
    let (rate, gradient) = (zero.constant(-step.rate), &mut gradient[..values.len()]);
    spans!(V, values.len(), |span| {
        let value = zero.read(values, span);
        take(zero, &step, value, gradient, span).mul_add(rate, value).write(values, span);
    });
}

#[inline(always)]
fn with_momentum<V: Vector>(zero: V, plan: impl Plan<Velocity>, step: Step<V::Real>, slices: Slices<V::Real>) {
    let (values, gradient, [velocities]) = slices.split();
    let (rate, momentum) = (zero.constant(-step.rate), zero.constant(plan.get().momentum));
    let smallest = zero.constant(negligible::<V::Real>());
    spans!(V, values.len(), |span| {
        let value = zero.read(values, span);
        let gradient = take(zero, &step, value, gradient, span);
        let velocity = flushed(zero.read(velocities, span).mul_add(momentum, gradient), smallest);
        velocity.write(velocities, span);
        let direction = if plan.get().is_nesterov { velocity.mul_add(momentum, gradient) } else { velocity };
        direction.mul_add(rate, value).write(values, span);
    });
}

/// `base` to the power of `exponent`, by squaring.
#[inline(always)]
fn power(mut base: f64, mut exponent: u64) -> f64 {
    let mut result = 1.0;
    while exponent > 0 && result > 1e-20 {
        result *= if exponent % 2 == 1 { base } else { 1.0 };
        (base, exponent) = (if base > 1e-20 { base * base } else { 0.0 }, exponent / 2);
    }
    result
}

#[inline(always)]
fn with_moments<V: Vector>(zero: V, plan: impl Plan<Moments<true>>, step: Step<V::Real>, slices: Slices<V::Real>) {
    let (values, gradient, [means, squares]) = slices.split();
    let Moments { betas, epsilon, decay } = plan.get();
    // The averages start from zero, so early ones are too small by these factors.
    let (first_bias, second_bias) = (1.0 - power(betas[0], step.count), 1.0 - power(betas[1], step.count));
    let (rate, unbias) = (zero.constant(-step.rate / first_bias), zero.constant(1.0 / second_bias));
    // An average is negligible only beside epsilon, which the root of the second is added to.
    let smallest_mean = zero.constant(negligible::<V::Real>().min(1e-15 * epsilon));
    let smallest_square = zero.constant(negligible::<V::Real>().min(1e-14 * epsilon * epsilon));
    let largest = zero.constant(largest_gradient::<V::Real>());
    // An epsilon that rounded to zero would give 0 / 0.
    let epsilon = zero.constant(epsilon).at_least(zero.splat(V::Real::holding(1)));
    let kept = zero.constant(1.0 - step.rate * decay);
    let (old, new) = (
        [zero.constant(betas[0]), zero.constant(betas[1])],
        [zero.constant(1.0 - betas[0]), zero.constant(1.0 - betas[1])],
    );
    spans!(V, values.len(), |span| {
        let value = zero.read(values, span);
        let gradient = take(zero, &step, value, gradient, span);
        let mean = flushed(zero.read(means, span).mul_add(old[0], gradient * new[0]), smallest_mean);
        let square = flushed(zero.read(squares, span).mul_add(old[1], gradient * gradient * new[1]), smallest_square);
        mean.write(means, span);
        square.write(squares, span);
        let direction = (mean / ((square * unbias).sqrt() + epsilon)).at_least(-largest).at_most(largest);
        direction.mul_add(rate, value * kept).write(values, span);
    });
}
