//! The updates of the optimisers, with PyTorch's formulas.

use crate::Real;
use crate::kernel::simd::math::sign;
use crate::kernel::{Element, Plan, Span, Vector, kernel, spans};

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
    pub fn split<const SLOTS: usize>(self) -> (&'a mut [T], &'a mut [T], [&'a mut [T]; SLOTS]) {
        let Self { values, gradient, mut state, stride } = self;
        let len = values.len();
        let slots = core::array::from_fn(
            #[inline(always)]
            |_| &mut state.split_off_mut(..stride.min(state.len())).unwrap_or_default()[..len],
        );
        (values, &mut gradient[..len], slots)
    }
}

/// The rule of [`Sgd`](crate::Sgd) with momentum.
#[derive(Clone, Copy, Debug)]
pub struct Velocity {
    pub(crate) momentum: f64,
    pub(crate) is_nesterov: bool,
}

/// The rule of [`Adam`](crate::Adam), or of [`AdamW`](crate::AdamW) if `DECOUPLED`.
#[derive(Clone, Copy, Debug)]
pub struct Moments<const DECOUPLED: bool> {
    pub(crate) betas: [f64; 2],
    pub(crate) epsilon: f64,
    pub(crate) decay: f64,
}

/// The settings of [`RmsProp`](crate::RmsProp).
#[derive(Clone, Copy, Debug)]
pub struct RmsSettings {
    pub alpha: f64,
    pub epsilon: f64,
    pub momentum: Option<f64>,
    pub is_centered: bool,
}

kernel!(pub fn descend(plan: (), step: Step<T>, slices: Slices<T>) = plain; tiny if true);
kernel!(pub fn roll(plan: Velocity, step: Step<T>, slices: Slices<T>) = with_momentum);
kernel!(pub fn adapt(plan: Moments<true>, step: Step<T>, slices: Slices<T>) = with_moments);

/// Takes the gradient, clipped and with the penalties, and leaves zeros.
#[inline(always)]
fn take<V: Vector>(zero: V, step: &Step<V::Real>, value: V, gradient: &mut [V::Real], span: Span) -> V {
    let taken = value.mul_add(zero.splat(step.l2), zero.read(gradient, span) * zero.splat(step.clip));
    zero.write(gradient, span);
    if step.l1 == V::Real::ZERO { taken } else { sign(value).mul_add(zero.splat(step.l1), taken) }
}

/// A running average whose gradient has stopped decays forever. Arithmetic on subnormal numbers is slow, so it is
/// cut to zero below this, well before it gets there.
const fn negligible<T: Real>() -> f64 {
    if T::IS_DOUBLE { 1e-290 } else { 1e-30 }
}

#[inline(always)]
fn flushed<V: Vector>(x: V, below: V) -> V {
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

kernel!(pub fn normalise(plan: RmsSettings, step: Step<T>, slices: Slices<T>) = with_mean_square);

#[inline(always)]
fn with_mean_square<V: Vector>(zero: V, plan: impl Plan<RmsSettings>, step: Step<V::Real>, slices: Slices<V::Real>) {
    let RmsSettings { alpha, epsilon, momentum, is_centered } = plan.get();
    let (values, gradient, [squares, velocities, means]) = match (momentum.is_some(), is_centered) {
        (true, true) => slices.split(),
        (false, false) => {
            let (values, gradient, [squares]) = slices.split();
            (values, gradient, [squares, &mut [], &mut []])
        }
        (has_momentum, _) => {
            let (values, gradient, [squares, second]) = slices.split();
            (values, gradient, if has_momentum { [squares, second, &mut []] } else { [squares, &mut [], second] })
        }
    };
    // An average is negligible only beside epsilon, which the root of the square is added to.
    let smallest_mean = zero.constant(negligible::<V::Real>().min(1e-15 * epsilon));
    let smallest_square = zero.constant(negligible::<V::Real>().min(1e-14 * epsilon * epsilon));
    let smallest_velocity = zero.constant(negligible::<V::Real>());
    let largest = zero.constant(largest_gradient::<V::Real>());
    // An epsilon that rounded to zero would give 0 / 0.
    let epsilon = zero.constant(epsilon).at_least(zero.splat(V::Real::holding(1)));
    let (old, new) = (zero.constant(alpha), zero.constant(1.0 - alpha));
    let (rate, kept) = (zero.constant(-step.rate), zero.constant(momentum.unwrap_or(0.0)));
    spans!(V, values.len(), |span| {
        let value = zero.read(values, span);
        let gradient = take(zero, &step, value, gradient, span);
        let mut square = flushed(zero.read(squares, span).mul_add(old, gradient * gradient * new), smallest_square);
        square.write(squares, span);
        if is_centered {
            let mean = flushed(zero.read(means, span).mul_add(old, gradient * new), smallest_mean);
            mean.write(means, span);
            // Rounding can take the variance of a steady gradient below zero.
            square = (square - mean * mean).at_least(zero);
        }
        let mut direction = (gradient / (square.sqrt() + epsilon)).at_least(-largest).at_most(largest);
        if momentum.is_some() {
            let velocity = flushed(zero.read(velocities, span).mul_add(kept, direction), smallest_velocity);
            direction = velocity.at_least(-largest).at_most(largest);
            direction.write(velocities, span);
        }
        direction.mul_add(rate, value).write(values, span);
    });
}

kernel!(pub fn adjust(plan: (), step: Step<T>, values: &[T], gradient: &mut [T]) = clipped_and_penalised);

#[inline(always)]
fn clipped_and_penalised<V: Vector>(
    zero: V,
    _: impl Plan<()>,
    step: Step<V::Real>,
    values: &[V::Real],
    gradient: &mut [V::Real],
) {
    spans!(V, values.len(), |span| take(zero, &step, zero.read(values, span), gradient, span).write(gradient, span));
}
