//! One batch through the network and the loss, shared among threads.
//!
//! A batch is cut into jobs, and each job into chunks that fit the cache. Each job has its own gradient, and these
//! are added in a fixed tree, so the result does not depend on which thread ran what.

use super::loss::{Loss, Takes};
use crate::data::{Augment, Dataset};
use crate::kernel::rows::{Elements, add, sum_times_zero};
use crate::kernel::{Fixed, Varying};
use crate::layer::spread::extra_scratch;
use crate::layer::{Context, Trainable, aligned, carve, mix};
use crate::network::predict::Portions;
use crate::network::{buffer::Buffer, run};
use crate::{Error, Network, Real, Shape, Tensor, threads};
use alloc::vec::Vec;
use core::{marker::PhantomData, ops::Range};

/// The samples of a batch, by their places in the data set.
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
    pub fn get(self, place: usize) -> usize {
        match self {
            Self::Run { start, .. } => start + place,
            Self::List(list) => list[place],
        }
    }

    #[inline(always)]
    fn part(self, places: Range<usize>) -> Self {
        match self {
            Self::Run { start, .. } => Self::Run { start: start + places.start, len: places.len() },
            Self::List(list) => Self::List(&list[places]),
        }
    }
}

/// What was measured of some samples.
#[derive(Clone, Default)]
pub struct Tally {
    /// The sums of the losses and of the samples' weights.
    pub loss: f64,
    pub weight: f64,
    /// How many samples had a class, and how many of those were predicted.
    pub classified: usize,
    pub correct: usize,
    /// The right and predicted class of each sample, when evaluating.
    pub classes: Vec<[usize; 2]>,
    /// A sample whose loss is not finite.
    pub culprit: Option<usize>,
}

impl Tally {
    #[inline]
    pub fn absorb(&mut self, other: &mut Self) {
        self.loss += core::mem::take(&mut other.loss);
        self.weight += core::mem::take(&mut other.weight);
        self.classified += core::mem::take(&mut other.classified);
        self.correct += core::mem::take(&mut other.correct);
        self.classes.append(&mut other.classes);
        self.culprit = self.culprit.or(other.culprit.take());
    }

    #[inline]
    pub fn mean_loss(&self) -> f64 {
        if self.weight == 0.0 { self.loss } else { self.loss / self.weight }
    }

    pub fn accuracy(&self) -> Option<f64> {
        (self.classified > 0).then(|| self.correct as f64 / self.classified as f64)
    }
}

/// The memory of one thread.
#[derive(Default)]
struct Worker {
    memory: Buffer,
    steps: Vec<usize>,
}

/// The memory of one job. Its gradient is zeros between batches.
#[derive(Default)]
struct Job {
    gradient: Buffer,
    state: Buffer,
    tally: Tally,
}

/// The memory that batches reuse.
#[derive(Default)]
pub struct Crew {
    workers: Vec<Worker>,
    jobs: Vec<Job>,
}

/// Some time steps of a batch, and all that is needed to run them.
pub struct Batch<'a, N, T, L, D: ?Sized> {
    pub loss: &'a L,
    pub data: &'a D,
    pub indices: Indices<'a>,
    pub window: Range<usize>,
    /// What each sample's gradient is multiplied by.
    pub scale: T,
    pub training: bool,
    /// Whether dense layers may keep their gradient as factors. The batch must be one chunk.
    pub keeps_factors: bool,
    pub augment: Augment,
    pub frozen: &'a [Range<usize>],
    pub seed: u64,
    pub network: PhantomData<fn() -> N>,
}

/// How many sequences go through a recurrent network together.
const SEQUENCES: usize = 16;
/// The most jobs of one batch, which bounds the memory for their gradients.
const JOBS: usize = 16;

