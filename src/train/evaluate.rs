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
    /// The share of samples or steps whose class was predicted, from 0 to 1, if the loss is for classes.
    pub accuracy: Option<f64>,
    /// Which classes were taken for which, if the loss is for classes.
    pub confusion: Option<Confusion>,
    /// The mean distance of an output's number from its target, if the loss is for quantities.
    pub mean_absolute_error: Option<f64>,
    /// The share of the targets' variance that the model explains, if the loss is for quantities and there are at least
    /// two targets. It is 1 at best, 0 for always predicting the mean, and negative for worse than that.
    ///
    /// As with scikit-learn's `r2_score`, each number of the output has its own, and this is their mean. One whose
    /// target never changes counts as 1 if it is predicted exactly, and else as 0.
    pub r_squared: Option<f64>,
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
    /// Measures the loss of what the model predicts, with its accuracy or its errors. It uses every core.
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
        let findings = metrics.findings.take().unwrap_or_default();
        if let Some(index) = findings.culprit {
            let cause = Error::Invalid("its loss is not finite: check its input and target for NaN and huge numbers");
            return Err(Error::Sample { index, cause: Box::new(cause) });
        }
        let classes =
            findings.confusion.keys().flatten().fold(findings.class_count.max(2), |count, class| count.max(class + 1));
        Ok(Evaluation {
            loss: metrics.mean_loss(),
            accuracy: metrics.accuracy(),
            mean_absolute_error: findings.mean_absolute_error(),
            r_squared: findings.r_squared(),
            confusion: metrics.accuracy().map(|_| Confusion { classes, counts: findings.confusion }),
        })
    }
}
