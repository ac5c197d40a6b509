//! Turns an ONNX model into a [`network!`](crate::network) declaration and its weights.
//!
//! The result is an ordinary network: it predicts, trains and goes into flash. The command `shapewise import` does the
//! same from a shell, and `docs/onnx.md` lists the operators.
//!
//! ```no_run
//! // build.rs
//! use shapewise::onnx::Import;
//!
//! println!("cargo::rerun-if-changed=models");
//! Import::open("models/digits.onnx", "Digits")?.overwrite(std::env::var("OUT_DIR")?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Each of these imports only from those above it.
mod proto;
mod refusal;

mod array;

mod layer;
mod tensor;

mod flow;
mod graph;
mod names;

mod node;

mod ends;
mod operator;

mod idiom;

mod walk;

mod declaration;

use crate::error::at_path;
use crate::{Error, Weights, file};
use alloc::{format, string::String};
use prost::Message;
use std::fs;
use std::path::{Path, PathBuf};

/// The longest model file that is read. Protobuf allows no more.
const FILE_LIMIT: u64 = 2 << 30;

/// An ONNX model as Rust source and weights, neither of them written yet.
#[derive(Debug)]
pub struct Import {
    /// What the two files are called, without their extensions.
    stem: String,
    source: String,
    weights: Weights,
}

impl Import {
    /// Reads a model as the network `name`. External data is read from the model's own folder only.
    ///
    /// # Errors
    /// If `name` cannot name a type, a file is unreadable or damaged, or no network can do what the graph does. The
    /// last error lists each node that is in the way.
    pub fn open(path: impl AsRef<Path>, name: &str) -> Result<Self, Error> {
        names::check_network(name).map_err(Error::Content)?;
        at_path(path, |path| {
            let metadata = fs::metadata(path)?;
            if !metadata.is_file() {
                return Err(Error::Invalid("it is not a file"));
            } else if metadata.len() > FILE_LIMIT {
                return Err(Error::Invalid("it is larger than the limit of 2 GiB"));
            }
            Self::translate(&fs::read(path)?, std::path::absolute(path)?.parent(), name).map_err(Error::Content)
        })
    }

    /// [`open`](Self::open) for the content of a model file that has no external data.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn from_bytes(bytes: &[u8], name: &str) -> Result<Self, Error> {
        names::check_network(name).and_then(|()| Self::translate(bytes, None, name)).map_err(Error::Content)
    }

    fn translate(bytes: &[u8], folder: Option<&Path>, name: &str) -> refusal::Result<Self> {
        let model = proto::Model::decode(bytes)
            .map_err(|cause| format!("it is not an ONNX model, or it is damaged or cut short: {cause}"))?;
        let (source, weights) = declaration::declare(name, &walk::translate(&graph::Graph::new(&model, folder)?)?)?;
        Ok(Self { stem: names::snake_case(name), source, weights })
    }

    /// A module that declares the network. Its documentation says how the input and output relate to the graph's.
    pub fn source(&self) -> &str {
        &self.source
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
