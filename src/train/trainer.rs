//! The trainer's settings, and one step of it.

use super::batch::{Batch, Indices, TINY, Workers};
use super::freeze::{AnyNetwork, Planner, Trains};
use super::gradient::Gradient;
use super::loss::Term;
use super::metrics::Metrics;
use super::optimizer::{Heap, Optimizer, Schedule, Storage};
use super::rules::Rule;
use crate::data::{Augment, Dataset};
use crate::layer::{Layer, mix};
use crate::network::{buffer::Buffer, run::PlanOf, tokens, workers::MicroBatches};
use crate::plan::Plan;
use crate::{Error, Graph, Loss, Model, Named, Real, Shape, Shapes, Tensors};
use alloc::{boxed::Box, vec::Vec};
use core::{marker::PhantomData, ops::Range};

/// Trains a model with a loss and an optimiser, a batch or many epochs at a time.
///
/// It keeps the optimiser's state and its own counts, so a second [`fit`](Self::fit) goes on where the first ended.
///
/// ```
/// use shapewise::prelude::*;
///
/// let data = [([0.0, 0.0], 0), ([0.0, 1.0], 1), ([1.0, 0.0], 1), ([1.0, 1.0], 0)].map(|(x, y)| (Tensor1::from(x), y));
/// let mut model = Mlp::<2, 2>::new().hidden::<8>().activation(Tanh).init(1);
/// let mut trainer = Trainer::new(CrossEntropy, Adam::new(0.05)).batch(4).epochs(200);
/// trainer.fit(&mut model, &data)?;
/// assert_eq!(trainer.evaluate(&model, &data)?.accuracy, Some(1.0));
/// # Ok::<(), shapewise::Error>(())
/// ```
pub struct Trainer<L, R, Rate = f64, Store = Heap, Net = AnyNetwork> {
    pub(super) loss: L,
    /// The optimiser, to read or change between calls.
    pub optimizer: Optimizer<R, Rate, Store>,
    pub(super) batch: usize,
    pub(super) epochs: usize,
    pub(super) seed: u64,
    pub(super) shuffles: bool,
    pub(super) shows_progress: bool,
    pub(super) window: usize,
    augment: Augment,
    planner: Planner,
    /// The network whose layers are frozen.
    network: PhantomData<fn() -> Net>,
    /// How many epochs are complete, and how many batches of the next.
    pub(super) position: [usize; 2],
    workers: Workers,
    /// The batch's sequences, longest first.
    sorted: Vec<usize>,
    /// The model and the optimiser's state from before a batch of several windows.
    backup: Buffer,
}

impl<L, R: Rule, Rate: Schedule, Store> Trainer<L, R, Rate, Store> {
    /// A trainer for one epoch of shuffled batches of 32, with the seed 0.
    pub fn new(loss: L, optimizer: Optimizer<R, Rate, Store>) -> Self {
        Self {
            loss,
            optimizer,
            batch: 32,
            epochs: 1,
            seed: 0,
            shuffles: true,
            shows_progress: true,
            window: usize::MAX,
            augment: Augment::new(),
            planner: Planner::default(),
            network: PhantomData,
            position: [0, 0],
            workers: Workers::default(),
            sorted: Vec::new(),
            backup: Buffer::EMPTY,
        }
    }
}

impl<L, R: Rule, Rate: Schedule, Store, Net> Trainer<L, R, Rate, Store, Net> {
    /// Sets how many samples each step learns from. A last batch that is shorter is kept.
    pub fn batch(self, batch: usize) -> Self {
        Self { batch, ..self }
    }

    /// Sets how many times each [`fit`](Self::fit) goes through the data.
    pub fn epochs(self, epochs: usize) -> Self {
        Self { epochs, ..self }
    }

    /// Seeds the shuffling, dropout and augmentation.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Chooses whether each epoch shuffles the data.
    pub fn shuffle(self, shuffles: bool) -> Self {
        Self { shuffles, ..self }
    }

