//! Measuring a model on a data set.

use super::batch::{Batch, Indices, Workers};
use super::loss::Term;
use super::metrics::Metrics;
use super::optimizer::Schedule;
use super::rules::Rule;
use super::trainer::{Trainer, longest_first, windows};
use crate::data::{Augment, Dataset};
use crate::network::{run::PlanOf, workers::MicroBatches};
use crate::plan::Plan;
use crate::{Error, Graph, Loss, Model, Real};
use alloc::{boxed::Box, collections::BTreeMap, vec::Vec};
use core::{fmt, marker::PhantomData};

/// How a model does on a data set, from [`Trainer::evaluate`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    /// The mean loss.
    pub loss: f64,
    /// The share of samples whose class was predicted, from 0 to 1, if the loss is for classes.
    pub accuracy: Option<f64>,
    /// Which classes were taken for which, if the loss is for classes.
    pub confusion: Option<Confusion>,
}

/// How often each class was taken for each. It prints with a row for each right class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Confusion {
    classes: usize,
    counts: BTreeMap<[usize; 2], usize>,
}

impl Confusion {
    /// How many classes there are.
    pub fn classes(&self) -> usize {
        self.classes
    }

    /// How many samples of the class `right` were predicted to be of the class `predicted`.
    pub fn count(&self, right: usize, predicted: usize) -> usize {
        self.counts.get(&[right, predicted]).copied().unwrap_or(0)
    }
}

impl fmt::Display for Confusion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = self.counts.values().fold(self.classes, |most, &count| most.max(count)).ilog10() as usize + 3;
        write!(f, "predicted:")?;
        (0..self.classes).try_for_each(|class| write!(f, "{class:width$}"))?;
        for right in 0..self.classes {
            write!(f, "\nclass {right:<4}")?;
            (0..self.classes).try_for_each(|predicted| write!(f, "{:width$}", self.count(right, predicted)))?;
        }
        Ok(())
    }
}

impl<L, R: Rule, Rate: Schedule, Store, Net> Trainer<L, R, Rate, Store, Net> {
    /// Measures the loss, accuracy and confusion of what the model predicts. It uses every core.
    ///
    /// # Errors
    /// If the set is empty, a target is out of range, or a sample's loss is not finite.
    pub fn evaluate<N: Graph, T: Real, D: Dataset<N::Inputs, T> + ?Sized>(
        &self,
        model: &Model<N, T>,
        data: &D,
    ) -> Result<Evaluation, Error>
    where
        L: Loss<N::Outputs, D::Target, T>,
    {
        /// How many time steps are held at once. Prediction does not depend on it.
        const WINDOW: usize = 64;
        self.check::<N, T, D>(data)?;
        let (mut workers, mut sorted, mut metrics) = (Workers::default(), Vec::new(), Metrics::default());
        let (indices, steps) = longest_first(data, Indices::Run { start: 0, len: data.len() }, &mut sorted);
        let mut batch = Batch {
            block: model.block(),
            plan: PlanOf::<N>::PREDICTION,
            sizes: const { MicroBatches::of::<N, T>(&PlanOf::<N>::PREDICTION.totals, false) },
            loss: &self.loss,
            data,
            indices,
            window: 0..steps,
            terms: Term::ONES,
            weight: 0.0,
            training: false,
            keeps_factors: false,
            augment: Augment::new(),
            seed: 0,
            network: PhantomData::<fn() -> N>,
        };
        batch.weigh();
        for window in windows(steps, WINDOW) {
            batch.window = window;
            batch.run::<false>(&mut workers, &mut metrics)?;
        }
        metrics.weight = batch.weight;
        if let Some(index) = metrics.culprit {
            let cause = Error::Invalid("its loss is not finite: check its input and target for NaN and huge numbers");
            return Err(Error::Sample { index, cause: Box::new(cause) });
        }
        let classes =
            metrics.classes.iter().flatten().fold(metrics.class_count.max(2), |count, class| count.max(class + 1));
        let mut confusion = Confusion { classes, counts: BTreeMap::new() };
        metrics.classes.iter().for_each(|&pair| *confusion.counts.entry(pair).or_default() += 1);
        let accuracy = metrics.accuracy();
        Ok(Evaluation { loss: metrics.mean_loss(), accuracy, confusion: accuracy.map(|_| confusion) })
    }
}
