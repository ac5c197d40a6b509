//! Training for many epochs.

use super::batch::Indices;
use super::metrics::Metrics;
use super::optimizer::{Schedule, Storage};
use super::rules::Rule;
use super::{Epoch, Evaluation, History, Trainer, Trains};
use crate::data::{Dataset, shuffle};
use crate::layer::mix;
use crate::progress::Progress;
use crate::{Error, Graph, Loss, Model, Real};
use alloc::{boxed::Box, vec::Vec};
use core::ops::ControlFlow;

/// A [`Trainer`] with a validation set or a callback, from [`Trainer::validate`] or [`Trainer::on_epoch`].
///
/// ```
/// use shapewise::prelude::*;
///
/// let data: Vec<_> = (0..100).map(|n| (Tensor1::from([n as f32 / 50.0 - 1.0]), n / 50)).collect();
/// let [train, test] = split(&data, 0.2, 1)?;
/// let mut model = Mlp::<1, 2>::new().init(1);
/// let history = Trainer::new(CrossEntropy, Adam::new(0.1))
///     .epochs(50)
///     .validate(&test)
///     .stop_early(5)
///     .on_epoch(|epoch, _model| println!("{epoch}"))
///     .fit(&mut model, &train)?;
/// assert!(history.restored.is_some());
/// # Ok::<(), shapewise::Error>(())
/// ```
#[must_use = "nothing happens until `fit` is called"]
pub struct Fit<'a, Tr, N: Graph, T: Real> {
    trainer: &'a mut Tr,
    validation: Option<Validation<'a, Tr, N, T>>,
    callback: Option<Callback<'a, N, T>>,
    patience: Option<usize>,
}

/// Checks the validation set, and evaluates a model on it if one is given.
type Validation<'a, Tr, N, T> = Box<dyn Fn(&Tr, Option<&Model<N, T>>) -> Result<Option<Evaluation>, Error> + 'a>;
type Callback<'a, N, T> = Box<dyn FnMut(&Epoch, &Model<N, T>) -> Result<bool, Error> + 'a>;

/// What a callback may return.
#[diagnostic::on_unimplemented(
    message = "a callback returns `()`, `ControlFlow<()>` or a `Result` of either, not `{Self}`"
)]
pub trait Verdict {
    fn goes_on(self) -> Result<bool, Error>;
}

impl Verdict for () {
    fn goes_on(self) -> Result<bool, Error> {
        Ok(true)
    }
}

impl Verdict for ControlFlow<()> {
    fn goes_on(self) -> Result<bool, Error> {
        Ok(self.is_continue())
    }
}

impl<V: Verdict> Verdict for Result<V, Error> {
    fn goes_on(self) -> Result<bool, Error> {
        self?.goes_on()
    }
}

impl<L, R: Rule, Rate: Schedule, Store, Net> Trainer<L, R, Rate, Store, Net> {
    fn plan<N: Graph, T: Real>(&mut self) -> Fit<'_, Self, N, T> {
        Fit { trainer: self, validation: None, callback: None, patience: None }
    }

    /// See [`Fit::validate`].
    pub fn validate<'a, N: Graph, T: Real, D: Dataset<N::Inputs, T> + ?Sized>(
        &'a mut self,
        data: &'a D,
    ) -> Fit<'a, Self, N, T>
    where
        L: Loss<N::Outputs, D::Target, T>,
    {
        self.plan().validate(data)
    }

    /// See [`Fit::on_epoch`].
    pub fn on_epoch<'a, N: Graph, T: Real, V: Verdict>(
        &'a mut self,
        callback: impl FnMut(&Epoch, &Model<N, T>) -> V + 'a,
    ) -> Fit<'a, Self, N, T> {
        self.plan().on_epoch(callback)
    }

    /// Trains for the set number of epochs, on every core.
    ///
    /// # Errors
    /// Before it starts, if the set is empty or a target or setting is out of range. Later, if a batch fails as in
    /// [`step`](Self::step); the model is then as the batch before left it.
    pub fn fit<N: Graph, T: Real, D: Dataset<N::Inputs, T> + ?Sized>(
        &mut self,
        model: &mut Model<N, T>,
        data: &D,
    ) -> Result<History, Error>
    where
        L: Loss<N::Outputs, D::Target, T>,
        Store: Storage<R, N, T>,
        Net: Trains<N>,
    {
        self.plan().fit(model, data)
    }
}

