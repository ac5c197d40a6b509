//! Reading and changing one layer of a model.

use super::{Graph, Model, Named};
use crate::layer::Layer;
use crate::{
    Conv, Conv1d, ConvTranspose, ConvTranspose1d, Dense, Error, Real, Shape, Standardize, Tensor, TensorShape,
};
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut, Range};
use nalgebra::{SMatrix, SVector};

/// The numbers of one layer of a model, from [`Model::layer`] or [`Model::layer_mut`].
///
/// ```
/// use shapewise::nalgebra::{Matrix2, Matrix2x3};
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape3<1, 2, 4> -> Shape1<2> { conv: Conv<1, 1, 2, 2>, Flatten, head: Dense<3, 2> } }
/// let mut model = Net::init(1);
/// model.layer_mut(Net::conv).set_kernel(0, 0, &Matrix2::new(1.0, -1.0, 1.0, -1.0));
/// model.layer_mut(Net::head).set_weight(&Matrix2x3::new(1.0, 2.0, 3.0, 4.0, 5.0, 6.0));
/// assert_eq!(model.layer(Net::head).weight()[(1, 0)], 4.0);
/// ```
pub struct LayerView<Numbers, L, In> {
    numbers: Numbers,
    types: PhantomData<fn() -> (L, In)>,
}

impl<N: Graph, T: Real> Model<N, T> {
    /// A named layer, to read.
    pub fn layer<L: Layer<In>, In: Shape>(&self, name: Named<N, L, In>) -> LayerView<&[T], L, In> {
        LayerView { numbers: &self.block()[name.range()], types: PhantomData }
    }

    /// A named layer, to change.
    pub fn layer_mut<L: Layer<In>, In: Shape>(&mut self, name: Named<N, L, In>) -> LayerView<&mut [T], L, In> {
        LayerView { numbers: &mut self.block_mut()[name.range()], types: PhantomData }
    }
}

impl<Numbers, L: Layer<In>, In: Shape> LayerView<Numbers, L, In> {
    /// The place of the layer's tensor of this name.
    fn place(name: &str) -> Option<(&'static crate::layer::Parameter, Range<usize>)> {
        L::DESCRIPTION.tensors_from(0).find(|(tensor, _)| tensor.name == name)
    }

    fn bias_place() -> Range<usize> {
        const { assert!(L::PARAMETERS[1].len() > 0, "this layer has no bias") };
        Self::place("bias").expect("the bias exists").1
    }

    /// The place of a weight, given its index in PyTorch's order.
    fn weight_at(index: [usize; 4]) -> usize {
        let weight = &L::PARAMETERS[0];
        assert!((0..4).all(|axis| index[axis] < weight.dims.size(axis)), "{} has no weight at {index:?}", L::NAME);
        weight.place(index)
    }
}

impl<T: Real, Numbers: Deref<Target = [T]>, L: Layer<In>, In: Shape> LayerView<Numbers, L, In> {
    /// The numbers of any of the layer's own tensors, such as `running_mean`, in row-major order.
    pub fn tensor(&self, name: &str) -> Option<impl Iterator<Item = T>> {
        let (tensor, range) = Self::place(name)?;
        Some(tensor.places().map(move |place| self.numbers[range.start + place]))
    }
}

impl<T: Real, L: Layer<In>, In: Shape> LayerView<&mut [T], L, In> {
    /// Replaces any of the layer's own tensors with numbers in row-major order.
    ///
    /// # Errors
    /// If the layer has no such tensor, or it has another length.
    pub fn set_tensor(&mut self, name: &str, values: &[T]) -> Result<(), Error> {
        let (tensor, range) = Self::place(name).ok_or(Error::Invalid("the layer has no tensor of that name"))?;
        Error::check_length("numbers", range.len(), values.len())?;
        tensor.places().zip(values).for_each(|(place, &value)| self.numbers[range.start + place] = value);
        Ok(())
    }
}

impl<T: Real, Net: Graph, In: Shape> LayerView<&mut [T], Net, In> {
    /// Overwrites a nested network with a model of it, such as a trunk that was trained elsewhere.
    pub fn copy_from(&mut self, model: &Model<Net, T>) {
        self.numbers.copy_from_slice(model.block());
    }
}

