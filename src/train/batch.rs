//! One batch through the network and the loss.
//!
//! A batch is cut into jobs for the threads, and each job into micro-batches that fit the cache.

use super::loss::{Loss, Term, forms, of_logits};
use super::metrics::Metrics;
use super::sparse::{Seen, Shared, Sparsity};
use crate::data::{Augment, Dataset};
use crate::kernel::Fixed;
use crate::kernel::elementwise::Elements;
use crate::kernel::training::gradient::sum_times_zero;
use crate::layer::{Context, mix};
use crate::network::batches::{gather, load, sample_len, shared, split_each, store};
use crate::network::buffer::Buffer;
use crate::network::run::{self, PlanOf};
use crate::network::tokens::takes_tokens;
use crate::network::workers::{Job, MicroBatches, first_of, run_jobs};
use crate::plan::memory::MemoryPlan;
use crate::plan::output::{OutputSet, activate};
use crate::plan::run::{BackwardRun, ForwardRun};
use crate::plan::{Plan, walk};
use crate::{Error, Graph, Real, Shape, Shapes, Tensors, threads};
use alloc::{boxed::Box, vec::Vec};
use core::{any::Any, ops::Range};

/// The samples of a batch, by their indices in the data set.
#[derive(Clone, Copy)]
pub enum Indices<'a> {
    Run {
        start: usize,
        len: usize,
    },
    /// Sequences are listed longest first.
    List(&'a [usize]),
}

impl Indices<'_> {
    #[inline(always)]
    pub fn len(self) -> usize {
        match self {
            Self::Run { len, .. } => len,
            Self::List(list) => list.len(),
        }
    }

    #[inline(always)]
    pub fn get(self, position: usize) -> usize {
        match self {
            Self::Run { start, .. } => start + position,
            Self::List(list) => list[position],
        }
    }

    #[inline(always)]
    fn part(self, positions: Range<usize>) -> Self {
        match self {
            Self::Run { start, .. } => Self::Run { start: start + positions.start, len: positions.len() },
            Self::List(list) => Self::List(&list[positions]),
        }
    }
}

/// The memory of one thread.
#[derive(Default)]
struct Worker {
    memory: Buffer,
    steps: Vec<usize>,
    tuples: Spare,
}

/// One sample's tuples of tensors, for a data set or a loss to work on. A lone tensor needs none: it lies in the batch.
#[derive(Default)]
struct Spare(Option<Box<dyn Any + Send + Sync>>);

/// An input, an output and its gradient.
type Tuples<N, T> =
    (Tensors<<N as Graph>::Inputs, T>, Tensors<<N as Graph>::Outputs, T>, Tensors<<N as Graph>::Outputs, T>);

impl Spare {
    fn of<N: Graph, T: Real>(&mut self) -> &mut Tuples<N, T> {
        self.0.take_if(|tuples| !tuples.is::<Tuples<N, T>>());
        let tuples = self.0.get_or_insert_with(|| bytemuck::zeroed_box::<Tuples<N, T>>());
        tuples.downcast_mut().expect("any other type was dropped")
    }
}

/// What a job keeps beside its gradient.
#[derive(Default)]
struct Progress {
    state: Buffer,
    metrics: Metrics,
    seen: Seen,
}

/// The memory that batches reuse.
#[derive(Default)]
pub struct Workers {
    threads: Vec<Worker>,
    jobs: Vec<Job<Progress>>,
    sparsity: Sparsity,
}

/// Some time steps of a batch, and all that is needed to run them.
pub struct Batch<'a, N: Graph, T, L, D: ?Sized> {
    pub block: &'a [T],
    pub plan: MemoryPlan<'a>,
    pub sizes: MicroBatches,
    pub loss: &'a L,
    pub data: &'a D,
    pub indices: Indices<'a>,
    pub window: Range<usize>,
    /// What each output's loss is multiplied by, and the weight of the samples that this makes it a mean over.
    pub terms: [Term<T>; crate::shape::MOST_SHAPES],
    pub weight: f64,
    pub training: bool,
    /// Whether dense layers may keep their gradient as factors. The batch must be one micro-batch.
    pub keeps_factors: bool,
    pub augment: Augment,
    pub seed: u64,
    pub network: core::marker::PhantomData<fn() -> N>,
}

