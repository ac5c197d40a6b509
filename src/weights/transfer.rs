//! Moving numbers between a model and named tensors, with PyTorch's names and layouts.

use super::source::Source;
use super::tensors::{Stored, Weights};
use crate::kernel::dense::PANEL;
use crate::kernel::transpose_each;
use crate::layer::{Description, Parameter, Role};
use crate::{Error, Graph, Model, Real};
use alloc::string::String;
use alloc::{boxed::Box, format, vec, vec::Vec};
use core::ops::Range;
use safetensors::Dtype;
#[cfg(feature = "std")]
use {crate::error::at_path, std::path::Path};

/// What the tensors of a checkpoint start with that are not the model's.
pub(crate) const OPTIMIZER_PREFIX: &str = "shapewise.optimizer.";

/// What [`Model::load_partial`] left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// The model's tensors that were not given. They keep their numbers.
    pub missing: Vec<String>,
    /// The model's tensors that were given in another shape. They keep their numbers too.
    pub misshapen: Vec<String>,
    /// The given tensors that the model does not have.
    pub unused: Vec<String>,
}

impl<N: Graph, T: Real> Model<N, T> {
    /// The model's tensors as in PyTorch's `state_dict`, with notes of the format's version and the layers.
    pub fn to_weights(&self) -> Weights {
        let mut weights = Weights::new();
        weights.export(N::DESCRIPTION, self.block(), Selection::MODEL);
        weights.note_network(N::DESCRIPTION);
        weights
    }

    /// Replaces all of the model's numbers, or none.
    ///
    /// The tensors may be f64, f32, f16 or bf16. Of a checkpoint, the model is taken.
    ///
    /// Names may hold the `module.` and `_orig_mod.` of PyTorch's wrappers, and a weight may come as the two parts of
    /// `weight_norm`. A batch norm's `num_batches_tracked` may be any integer. Without it, the model keeps its own.
    ///
    /// # Errors
    /// Naming each tensor that is missing, unused, misshapen or not finite, and the first layer that differs from
    /// those that this crate noted in the file.
    pub fn load_weights(&mut self, weights: &Weights) -> Result<(), Error> {
        weights.check_version()?;
        weights.check_nothing_lost(N::DESCRIPTION)?;
        let import = weights.import::<T>(N::DESCRIPTION, Selection::MODEL);
        let mut faults: Vec<String> = weights.differing_layer(N::DESCRIPTION)?.into_iter().collect();
        faults.extend(import.faults());
        if !faults.is_empty() {
            return Err(Error::Mismatch(faults));
        }
        import.write(self.block_mut());
        Ok(())
    }

    /// Replaces the tensors whose names and shapes match, and reports the rest.
    ///
    /// Tensors are found as in [`load_weights`](Self::load_weights). The layers are not compared.
    ///
    /// # Errors
    /// If a tensor that matches is not finite, or none matches. The model is then unchanged.
    pub fn load_partial(&mut self, weights: &Weights) -> Result<Skipped, Error> {
        weights.check_version()?;
        weights.check_nothing_lost(N::DESCRIPTION)?;
        let import = weights.import::<T>(N::DESCRIPTION, Selection::MODEL);
        if !import.unreadable.is_empty() {
            return Err(Error::Mismatch(import.unreadable));
        } else if import.found.is_empty() {
            return Err(Error::Mismatch(import.faults()));
        }
        import.write(self.block_mut());
        Ok(import.skipped)
    }

    /// A model on the heap from named tensors.
    ///
    /// # Errors
    /// As for [`load_weights`](Self::load_weights).
    pub fn from_weights(weights: &Weights) -> Result<Box<Self>, Error> {
        let mut model = Self::blank();
        model.load_weights(weights).map(|()| model)
    }

    /// A model on the heap from the content of a safetensors file.
    ///
    /// # Errors
    /// As for [`Weights::from_bytes`] and [`load_weights`](Self::load_weights).
    pub fn from_bytes(bytes: &[u8]) -> Result<Box<Self>, Error> {
        Self::from_weights(&Weights::from_bytes(bytes)?)
    }

    /// The content of a safetensors file.
    ///
    /// # Errors
    /// If a tensor is not finite, because such a file would not load.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        self.check_finite()?;
        self.to_weights().to_bytes()
    }

    /// A model on the heap from a safetensors file that this crate or PyTorch saved.
    ///
    /// # Errors
    /// As for [`Weights::open`] and [`load_weights`](Self::load_weights).
    #[cfg(feature = "std")]
    pub fn load(path: impl AsRef<Path>) -> Result<Box<Self>, Error> {
        let weights = Weights::open(&path)?;
        at_path(path, |_| Self::from_weights(&weights))
    }

    /// Saves a safetensors file with a checksum, which PyTorch's `load_state_dict` takes.
    ///
    /// A failure leaves an earlier file whole.
    ///
    /// # Errors
    /// If a tensor is not finite, or the file cannot be written.
    #[cfg(feature = "std")]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        crate::file::replace(&path, &at_path(&path, |_| self.to_bytes())?)
    }

    pub(crate) fn check_finite(&self) -> Result<(), Error> {
        let mut result = Ok(());
        N::DESCRIPTION.each_tensor(|path, tensor, range| {
            if result.is_ok() && !are_finite(&self.block()[range]) {
                result = Err(Error::Content(format!("`{}` is not finite", path.join(tensor))));
            }
        });
        result
    }
}

