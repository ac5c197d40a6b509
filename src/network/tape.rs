//! One forward and backward pass, in memory that the caller owns.

use super::{Model, Network, each_trained, numbers, numbers_mut, run, zeroed};
use crate::layer::{Context, Trainable, carve, mix};
use crate::{Real, Shape, Tensor, TensorShape};
use bytemuck::Zeroable;
use core::ops::{Deref, Mul};

/// What a forward pass leaves for its backward pass.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape1<2> -> Shape1<1> { Dense<2, 4>, Tanh, Dense<4, 1> } }
/// let mut model = Model::<Net>::new(123);
/// let (mut tape, mut gradients, mut sgd) = (Tape::new(), Gradients::new(), Sgd::new(0.1));
/// let (x, y) = (Tensor1::from([0.0, 1.0]), Tensor1::from([1.0]));
/// for _ in 0..100 {
///     let pass = model.forward(&mut tape, &x);
///     let (_loss, dy) = Mse.loss_and_gradient(pass.output(), &y);
///     let _dx = pass.backward(&dy, &mut gradients);
///     sgd.step(&mut model, &mut gradients)?;
/// }
/// assert!((model.predict(&x)[0] - 1.0).abs() < 1e-3);
/// # Ok::<(), shapewise::Error>(())
/// ```
#[derive(Zeroable)]
#[zeroable(bound = "")]
#[repr(C, align(64))]
pub struct Tape<N: Network, T: Real = f32> {
    record: N::Record<T>,
    seed: u64,
    passes: u64,
    predicts: bool,
}
zeroed!(Tape);

impl<N: Network, T: Real> Tape<N, T> {
    /// Restarts the random numbers of dropout from `seed`. A new tape has the seed 0.
    pub fn reseed(&mut self, seed: u64) {
        (self.seed, self.passes) = (seed, 0);
    }

    /// Chooses whether passes act as in training, which they do at first, or give the gradient of what
    /// [`Model::predict`] returns. Only dropout and batch norm tell the two apart.
    pub fn set_training(&mut self, training: bool) {
        self.predicts = !training;
    }
}

/// The gradient of the loss with respect to each parameter. Backward passes add to it, and an optimiser clears it.
#[derive(Zeroable)]
#[zeroable(bound = "")]
#[repr(C, align(64))]
pub struct Gradients<N: Network, T: Real = f32>(N::Block<T>);
zeroed!(Gradients);

impl<N: Network, T: Real> Gradients<N, T> {
    /// Sets them to zero.
    pub fn clear(&mut self) {
        self.block_mut().fill(T::ZERO);
    }

    /// Visits them in the order of [`Model::visit_parameters`].
    pub fn visit(&self, mut visit: impl FnMut(T)) {
        each_trained(N::DESCRIPTION, |place| visit(numbers(&self.0)[place]));
    }

    /// A copy, in the order of [`Model::visit_parameters`].
    #[cfg(feature = "alloc")]
    pub fn to_vec(&self) -> alloc::vec::Vec<T> {
        let mut gradients = alloc::vec::Vec::with_capacity(N::PARAMETER_COUNT);
        self.visit(|gradient| gradients.push(gradient));
        gradients
    }

    #[inline(always)]
    pub(crate) fn block_mut(&mut self) -> &mut [T] {
        &mut numbers_mut(&mut self.0)[..N::DESCRIPTION.block]
    }
}

/// The output of a [`Pass`]. It dereferences to a tensor, and lets a loss reach the logits behind it.
pub struct Output<'a, N: Network, T: Real = f32> {
    values: &'a Tensor<N::Output, T>,
    pub(crate) logits: &'a Tensor<N::Output, T>,
}

impl<N: Network, T: Real> Deref for Output<'_, N, T> {
    type Target = Tensor<N::Output, T>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.values
    }
}

impl<N: Network, T: Real> core::fmt::Debug for Output<'_, N, T> {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        self.values.fmt(f)
    }
}

/// The gradient that a loss returns. It dereferences to a tensor, and can be scaled with `*`.
///
/// For the two cross-entropies it is the gradient with respect to the logits, which stays finite where a probability
/// rounds to zero. [`Pass::backward`] knows which it is.
#[derive(Clone, Copy, Debug)]
pub struct LossGradient<S: TensorShape, T: Real = f32> {
    pub(crate) values: Tensor<S, T>,
    pub(crate) is_of_logits: bool,
}

impl<S: TensorShape, T: Real> Deref for LossGradient<S, T> {
    type Target = Tensor<S, T>;

