//! Optimisers that users write.

use super::optimizer::Optimizer;
use super::rules::Rule;
use crate::kernel::training::optimizer::{Slices, Step, adjust};
use crate::kernel::{Plan, Varying};
use crate::{Error, Real};
use bytemuck::Pod;

/// The formula of an optimiser of your own, which keeps `SLOTS` numbers for each parameter.
///
/// [`Optimizer::custom`] gives it all that the others have: schedules, clipping, penalties, frozen layers, checkpoints,
/// and state without a heap.
///
/// ```
/// use shapewise::optimizer::{Optimizer, TensorStep, Update};
/// use shapewise::prelude::*;
///
/// #[derive(Clone, Copy)]
/// struct Adagrad;
///
/// impl Update<1> for Adagrad {
///     const STATE: [&str; 1] = ["sum"];
///
///     fn update<T: Real>(&self, TensorStep { values, gradient, state: [sums], rate, .. }: TensorStep<T, 1>) {
///         for ((value, &slope), sum) in values.iter_mut().zip(gradient).zip(sums) {
///             *sum += slope * slope;
///             *value -= rate * slope / (sum.sqrt() + T::of(1e-10));
///         }
///     }
/// }
///
/// let data = [(Tensor1::from([1.0]), 3.0), (Tensor1::from([2.0]), 5.0)];
/// let mut trainer = Trainer::new(Mse, Optimizer::custom(Adagrad, 0.5).clip_norm(10.0)).epochs(300);
/// assert!(trainer.fit(&mut Mlp::<1, 1>::new().init(1), &data)?.epochs[299].loss < 1e-2);
/// # Ok::<(), shapewise::Error>(())
/// ```
pub trait Update<const SLOTS: usize>: Copy + 'static {
    /// The name of each slot in a checkpoint. They must differ.
    const STATE: [&'static str; SLOTS];

    /// Changes one tensor and its state. Each step calls it for every tensor that learns.
    ///
    /// Nothing undoes it, so it should keep finite numbers finite.
    fn update<T: Real>(&self, step: TensorStep<T, SLOTS>);

    /// Checks its settings, before each step.
    ///
    /// # Errors
    /// If one is out of range. The step then changes nothing.
    #[inline]
    fn check(&self) -> Result<(), Error> {
        Ok(())
    }
}

/// One tensor in one step of an [`Update`].
///
/// The slices have one length and one order, which is the tensor's in memory and need not be row-major.
#[derive(Debug)]
#[non_exhaustive]
pub struct TensorStep<'a, T, const SLOTS: usize> {
    /// The parameters.
    pub values: &'a mut [T],
    /// Their gradient, after clipping and with the penalties. It is finite.
    pub gradient: &'a [T],
    /// What the last step left in each slot. It starts as zeros.
    pub state: [&'a mut [T]; SLOTS],
    /// The rate that the schedule gives this step.
    pub rate: T,
    /// How many steps the tensor has taken, this one included. Those that it was frozen for do not count.
    pub count: u64,
}

/// The rule of [`Optimizer::custom`].
#[derive(Clone, Copy, Debug)]
pub struct Custom<U, const SLOTS: usize>(U);

impl<U: Update<SLOTS>, const SLOTS: usize> Optimizer<Custom<U, SLOTS>> {
    /// An optimiser with a formula of your own. See [`Update`].
    pub const fn custom(update: U, rate: f64) -> Self {
        Self::with(Custom(update), rate)
    }
}

impl<U: Update<SLOTS>, const SLOTS: usize> Rule for Custom<U, SLOTS> {
    const SLOTS: &'static [&'static str] = &U::STATE;
    type State<Block: Pod> = [Block; SLOTS];
    const IS_ELEMENTWISE: bool = false;

    #[inline]
    fn check(&self, _: f64) -> Result<(), Error> {
        self.0.check()
    }

    fn update<T: Real>(&self, _: impl Plan<()>, step: Step<T>, slices: Slices<T>) {
        let (values, gradient, state) = slices.split();
        adjust(Varying(()), step, values, gradient);
        self.0.update(TensorStep { values, gradient, state, rate: T::of(step.rate), count: step.count });
        bytemuck::fill_zeroes(gradient);
    }
}