/// Gives the views of a layer a method to read, and one to change, a tensor that lies as nalgebra's type does.
macro_rules! block {
    ([$($generics:tt)*] $layer:ty, $(#[$doc:meta])* $read:ident, $change:ident: $block:ty) => {
        impl<'a, T: Real, In: Shape, $($generics)*> LayerView<&'a [T], $layer, In>
        where
            $layer: Layer<In>,
        {
            $(#[$doc])*
            pub fn $read(&self) -> &'a $block {
                &bytemuck::cast_slice(&self.numbers[Self::bias_place()])[0]
            }
        }

        impl<'a, T: Real, In: Shape, $($generics)*> LayerView<&'a mut [T], $layer, In>
        where
            $layer: Layer<In>,
        {
            $(#[$doc])*
            pub fn $change(self) -> &'a mut $block {
                &mut bytemuck::cast_slice_mut(&mut self.numbers[Self::bias_place()])[0]
            }
        }
    };
}
block!([const I: usize, const O: usize, A] Dense<I, O, A>,
    /// The bias of each output.
    bias, bias_mut: SVector<T, O>);
block!([const I: usize, const O: usize, const H: usize, const W: usize, A, B, C, D, E, F] ConvTranspose<I, O, H, W, A, B, C, D, E, F>,
    /// The bias of each output channel.
    bias, bias_mut: SVector<T, O>);
block!([const I: usize, const O: usize, const K: usize, A, B, C, D, E, F] ConvTranspose1d<I, O, K, A, B, C, D, E, F>,
    /// The bias of each output channel.
    bias, bias_mut: SVector<T, O>);
block!([const I: usize, const O: usize, const H: usize, const W: usize, A, B, C, D, E] Conv<I, O, H, W, A, B, C, D, E>,
    /// The bias of each output channel.
    bias, bias_mut: SVector<T, O>);
block!([const I: usize, const O: usize, const K: usize, A, B, C, D, E] Conv1d<I, O, K, A, B, C, D, E>,
    /// The bias of each output channel.
    bias, bias_mut: SVector<T, O>);

impl<T: Real, Numbers: Deref<Target = [T]>, In: Shape, const I: usize, const O: usize, A>
    LayerView<Numbers, Dense<I, O, A>, In>
where
    Dense<I, O, A>: Layer<In>,
{
    /// A copy of the weights, with a row for each output: `y = weight * x + bias`.
    ///
    /// The copy is on the stack, so read a large layer with [`weight_block`](Self::weight_block).
    pub fn weight(&self) -> SMatrix<T, O, I> {
        self.weight_block(0, 0)
    }

    /// A copy of the `R` by `C` weights that start at a row and column.
    ///
    /// # Panics
    /// If the block does not lie within the weights.
    pub fn weight_block<const R: usize, const C: usize>(&self, row: usize, column: usize) -> SMatrix<T, R, C> {
        SMatrix::from_fn(|down, across| self.numbers[Self::weight_at([row + down, column + across, 0, 0])])
    }

    /// Replaces the weights.
    pub fn set_weight(&mut self, weight: &SMatrix<T, O, I>)
    where
        Numbers: DerefMut,
    {
        self.set_weight_block(0, 0, weight);
    }

    /// Replaces the weights that start at a row and column.
    ///
    /// # Panics
    /// If the block does not lie within the weights.
    pub fn set_weight_block<const R: usize, const C: usize>(
        &mut self,
        row: usize,
        column: usize,
        block: &SMatrix<T, R, C>,
    ) where
        Numbers: DerefMut,
    {
        for (index, &weight) in block.iter().enumerate().rev() {
            self.numbers[Self::weight_at([row + index % R, column + index / R, 0, 0])] = weight;
        }
    }
}

macro_rules! kernels {
    ($layer:ident<$($size:ident),+>: $block:ty) => {
        impl<T: Real, Numbers: Deref<Target = [T]>, In: Shape, const I: usize, const O: usize, $(const $size: usize,)+ A, B, C, D, E>
            LayerView<Numbers, $layer<I, O, $($size,)+ A, B, C, D, E>, In>
        where
            $layer<I, O, $($size,)+ A, B, C, D, E>: Layer<In>,
        {
            /// The window of weights from one input channel, counted within its group, to one output channel.
            ///
            /// # Panics
            /// If there is no such channel.
            pub fn kernel(&self, output: usize, input: usize) -> $block {
                <$block>::from_fn(|row, column| self.numbers[Self::weight_at([output, input, row, column])])
            }

            /// Replaces the window that [`kernel`](Self::kernel) returns.
            ///
            /// # Panics
            /// If there is no such channel.
            pub fn set_kernel(&mut self, output: usize, input: usize, kernel: &$block)
            where
                Numbers: DerefMut,
            {
                for (index, &weight) in kernel.iter().enumerate() {
                    self.numbers[Self::weight_at([output, input, index % kernel.nrows(), index / kernel.nrows()])] = weight;
                }
            }
        }
    };
}
kernels!(Conv<H, W>: SMatrix<T, H, W>);
kernels!(Conv1d<K>: SVector<T, K>);

impl<T: Real, In: TensorShape, const C: usize> LayerView<&mut [T], Standardize<C>, In> {
    /// Sets the mean and scale to those of each channel of `samples`, which are inputs of this layer.
    ///
    /// The scale is the standard deviation, or 1 for a channel that never varies.
    ///
    /// # Errors
    /// If there are no samples, or one is not finite. The layer is then unchanged.
    pub fn fit<'a>(&mut self, samples: impl IntoIterator<Item = &'a Tensor<In, T>>) -> Result<(), Error> {
        // Welford's method needs one pass and does not cancel.
        let (mut means, mut squares, mut seen) = ([0.0; C], [0.0; C], 0);
        for sample in samples {
            for (channel, values) in sample.as_slice().chunks_exact(In::DIMS.positions()).enumerate() {
                for (index, value) in values.iter().enumerate() {
                    let deviation = value.as_f64() - means[channel];
                    means[channel] += deviation / (seen + index + 1) as f64;
                    squares[channel] += deviation * (value.as_f64() - means[channel]);
                }
            }
            seen += In::DIMS.positions();
        }
        if seen == 0 {
            return Err(Error::EmptyData);
        } else if !squares.iter().all(|sum| sum.is_finite()) {
            return Err(Error::Invalid("a sample to standardise is not finite"));
        }
        let scales = squares
            .map(|sum| T::of(libm::sqrt(sum / seen as f64)))
            .map(|scale| if scale > T::ZERO { scale } else { T::ONE });
        self.set_tensor("mean", &means.map(T::of))?;
        self.set_tensor("scale", &scales)
    }
}
