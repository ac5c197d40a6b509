//! Stopping a run and resuming it.

use super::Trainer;
use super::optimizer::{Counts, Schedule, Storage};
use super::rules::Rule;
use crate::layer::Description;
use crate::weights::transfer::{OPTIMIZER_PREFIX, Selection, are_finite};
use crate::{Error, Graph, Model, Real, Weights};
use alloc::string::{String, ToString};
use alloc::{collections::BTreeMap, format, vec::Vec};
#[cfg(feature = "std")]
use {crate::error::at_path, std::path::Path};

/// The notes of a checkpoint. Every random number of training is derived from the seed and these counts, and the
/// schedule is a function of the steps, so they are all the state that those two have.
const COUNTS: [&str; 4] = ["shapewise.seed", "shapewise.steps", "shapewise.epochs", "shapewise.batches"];
/// The names of the optimiser's slots, with commas between.
const SLOTS_KEY: &str = "shapewise.optimizer";
/// A JSON object with the number of steps that each tensor was frozen for, if that is any.
const FROZEN_KEY: &str = "shapewise.frozen_steps";

impl<L, R: Rule, Rate: Schedule, Store, Net> Trainer<L, R, Rate, Store, Net> {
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
    /// If the model or the state is not finite, or two of the optimiser's slots have one name, because such
    /// a checkpoint would not load.
    pub fn checkpoint<N: Graph, T: Real>(&mut self, model: &Model<N, T>) -> Result<Weights, Error>
    where
        Store: Storage<R, N, T>,
    {
        model.check_finite()?;
        let (mut weights, state) = (model.to_weights(), self.optimizer.state::<N, T>());
        if !are_finite(state) {
            return Err(Error::Invalid("the optimiser's state is not finite"));
        }
        for (slot, name) in R::SLOTS.iter().enumerate() {
            if R::SLOTS[..slot].contains(name) {
                return Err(Error::Content(format!("the optimiser has two slots named `{name}`")));
            }
            let selection = Selection { prefix: &format!("{OPTIMIZER_PREFIX}{name}."), only_trained: true };
            weights.export(N::DESCRIPTION, &state[slot * model.block().len()..], selection);
        }
        let counts = [self.seed, self.optimizer.steps(), self.position[0] as u64, self.position[1] as u64];
        weights.metadata.extend(COUNTS.iter().zip(counts).map(|(&key, count)| (key.into(), count.to_string())));
        weights.metadata.insert(SLOTS_KEY.into(), R::SLOTS.join(","));
        weights.metadata.insert(FROZEN_KEY.into(), note_frozen_steps(N::DESCRIPTION, &self.optimizer.counts));
        Ok(weights)
    }

    /// Goes back to a [`checkpoint`](Self::checkpoint). A trainer with the settings of the one that made it then gives
    /// the same bits as if there had been no break.
    ///
    /// # Errors
    /// If it is no checkpoint, or is for another network or optimiser. The model and trainer are then unchanged.
    pub fn restore<N: Graph, T: Real>(&mut self, model: &mut Model<N, T>, checkpoint: &Weights) -> Result<(), Error>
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
        let counts = read_counts(N::DESCRIPTION, checkpoint, steps)?;
        model.load_weights(checkpoint)?;
        let state = self.optimizer.state::<N, T>();
        imports.iter().enumerate().for_each(|(slot, import)| import.write(&mut state[slot * model.block().len()..]));
        (self.seed, self.optimizer.counts, self.position) = (seed, counts, [epochs as usize, batches as usize]);
        Ok(())
    }

    /// Saves a [`checkpoint`](Self::checkpoint). A failure leaves an earlier file whole.
    ///
    /// # Errors
    /// As for [`checkpoint`](Self::checkpoint), or if the file cannot be written.
    #[cfg(feature = "std")]
    pub fn save_checkpoint<N: Graph, T: Real>(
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
    pub fn load_checkpoint<N: Graph, T: Real>(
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

fn note_frozen_steps(network: &'static Description, counts: &Counts) -> String {
    let mut frozen = BTreeMap::new();
    network.each_tensor(|path, tensor, range| {
        frozen.extend(counts.skipped.get(&range.start).map(|steps| (path.join(tensor).to_string(), steps)));
    });
    serde_json::json!(frozen).to_string()
}

/// A checkpoint of release 0.1 notes no frozen steps. A tensor that Adam has never moved was frozen for all of them.
fn read_counts(network: &'static Description, checkpoint: &Weights, steps: u64) -> Result<Counts, Error> {
    let damaged = || Error::Invalid("its counts of frozen steps are damaged");
    let noted = checkpoint.metadata.get(FROZEN_KEY).map(|text| serde_json::from_str::<BTreeMap<String, u64>>(text));
    let (noted, mut skipped) = (noted.transpose().map_err(|_| damaged())?, BTreeMap::new());
    network.each_tensor(|path, tensor, range| {
        let name = path.join(tensor).to_string();
        let frozen_steps = match &noted {
            Some(noted) => noted.get(&name).copied(),
            None => checkpoint
                .values::<f64>(&format!("{OPTIMIZER_PREFIX}exp_avg_sq.{name}"))
                .and_then(|squares| squares.iter().all(|&square| square == 0.0).then_some(steps)),
        };
        skipped.extend(frozen_steps.map(|frozen_steps| (range.start, frozen_steps)));
    });
    if skipped.values().any(|&frozen_steps| frozen_steps > steps) {
        Err(damaged())
    } else {
        Ok(Counts { steps, skipped })
    }
}
