//! One forward and backward pass of a whole batch, for a training loop of your own.

use super::batches::{gather, gathered, sample_len, scatter, shared, split_each};
use super::buffer::Buffer;
use super::run::{self, PlanOf};
use super::workers::{Job, MicroBatches, first_of, move_gradient, run_jobs};
use super::{Gradients, Graph, Model, tokens};
use crate::layer::{Context, mix, split_off};
use crate::plan::memory::MemoryPlan;
use crate::plan::output::OutputSet;
use crate::plan::run::{BackwardRun, ForwardRun};
use crate::plan::{Plan, walk};
use crate::{Error, Real, Shapes, Tensors, threads};
use alloc::{vec, vec::Vec};
use core::ops::{Deref, DerefMut};

/// What the forward pass of a batch leaves for its backward pass. It grows to the largest batch that it has seen.
///
/// This is an actor's update in DDPG. The critic gives only the gradient of its inputs, and the actor learns from that:
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Actor: Shape1<3> -> Shape1<1> { Dense<3, 32>, Relu, Dense<32, 1>, Tanh } }
/// network! {
///     struct Critic: (state: Shape1<3>, action: Shape1<1>) -> Shape1<1> { Concat(state, action), Dense<4, 32>, Relu, Dense<32, 1> }
/// }
/// let (mut actor, critic, states) = (Actor::init(1), Critic::init(2), vec![Tensor1::filled(0.5); 256]);
/// let (mut actor_tape, mut critic_tape) = (BatchTape::new(), BatchTape::new());
/// let (mut gradients, mut adam) = (Gradients::boxed(), Adam::new(1e-3));
///
/// let acting = actor.forward_batch(&mut actor_tape, &states)?;
/// let pairs: Vec<_> = states.iter().copied().zip(acting.outputs().iter().copied()).collect();
/// let judging = critic.forward_batch(&mut critic_tape, &pairs)?;
/// let raise_mean = vec![Tensor1::from([-1.0 / 256.0]); 256];
/// let slopes: Vec<_> = judging.input_gradients(&raise_mean)?.iter().map(|&(_, action)| action).collect();
/// acting.accumulate(&slopes, &mut gradients)?;
/// adam.step(&mut actor, &mut gradients)?;
/// # Ok::<(), shapewise::Error>(())
/// ```
pub struct BatchTape<N: Graph, T: Real = f32> {
    jobs: Vec<Job<Buffer>>,
    output: BatchOutput<N, T>,
    input_gradients: Vec<Tensors<N::Inputs, T>>,
    seed: u64,
    passes: u64,
    predicts: bool,
}

impl<N: Graph, T: Real> BatchTape<N, T> {
    /// An empty tape.
    pub const fn new() -> Self {
        let output = BatchOutput { values: Vec::new(), logits: Vec::new() };
        Self { jobs: Vec::new(), output, input_gradients: Vec::new(), seed: 0, passes: 0, predicts: false }
    }

    /// See [`Tape::reseed`](crate::Tape::reseed).
    pub fn reseed(&mut self, seed: u64) {
        (self.seed, self.passes) = (seed, 0);
    }

    /// See [`Tape::set_training`](crate::Tape::set_training).
    pub fn set_training(&mut self, training: bool) {
        self.predicts = !training;
    }
}

impl<N: Graph, T: Real> Default for BatchTape<N, T> {
    fn default() -> Self {
        Self::new()
    }
}

/// The outputs of a [`BatchPass`]. It dereferences to a slice of them, and lets a loss reach the logits behind them.
pub struct BatchOutput<N: Graph, T: Real = f32> {
    values: Vec<Tensors<N::Outputs, T>>,
    pub(crate) logits: Vec<Tensors<N::Outputs, T>>,
}

impl<N: Graph, T: Real> Deref for BatchOutput<N, T> {
    type Target = [Tensors<N::Outputs, T>];

    fn deref(&self) -> &Self::Target {
        &self.values
    }
}