impl<'a, L, R: Rule, Rate: Schedule, Store, Net, N: Graph, T: Real> Fit<'a, Trainer<L, R, Rate, Store, Net>, N, T> {
    /// Evaluates the model on `data` after each epoch.
    pub fn validate<D: Dataset<N::Inputs, T> + ?Sized>(mut self, data: &'a D) -> Self
    where
        L: Loss<N::Outputs, D::Target, T>,
    {
        self.validation = Some(Box::new(move |trainer, model| {
            let result = match model {
                Some(model) => trainer.evaluate(model, data).map(Some),
                None => trainer.check::<N, T, D>(data).map(|()| None),
            };
            result.map_err(|cause| Error::Validation(Box::new(cause)))
        }));
        self
    }

    /// Calls `callback` after each epoch. It may return nothing, `ControlFlow::Break(())` to stop, or a `Result`.
    pub fn on_epoch<V: Verdict>(mut self, mut callback: impl FnMut(&Epoch, &Model<N, T>) -> V + 'a) -> Self {
        self.callback = Some(Box::new(move |epoch, model| callback(epoch, model).goes_on()));
        self
    }

    /// Stops once the validation loss has not improved for `patience` epochs. However this call of `fit` ends, the
    /// model is left with the weights of its best epoch.
    pub fn stop_early(self, patience: usize) -> Self {
        Self { patience: Some(patience), ..self }
    }

    /// See [`Trainer::fit`].
    ///
    /// # Errors
    /// As for [`Trainer::fit`], those of [`Trainer::evaluate`] on the validation set, or those of the callback.
    pub fn fit<D: Dataset<N::Inputs, T> + ?Sized>(mut self, model: &mut Model<N, T>, data: &D) -> Result<History, Error>
    where
        L: Loss<N::Outputs, D::Target, T>,
        Store: Storage<R, N, T>,
        Net: Trains<N>,
    {
        self.trainer.check::<N, T, D>(data)?;
        match &self.validation {
            Some(validation) => drop(validation(self.trainer, None)?),
            None if self.patience.is_some() => return Err(Error::Invalid("early stopping needs a validation set")),
            None => {}
        }
        let (mut history, mut best) = (History::default(), None);
        let result = self.run(model, data, &mut history, &mut best);
        if let Some((epoch, weights)) = best {
            model.copy_from(&weights);
            history.restored = Some(epoch.number);
        }
        result.map(|()| history)
    }

    fn run<D: Dataset<N::Inputs, T> + ?Sized>(
        &mut self,
        model: &mut Model<N, T>,
        data: &D,
        history: &mut History,
        best: &mut Option<(Epoch, Box<Model<N, T>>)>,
    ) -> Result<(), Error>
    where
        L: Loss<N::Outputs, D::Target, T>,
        Store: Storage<R, N, T>,
        Net: Trains<N>,
    {
        let (trainer, mut order) = (&mut *self.trainer, Vec::new());
        let progress =
            Progress::new(trainer.epochs.saturating_mul(data.len().div_ceil(trainer.batch)), trainer.shows_progress);
        for _ in 0..trainer.epochs {
            order.clear();
            order.extend(0..data.len());
            if trainer.shuffles {
                shuffle(&mut order, mix(!trainer.seed, trainer.position[0] as u64));
            }
            let mut metrics = Metrics::default();
            trainer.position[1] = 0;
            for batch in order.chunks(trainer.batch) {
                trainer.learn(model, data, Indices::List(batch), &mut metrics)?;
                progress.advance();
            }
            trainer.position = [trainer.position[0] + 1, 0];

            let validation =
                self.validation.as_ref().map_or(Ok(None), |validation| validation(trainer, Some(model)))?;
            let epoch = Epoch {
                number: trainer.position[0],
                loss: metrics.mean_loss(),
                accuracy: metrics.accuracy(),
                validation_loss: validation.as_ref().map(|validation| validation.loss),
                validation_accuracy: validation.and_then(|validation| validation.accuracy),
            };
            history.epochs.push(epoch);
            progress.describe(epoch);

            let to_beat = best.as_ref().and_then(|(best, _)| best.validation_loss).unwrap_or(f64::INFINITY);
            if self.patience.is_some() && epoch.validation_loss < Some(to_beat) {
                let (best, weights) = best.get_or_insert_with(|| (epoch, Model::blank()));
                *best = epoch;
                weights.copy_from(model);
            }
            let goes_on =
                self.callback.as_mut().map_or(Ok(true), |callback| progress.pause(|| callback(&epoch, model)))?;
            let waited = best.as_ref().map_or(history.epochs.len(), |(best, _)| epoch.number - best.number);
            if !goes_on || self.patience.is_some_and(|patience| waited >= patience.max(1)) {
                break;
            }
        }
        Ok(())
    }
}
