//! Stopping a run and resuming it.

use super::Trainer;
use super::optimizer::{Schedule, Storage};
use super::rules::Rule;
use crate::weights::transfer::{OPTIMIZER_PREFIX, Selection, are_finite};
use crate::{Error, Model, Network, Real, Weights};
use alloc::{format, string::ToString, vec::Vec};
#[cfg(feature = "std")]
use {crate::error::at_path, std::path::Path};

/// The notes of a checkpoint. Every random number of training is derived from the seed and these counts, and the
/// schedule is a function of the steps, so they are all the state that those two have.
const COUNTS: [&str; 4] = ["shapewise.seed", "shapewise.steps", "shapewise.epochs", "shapewise.batches"];
/// The names of the optimiser's slots, with commas between.
const SLOTS_KEY: &str = "shapewise.optimizer";

impl<L, R: Rule, Rate: Schedule, Store> Trainer<L, R, Rate, Store> {
    /// The model together with the state of the optimiser, its schedule and the random numbers.
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// let data = [(Tensor1::from([1.0]), 0), (Tensor1::from([-1.0]), 1)];
    /// let trainer = || Trainer::new(CrossEntropy, Adam::new(0.1)).batch(1).epochs(3);
    /// let (mut first, mut model) = (trainer(), Mlp::<1, 2>::new().init(1));
    /// first.fit(&mut model, &data)?;
    /// let checkpoint = first.checkpoint(&model)?;
    ///
    /// let (mut second, mut resumed) = (trainer(), Mlp::<1, 2>::new().init(2));
    /// second.restore(&mut resumed, &checkpoint)?;
    /// second.fit(&mut resumed, &data)?;
    /// first.fit(&mut model, &data)?;
    /// assert_eq!(resumed, model);
    /// # Ok::<(), shapewise::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the model or the state is not finite, because such a checkpoint would not load.
    pub fn checkpoint<N: Network, T: Real>(&mut self, model: &Model<N, T>) -> Result<Weights, Error>
    where
        Store: Storage<R, N, T>,
    {
        model.check_finite()?;
        let (mut weights, state) = (model.to_weights(), self.optimizer.state::<N, T>());
        if !are_finite(state) {
            return Err(Error::Invalid("the optimiser's state is not finite"));
        }
        for (slot, name) in R::SLOTS.iter().enumerate() {
            let selection = Selection { prefix: &format!("{OPTIMIZER_PREFIX}{name}."), only_trained: true };
            weights.export(N::DESCRIPTION, &state[slot * model.block().len()..], selection);
        }
        let counts = [self.seed, self.optimizer.steps(), self.position[0] as u64, self.position[1] as u64];
        weights.metadata.extend(COUNTS.iter().zip(counts).map(|(&key, count)| (key.into(), count.to_string())));
        weights.metadata.insert(SLOTS_KEY.into(), R::SLOTS.join(","));
        Ok(weights)
    }

    /// Goes back to a [`checkpoint`](Self::checkpoint). A trainer with the settings of the one that made it then gives
    /// the same bits as if there had been no break.
    ///
    /// # Errors
    /// If it is no checkpoint, or is for another network or optimiser. The model and trainer are then unchanged.
    pub fn restore<N: Network, T: Real>(&mut self, model: &mut Model<N, T>, checkpoint: &Weights) -> Result<(), Error>
    where
        Store: Storage<R, N, T>,
    {
        let slots = checkpoint
            .metadata
            .get(SLOTS_KEY)
            .ok_or(Error::Invalid("it is a model without a trainer's state, not a checkpoint"))?;
        if *slots != R::SLOTS.join(",") {
            return Err(Error::Content(format!(
                "its optimiser keeps [{slots}], and this one keeps [{}]",
                R::SLOTS.join(",")
            )));
        }
        let [Some(seed), Some(steps), Some(epochs), Some(batches)] = COUNTS.map(|key| {
            checkpoint
                .metadata
                .get(key)?
                .parse::<u64>()
                .ok()
                .filter(|&count| key == COUNTS[0] || count <= isize::MAX as u64)
        }) else {
            return Err(Error::Invalid("its counts of steps and epochs are damaged"));
        };
        let import = |name| {
            checkpoint.import::<T>(
                N::DESCRIPTION,
                Selection { prefix: &format!("{OPTIMIZER_PREFIX}{name}."), only_trained: true },
            )
        };
        let imports: Vec<_> = R::SLOTS.iter().map(import).collect();
        let faults: Vec<_> = imports.iter().flat_map(|import| import.faults()).collect();
        if !faults.is_empty() {
            return Err(Error::Mismatch(faults));
        }
        model.load_weights(checkpoint)?;
        let state = self.optimizer.state::<N, T>();
        imports.iter().enumerate().for_each(|(slot, import)| import.write(&mut state[slot * model.block().len()..]));
        (self.seed, self.optimizer.settings.steps, self.position) = (seed, steps, [epochs as usize, batches as usize]);
        Ok(())
    }

    /// Saves a [`checkpoint`](Self::checkpoint). A failure leaves an earlier file whole.
    ///
    /// # Errors
    /// As for [`checkpoint`](Self::checkpoint), or if the file cannot be written.
    #[cfg(feature = "std")]
    pub fn save_checkpoint<N: Network, T: Real>(
        &mut self,
        model: &Model<N, T>,
        path: impl AsRef<Path>,
    ) -> Result<(), Error>
    where
        Store: Storage<R, N, T>,
    {
        at_path(&path, |_| self.checkpoint(model))?.save(path)
    }

    /// [`restore`](Self::restore) from a file.
    ///
    /// # Errors
    /// As for [`Weights::open`] and [`restore`](Self::restore).
    #[cfg(feature = "std")]
    pub fn load_checkpoint<N: Network, T: Real>(
        &mut self,
        model: &mut Model<N, T>,
        path: impl AsRef<Path>,
    ) -> Result<(), Error>
    where
        Store: Storage<R, N, T>,
    {
        let checkpoint = Weights::open(&path)?;
        at_path(path, |_| self.restore(model, &checkpoint))
    }
}