/// The gradient of a batch's mean loss, from [`Loss::batch_loss_and_gradient`](crate::Loss::batch_loss_and_gradient).
///
/// It dereferences to a slice with each sample's, which can be scaled. As in a [`LossGradient`](crate::LossGradient),
/// a cross-entropy's is with respect to the logits.
#[derive(Clone, Debug)]
pub struct BatchGradient<S: Shapes, T: Real = f32> {
    pub(crate) values: Vec<Tensors<S, T>>,
    pub(crate) of_logits: OutputSet,
}

impl<S: Shapes, T: Real> Deref for BatchGradient<S, T> {
    type Target = [Tensors<S, T>];

    fn deref(&self) -> &Self::Target {
        &self.values
    }
}

impl<S: Shapes, T: Real> DerefMut for BatchGradient<S, T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.values
    }
}

/// What a [`BatchPass`] goes backward from: a [`BatchGradient`], or a slice, array or `Vec` with each output's gradient.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a batch of gradients for outputs of shape `{S}`")]
pub trait BatchOutputGradient<S: Shapes, T: Real> {
    /// The numbers, and which of them are with respect to the logits.
    #[doc(hidden)]
    fn parts(&self) -> (&[Tensors<S, T>], OutputSet);
}

impl<S: Shapes, T: Real> BatchOutputGradient<S, T> for BatchGradient<S, T> {
    fn parts(&self) -> (&[Tensors<S, T>], OutputSet) {
        (self, self.of_logits)
    }
}

macro_rules! plain_gradients {
    ($([$($generics:tt)*] $batch:ty;)*) => {$(
        impl<S: Shapes<Tensors<T> = X>, T: Real, X, $($generics)*> BatchOutputGradient<S, T> for $batch {
            fn parts(&self) -> (&[X], OutputSet) {
                (self, OutputSet::NONE)
            }
        }
    )*};
}
plain_gradients! { [] [X]; [] Vec<X>; [const LEN: usize] [X; LEN]; }

/// The forward pass of a batch, which is waiting for its backward pass.
pub struct BatchPass<'a, N: Graph, T: Real = f32> {
    model: &'a Model<N, T>,
    inputs: &'a [Tensors<N::Inputs, T>],
    tape: &'a mut BatchTape<N, T>,
    /// How many samples a job has.
    job_size: usize,
}

/// The memory of one job, which both passes cut up alike.
struct Parts<'a, N: Graph, T> {
    inputs: <N::Inputs as Shapes>::Each<&'a mut [T]>,
    input_gradients: <N::Inputs as Shapes>::Each<&'a mut [T]>,
    logits: <N::Outputs as Shapes>::Each<&'a mut [T]>,
    outputs: <N::Outputs as Shapes>::Each<&'a mut [T]>,
    output_gradients: <N::Outputs as Shapes>::Each<&'a mut [T]>,
    logit_gradients: <N::Outputs as Shapes>::Each<&'a mut [T]>,
    state: &'a mut [T],
    arena: &'a mut [T],
}

impl<'a, N: Graph, T: Real> Parts<'a, N, T> {
    const PLAN: MemoryPlan<'static> = PlanOf::<N>::TRAINING;

    fn len(samples: usize) -> usize {
        let inputs = (1 + gathered::<N::Inputs>(1)) * sample_len::<N::Inputs>();
        let sample = inputs + 4 * sample_len::<N::Outputs>() + const { run::state_len::<N>() };
        samples.saturating_mul(sample).saturating_add(Self::PLAN.totals.parallel_arena_len(samples))
    }

    fn of(buffer: &'a mut Buffer, samples: usize) -> Self {
        let mut memory = buffer.take(Self::len(samples));
        Self {
            inputs: split_each::<N::Inputs, T>(&mut memory, gathered::<N::Inputs>(samples)),
            input_gradients: split_each::<N::Inputs, T>(&mut memory, samples),
            logits: split_each::<N::Outputs, T>(&mut memory, samples),
            outputs: split_each::<N::Outputs, T>(&mut memory, samples),
            output_gradients: split_each::<N::Outputs, T>(&mut memory, gathered::<N::Outputs>(samples)),
            logit_gradients: split_each::<N::Outputs, T>(&mut memory, samples),
            state: split_off(&mut memory, samples, const { run::state_len::<N>() }),
            arena: memory,
        }
    }
}