/// See [`Sparsity::collect`].
type Parts<'a> = Option<&'a [Range<usize>]>;

/// The most numbers that the step of a tiny network works on.
pub const TINY: usize = 384;

/// How many sequences go through a recurrent network together.
const SEQUENCES: usize = 16;

impl<N: Graph, T: Real, L: Loss<N::Outputs, D::Target, T>, D: Dataset<N::Inputs, T> + ?Sized> Batch<'_, N, T, L, D> {
    /// The outputs whose logits the loss takes, and those whose activation it needs applied.
    const OF_LOGITS: OutputSet = of_logits(forms::<N>(), L::TAKES, L::TAKES_PROBABILITIES);
    const ACTIVATED: OutputSet = OutputSet::with_logits::<PlanOf<N>>().without(Self::OF_LOGITS);

    /// Scales each output's loss to a mean over the targets of the window.
    #[inline(always)]
    pub fn weigh(&mut self) {
        let mut weights = N::Outputs::each(
            #[inline(always)]
            |_| 0.0,
        );
        for position in 0..self.active() {
            let targets =
                self.steps_of(position).filter_map(|step| self.data.target_at(self.indices.get(position), step));
            targets.for_each(|target| self.loss.add_weights(target, weights.as_mut()));
        }
        self.terms = Term::means(const { forms::<N>() }, weights.as_ref());
        self.weight =
            weights.as_ref().iter().fold(0.0, |largest, &weight| if weight > largest { weight } else { largest });
    }

    #[inline]
    fn sizes(&self) -> MicroBatches {
        let sizes = match D::HAS_STEPS {
            // They must stay the same for each window of a batch, so they go by the whole length.
            true => MicroBatches { size: SEQUENCES, job: self.sizes.job / self.data.steps(self.indices.get(0)) },
            false => self.sizes,
        };
        sizes.for_batch(&self.plan.totals, self.indices.len())
    }

    /// How many of the samples reach into the window. They are the first.
    #[inline]
    fn active(&self) -> usize {
        match self.indices {
            Indices::List(list) if D::HAS_STEPS => {
                list.partition_point(|&index| self.data.steps(index) > self.window.start)
            }
            indices => indices.len(),
        }
    }

    /// The time steps of the window that the sample at this position of the batch has.
    #[inline]
    fn steps_of(&self, position: usize) -> Range<usize> {
        if D::HAS_STEPS {
            self.window.start..self.window.end.min(self.data.steps(self.indices.get(position)))
        } else {
            0..1
        }
    }

    /// Runs the batch. It returns the gradient of the part of the model that learns, which the caller must leave as zeros.
    /// If that is sparse, it also returns the parts that may be other than zeros.
    ///
    /// If the plan `IS_CONSTANT`, it is that of training with nothing frozen, and a short network's steps are inlined.
    pub fn run<'w, const IS_CONSTANT: bool>(
        &self,
        workers: &'w mut Workers,
        metrics: &mut Metrics,
    ) -> Result<(&'w mut [T], Parts<'w>), Error> {
        let (MicroBatches { size, job: job_size }, state_len) = (self.sizes(), const { run::state_len::<N>() });
        // A micro-batch's state is laid out for all of its sequences, so it keeps them until the last has ended.
        let samples = if D::HAS_STEPS {
            self.active().next_multiple_of(size).min(self.indices.len())
        } else {
            self.indices.len()
        };
        let jobs = first_of(&mut workers.jobs, if samples <= job_size { 1 } else { samples.div_ceil(job_size) });
        let threads = first_of(&mut workers.threads, threads::workers_for(jobs.len()));
        let longest = 0..size.min(samples);
        let rows =
            if D::HAS_STEPS { longest.map(|position| self.steps_of(position).len()).sum() } else { longest.len() };
        threads.iter_mut().try_for_each(|worker| worker.memory.reserve::<T>(self.memory_len(rows)))?;
        jobs.iter_mut()
            .try_for_each(|job| job.own.state.reserve::<T>(job_size.min(samples).saturating_mul(state_len)))?;

        let [start, end] = self.plan.totals.learned;
        if const { takes_tokens::<N>() } {
            let time_steps = (0..job_size.min(samples)).map(|position| self.steps_of(position).len()).sum();
            workers.sparsity.choose::<T>(PlanOf::<N>::GRAPH, &self.plan, time_steps)?;
        }
        let sparse = if const { takes_tokens::<N>() } { Some(workers.sparsity.share()) } else { None };
        let work = |worker: &mut Worker, number: usize, progress: &mut Progress, gradient: &mut [T]| {
            let Progress { state, metrics, seen } = progress;
            let (mut first, end) = (number * job_size, samples.min((number + 1) * job_size));
            let mut state = state.take((end - first) * state_len);
            while first < end {
                let indices = self.indices.part(first..end.min(first + size));
                let state = state.split_off_mut(..indices.len() * state_len).expect("it has each sequence's");
                let sparse = sparse.as_ref().map(|sparse| (sparse, &mut *seen));
                self.run_micro_batch::<IS_CONSTANT>(indices, gradient, state, worker, metrics, sparse);
                first += size;
            }
        };
        if let Some(sparse) = &sparse {
            run_jobs(
                threads,
                jobs,
                end - start,
                &work,
                Some(&|from, to| {
                    sparse.move_dense_parts(from.gradient.take(end - start), to.gradient.take(end - start));
                }),
            )?;
        } else {
            run_jobs(threads, jobs, end - start, &work, None)?;
        }
        for job in &mut *jobs {
            metrics.absorb(&mut job.own.metrics);
            if !IS_CONSTANT {
                metrics.absorb_findings(&mut job.own.metrics);
            }
        }
        let parts = match const { takes_tokens::<N>() } {
            true => workers.sparsity.collect::<T, _>(jobs, end - start, |progress| &mut progress.seen),
            false => None,
        };
        Ok((jobs[0].gradient.take(end - start), parts))
    }

    /// Whether a step on one sample is so little work that cutting up memory would be most of it.
    pub const IS_TINY: bool = {
        let sample = sample_len::<N::Inputs>() + 4 * sample_len::<N::Outputs>() + run::state_len::<N>();
        let len = sample + PlanOf::<N>::TRAINING.totals.arena_len(1);
        len <= TINY && N::DESCRIPTION.block <= TINY && N::Inputs::IS_FLAT && N::Outputs::IS_FLAT && !D::HAS_STEPS
    };

    /// [`run`](Self::run) for one sample of a tiny network with nothing frozen, whose values can then stay in registers.
    #[inline(always)]
    pub fn run_tiny(&self, gradient: &mut [T], metrics: &mut Metrics) {
        let indices = self.indices;
        let mut on_stack = [T::ZERO; TINY];
        let (state, numbers) = on_stack.split_at_mut(const { run::state_len::<N>() });
        let memory = Memory { numbers, state, tuples: &mut Spare(None) };
        self.pass::<true>(indices, self.context(indices, 1), gradient, memory, metrics, None);
    }

    #[inline(always)]
    fn run_micro_batch<const IS_CONSTANT: bool>(
        &self,
        indices: Indices,
        gradient: &mut [T],
        state: &mut [T],
        worker: &mut Worker,
        metrics: &mut Metrics,
        sparse: Option<(&Shared<T>, &mut Seen)>,
    ) {
        if const { run::state_len::<N>() > 0 } && self.window.start == 0 {
            bytemuck::fill_zeroes(state);
        }
        worker.steps.clear();
        if D::HAS_STEPS {
            let mut active = indices.len();
            for step in self.window.clone() {
                let last = (0..active).rev().find(|&position| self.data.steps(indices.get(position)) > step);
                let Some(last) = last else { break };
                active = last + 1;
                worker.steps.push(active);
            }
        }
        let samples = if D::HAS_STEPS { worker.steps.iter().sum() } else { indices.len() };
        let context = Context { sequences: indices.len(), steps: &worker.steps, ..self.context(indices, samples) };
        let memory =
            Memory { numbers: worker.memory.take(self.memory_len(samples)), state, tuples: &mut worker.tuples };
        self.pass::<IS_CONSTANT>(indices, context, gradient, memory, metrics, sparse);
    }

    #[inline(always)]
    fn context(&self, indices: Indices, samples: usize) -> Context<'static> {
        Context {
            training: self.training,
            keeps_factors: self.keeps_factors,
            is_parallel: self.plan.totals.mixes_samples && samples > 1,
            ..Context::training(samples, mix(self.seed, indices.get(0) as u64))
        }
    }

    /// The inputs; the logits, the outputs and the gradients of both; and the arena.
    #[inline(always)]
    fn memory_len(&self, samples: usize) -> usize {
        let sample = const { sample_len::<N::Inputs>() + 4 * sample_len::<N::Outputs>() };
        samples.saturating_mul(sample).saturating_add(self.plan.totals.parallel_arena_len(samples))
    }

    /// Forward, loss and backward.
    #[inline(always)]
    fn pass<const IS_CONSTANT: bool>(
        &self,
        indices: Indices,
        context: Context,
        gradient: &mut [T],
        memory: Memory<T>,
        metrics: &mut Metrics,
        sparse: Option<(&Shared<T>, &mut Seen)>,
    ) {
        let (Memory { mut numbers, state, tuples }, samples) = (memory, context.samples);
        let mut inputs = split_each::<N::Inputs, T>(&mut numbers, samples);
        let [mut logits, mut outputs, mut dy, mut dlogits] = [
            split_each::<N::Outputs, T>(&mut numbers, samples),
            split_each::<N::Outputs, T>(&mut numbers, samples),
            split_each::<N::Outputs, T>(&mut numbers, samples),
            split_each::<N::Outputs, T>(&mut numbers, samples),
        ];
        let (x, arena) = (self.inputs(indices, &context, inputs.as_mut(), tuples), numbers);
        let plan = if IS_CONSTANT { const { PlanOf::<N>::TRAINING } } else { self.plan };
        let (steps, block, inputs) = (plan.steps, self.block, x.as_ref());
        let forward = ForwardRun { steps, block, inputs, outputs: logits.as_mut(), state, arena, context };
        if IS_CONSTANT {
            walk::forward_inlined::<PlanOf<N>, T>(forward)
        } else {
            walk::forward::<PlanOf<N>, T>(forward)
        }

        let logits = shared::<N::Outputs, T>(logits.as_ref());
        for (output, y) in
            outputs.as_mut().iter_mut().enumerate().filter(|(output, _)| Self::ACTIVATED.contains(*output))
        {
            activate::<PlanOf<N>, N::Outputs, T>(output, logits.as_ref()[output], y);
        }
        let y = N::Outputs::each(
            #[inline(always)]
            |output| {
                if Self::ACTIVATED.contains(output) { &*outputs.as_ref()[output] } else { logits.as_ref()[output] }
            },
        );
        self.score::<IS_CONSTANT>(indices, &context, y.as_ref(), dy.as_mut(), tuples, metrics);
        if !self.training {
            return;
        }
        // An infinite input can saturate a layer and leave the loss finite. It is bad data all the same.
        for x in inputs {
            let mut zero_if_finite = T::ZERO;
            sum_times_zero(Fixed::<Elements<N::Inputs>>::PLAN, x, &mut zero_if_finite);
            metrics.loss += zero_if_finite.as_f64();
        }
        if !metrics.loss.is_finite() || self.weight == 0.0 {
            return;
        }
        let renumbered;
        let inputs = match sparse {
            Some((sparse, seen)) if const { takes_tokens::<N>() } => {
                renumbered = N::Inputs::each(|input| sparse.renumber(input, inputs[input], seen));
                renumbered.as_ref()
            }
            _ => inputs,
        };
        let dy = shared::<N::Outputs, T>(dy.as_ref());
        let dlogits = run::logit_gradients::<N, T>(y.as_ref(), dy.as_ref(), Self::OF_LOGITS, dlogits.as_mut());
        let backward = BackwardRun {
            steps,
            block,
            gradient: Some(gradient),
            gradient_start: plan.totals.learned[0],
            inputs,
            outputs: logits.as_ref(),
            output_gradients: dlogits.as_ref(),
            input_gradients: &mut [],
            arena,
            context,
        };
        if IS_CONSTANT {
            walk::backward_inlined::<PlanOf<N>, T>(backward)
        } else {
            walk::backward::<PlanOf<N>, T>(backward)
        }
    }

    /// The inputs, time step after time step. They are copied into `buffers` unless they lie ready.
    #[inline(always)]
    fn inputs<'x>(
        &'x self,
        indices: Indices,
        context: &Context,
        buffers: &'x mut [&mut [T]],
        tuples: &mut Spare,
    ) -> <N::Inputs as Shapes>::Each<&'x [T]> {
        let is_augmented = self.augment != Augment::new();
        if !D::HAS_STEPS
            && !is_augmented
            && (matches!(indices, Indices::Run { .. }) || indices.len() == 1)
            && let Some(inputs) = self.data.inputs(indices.get(0)..indices.get(0) + indices.len())
        {
            return gather::<N::Inputs, T>(inputs, buffers);
        }
        for (step, rows) in (self.window.start..).zip(context.steps()) {
            for (position, row) in rows.enumerate() {
                let index = indices.get(position);
                if let Some(batch) = N::Inputs::batch_mut(buffers[0]) {
                    self.data.input_at(index, step, &mut batch[row]);
                } else {
                    let (input, ..) = tuples.of::<N, T>();
                    self.data.input_at(index, step, input);
                    store::<N::Inputs, T>(input, buffers, row);
                }
                for (&dims, buffer) in
                    N::Inputs::EACH.iter().zip(&mut *buffers).filter(|(dims, _)| is_augmented && !dims.are_tokens())
                {
                    self.augment.apply(
                        dims,
                        &mut buffer[row * dims.len()..][..dims.len()],
                        mix(!self.seed, index as u64),
                    );
                }
            }
        }
        shared::<N::Inputs, T>(buffers)
    }

    /// Measures the loss of each row, and writes its gradient.
    #[inline(always)]
    fn score<const IS_CONSTANT: bool>(
        &self,
        indices: Indices,
        context: &Context,
        y: &[&[T]],
        dy: &mut [&mut [T]],
        tuples: &mut Spare,
        metrics: &mut Metrics,
    ) {
        let mut loss = 0.0;
        for (step, rows) in (self.window.start..).zip(context.steps()) {
            for (position, row) in rows.enumerate() {
                let Some(target) = self.data.target_at(indices.get(position), step) else {
                    for (dims, dy) in N::Outputs::EACH.iter().zip(&mut *dy) {
                        dy[row * dims.len()..][..dims.len()].fill(T::ZERO);
                    }
                    continue;
                };
                let index = indices.get(position);
                loss += if let (Some(y), Some(dy)) = (N::Outputs::batch(y[0]), N::Outputs::batch_mut(dy[0])) {
                    self.score_one::<IS_CONSTANT>(index, &y[row], target, &mut dy[row], metrics)
                } else {
                    let (_, output, gradient) = tuples.of::<N, T>();
                    load::<N::Outputs, T>(y, row, output);
                    let loss = self.score_one::<IS_CONSTANT>(index, output, target, gradient, metrics);
                    store::<N::Outputs, T>(gradient, dy, row);
                    loss
                };
            }
        }
        metrics.loss += loss * self.weight;
    }

    /// Gives the loss of one output, writes its gradient, and notes how right it was.
    #[inline(always)]
    fn score_one<const IS_CONSTANT: bool>(
        &self,
        index: usize,
        output: &Tensors<N::Outputs, T>,
        target: &D::Target,
        gradient: &mut Tensors<N::Outputs, T>,
        Metrics { classified, correct, findings, .. }: &mut Metrics,
    ) -> f64 {
        let loss = self.loss.score(output, target, gradient, &self.terms).as_f64();
        let mut findings = if IS_CONSTANT || self.training { None } else { Some(findings.get_or_insert_default()) };
        let class_count = self.loss.classify(
            output,
            target,
            &self.terms,
            #[inline(always)]
            |[right, predicted]| {
                *classified += 1;
                *correct += usize::from(right == predicted);
                if let Some(findings) = &mut findings {
                    findings.add_classes([right, predicted], 1);
                }
            },
        );
        if let Some(findings) = findings {
            findings.class_count = findings.class_count.max(class_count.unwrap_or(0));
            if let Some(quantities) = self.loss.quantities(output, target) {
                findings.add_quantities(quantities);
            }
            if !loss.is_finite() {
                findings.culprit.get_or_insert(index);
            }
        }
        loss
    }
}

/// What one micro-batch works in.
struct Memory<'a, T> {
    pub numbers: &'a mut [T],
    pub state: &'a mut [T],
    pub tuples: &'a mut Spare,
}
