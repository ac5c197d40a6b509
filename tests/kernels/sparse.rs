//! The gradient that a max pool hands to a convolution, both as picks and with its zeros.

use crate::naive::Trial;
use crate::support::{narrow, noise};
use shapewise::__kernel::{Convolution, Picks, pool::place};
use shapewise::Real;

pub struct Sparse {
    pub trial: Trial,
    /// The gradient of each pick of each sample, and its pixel.
    samples: Vec<(Vec<f64>, Vec<usize>)>,
}

impl Sparse {
    /// Picks a third of the outputs at random. Some are picked twice, as when a pool's windows overlap.
    pub fn new(it: Convolution, samples: usize) -> Self {
        let mut sparse = Self { trial: Trial::new(it), samples: Vec::new() };
        let pixels = it.rows.output() * it.columns.output();
        for sample in 0..samples {
            let gradients = noise(&format!("{sample} dy"), pixels / 3 * it.outputs);
            let anywhere = |value: &f64| ((value + 1.0) / 2.0 * pixels as f64) as usize;
            let picked: Vec<_> = noise(&format!("{sample} pixels"), gradients.len()).iter().map(anywhere).collect();
            let mut dy = vec![0.0; pixels * it.outputs];
            for (pick, (gradient, pixel)) in gradients.iter().zip(&picked).enumerate() {
                dy[pixel * it.outputs + pick % it.outputs] += gradient;
            }
            sparse.trial.push(&noise(&format!("{sample} x"), sparse.trial.input_len()), &dy);
            sparse.samples.push((gradients, picked));
        }
        sparse
    }

    pub fn with_picks<T: Real>(&self, kernel: impl FnOnce(Picks<T>)) {
        let (len, width, mut batch) = (self.trial.output_len(), self.trial.it.columns.output(), Vec::new());
        for (gradients, pixels) in &self.samples {
            batch.extend(narrow::<T>(gradients));
            batch.extend(pixels.iter().map(|pixel| place::<T>(pixel / width, pixel % width)));
            batch.resize(batch.len().next_multiple_of(len), T::of(f64::NAN));
        }
        kernel(Picks { batch: &batch, len, count: self.samples[0].0.len() });
    }
}
