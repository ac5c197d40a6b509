//! Turns an ONNX model into a [`network!`](crate::network) declaration and its weights.
//!
//! The result is an ordinary network: it predicts, trains and goes into flash. The command `shapewise import` does the
//! same from a shell, and `docs/onnx.md` lists the operators. [`Options`] choose outputs and fix inputs.
//!
//! ```no_run
//! // build.rs
//! use shapewise::onnx::Import;
//!
//! println!("cargo::rerun-if-changed=models");
//! Import::open("models/digits.onnx", "Digits")?.overwrite(std::env::var("OUT_DIR")?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Each of these imports only from those above it, except that `control` walks the graphs inside a node.
mod proto;
mod tensor;

mod graph;

mod node;
mod ports;

mod operator;

mod pattern;

mod control;
mod walk;

mod job;

mod translate;

pub use crate::import::{Import, options::Options};

use crate::Error;
use crate::error::at_path;
use crate::import::{refusal, source};
use alloc::format;
use prost::Message;
use std::fs;
use std::path::Path;

/// The longest model file that is read. Protobuf allows no more.
const FILE_LIMIT: u64 = 2 << 30;

impl Import {
    /// Reads a model as the network `name`. External data is read from the model's own folder only.
    ///
    /// Outputs that are constants, copies of an input, random samples or labels are left out, and
    /// [`notes`](Self::notes) says so.
    ///
    /// # Errors
    /// If `name` cannot name a type, a file is unreadable or damaged, or no network can do what the graph does. The
    /// last error lists each node that is in the way.
    pub fn open(path: impl AsRef<Path>, name: &str) -> Result<Self, Error> {
        Options::new().open(path, name)
    }

    /// [`open`](Self::open) for the content of a model file that has no external data.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn from_bytes(bytes: &[u8], name: &str) -> Result<Self, Error> {
        Options::new().read(bytes, name)
    }
}

impl Options {
    /// [`Import::open`] with these options.
    ///
    /// # Errors
    /// As for [`Import::open`], and if an option does not fit the model.
    pub fn open(&self, path: impl AsRef<Path>, name: &str) -> Result<Import, Error> {
        source::check_network(name).map_err(Error::Content)?;
        at_path(path, |path| {
            let metadata = fs::metadata(path)?;
            if !metadata.is_file() {
                return Err(Error::Invalid("it is not a file"));
            } else if metadata.len() > FILE_LIMIT {
                return Err(Error::Invalid("it is larger than the limit of 2 GiB"));
            }
            self.import(&fs::read(path)?, std::path::absolute(path)?.parent(), name).map_err(Error::Content)
        })
    }

    /// [`Import::from_bytes`] with these options.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn read(&self, bytes: &[u8], name: &str) -> Result<Import, Error> {
        source::check_network(name).and_then(|()| self.import(bytes, None, name)).map_err(Error::Content)
    }

    fn import(&self, bytes: &[u8], folder: Option<&Path>, name: &str) -> refusal::Result<Import> {
        let model = proto::Model::decode(bytes)
            .map_err(|cause| format!("it is not an ONNX model, or it is damaged or cut short: {cause}"))?;
        let (network, notes) = translate::translate(&graph::Graph::new(&model, bytes.len(), folder)?, self)?;
        Import::new(name, "ONNX", &network, notes)
    }
}
