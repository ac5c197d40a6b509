//! What a loss measured of some samples.

use super::findings::Findings;
use alloc::boxed::Box;

/// Sums that jobs add to, and that are then added up.
#[derive(Default)]
pub struct Metrics {
    /// The sums of the losses and of the samples' weights.
    pub loss: f64,
    pub weight: f64,
    /// How many samples or steps had a class, and how many of those were predicted.
    pub classified: usize,
    pub correct: usize,
    /// What an evaluation keeps beside the sums. Training has none.
    pub findings: Option<Box<Findings>>,
}

impl Metrics {
    /// Adds other sums to these, and leaves them as zeros.
    #[inline]
    pub fn absorb(&mut self, other: &mut Self) {
        self.loss += core::mem::take(&mut other.loss);
        self.weight += core::mem::take(&mut other.weight);
        self.classified += core::mem::take(&mut other.classified);
        self.correct += core::mem::take(&mut other.correct);
    }

    /// Takes over the findings of other metrics.
    pub fn absorb_findings(&mut self, other: &mut Self) {
        if let Some(findings) = other.findings.take() {
            self.findings.get_or_insert_default().merge(*findings);
        }
    }

    #[inline]
    pub fn mean_loss(&self) -> f64 {
        if self.weight == 0.0 { self.loss } else { self.loss / self.weight }
    }

    pub fn accuracy(&self) -> Option<f64> {
        (self.classified > 0).then(|| self.correct as f64 / self.classified as f64)
    }
}
