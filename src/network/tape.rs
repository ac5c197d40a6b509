//! One forward and backward pass, in memory that the caller owns.

use super::run::{self, PlanOf};
use super::{Graph, Model, each_trained, numbers, numbers_mut, zeroed};
use crate::layer::{Context, mix};
use crate::plan::output::OutputSet;
use crate::plan::run::{BackwardRun, ForwardRun};
use crate::plan::{Plan, walk};
use crate::{Real, Shapes, Tensor, TensorShape, Tensors};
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
pub struct Tape<N: Graph, T: Real = f32> {
    arena: N::TrainingArena<T>,
    state: N::State<T>,
    input: Tensors<N::Inputs, T>,
    logits: Tensors<N::Outputs, T>,
    output: Tensors<N::Outputs, T>,
    logit_gradient: Tensors<N::Outputs, T>,
    seed: u64,
    passes: u64,
    predicts: bool,
}
zeroed!(Tape);

impl<N: Graph, T: Real> Tape<N, T> {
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
pub struct Gradients<N: Graph, T: Real = f32>(N::Block<T>);
zeroed!(Gradients);

impl<N: Graph, T: Real> Gradients<N, T> {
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
        let mut gradients = alloc::vec::Vec::with_capacity(N::DESCRIPTION.parameters);
        self.visit(|gradient| gradients.push(gradient));
        gradients
    }

    #[inline(always)]
    pub(crate) fn block_mut(&mut self) -> &mut [T] {
        &mut numbers_mut(&mut self.0)[..N::DESCRIPTION.block]
    }
}

/// The output of a [`Pass`]. It dereferences to a tensor or a tuple of them, and lets a loss reach the logits behind it.
pub struct Output<'a, N: Graph, T: Real = f32> {
    values: &'a Tensors<N::Outputs, T>,
    pub(crate) logits: &'a Tensors<N::Outputs, T>,
}

impl<N: Graph, T: Real> Deref for Output<'_, N, T> {
    type Target = Tensors<N::Outputs, T>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.values
    }
}

impl<N: Graph, T: Real> core::fmt::Debug for Output<'_, N, T> {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        core::fmt::Debug::fmt(self.values, f)
    }
}

/// The gradient that a loss returns. It dereferences to a tensor or a tuple of them, and can be scaled with `*`.
///
/// For the two cross-entropies it is the gradient with respect to the logits, which stays finite where a probability
/// rounds to zero. [`Pass::backward`] knows which it is.
#[derive(Debug)]
pub struct LossGradient<S: Shapes, T: Real = f32> {
    pub(crate) values: Tensors<S, T>,
    pub(crate) of_logits: OutputSet,
}

impl<S: Shapes, T: Real> Clone for LossGradient<S, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Shapes, T: Real> Copy for LossGradient<S, T> {}

impl<S: Shapes, T: Real> Deref for LossGradient<S, T> {
    type Target = Tensors<S, T>;

    fn deref(&self) -> &Tensors<S, T> {
        &self.values
    }
}

impl<S: Shapes, T: Real> Mul<T> for LossGradient<S, T> {
    type Output = Self;

    #[inline]
    fn mul(mut self, factor: T) -> Self {
        for values in S::slices_mut(&mut self.values).as_mut() {
            values.iter_mut().for_each(|value| *value *= factor);
        }
        self
    }
}

/// What [`Pass::backward`] starts from: a [`LossGradient`], or a tensor with the gradient of each output, or a tuple of those tensors.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a gradient for an output of shape `{S}`")]
pub trait OutputGradient<S: Shapes, T: Real> {
    /// The numbers, and which of them are with respect to the logits.
    #[doc(hidden)]
    fn parts(&self) -> (&Tensors<S, T>, OutputSet);
}

impl<S: TensorShape, T: Real> OutputGradient<S, T> for Tensor<S, T> {
    #[inline]
    fn parts(&self) -> (&Self, OutputSet) {
        (self, OutputSet::NONE)
    }
}

macro_rules! gradient_tuple {
    ($($_index:tt $shape:ident $_second:ident $_third:ident)+) => {
        impl<$($shape: TensorShape,)+ T: Real> OutputGradient<($($shape,)+), T> for ($(Tensor<$shape, T>,)+) {
            #[inline]
            fn parts(&self) -> (&Self, OutputSet) {
                (self, OutputSet::NONE)
            }
        }
    };
}
crate::shape::each_tuple!(gradient_tuple);