impl<N: Network, T: Real, L: Loss<N::Output, D::Target, T>, D: Dataset<N::Input, T> + ?Sized> Batch<'_, N, T, L, D> {
    #[inline]
    fn portions(&self) -> Portions {
        let samples = self.indices.len();
        let Portions { chunk, job } =
            if self.training { const { Portions::of::<N, T>(true) } } else { const { Portions::of::<N, T>(false) } };
        if self.training && N::MIXES_SAMPLES {
            return Portions { chunk: samples, job: samples };
        }
        let (chunk, job) = match D::HAS_STEPS {
            // Portions must stay the same for each window of a batch, so they go by the whole length.
            true => (SEQUENCES, job / self.data.steps(self.indices.get(0))),
            false => (chunk, job),
        };
        Portions { chunk, job: job.max(samples.div_ceil(JOBS)).max(1).next_multiple_of(chunk) }
    }

    /// Whether the batch goes through the network in one piece.
    #[inline]
    pub fn is_one_chunk(&self) -> bool {
        self.indices.len() <= self.portions().chunk
    }

    /// How many of the samples reach into the window. They are the first.
    #[inline]
    pub fn active(&self) -> usize {
        match self.indices {
            Indices::List(list) if D::HAS_STEPS => {
                list.partition_point(|&index| self.data.steps(index) > self.window.start)
            }
            indices => indices.len(),
        }
    }

    /// The time steps of the window that the sample at this position of the batch has.
    #[inline]
    pub fn steps_of(&self, position: usize) -> Range<usize> {
        self.window.start..self.window.end.min(self.data.steps(self.indices.get(position)))
    }

    /// Runs the batch. When training, it returns the gradient, which the caller must leave as zeros.
    pub fn run<'c>(&self, block: &[T], crew: &'c mut Crew, tally: &mut Tally) -> Result<&'c mut [T], Error> {
        let (Portions { chunk, job: size }, state_len) = (self.portions(), run::state_len::<N>());
        // A chunk's state is laid out for all of its sequences, so it keeps them until the last has ended.
        let samples = self.active().next_multiple_of(chunk).min(self.indices.len());
        let (count, gradient_len) = (samples.div_ceil(size), if self.training { block.len() } else { 0 });
        let threads = threads::workers_for(count);
        crew.hire(threads, count);
        let first_chunk = 0..chunk.min(samples);
        let rows = if D::HAS_STEPS { first_chunk.map(|at| self.steps_of(at).len()).sum() } else { first_chunk.len() };
        for worker in &mut crew.workers[..threads] {
            worker.memory.reserve::<T>(Self::memory_len(rows, self.training))?;
        }
        for job in &mut crew.jobs[..count] {
            job.gradient.reserve::<T>(gradient_len)?;
            job.state.reserve::<T>(size.min(samples).saturating_mul(state_len))?;
        }
        // A thread takes a whole branch of the tree of sums, and adds it up while it is in that thread's cache.
        let branch = (count.next_power_of_two() / threads.next_power_of_two()).max(1);
        let branches = crew.jobs[..count].chunks_mut(branch).enumerate();
        threads::share(&mut crew.workers[..threads], branches, |worker, (number, jobs)| {
            for (number, job) in (number * branch..).zip(&mut *jobs) {
                let (first, end) = (number * size, samples.min((number + 1) * size));
                let (gradient, state) = (job.gradient.take(gradient_len), job.state.take((end - first) * state_len));
                for start in (first..end).step_by(chunk) {
                    let indices = self.indices.part(start..end.min(start + chunk));
                    let state = &mut state[(start - first) * state_len..][..indices.len() * state_len];
                    self.run_chunk(indices, Trainable::new(block, gradient), state, worker, &mut job.tally);
                }
            }
            add_in_pairs::<T>(jobs, 1, gradient_len);
        });
        add_in_pairs::<T>(&mut crew.jobs[..count], branch, gradient_len);
        crew.jobs[..count].iter_mut().for_each(|job| tally.absorb(&mut job.tally));
        Ok(crew.jobs[0].gradient.take(gradient_len))
    }

    #[inline(never)]
    fn run_chunk(
        &self,
        indices: Indices,
        parameters: Trainable<T>,
        state: &mut [T],
        worker: &mut Worker,
        tally: &mut Tally,
    ) {
        if self.window.start == 0 {
            state.fill(T::ZERO);
        }
        worker.steps.clear();
        if D::HAS_STEPS {
            let mut active = indices.len();
            for step in self.window.clone() {
                active = (0..active)
                    .rev()
                    .find(|&place| self.data.steps(indices.get(place)) > step)
                    .map_or(0, |place| place + 1);
                worker.steps.extend((active > 0).then_some(active));
            }
        }
        let samples = if D::HAS_STEPS { worker.steps.iter().sum() } else { indices.len() };
        if samples > 0 {
            let memory = worker.memory.take(Self::memory_len(samples, self.training));
            self.pass(indices, (samples, &worker.steps), parameters, state, memory, tally);
        }
    }

    const fn memory_len(samples: usize, training: bool) -> usize {
        let network =
            if training { run::tape_len::<N, N::Input>(samples) } else { run::arena_len::<N, N::Input>(samples) };
        samples
            .saturating_mul(aligned(N::Input::LEN) + 2 * aligned(N::Output::LEN))
            .saturating_add(network)
            .saturating_add(if training && N::MIXES_SAMPLES { extra_scratch::<N, N::Input>() } else { 0 })
    }

    /// Forward, loss and backward, for `samples` rows of which each time step has so many as `steps` says.
    #[inline(always)]
    fn pass(
        &self,
        indices: Indices,
        (samples, steps): (usize, &[usize]),
        parameters: Trainable<T>,
        state: &mut [T],
        mut memory: &mut [T],
        tally: &mut Tally,
    ) {
        const { L::TAKES.check(Some(run::ending::<N>())) };
        let context = Context {
            recording: self.training,
            training: self.training,
            sequences: indices.len(),
            steps,
            frozen: self.frozen,
            spreads: self.training && N::MIXES_SAMPLES && samples > 1,
            keeps_factors: self.keeps_factors,
            stops_at_logits: L::TAKES != Takes::Outputs,
            ..Context::training(samples, mix(self.seed, indices.get(0) as u64))
        };
        let x = self.gather(indices, &context, carve(&mut memory, samples, N::Input::LEN));
        let (y, dy) = (carve(&mut memory, samples, N::Output::LEN), carve(&mut memory, samples, N::Output::LEN));
        run::forward::<N, T>(parameters.values, x, y, state, memory, context);
        self.score(indices, &context, bytemuck::cast_slice(y), bytemuck::cast_slice_mut(dy), tally);
        if self.training {
            // An infinite input can saturate a layer and leave the loss finite, but its gradient is NaN.
            let mut zero_if_finite = T::ZERO;
            sum_times_zero(Fixed::<Elements<N::Input>>::PLAN, x, &mut zero_if_finite);
            tally.loss += zero_if_finite.as_f64();
            if tally.loss.is_finite() && self.scale != T::ZERO {
                run::backward::<N, T>(parameters, [x, y, dy], None, memory, context);
            }
        }
    }

    /// The inputs, time step after time step. They are copied into `room` unless they lie ready.
    #[inline(always)]
    fn gather<'x>(&'x self, indices: Indices, context: &Context, room: &'x mut [T]) -> &'x [T] {
        let is_augmented = self.augment != Augment::new();
        if !D::HAS_STEPS
            && !is_augmented
            && (matches!(indices, Indices::Run { .. }) || indices.len() == 1)
            && let Some(inputs) = self.data.inputs(indices.get(0)..indices.get(0) + indices.len())
        {
            return bytemuck::cast_slice(inputs);
        }
        let inputs: &mut [Tensor<N::Input, T>] = bytemuck::cast_slice_mut(room);
        for (step, rows) in (self.window.start..).zip(context.steps()) {
            for (place, input) in inputs[rows].iter_mut().enumerate() {
                self.data.input_at(indices.get(place), step, input);
                if is_augmented {
                    self.augment.apply(
                        N::Input::DIMS,
                        input.as_mut_slice(),
                        mix(!self.seed, indices.get(place) as u64),
                    );
                }
            }
        }
        room
    }

    #[inline(always)]
    fn score(
        &self,
        indices: Indices,
        context: &Context,
        y: &[Tensor<N::Output, T>],
        dy: &mut [Tensor<N::Output, T>],
        tally: &mut Tally,
    ) {
        let (mut loss, mut weight) = (0.0, 0.0);
        for (step, rows) in (self.window.start..).zip(context.steps()) {
            for (place, (y, dy)) in y[rows.clone()].iter().zip(&mut dy[rows]).enumerate() {
                let Some(target) = self.data.target_at(indices.get(place), step) else {
                    dy.as_mut_slice().fill(T::ZERO);
                    continue;
                };
                loss += self.loss.measure(y, target, dy).as_f64();
                if !loss.is_finite() {
                    tally.culprit.get_or_insert(indices.get(place));
                }
                weight += self.loss.weight(target).as_f64();
                dy.as_mut_slice().iter_mut().for_each(|slope| *slope *= self.scale);
                if let Some([right, predicted]) = self.loss.classes(y, target) {
                    tally.classified += 1;
                    tally.correct += usize::from(right == predicted);
                    if !self.training {
                        tally.classes.push([right, predicted]);
                    }
                }
            }
        }
        tally.loss += loss;
        tally.weight += weight;
    }
}

/// Moves the gradients of jobs that are `apart` places from each other into the first, as a binary tree of sums.
fn add_in_pairs<T: Real>(jobs: &mut [Job], mut apart: usize, len: usize) {
    while apart < jobs.len() {
        for (left, right) in
            jobs.chunks_mut(2 * apart).filter(|pair| pair.len() > apart).map(|pair| pair.split_at_mut(apart))
        {
            let (to, from) = (left[0].gradient.take::<T>(len), right[0].gradient.take(len));
            for (to, from) in to.chunks_mut(2048).zip(from.chunks_mut(2048)) {
                add(Varying(()), from, to);
                from.fill(T::ZERO);
            }
        }
        apart *= 2;
    }
}

impl Crew {
    #[inline]
    fn hire(&mut self, workers: usize, jobs: usize) {
        if self.workers.len() < workers || self.jobs.len() < jobs {
            self.workers.resize_with(workers.max(self.workers.len()), Worker::default);
            self.jobs.resize_with(jobs.max(self.jobs.len()), Job::default);
        }
    }
}
