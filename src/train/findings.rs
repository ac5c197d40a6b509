//! What an evaluation gathers beside the loss: the confusion of classes, and the errors of quantities.

use crate::Real;
use alloc::{collections::BTreeMap, vec::Vec};

#[derive(Default)]
pub struct Findings {
    /// How often each pair of a right and a predicted class came up.
    pub confusion: BTreeMap<[usize; 2], usize>,
    /// How many classes the loss told apart.
    pub class_count: usize,
    /// One for each number of an output that is quantities.
    columns: Vec<Column>,
    /// A sample whose loss is not finite.
    pub culprit: Option<usize>,
}

/// The targets and the errors of one number of the output.
#[derive(Clone, Copy, Default)]
struct Column {
    count: f64,
    /// The targets' mean, and the sum of their squared distances from it. A sum of their squares would cancel if they
    /// lie far from zero.
    mean: f64,
    spread: f64,
    absolute_errors: f64,
    squared_errors: f64,
}

impl Column {
    fn of(right: f64, predicted: f64) -> Self {
        let error = predicted - right;
        Self { count: 1.0, mean: right, spread: 0.0, absolute_errors: error.abs(), squared_errors: error * error }
    }

    /// Each side's spread grows by its count times the square of how far its mean moves.
    #[inline]
    fn merge(&mut self, other: Self) {
        let (distance, share) = (other.mean - self.mean, other.count / (self.count + other.count));
        self.spread += other.spread + self.count * share * distance * distance;
        self.mean += share * distance;
        self.count += other.count;
        self.absolute_errors += other.absolute_errors;
        self.squared_errors += other.squared_errors;
    }

    fn r_squared(&self) -> f64 {
        if self.spread > 0.0 { 1.0 - self.squared_errors / self.spread } else { f64::from(self.squared_errors == 0.0) }
    }
}

impl Findings {
    pub fn add_classes(&mut self, pair: [usize; 2], count: usize) {
        *self.confusion.entry(pair).or_default() += count;
    }

    pub fn add_quantities<T: Real>(&mut self, [right, predicted]: [&[T]; 2]) {
        let pairs = right.iter().zip(predicted);
        self.add_columns(pairs.map(|(right, predicted)| Column::of(right.as_f64(), predicted.as_f64())));
    }

    fn add_columns(&mut self, columns: impl ExactSizeIterator<Item = Column>) {
        self.columns.resize(self.columns.len().max(columns.len()), Column::default());
        self.columns.iter_mut().zip(columns).for_each(|(column, other)| column.merge(other));
    }

    pub fn merge(&mut self, other: Self) {
        other.confusion.into_iter().for_each(|(pair, count)| self.add_classes(pair, count));
        self.class_count = self.class_count.max(other.class_count);
        self.add_columns(other.columns.into_iter());
        self.culprit = self.culprit.or(other.culprit);
    }

    pub fn mean_absolute_error(&self) -> Option<f64> {
        self.mean_over_columns(|column| column.absolute_errors / column.count)
    }

    pub fn r_squared(&self) -> Option<f64> {
        self.mean_over_columns(Column::r_squared).filter(|_| self.columns[0].count > 1.0)
    }

    fn mean_over_columns(&self, measure: impl Fn(&Column) -> f64) -> Option<f64> {
        (!self.columns.is_empty()).then(|| self.columns.iter().map(measure).sum::<f64>() / self.columns.len() as f64)
    }
}
