//! The `Dataset` trait, slices as data sets, and splitting.

use crate::tensor::copy;
use crate::{Error, Real, Shapes, Tensors, TensorsOf};
use alloc::vec::Vec;
use core::{marker::PhantomData, ops::Range, slice::from_ref};
use rand::{Rng, SeedableRng, rngs::Xoshiro256PlusPlus};

/// Inputs of the shape `S`, each with a target: a `usize` class, a number or a tensor. For a network with several inputs
/// or outputs, an input or a target is a tuple.
///
/// A slice, array or `Vec` of `(input, target)` pairs is one, and so is a pair `(inputs, targets)` of them. For
/// sequences of time steps, implement [`SequenceDataset`](crate::SequenceDataset).
///
/// ```
/// use shapewise::prelude::*;
///
/// /// Points on a line, made on demand.
/// struct Line(Vec<Tensor1<1>>);
///
/// impl Dataset<Shape1<1>> for Line {
///     type Target = Tensor1<1>;
///     fn len(&self) -> usize {
///         self.0.len()
///     }
///     fn input(&self, index: usize, into: &mut Tensor1<1>) {
///         into[0] = index as f32;
///     }
///     fn target(&self, index: usize) -> &Tensor1<1> {
///         &self.0[index]
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a data set of `{T}` inputs with the shape `{S}`",
    note = "a data set is a slice of `(input, target)` pairs, a pair `(inputs, targets)`, or a type that implements `Dataset`"
)]
pub trait Dataset<S: Shapes, T: Real = f32>: Sync {
    /// What the network should make of an input.
    type Target;

    /// How many samples there are.
    fn len(&self) -> usize;

    /// Whether there are none.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Overwrites `into` with an input.
    fn input(&self, index: usize, into: &mut Tensors<S, T>);

    /// The target of an input.
    fn target(&self, index: usize) -> &Self::Target;

    /// Checks, before any use, that the set is sound and suits a network with so many `outputs`.
    ///
    /// # Errors
    /// If it does not.
    fn check(&self, _outputs: usize) -> Result<(), Error> {
        Ok(())
    }

    /// Whether a sample is a sequence of time steps, which the next three methods give.
    #[doc(hidden)]
    const HAS_STEPS: bool = false;

    #[doc(hidden)]
    #[inline]
    fn steps(&self, _index: usize) -> usize {
        1
    }

    #[doc(hidden)]
    #[inline]
    fn input_at(&self, index: usize, _step: usize, into: &mut Tensors<S, T>) {
        self.input(index, into);
    }

    #[doc(hidden)]
    #[inline]
    fn target_at(&self, index: usize, _step: usize) -> Option<&Self::Target> {
        Some(self.target(index))
    }

    /// Consecutive inputs, if they lie together and need no copy.
    #[doc(hidden)]
    #[inline]
    fn inputs(&self, _indices: Range<usize>) -> Option<&[Tensors<S, T>]> {
        None
    }
}

/// A slice, or something that holds one.
pub trait Items: Sync {
    type Item;
    fn items(&self) -> &[Self::Item];
}

macro_rules! containers {
    ($([$($generics:tt)*] $of_items:ty, $of_pairs:ty;)*) => {$(
        impl<Item: Sync, $($generics)*> Items for $of_items {
            type Item = Item;

            #[inline]
            fn items(&self) -> &[Item] {
                self
            }
        }

        impl<S: Shapes, T: Real, X: TensorsOf<S, T>, Y: Sync, $($generics)*> Dataset<S, T> for $of_pairs {
            type Target = Y;

            fn len(&self) -> usize {
                self.items().len()
            }

            fn input(&self, index: usize, into: &mut Tensors<S, T>) {
                copy::<S, T>(&X::of_shapes(from_ref(&self[index].0))[0], into);
            }

            fn target(&self, index: usize) -> &Y {
                &self[index].1
            }

            fn inputs(&self, indices: Range<usize>) -> Option<&[Tensors<S, T>]> {
                (indices.len() == 1).then(|| X::of_shapes(from_ref(&self[indices.start].0)))
            }
        }
    )*};
}
containers! {
    [] [Item], [(X, Y)];
    [const N: usize] [Item; N], [(X, Y); N];
    [] Vec<Item>, Vec<(X, Y)>;
}