/// Makes a vector of tensors so long, without passing one through the stack.
fn resize<S: Shapes, T: Real>(tensors: &mut Vec<Tensors<S, T>>, len: usize) -> Result<(), Error> {
    if tensors.len() < len {
        let bytes = len.saturating_mul(size_of::<Tensors<S, T>>());
        *tensors = bytemuck::try_zeroed_vec(len).map_err(|()| Error::Memory { bytes })?;
    }
    tensors.truncate(len);
    Ok(())
}

impl<N: Graph, T: Real> BatchTape<N, T> {
    /// The context of each job of the latest pass, given its number and its samples.
    fn contexts(&self) -> impl Fn(usize, usize) -> Context<'static> + Sync + use<N, T> {
        let (seed, training) = (mix(self.seed, self.passes), !self.predicts);
        move |job, samples| Context {
            training,
            is_parallel: Parts::<N, T>::PLAN.totals.mixes_samples,
            ..Context::training(samples, mix(seed, job as u64))
        }
    }
}

impl<N: Graph, T: Real> Model<N, T> {
    /// [`forward`](Self::forward) for a batch of unrelated samples. A large batch uses every core.
    ///
    /// Batch norm measures the whole batch. A recurrent layer starts each sample from a blank state.
    ///
    /// # Errors
    /// If the batch is empty, has a token out of range, or does not fit in memory.
    pub fn forward_batch<'a>(
        &'a self,
        tape: &'a mut BatchTape<N, T>,
        inputs: &'a [Tensors<N::Inputs, T>],
    ) -> Result<BatchPass<'a, N, T>, Error> {
        if inputs.is_empty() {
            return Err(Error::EmptyData);
        }
        for (index, input) in inputs.iter().enumerate().filter(|_| const { tokens::takes_tokens::<N>() }) {
            tokens::check::<N, T>(input).map_err(|cause| Error::Sample { index, cause: cause.into() })?;
        }
        tape.passes += 1;
        let (MemoryPlan { steps, totals }, context) = (Parts::<N, T>::PLAN, tape.contexts());
        let job_size =
            const { MicroBatches::sweeping::<N, T>(&Parts::<N, T>::PLAN.totals, true, N::DESCRIPTION.block) }
                .for_batch(&totals, inputs.len())
                .job;
        let (jobs, BatchOutput { values, logits }) =
            (first_of(&mut tape.jobs, inputs.len().div_ceil(job_size)), &mut tape.output);
        jobs.iter_mut()
            .zip(inputs.chunks(job_size))
            .try_for_each(|(job, x)| job.own.reserve::<T>(Parts::<N, T>::len(x.len())))?;
        resize::<N::Outputs, T>(values, inputs.len())?;
        resize::<N::Outputs, T>(logits, inputs.len())?;

        let results = values.chunks_mut(job_size).zip(logits.chunks_mut(job_size));
        threads::each(
            jobs.iter_mut().zip(inputs.chunks(job_size)).zip(results).enumerate(),
            |(number, ((job, x), (values, logits)))| {
                let mut parts = Parts::<N, T>::of(&mut job.own, x.len());
                bytemuck::fill_zeroes(parts.state);
                walk::forward::<PlanOf<N>, T>(ForwardRun {
                    steps,
                    block: self.block(),
                    inputs: gather::<N::Inputs, T>(x, parts.inputs.as_mut()).as_ref(),
                    outputs: parts.logits.as_mut(),
                    state: parts.state,
                    arena: parts.arena,
                    context: context(number, x.len()),
                });
                let made = shared::<N::Outputs, T>(parts.logits.as_ref());
                run::activate_each::<N, T>(made.as_ref(), parts.outputs.as_mut());
                scatter::<N::Outputs, T>(made.as_ref(), logits);
                scatter::<N::Outputs, T>(shared::<N::Outputs, T>(parts.outputs.as_ref()).as_ref(), values);
            },
        );
        Ok(BatchPass { model: self, inputs, tape, job_size })
    }
}

impl<'a, N: Graph, T: Real> BatchPass<'a, N, T> {
    /// The network's output for each sample.
    pub fn outputs(&self) -> &BatchOutput<N, T> {
        &self.tape.output
    }

