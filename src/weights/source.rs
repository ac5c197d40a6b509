//! Finding each of a network's tensors among the given ones, in the forms that PyTorch saves it in.

use super::tensors::{Stored, Weights};
use super::{weight_norm, wrappers::unwrap_names};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{borrow::Cow, format, string::String, vec::Vec};

/// Some of the tensors of [`Weights`], which are taken one by one.
pub(super) struct Source<'a> {
    weights: &'a Weights,
    /// The name in `weights` for each name without wrappers.
    names: BTreeMap<String, &'a str>,
    unused: BTreeSet<&'a str>,
}

impl<'a> Source<'a> {
    /// The `given` tensors of `weights`, for a network that has the `wanted` ones.
    pub fn new(weights: &'a Weights, given: &[&'a str], wanted: &[String]) -> Self {
        Self { weights, names: unwrap_names(given, wanted), unused: given.iter().copied().collect() }
    }

    /// The tensor that the network calls `name`, if it was given, or why its parts make none.
    pub fn take(&mut self, name: &str) -> Option<Result<Cow<'a, Stored>, String>> {
        if let Some(&given) = self.names.get(name) {
            return Some(Ok(Cow::Borrowed(self.use_up(given))));
        }
        let [magnitude, direction] = weight_norm::names_of_parts(name)
            .iter()
            .find_map(|[magnitude, direction]| Some([*self.names.get(magnitude)?, *self.names.get(direction)?]))?;
        let weight = weight_norm::combine(self.use_up(magnitude), self.use_up(direction));
        Some(weight.map(Cow::Owned).map_err(|cause| format!("`{magnitude}` and `{direction}` make no weight: {cause}")))
    }

    fn use_up(&mut self, given: &str) -> &'a Stored {
        self.unused.remove(given);
        &self.weights.tensors[given]
    }

    /// The names that nothing was taken from, as they were given.
    pub fn unused(self) -> Vec<String> {
        self.unused.into_iter().map(String::from).collect()
    }
}