impl<Container: Items + ?Sized> Items for &Container {
    type Item = Container::Item;

    #[inline]
    fn items(&self) -> &[Self::Item] {
        Container::items(self)
    }
}

impl<S: Shapes, T: Real, X: TensorsOf<S, T>, Inputs: Items<Item = X>, Targets: Items> Dataset<S, T>
    for (Inputs, Targets)
{
    type Target = Targets::Item;

    #[inline]
    fn len(&self) -> usize {
        self.0.items().len()
    }

    #[inline]
    fn input(&self, index: usize, into: &mut Tensors<S, T>) {
        copy::<S, T>(&X::of_shapes(self.0.items())[index], into);
    }

    #[inline]
    fn target(&self, index: usize) -> &Self::Target {
        &self.1.items()[index]
    }

    #[inline]
    fn check(&self, _: usize) -> Result<(), Error> {
        Error::check_length("targets, one for each input", self.0.items().len(), self.1.items().len())
    }

    #[inline]
    fn inputs(&self, indices: Range<usize>) -> Option<&[Tensors<S, T>]> {
        Some(&X::of_shapes(self.0.items())[indices])
    }
}

/// Some samples of another data set, from [`split`].
pub struct Subset<'a, D: ?Sized, S, T = f32> {
    data: &'a D,
    indices: Vec<usize>,
    types: PhantomData<fn() -> (S, T)>,
}

impl<D: ?Sized, S, T> Subset<'_, D, S, T> {
    /// The place of each sample in the whole set.
    pub fn indices(&self) -> &[usize] {
        &self.indices
    }
}

impl<S: Shapes, T: Real, D: Dataset<S, T> + ?Sized> Dataset<S, T> for Subset<'_, D, S, T> {
    type Target = D::Target;
    const HAS_STEPS: bool = D::HAS_STEPS;

    fn len(&self) -> usize {
        self.indices.len()
    }

    fn input(&self, index: usize, into: &mut Tensors<S, T>) {
        self.data.input(self.indices[index], into);
    }

    fn target(&self, index: usize) -> &D::Target {
        self.data.target(self.indices[index])
    }

    fn check(&self, outputs: usize) -> Result<(), Error> {
        self.data.check(outputs)
    }

    fn steps(&self, index: usize) -> usize {
        self.data.steps(self.indices[index])
    }

    fn input_at(&self, index: usize, step: usize, into: &mut Tensors<S, T>) {
        self.data.input_at(self.indices[index], step, into);
    }

    fn target_at(&self, index: usize, step: usize) -> Option<&D::Target> {
        self.data.target_at(self.indices[index], step)
    }
}

/// Shuffles a set by `seed` and splits it in two, with the given share of the samples in the second part.
///
/// ```
/// use shapewise::prelude::*;
///
/// let data: Vec<_> = (0..10).map(|n| (Tensor1::from([n as f32]), n / 5)).collect();
/// let [train, test] = split(&data, 0.2, 1)?;
/// assert_eq!((train.len(), test.len()), (8, 2));
/// # Ok::<(), shapewise::Error>(())
/// ```
///
/// # Errors
/// If either part would be empty.
pub fn split<S: Shapes, T: Real, D: Dataset<S, T> + ?Sized>(
    data: &D,
    held_out: f64,
    seed: u64,
) -> Result<[Subset<'_, D, S, T>; 2], Error> {
    let count = libm::round(data.len() as f64 * held_out) as usize;
    if count == 0 || count >= data.len() {
        return Err(Error::Invalid("the share to hold out leaves one part of the split empty"));
    }
    let mut first: Vec<usize> = (0..data.len()).collect();
    shuffle(&mut first, seed);
    let second = first.split_off(data.len() - count);
    Ok([first, second].map(|indices| Subset { data, indices, types: PhantomData }))
}

/// Fisher and Yates's shuffle, spelled out so that a seed keeps its order across targets and versions of `rand`.
pub(crate) fn shuffle(indices: &mut [usize], seed: u64) {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
    for last in (1..indices.len()).rev() {
        let pick = (u128::from(generator.next_u64()) * (last as u128 + 1)) >> 64;
        indices.swap(last, pick as usize);
    }
}
