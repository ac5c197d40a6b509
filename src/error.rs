//! What can go wrong at run time.

#[cfg(feature = "alloc")]
use alloc::{boxed::Box, string::String, vec::Vec};

/// Any error of this crate.
///
/// `Debug` prints the same sentence as `Display`, so that a `main` that returns one explains itself.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A slice does not have as many items as are needed.
    #[error("expected {expected} {what}, found {found}")]
    Length {
        /// What the items are.
        what: &'static str,
        /// How many are needed.
        expected: usize,
        /// How many there are.
        found: usize,
    },
    /// There is nothing to train on, evaluate or measure.
    #[error("the data set is empty")]
    EmptyData,
    /// A label names a class that the network does not have.
    #[error("label {label} is out of range for {classes} classes, which are numbered from 0")]
    Label {
        /// The label.
        label: usize,
        /// How many classes the network has.
        classes: usize,
    },
    /// A token has no row in an embedding.
    #[error("token {token} is out of range for {words} words, which are numbered from 0")]
    Token {
        /// The token.
        token: u32,
        /// How many words the embedding has.
        words: usize,
    },
    /// A setting or argument is outside its range.
    #[error("{0}")]
    Invalid(&'static str),
    /// The loss, a gradient or a statistic became NaN or overflowed. The batch did not change the model.
    #[error(
        "the loss or its gradient is too large or not finite in epoch {epoch}, batch {batch}: check the data for NaN \
         and huge numbers, or lower the rate"
    )]
    Diverged {
        /// The epoch, from 1.
        epoch: usize,
        /// The batch within it, from 1.
        batch: usize,
    },
    /// An optimiser was given a gradient or statistic that is NaN or would overflow. The model is unchanged.
    #[error("a gradient is too large or not finite: check the data for NaN and huge numbers, or lower the rate")]
    Overflow,
    /// The memory for a batch could not be allocated.
    #[error("a batch needs {bytes} bytes of memory, which could not be allocated: use a smaller batch")]
    Memory {
        /// The size of the allocation that failed.
        bytes: usize,
    },
    /// A backward pass disagrees with finite differences.
    #[cfg(feature = "alloc")]
    #[error("the gradient of {name}[{index}] is {computed}, but finite differences give {measured}")]
    Gradient {
        /// The tensor's name, or `input`.
        name: String,
        /// The place in the tensor, in row-major order.
        index: usize,
        /// What the backward pass gave.
        computed: f64,
        /// What finite differences gave.
        measured: f64,
    },
    /// Raw parameters cannot be used, for this reason.
    #[error("{0}")]
    Raw(&'static str),
    /// Saved tensors or layers differ from the network's, in each of these ways.
    #[cfg(feature = "alloc")]
    #[error("the weights do not fit the network: {}", plain(&.0.join("; ")))]
    Mismatch(Vec<String>),
    /// The content of a file or folder cannot be used, for this reason.
    #[cfg(feature = "alloc")]
    #[error("{0}")]
    Content(String),
    /// The operating system refused.
    #[cfg(feature = "std")]
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// Another error, in a file or folder.
    #[cfg(feature = "std")]
    #[error("{}: {cause}", plain(&path.to_string_lossy()))]
    File {
        /// The file or folder.
        path: std::path::PathBuf,
        /// What is wrong with it.
        cause: Box<Error>,
    },
    /// Another error, in the validation set of a call of `fit`.
    #[cfg(feature = "alloc")]
    #[error("the validation set: {0}")]
    Validation(Box<Error>),
    /// Another error, in one sample of a data set.
    #[cfg(feature = "alloc")]
    #[error("sample {index}: {cause}")]
    Sample {
        /// The sample's place in the set, from 0.
        index: usize,
        /// What is wrong with it.
        cause: Box<Error>,
    },
}

impl core::fmt::Debug for Error {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        core::fmt::Display::fmt(self, f)
    }
}

impl Error {
    pub(crate) fn check_length(what: &'static str, expected: usize, found: usize) -> Result<(), Self> {
        if expected == found { Ok(()) } else { Err(Self::Length { what, expected, found }) }
    }

    /// An error that another library explains.
    #[cfg(feature = "alloc")]
    pub(crate) fn content(cause: impl alloc::string::ToString) -> Self {
        Self::Content(cause.to_string())
    }
}

/// Text from a user or a file, with its control characters escaped so that a terminal or an SVG shows it as it is.
#[cfg(feature = "alloc")]
pub(crate) fn plain(text: &str) -> String {
    let is_special = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.chars().map(|c| if is_special(c) { c.escape_default().collect() } else { String::from(c) }).collect()
}

/// Runs `work` on a file or folder, and names it in any error.
#[cfg(feature = "std")]
pub(crate) fn at_path<R>(
    path: impl AsRef<std::path::Path>,
    work: impl FnOnce(&std::path::Path) -> Result<R, Error>,
) -> Result<R, Error> {
    work(path.as_ref()).map_err(|cause| Error::File { path: path.as_ref().into(), cause: Box::new(cause) })
}