    /// Adds every sample's gradients of the parameters, and returns each sample's gradient with respect to its input.
    ///
    /// # Errors
    /// If there is not one gradient for each sample, or the memory for a job's gradient cannot be allocated.
    pub fn backward(
        self,
        dy: &(impl BatchOutputGradient<N::Outputs, T> + ?Sized),
        gradients: &mut Gradients<N, T>,
    ) -> Result<&'a [Tensors<N::Inputs, T>], Error> {
        self.run(dy.parts(), Some(gradients.block_mut()), true)
    }

    /// [`backward`](Self::backward) without the time that the inputs' gradients take.
    ///
    /// # Errors
    /// As for [`backward`](Self::backward).
    pub fn accumulate(
        self,
        dy: &(impl BatchOutputGradient<N::Outputs, T> + ?Sized),
        gradients: &mut Gradients<N, T>,
    ) -> Result<(), Error> {
        self.run(dy.parts(), Some(gradients.block_mut()), false).map(drop)
    }

    /// [`backward`](Self::backward) without the time that the parameters' gradients take.
    ///
    /// # Errors
    /// As for [`backward`](Self::backward).
    pub fn input_gradients(
        self,
        dy: &(impl BatchOutputGradient<N::Outputs, T> + ?Sized),
    ) -> Result<&'a [Tensors<N::Inputs, T>], Error> {
        self.run(dy.parts(), None, true)
    }

    fn run(
        self,
        (dy, of_logits): (&[Tensors<N::Outputs, T>], OutputSet),
        total: Option<&mut [T]>,
        wants_input_gradients: bool,
    ) -> Result<&'a [Tensors<N::Inputs, T>], Error> {
        let Self { model, inputs, tape, job_size } = self;
        Error::check_length("gradients, one for each sample", inputs.len(), dy.len())?;
        resize::<N::Inputs, T>(&mut tape.input_gradients, if wants_input_gradients { inputs.len() } else { 0 })?;
        let context = tape.contexts();
        let work = |_: &mut (), number: usize, memory: &mut Buffer, gradient: &mut [T]| {
            let samples = number * job_size..inputs.len().min((number + 1) * job_size);
            let mut parts = Parts::<N, T>::of(memory, samples.len());
            let dy = gather::<N::Outputs, T>(&dy[samples.clone()], parts.output_gradients.as_mut());
            let outputs = shared::<N::Outputs, T>(parts.outputs.as_ref());
            let dlogits =
                run::logit_gradients::<N, T>(outputs.as_ref(), dy.as_ref(), of_logits, parts.logit_gradients.as_mut());
            let x = N::Inputs::each(|input| {
                N::Inputs::flat(&inputs[samples.clone()]).unwrap_or(parts.inputs.as_ref()[input])
            });
            walk::backward::<PlanOf<N>, T>(BackwardRun {
                steps: Parts::<N, T>::PLAN.steps,
                block: model.block(),
                gradient: (!gradient.is_empty()).then_some(gradient),
                gradient_start: 0,
                inputs: x.as_ref(),
                outputs: shared::<N::Outputs, T>(parts.logits.as_ref()).as_ref(),
                output_gradients: dlogits.as_ref(),
                input_gradients: if wants_input_gradients { parts.input_gradients.as_mut() } else { &mut [] },
                arena: parts.arena,
                context: context(number, samples.len()),
            });
        };

        let (total, jobs) = (total.unwrap_or_default(), &mut tape.jobs[..inputs.len().div_ceil(job_size)]);
        if let [only] = jobs {
            work(&mut (), 0, &mut only.own, total);
        } else {
            let mut workers = vec![(); threads::workers_for(jobs.len())];
            move_gradient(run_jobs(&mut workers, jobs, total.len(), &work, None)?, total);
        }
        for (job, dx) in jobs.iter_mut().zip(tape.input_gradients.chunks_mut(job_size)) {
            let parts = Parts::<N, T>::of(&mut job.own, dx.len());
            scatter::<N::Inputs, T>(shared::<N::Inputs, T>(parts.input_gradients.as_ref()).as_ref(), dx);
        }
        Ok(&tape.input_gradients)
    }
}
