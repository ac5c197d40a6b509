//! RMSprop, with PyTorch's formulas.

use super::optimizer::Optimizer;
use super::rules::{Rule, require};
use crate::kernel::training::optimizer::{RmsSettings as Settings, Slices, Step, normalise};
use crate::kernel::{Plan, Varying};
use crate::{Error, Real};
use bytemuck::Pod;

/// PyTorch's `optim.RMSprop`, with an alpha of 0.99 and an epsilon of 1e-8. Its `weight_decay` is [`l2`](Optimizer::l2).
///
/// ```text
/// square    = alpha square + (1 - alpha) g²
/// mean      = alpha mean + (1 - alpha) g          if centered, and else 0
/// direction = g / (√(square - mean²) + epsilon)
/// velocity  = momentum velocity + direction
/// w         = w - rate velocity
/// ```
///
/// ```
/// use shapewise::prelude::*;
///
/// let usual = RmsProp::new(1e-2);
/// let graves = RmsProp::new(1e-4).alpha(0.95).epsilon(1e-4).momentum(0.9).centered();
/// ```
pub type RmsProp = Optimizer<MeanSquare>;

/// The rule of [`RmsProp`]. Each option keeps one more number for each parameter.
#[derive(Clone, Copy, Debug)]
pub struct MeanSquare<const MOMENTUM: bool = false, const CENTERED: bool = false>(Settings);

impl RmsProp {
    /// Moves each parameter by about `rate` a step, once the average has settled.
    pub const fn new(rate: f64) -> Self {
        Self::with(MeanSquare(Settings { alpha: 0.99, epsilon: 1e-8, momentum: None, is_centered: false }), rate)
    }
}

impl<const MOMENTUM: bool, const CENTERED: bool, Rate, Store> Optimizer<MeanSquare<MOMENTUM, CENTERED>, Rate, Store> {
    /// Sets how much the averages keep of themselves each step.
    pub const fn alpha(mut self, alpha: f64) -> Self {
        self.rule.0.alpha = alpha;
        self
    }

    /// Sets what is added to the divisor.
    pub const fn epsilon(mut self, epsilon: f64) -> Self {
        self.rule.0.epsilon = epsilon;
        self
    }
}

impl<const CENTERED: bool, Rate> Optimizer<MeanSquare<false, CENTERED>, Rate> {
    /// Moves by a velocity, which keeps this share of itself each step and gains the scaled gradient.
    pub fn momentum(self, momentum: f64) -> Optimizer<MeanSquare<true, CENTERED>, Rate> {
        let settings = Settings { momentum: Some(momentum), ..self.rule.0 };
        self.with_rule(MeanSquare(settings))
    }
}

impl<const MOMENTUM: bool, Rate> Optimizer<MeanSquare<MOMENTUM, false>, Rate> {
    /// Divides by the gradient's standard deviation, and not by its root mean square.
    pub fn centered(self) -> Optimizer<MeanSquare<MOMENTUM, true>, Rate> {
        let settings = Settings { is_centered: true, ..self.rule.0 };
        self.with_rule(MeanSquare(settings))
    }
}

/// The velocity is in the second slot, and the mean in the last.
macro_rules! rules {
    ($($rule:ty => $slots:expr;)*) => {$(
        impl Rule for $rule {
            const SLOTS: &'static [&'static str] = &$slots;
            type State<Block: Pod> = [Block; $slots.len()];

            #[inline]
            fn check(&self, _: f64) -> Result<(), Error> {
                self.0.check()
            }

            #[inline]
            fn update<T: Real>(&self, _: impl Plan<()>, step: Step<T>, slices: Slices<T>) {
                normalise(Varying(self.0), step, slices);
            }
        }
    )*};
}
rules! {
    MeanSquare<false, false> => ["square_avg"];
    MeanSquare<true, false> => ["square_avg", "momentum_buffer"];
    MeanSquare<false, true> => ["square_avg", "grad_avg"];
    MeanSquare<true, true> => ["square_avg", "momentum_buffer", "grad_avg"];
}

impl Settings {
    #[inline]
    fn check(&self) -> Result<(), Error> {
        let are_shares = [self.alpha, self.momentum.unwrap_or(0.0)].iter().all(|share| (0.0..1.0).contains(share));
        require(are_shares && self.epsilon > 0.0, "alpha and momentum must be from 0 to below 1, and epsilon above 0")
    }
}