pub(crate) fn are_finite<T: Real>(values: &[T]) -> bool {
    values.iter().fold(true, |all, value| all & value.is_finite())
}

/// Which tensors are moved, and what their names start with.
#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    pub prefix: &'a str,
    pub only_trained: bool,
}

impl Selection<'_> {
    const MODEL: Self = Self { prefix: "", only_trained: false };

    fn each(self, network: &'static Description, mut visit: impl FnMut(String, &'static Parameter, Range<usize>)) {
        network.each_tensor(|path, tensor, range| {
            if tensor.role == Role::Trained || !self.only_trained {
                visit(format!("{}{}", self.prefix, path.join(tensor)), tensor, range);
            }
        });
    }
}

/// The tensors that were found for a network, and what was wrong with the others.
#[derive(Default)]
pub(crate) struct Import<T> {
    found: Vec<(&'static Parameter, Range<usize>, Vec<T>)>,
    skipped: Skipped,
    /// Those of the missing tensors that a model cannot do without.
    needed: Vec<String>,
    shapes: Vec<String>,
    unreadable: Vec<String>,
}

impl<T: Real> Import<T> {
    pub fn faults(&self) -> Vec<String> {
        let list = |names: &[String], what| (!names.is_empty()).then(|| format!("{what} `{}`", names.join("`, `")));
        let names = [list(&self.needed, "missing"), list(&self.skipped.unused, "unused")];
        self.shapes.iter().chain(&self.unreadable).cloned().chain(names.into_iter().flatten()).collect()
    }

    /// Takes what was given for the network's tensor `name`, or notes what is wrong with it.
    fn add(&mut self, name: String, tensor: &'static Parameter, range: Range<usize>, stored: &Stored) {
        let is_counter = tensor.role == Role::Counter;
        // Some converters write a scalar as a vector of one, which PyTorch takes too.
        if stored.shape != tensor.dims.sizes() && !(is_counter && range.len() == 1 && stored.shape == [1]) {
            let (given, own) = (&stored.shape, tensor.dims.sizes());
            self.shapes.push(format!("`{name}` is {given:?} in the file and {own:?} in the network"));
            return self.skipped.misshapen.push(name);
        }
        match if is_counter { stored.values() } else { stored.floats() } {
            None => self.unreadable.push(format!("`{name}` holds {:?}, not floats", stored.dtype)),
            Some(values) if !are_finite(&values) => self.unreadable.push(format!("`{name}` is not finite")),
            Some(values) => self.found.push((tensor, range, values)),
        }
    }

    pub fn write(&self, block: &mut [T]) {
        for (tensor, range, values) in &self.found {
            let block = &mut block[range.clone()];
            match matrix(tensor) {
                Some([rows, columns]) => {
                    for (values, block) in values.chunks(rows * columns).zip(block.chunks_mut(rows * columns)) {
                        transpose_each(values, [values.len() / columns, columns], block);
                    }
                }
                None => tensor.places().zip(values).for_each(|(place, &value)| block[place] = value),
            }
        }
    }
}

/// For a matrix that is stored as its transpose, whole or in panels: the rows and columns of each such piece.
fn matrix(tensor: &Parameter) -> Option<[usize; 2]> {
    let is_transposed = tensor.is_in_panels || tensor.dims.rank() == 2 && tensor.strides[0] == 1;
    is_transposed.then(|| [if tensor.is_in_panels { PANEL } else { tensor.dims.size(0) }, tensor.dims.size(1)])
}

impl Weights {
    pub(crate) fn export<T: Real>(&mut self, network: &'static Description, block: &[T], selection: Selection) {
        selection.each(network, |name, tensor, range| {
            let (block, mut values) = (&block[range.clone()], vec![T::ZERO; range.len()]);
            match matrix(tensor) {
                Some([rows, columns]) => {
                    for (block, values) in block.chunks(rows * columns).zip(values.chunks_mut(rows * columns)) {
                        transpose_each(block, [columns, block.len() / columns], values);
                    }
                }
                None => tensor.places().zip(&mut values).for_each(|(place, value)| *value = block[place]),
            }
            let mut stored = Stored::of(tensor.dims.sizes(), &values);
            if tensor.role == Role::Counter {
                let bytes =
                    values.iter().flat_map(|count| (libm::round(count.as_f64()) as i64).to_le_bytes()).collect();
                stored = Stored { dtype: Dtype::I64, bytes, ..stored };
            }
            self.tensors.insert(name, stored);
        });
    }

    pub(crate) fn import<T: Real>(&self, network: &'static Description, selection: Selection) -> Import<T> {
        let is_selected = |name: &&str| {
            name.starts_with(selection.prefix) && name.starts_with(OPTIMIZER_PREFIX) == selection.only_trained
        };
        let given: Vec<&str> = self.names().filter(is_selected).collect();
        let mut wanted = Vec::new();
        selection.each(network, |name, _, _| wanted.push(name));
        let (mut source, mut import) = (Source::new(self, &given, &wanted), Import::default());
        selection.each(network, |name, tensor, range| match source.take(&name) {
            Some(Ok(stored)) => import.add(name, tensor, range, &stored),
            Some(Err(fault)) => import.unreadable.push(fault),
            None => {
                // A count changes no result, and PyTorch loads files without one.
                if tensor.role != Role::Counter {
                    import.needed.push(name.clone());
                }
                import.skipped.missing.push(name);
            }
        });
        import.skipped.unused = source.unused();
        import
    }
}