    /// Chooses whether [`fit`](Self::fit) draws a progress bar when standard error is a terminal.
    pub fn progress(self, shows_progress: bool) -> Self {
        Self { shows_progress, ..self }
    }

    /// Changes training pictures at random. Validation and evaluation see them unchanged.
    pub fn augment(self, augment: Augment) -> Self {
        Self { augment, ..self }
    }

    /// Trains on [`Sequences`](crate::Sequences) so many time steps at a time, which bounds the memory.
    ///
    /// The state runs on from one window to the next, but gradients stop at a window's start. Each window that holds
    /// a target is a step of the optimiser. If a window fails, the batch's earlier steps are taken back.
    pub fn truncate(self, steps: usize) -> Self {
        Self { window: steps, ..self }
    }

    /// Keeps a named layer as it is, running statistics included. It acts as it does in prediction.
    ///
    /// The trainer's type then names the network, so using it with another does not compile.
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Net: Shape1<2> -> Shape1<2> { trunk: Dense<2, 4>, Relu, head: Dense<4, 2> } }
    /// let mut model = Net::init(1);
    /// let mut trainer = Trainer::new(CrossEntropy, Adam::new(0.1)).freeze(Net::trunk);
    /// trainer.step(&mut model, &[Tensor1::from([1.0, 2.0])], &[1])?;
    /// assert_eq!(model.layer(Net::trunk).weight(), Net::init(1).layer(Net::trunk).weight());
    /// # Ok::<(), shapewise::Error>(())
    /// ```
    pub fn freeze<N: Graph, Frozen: Layer<In>, In: Shape>(
        self,
        layer: Named<N, Frozen, In>,
    ) -> Trainer<L, R, Rate, Store, N>
    where
        Net: Trains<N>,
    {
        let Self {
            loss,
            optimizer,
            batch,
            epochs,
            seed,
            shuffles,
            shows_progress,
            window,
            augment,
            mut planner,
            position,
            workers,
            sorted,
            backup,
            ..
        } = self;
        planner.freeze(layer.leaves());
        let network = PhantomData;
        Trainer {
            loss,
            optimizer,
            batch,
            epochs,
            seed,
            shuffles,
            shows_progress,
            window,
            augment,
            planner,
            network,
            position,
            workers,
            sorted,
            backup,
        }
    }

    /// Lets every layer learn again.
    pub fn unfreeze(self) -> Self {
        Self { planner: Planner::default(), ..self }
    }

    /// How many epochs it has completed.
    pub const fn epochs_done(&self) -> usize {
        self.position[0]
    }

    /// Learns from one batch, and returns its loss before the change. A large batch uses every core.
    ///
    /// On one thread, only the first call with a batch of a given size allocates.
    ///
    /// # Errors
    /// If the batch is empty, the slices differ in length, a target or setting is out of range, the batch does not fit
    /// in memory, or the loss, a gradient or a statistic is NaN or overflows. The model is then unchanged.
    #[inline]
    pub fn step<N: Graph, T: Real, Y: Sync>(
        &mut self,
        model: &mut Model<N, T>,
        inputs: &[Tensors<N::Inputs, T>],
        targets: &[Y],
    ) -> Result<T, Error>
    where
        L: Loss<N::Outputs, Y, T>,
        Store: Storage<R, N, T>,
        Net: Trains<N>,
    {
        self.step_on(model, &(inputs, targets))
    }

    /// [`step`](Self::step) with a whole data set as the batch, such as some [`Sequences`](crate::Sequences).
    ///
    /// # Errors
    /// As for [`step`](Self::step).
    #[inline]
    pub fn step_on<N: Graph, T: Real, D: Dataset<N::Inputs, T> + ?Sized>(
        &mut self,
        model: &mut Model<N, T>,
        batch: &D,
    ) -> Result<T, Error>
    where
        L: Loss<N::Outputs, D::Target, T>,
        Store: Storage<R, N, T>,
        Net: Trains<N>,
    {
        self.check::<N, T, D>(batch)?;
        let mut metrics = Metrics::default();
        self.learn(model, batch, Indices::Run { start: 0, len: batch.len() }, &mut metrics)?;
        Ok(T::of(metrics.mean_loss()))
    }

    /// Checks a data set and the settings, so that nothing is learned from half of a bad set.
    #[inline]
    pub(super) fn check<N: Graph, T: Real, D: Dataset<N::Inputs, T> + ?Sized>(&self, data: &D) -> Result<(), Error>
    where
        L: Loss<N::Outputs, D::Target, T>,
    {
        data.check(N::Outputs::LEN)?;
        if data.is_empty() {
            return Err(Error::EmptyData);
        } else if self.batch == 0 || self.window == 0 {
            return Err(Error::Invalid("the batch size and the truncation must be at least 1"));
        }
        for index in 0..data.len() {
            let mut targets = (0..data.steps(index)).filter_map(|step| data.target_at(index, step));
            targets
                .try_for_each(|target| self.loss.check(target))
                .and_then(|()| {
                    if const { tokens::takes_tokens::<N>() } { check_tokens::<N, T, D>(data, index) } else { Ok(()) }
                })
                .map_err(|cause| Error::Sample { index, cause: Box::new(cause) })?;
        }
        Ok(())
    }

    /// Takes a step for each window of a batch.
    #[inline(always)]
    pub(super) fn learn<N: Graph, T: Real, D: Dataset<N::Inputs, T> + ?Sized>(
        &mut self,
        model: &mut Model<N, T>,
        data: &D,
        indices: Indices,
        total: &mut Metrics,
    ) -> Result<(), Error>
    where
        L: Loss<N::Outputs, D::Target, T>,
        Store: Storage<R, N, T>,
        Net: Trains<N>,
    {
        let mut sorted = core::mem::take(&mut self.sorted);
        let (indices, steps) = longest_first(data, indices, &mut sorted);
        let result = if D::HAS_STEPS && steps > self.window {
            self.or_undo(model, |trainer, model| {
                let mut windows = windows(steps, trainer.window);
                windows
                    .try_for_each(|window| trainer.learn_window::<N, T, D, false>(model, data, indices, window, total))
            })
        } else if const { !Net::MAY_FREEZE && Batch::<N, T, L, D>::IS_TINY }
            && indices.len() == 1
            && self.augment == Augment::new()
        {
            self.learn_window::<N, T, D, true>(model, data, Indices::Run { start: indices.get(0), len: 1 }, 0..1, total)
        } else {
            self.learn_window::<N, T, D, false>(model, data, indices, 0..steps, total)
        };
        self.sorted = sorted;
        self.position[1] += usize::from(result.is_ok());
        result
    }

    /// Takes several steps, and takes them all back if one fails.
    fn or_undo<N: Graph, T: Real>(
        &mut self,
        model: &mut Model<N, T>,
        steps: impl FnOnce(&mut Self, &mut Model<N, T>) -> Result<(), Error>,
    ) -> Result<(), Error>
    where
        Store: Storage<R, N, T>,
    {
        let (mut buffer, state) = (core::mem::take(&mut self.backup), self.optimizer.state::<N, T>());
        let len = model.block().len() + state.len();
        buffer.reserve::<T>(len)?;
        let (old_model, old_state) = buffer.take::<T>(len).split_at_mut(model.block().len());
        old_model.copy_from_slice(model.block());
        old_state.copy_from_slice(state);
        let old_counts = self.optimizer.counts.clone();

        let result = steps(self, model);
        if result.is_err() {
            model.block_mut().copy_from_slice(old_model);
            self.optimizer.state::<N, T>().copy_from_slice(old_state);
            self.optimizer.counts = old_counts;
        }
        self.backup = buffer;
        result
    }

    /// Takes one step of the optimiser, if the window holds a target.
    #[inline(always)]
    fn learn_window<N: Graph, T: Real, D: Dataset<N::Inputs, T> + ?Sized, const IS_TINY: bool>(
        &mut self,
        model: &mut Model<N, T>,
        data: &D,
        indices: Indices,
        window: Range<usize>,
        total: &mut Metrics,
    ) -> Result<(), Error>
    where
        L: Loss<N::Outputs, D::Target, T>,
        Store: Storage<R, N, T>,
        Net: Trains<N>,
    {
        self.optimizer.check::<T>()?;
        let (plan, sizes, frozen) = if const { Net::MAY_FREEZE } {
            let plan = self.planner.plan::<N, T>();
            (plan.memory(), plan.sizes, &plan.frozen[..])
        } else {
            const { (PlanOf::<N>::TRAINING, MicroBatches::of::<N, T>(&PlanOf::<N>::TRAINING.totals, true), [].as_slice()) }
        };
        let (totals, is_one_piece) = (plan.totals, indices.len() <= sizes.size);
        let keeps_factors = !D::HAS_STEPS && !totals.mixes_samples && is_one_piece && self.optimizer.is_plain();
        let mut batch = Batch {
            block: model.block(),
            plan,
            sizes,
            loss: &self.loss,
            data,
            indices,
            seed: mix(mix(self.seed, self.optimizer.steps()), window.start as u64),
            window,
            terms: Term::ONES,
            weight: 0.0,
            training: true,
            keeps_factors,
            augment: if IS_TINY { Augment::new() } else { self.augment },
            network: PhantomData::<fn() -> N>,
        };
        batch.weigh();

        let mut metrics = Metrics { weight: batch.weight, ..Metrics::default() };
        let mut on_stack;
        let (numbers, parts) = if const { IS_TINY } {
            on_stack = [T::ZERO; TINY];
            let gradient = &mut on_stack[totals.learned[0]..totals.learned[1]];
            batch.run_tiny(gradient, &mut metrics);
            (gradient, None)
        } else if const { Net::MAY_FREEZE } {
            batch.run::<false>(&mut self.workers, &mut metrics)?
        } else {
            batch.run::<true>(&mut self.workers, &mut metrics)?
        };
        let factored_samples = if keeps_factors { indices.len() } else { 0 };
        let gradient = Gradient { numbers, start: totals.learned[0], frozen, factored_samples, parts };
        if !metrics.loss.is_finite() || metrics.weight > 0.0 && self.optimizer.apply(model, gradient).is_err() {
            bytemuck::fill_zeroes(numbers);
            return Err(Error::Diverged { epoch: self.position[0] + 1, batch: self.position[1] + 1 });
        }
        total.absorb(&mut metrics);
        Ok(())
    }
}