impl<S: Shapes, T: Real> OutputGradient<S, T> for LossGradient<S, T> {
    #[inline]
    fn parts(&self) -> (&Tensors<S, T>, OutputSet) {
        (&self.values, self.of_logits)
    }
}

/// A forward pass that is waiting for its backward pass.
pub struct Pass<'a, N: Graph, T: Real = f32> {
    model: &'a Model<N, T>,
    x: &'a Tensors<N::Inputs, T>,
    output: Output<'a, N, T>,
    logit_gradient: &'a mut Tensors<N::Outputs, T>,
    arena: &'a mut [T],
    context: Context<'static>,
}

impl<N: Graph, T: Real> Model<N, T> {
    /// Runs one sample forward and keeps what the backward pass needs. It never allocates.
    ///
    /// A recurrent layer starts from a blank state. [`Trainer`](crate::Trainer) trains through time.
    #[inline]
    pub fn forward<'a>(&'a self, tape: &'a mut Tape<N, T>, x: &Tensors<N::Inputs, T>) -> Pass<'a, N, T> {
        tape.passes += 1;
        let context = Context { training: !tape.predicts, ..Context::training(1, mix(tape.seed, tape.passes)) };
        let Tape { arena, state, input, logits, output, logit_gradient, .. } = tape;
        let arena = &mut numbers_mut(arena)[..const { PlanOf::<N>::TRAINING.totals.arena_len(1) }];
        let state = &mut numbers_mut(state)[..const { run::state_len::<N>() }];
        bytemuck::fill_zeroes(state);
        crate::tensor::copy::<N::Inputs, T>(x, input);
        walk::forward_inlined::<PlanOf<N>, T>(ForwardRun {
            steps: PlanOf::<N>::TRAINING.steps,
            block: self.block(),
            inputs: N::Inputs::numbers(input, &mut bytemuck::zeroed()).as_ref(),
            outputs: N::Outputs::slices_mut(logits).as_mut(),
            state,
            arena,
            context,
        });
        run::activate_each::<N, T>(N::Outputs::slices(logits).as_ref(), N::Outputs::slices_mut(output).as_mut());
        Pass { model: self, x: input, output: Output { values: output, logits }, logit_gradient, arena, context }
    }
}

impl<'a, N: Graph, T: Real> Pass<'a, N, T> {
    /// The network's output.
    #[inline]
    pub fn output(&self) -> &Output<'a, N, T> {
        &self.output
    }

    /// Adds to the gradients of the parameters, and returns the gradient with respect to the input.
    #[inline]
    pub fn backward(
        self,
        dy: &impl OutputGradient<N::Outputs, T>,
        gradients: &mut Gradients<N, T>,
    ) -> Tensors<N::Inputs, T> {
        let mut dx = bytemuck::zeroed();
        self.run(dy.parts(), gradients, N::Inputs::slices_mut(&mut dx).as_mut());
        dx
    }

    /// [`backward`](Self::backward) without the time and stack that the input's gradient takes.
    #[inline]
    pub fn accumulate(self, dy: &impl OutputGradient<N::Outputs, T>, gradients: &mut Gradients<N, T>) {
        self.run(dy.parts(), gradients, &mut []);
    }

    #[inline(always)]
    fn run(
        self,
        (dy, of_logits): (&Tensors<N::Outputs, T>, OutputSet),
        gradients: &mut Gradients<N, T>,
        dx: &mut [&mut [T]],
    ) {
        let (y, dy, mut buffers) = (
            N::Outputs::slices(self.output.values),
            N::Outputs::slices(dy),
            N::Outputs::slices_mut(self.logit_gradient),
        );
        walk::backward_inlined::<PlanOf<N>, T>(BackwardRun {
            steps: PlanOf::<N>::TRAINING.steps,
            block: self.model.block(),
            gradient: Some(gradients.block_mut()),
            gradient_start: 0,
            inputs: N::Inputs::numbers(self.x, &mut bytemuck::zeroed()).as_ref(),
            outputs: N::Outputs::slices(self.output.logits).as_ref(),
            output_gradients: run::logit_gradients::<N, T>(y.as_ref(), dy.as_ref(), of_logits, buffers.as_mut())
                .as_ref(),
            input_gradients: dx,
            arena: self.arena,
            context: self.context,
        });
    }
}
