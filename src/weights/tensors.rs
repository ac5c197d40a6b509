//! Named tensors that belong to no network yet.

use crate::{Error, Real, error::plain};
use alloc::collections::BTreeMap;
use alloc::{format, string::String, vec::Vec};
use safetensors::Dtype;

/// What the keys of this crate's notes start with.
pub(super) const OWN_PREFIX: &str = "shapewise.";

/// Named tensors and notes, as a safetensors file holds them.
///
/// Use it to look at a file before choosing a type, to rename its tensors, or to supply your own.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape1<2> -> Shape1<1> { head: Dense<2, 1> } }
/// let mut weights = Weights::new();
/// weights.insert("fc.weight", &[1, 2], &[2.0, 3.0])?;
/// weights.insert("fc.bias", &[1], &[1.0])?;
/// assert_eq!(weights.shape("fc.weight"), Some(&[1, 2][..]));
/// weights.rename("fc", "head")?;
/// let model = Model::<Net>::from_weights(&weights)?;
/// assert_eq!(model.predict(&Tensor1::from([10.0, 100.0]))[0], 321.0);
/// # Ok::<(), shapewise::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Weights {
    pub(super) tensors: BTreeMap<String, Stored>,
    /// The file's notes, without its checksum and its aliases of tied tensors. Keys that start with `shapewise.` are
    /// this crate's.
    pub metadata: BTreeMap<String, String>,
}

/// One tensor, in row-major order and little-endian.
#[derive(Clone)]
pub(super) struct Stored {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Stored {
    pub fn of<T: Real>(shape: &[usize], values: &[T]) -> Self {
        let dtype = if T::IS_DOUBLE { Dtype::F64 } else { Dtype::F32 };
        Self { dtype, shape: shape.into(), bytes: bytemuck::cast_slice(values).into() }
    }

    /// The numbers, unless their type is one that cannot be read.
    pub fn values<T: Real>(&self) -> Option<Vec<T>> {
        fn each<T: Real, const SIZE: usize>(bytes: &[u8], read: impl Fn([u8; SIZE]) -> f64) -> Option<Vec<T>> {
            Some(bytes.as_chunks().0.iter().map(|&bytes| T::of(read(bytes))).collect())
        }
        match self.dtype {
            dtype if dtype == Self::of::<T>(&[], &[]).dtype => Some(bytemuck::pod_collect_to_vec(&self.bytes)),
            Dtype::F64 => each(&self.bytes, f64::from_le_bytes),
            Dtype::F32 => each(&self.bytes, |bytes| f32::from_le_bytes(bytes).into()),
            Dtype::F16 => each(&self.bytes, |bytes| half::f16::from_le_bytes(bytes).into()),
            Dtype::BF16 => each(&self.bytes, |bytes| half::bf16::from_le_bytes(bytes).into()),
            Dtype::I64 => each(&self.bytes, |bytes| i64::from_le_bytes(bytes) as f64),
            Dtype::I32 => each(&self.bytes, |bytes| i32::from_le_bytes(bytes).into()),
            Dtype::I16 => each(&self.bytes, |bytes| i16::from_le_bytes(bytes).into()),
            Dtype::I8 => each(&self.bytes, |bytes| i8::from_le_bytes(bytes).into()),
            Dtype::U64 => each(&self.bytes, |bytes| u64::from_le_bytes(bytes) as f64),
            Dtype::U32 => each(&self.bytes, |bytes| u32::from_le_bytes(bytes).into()),
            Dtype::U16 => each(&self.bytes, |bytes| u16::from_le_bytes(bytes).into()),
            Dtype::U8 => each(&self.bytes, |bytes| u8::from_le_bytes(bytes).into()),
            _ => None,
        }
    }

    /// The numbers, if they are floats. Whole numbers in place of a weight are quantised, and lack their scale.
    pub fn floats<T: Real>(&self) -> Option<Vec<T>> {
        matches!(self.dtype, Dtype::F64 | Dtype::F32 | Dtype::F16 | Dtype::BF16).then(|| self.values())?
    }
}

impl Weights {
    /// No tensors yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds or replaces a tensor, given in row-major order.
    ///
    /// # Errors
    /// If there are not as many values as the shape holds.
    pub fn insert<T: Real>(&mut self, name: impl Into<String>, shape: &[usize], values: &[T]) -> Result<(), Error> {
        let (name, len) = (name.into(), shape.iter().try_fold(1_usize, |len, &size| len.checked_mul(size)));
        if len != Some(values.len()) {
            return Err(Error::Content(format!("`{name}` has the shape {shape:?}, but {} values", values.len())));
        }
        self.tensors.insert(name, Stored::of(shape, values));
        Ok(())
    }

    /// The names of the tensors, in alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    /// The shape of a tensor.
    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        Some(&self.tensors.get(name)?.shape)
    }

    /// The numbers of a tensor in row-major order, if it holds f64, f32, f16, bf16 or integers.
    pub fn values<T: Real>(&self, name: &str) -> Option<Vec<T>> {
        self.tensors.get(name)?.values()
    }

    /// Keeps only the tensors whose names `keep` accepts.
    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.tensors.retain(|name, _| keep(name));
    }

    /// Renames the tensor `from`, or every tensor of the layer `from`. An empty `to` drops the prefix.
    ///
    /// # Errors
    /// If no name matches, or two tensors would share a name. Nothing is renamed then.
    pub fn rename(&mut self, from: &str, to: &str) -> Result<(), Error> {
        let renamed = |name: &str| {
            let rest = name.strip_prefix(from).filter(|rest| rest.is_empty() || rest.starts_with('.'))?;
            Some(if to.is_empty() { rest.trim_start_matches('.').into() } else { format!("{to}{rest}") })
        };
        if self.names().all(|name| renamed(name).is_none()) {
            return Err(Error::Content(format!("there is no tensor or layer `{from}` to rename")));
        }
        self.rename_with(|name| renamed(name).unwrap_or_else(|| name.into()))
    }

    /// Gives each tensor the name that `rename` returns for it.
    ///
    /// # Errors
    /// If two tensors would share a name. Nothing is renamed then.
    pub fn rename_with(&mut self, rename: impl FnMut(&str) -> String) -> Result<(), Error> {
        let names: Vec<String> = self.names().map(rename).collect();
        let mut seen = alloc::collections::BTreeSet::new();
        if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
            return Err(Error::Content(format!("two tensors would be named `{name}`")));
        }
        self.tensors = names.into_iter().zip(core::mem::take(&mut self.tensors).into_values()).collect();
        Ok(())
    }
}

/// A line for each tensor with its type and shape, and then the notes. Control characters are escaped.
impl core::fmt::Display for Weights {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        let width = self.names().map(|name| name.chars().count().min(80)).max().unwrap_or(0);
        for (name, Stored { dtype, shape, .. }) in &self.tensors {
            writeln!(f, "{:width$}  {dtype:?} {shape:?}", plain(name))?;
        }
        self.metadata.iter().try_for_each(|(key, value)| writeln!(f, "{} = {}", plain(key), plain(value)))
    }
}

impl core::fmt::Debug for Weights {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        core::fmt::Display::fmt(self, f)
    }
}
