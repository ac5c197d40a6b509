//! What follows the reading of a model file, whatever its format: a graph of the library's layers, and its source.
//!
//! A reader makes a [`Value`](value::Value) for each input, applies the [`operation`]s, and hands the outputs to
//! [`Network`](network::Network).

// Each of these imports only from those above it.
pub mod refusal;

pub mod array;
pub mod kind;

pub mod layer;
mod moves;
pub mod value;

pub mod ends;
pub mod operand;

pub mod network;
pub mod operation;
pub mod options;

pub mod source;

/// What nearly every file of an importer needs.
pub mod prelude {
    pub(crate) use super::refusal::ensure;
    pub use super::refusal::{Result, argument, listed, quoted};
    pub use alloc::collections::{BTreeMap, BTreeSet};
    pub use alloc::string::{String, ToString};
    pub use alloc::{format, rc::Rc, vec, vec::Vec};
    pub use core::ops::Range;
}

use crate::error::at_path;
use crate::{Error, Weights, file};
use alloc::{string::String, vec::Vec};
use std::fs;
use std::path::{Path, PathBuf};

/// A model as Rust source and weights, neither of them written yet.
#[derive(Debug)]
pub struct Import {
    /// What the two files are called, without their extensions.
    stem: String,
    source: String,
    weights: Weights,
    notes: Vec<String>,
}

impl Import {
    /// `format` is what the documentation says that it was imported from.
    pub(crate) fn new(
        name: &str,
        format: &str,
        network: &network::Network,
        notes: Vec<String>,
    ) -> refusal::Result<Self> {
        let (source, weights) = source::declare(name, format, network, &notes)?;
        Ok(Self { stem: source::snake_case(name), source, weights, notes })
    }

    /// A module that declares the network. Its documentation says how its inputs and outputs relate to the graph's.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// A sentence for each way in which the network is not the whole graph, such as an output that was left out.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The network's tensors, for [`Model::from_weights`](crate::Model::from_weights).
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// Writes the source and the weights into `folder`, which is made if need be, and returns their paths.
    ///
    /// For the network `CatOrDog` they are `cat_or_dog.rs` and `cat_or_dog.safetensors`.
    ///
    /// # Errors
    /// If either file exists, or cannot be written. No new file is left behind.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<[PathBuf; 2], Error> {
        self.save(folder.as_ref(), false)
    }

    /// [`write`](Self::write), replacing files that exist.
    ///
    /// # Errors
    /// If a file cannot be written. Each earlier file stays whole until its replacement is complete.
    pub fn overwrite(&self, folder: impl AsRef<Path>) -> Result<[PathBuf; 2], Error> {
        self.save(folder.as_ref(), true)
    }

    fn save(&self, folder: &Path, overwrites: bool) -> Result<[PathBuf; 2], Error> {
        let [source, weights] =
            ["rs", "safetensors"].map(|extension| folder.join(&self.stem).with_extension(extension));
        let exists = |path: &Path| path.symlink_metadata().is_ok();
        for path in [&source, &weights] {
            at_path(path, |path| match exists(path) {
                true if !overwrites => {
                    Err(Error::Invalid("it exists already; `--force` or `Import::overwrite` replaces it"))
                }
                true if path.exists() && !path.is_file() => Err(Error::Invalid("it exists and is not a file")),
                _ => Ok(()),
            })?;
        }
        let is_new = !exists(&weights);
        file::create_folder(folder)?;
        // The weights go first: they are the larger file, so a full disk most likely stops here.
        self.weights.save(&weights)?;
        file::replace(&source, self.source.as_bytes()).inspect_err(|_| {
            if is_new {
                fs::remove_file(&weights).ok();
            }
        })?;
        Ok([source, weights])
    }
}
