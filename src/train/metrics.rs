//! What a loss measured of some samples.

use alloc::vec::Vec;

/// Sums that jobs add to, and that are then added up.
#[derive(Default)]
pub struct Metrics {
    /// The sums of the losses and of the samples' weights.
    pub loss: f64,
    pub weight: f64,
    /// How many samples had a class, and how many of those were predicted.
    pub classified: usize,
    pub correct: usize,
    /// The right and predicted class of each sample, when evaluating.
    pub classes: Vec<[usize; 2]>,
    /// How many classes the loss told apart.
    pub class_count: usize,
    /// A sample whose loss is not finite.
    pub culprit: Option<usize>,
}

impl Metrics {
    /// Adds other metrics to these, and leaves them empty.
    #[inline]
    pub fn absorb(&mut self, other: &mut Self) {
        self.loss += core::mem::take(&mut other.loss);
        self.weight += core::mem::take(&mut other.weight);
        self.classified += core::mem::take(&mut other.classified);
        self.correct += core::mem::take(&mut other.correct);
        self.classes.append(&mut other.classes);
        self.class_count = self.class_count.max(other.class_count);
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