/// Checks the tokens of one sample.
fn check_tokens<N: Graph, T: Real, D: Dataset<N::Inputs, T> + ?Sized>(data: &D, index: usize) -> Result<(), Error> {
    let mut input = bytemuck::zeroed();
    (0..data.steps(index)).try_for_each(|step| {
        data.input_at(index, step, &mut input);
        tokens::check::<N, T>(&input)
    })
}

/// Sorts a batch of sequences, and gives the length of the longest.
#[inline]
pub(super) fn longest_first<'a, S: Shapes, T: Real, D: Dataset<S, T> + ?Sized>(
    data: &D,
    indices: Indices<'a>,
    sorted: &'a mut Vec<usize>,
) -> (Indices<'a>, usize) {
    if !D::HAS_STEPS {
        return (indices, 1);
    }
    sorted.clear();
    sorted.extend((0..indices.len()).map(|place| indices.get(place)));
    sorted.sort_unstable_by_key(|&index| (core::cmp::Reverse(data.steps(index)), index));
    (Indices::List(sorted), data.steps(sorted[0]))
}

/// Cuts so many time steps into windows.
#[inline]
pub(super) fn windows(steps: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    core::iter::from_fn(move || {
        let window = start..steps.min(size.saturating_add(start));
        start = window.end;
        (!window.is_empty()).then_some(window)
    })
}
