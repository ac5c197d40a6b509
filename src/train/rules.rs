//! The rules of the optimisers: the state that each keeps, and the settings that it allows.

use crate::kernel::training::optimizer::{Moments, Slices, Step, Velocity, adapt, descend, roll};
use crate::kernel::{Plan, Varying};
use crate::{Error, Real};
use bytemuck::Pod;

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