    fn deref(&self) -> &Tensor<S, T> {
        &self.values
    }
}

impl<S: TensorShape, T: Real> Mul<T> for LossGradient<S, T> {
    type Output = Self;

    fn mul(mut self, factor: T) -> Self {
        self.values.as_mut_slice().iter_mut().for_each(|value| *value *= factor);
        self
    }
}

/// What [`Pass::backward`] starts from: a [`LossGradient`], or a tensor with the gradient of each output.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a gradient for an output of shape `{S}`")]
pub trait OutputGradient<S: TensorShape, T: Real> {
    /// The numbers, and whether they are with respect to the logits.
    #[doc(hidden)]
    fn parts(&self) -> (&Tensor<S, T>, bool);
}

impl<S: TensorShape, T: Real> OutputGradient<S, T> for Tensor<S, T> {
    #[inline]
    fn parts(&self) -> (&Self, bool) {
        (self, false)
    }
}

impl<S: TensorShape, T: Real> OutputGradient<S, T> for LossGradient<S, T> {
    #[inline]
    fn parts(&self) -> (&Tensor<S, T>, bool) {
        (&self.values, self.is_of_logits)
    }
}

/// A forward pass that is waiting for its backward pass.
pub struct Pass<'a, N: Network, T: Real = f32> {
    model: &'a Model<N, T>,
    x: &'a [T],
    output: Output<'a, N, T>,
    logit_gradient: &'a mut [T],
    memory: &'a mut [T],
    context: Context<'static>,
}

impl<N: Network, T: Real> Model<N, T> {
    /// Runs one sample forward and keeps what the backward pass needs. It never allocates.
    ///
    /// A recurrent layer starts from a blank state. [`Trainer`](crate::Trainer) trains through time.
    #[inline]
    pub fn forward<'a>(&'a self, tape: &'a mut Tape<N, T>, x: &Tensor<N::Input, T>) -> Pass<'a, N, T> {
        tape.passes += 1;
        let context = Context {
            training: !tape.predicts,
            stops_at_logits: true,
            ..Context::training(1, mix(tape.seed, tape.passes))
        };
        let mut memory = numbers_mut(&mut tape.record);
        let (kept, logits) = (carve(&mut memory, 1, N::Input::LEN), carve(&mut memory, 1, N::Output::LEN));
        let (y, logit_gradient) = (carve(&mut memory, 1, N::Output::LEN), carve(&mut memory, 1, N::Output::LEN));
        let state = carve(&mut memory, 1, run::state_len::<N>());
        kept.copy_from_slice(x.as_slice());
        state.fill(T::ZERO);
        run::forward::<N, T>(self.block(), kept, logits, state, memory, context);
        run::finish::<N, T>(logits, y);
        let output = Output { values: Tensor::view(y), logits: Tensor::view(logits) };
        Pass { model: self, x: kept, output, logit_gradient, memory, context }
    }
}

impl<'a, N: Network, T: Real> Pass<'a, N, T> {
    /// The network's output.
    #[inline]
    pub fn output(&self) -> &Output<'a, N, T> {
        &self.output
    }

    /// Adds to the gradients of the parameters, and returns the gradient with respect to the input.
    #[inline]
    pub fn backward(
        self,
        dy: &impl OutputGradient<N::Output, T>,
        gradients: &mut Gradients<N, T>,
    ) -> Tensor<N::Input, T> {
        let mut dx = Tensor::zeros();
        self.run(dy.parts(), gradients, Some(dx.as_mut_slice()));
        dx
    }

    /// [`backward`](Self::backward) without the time and stack that the input's gradient takes.
    #[inline]
    pub fn accumulate(self, dy: &impl OutputGradient<N::Output, T>, gradients: &mut Gradients<N, T>) {
        self.run(dy.parts(), gradients, None);
    }

    #[inline(always)]
    fn run(
        self,
        (dy, is_of_logits): (&Tensor<N::Output, T>, bool),
        gradients: &mut Gradients<N, T>,
        dx: Option<&mut [T]>,
    ) {
        let (logits, mut dy) = (self.output.logits.as_slice(), dy.as_slice());
        if !is_of_logits {
            run::finish_backward::<N, T>([logits, self.output.as_slice(), dy], self.logit_gradient);
            dy = self.logit_gradient;
        }
        let parameters = Trainable::new(self.model.block(), gradients.block_mut());
        run::backward::<N, T>(parameters, [self.x, logits, dy], dx, self.memory, self.context);
    }
}
