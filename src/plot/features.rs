//! What a convolutional network has learned, and what it sees in a picture.

use super::sheet::Sheet;
use crate::layer::{Context, Layer};
use crate::network::{buffer::Buffer, declare::Prefix, run};
use crate::plan::Plan;
use crate::{Error, Graph, Model, Named, Real, Shape, Shapes, Tensor, TensorShape, Tensors};
use alloc::{boxed::Box, vec::Vec};
use std::path::Path;

impl<N: Graph, T: Real> Model<N, T> {
    /// The output of the last of the first `LAYERS` layers of a [`network!`](crate::network). Layers without weights count too.
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Net: Shape3<1, 8, 8> -> Shape1<2> { Conv<1, 4, 3, 3>, Relu, GlobalAvgPool, Dense<4, 2> } }
    /// let after_relu: Box<Tensor3<4, 6, 6>> = Net::init(1).feature_maps::<2>(&Tensor3::zeros());
    /// ```
    pub fn feature_maps<const LAYERS: usize>(&self, x: &Tensors<N::Inputs, T>) -> Box<Tensor<N::Shape, T>>
    where
        N: Prefix<LAYERS, Shape: TensorShape>,
    {
        let (mut maps, mut state, mut arena) = (Tensor::boxed_zeros(), Buffer::EMPTY, Buffer::EMPTY);
        let state = state.take(const { run::state_len::<N>() });
        let arena = arena.take(<N::Plan<LAYERS> as Plan>::Fused::PREDICTION.totals.arena_len(1));
        run::predict::<<N::Plan<LAYERS> as Plan>::Fused, N::Shape, T>(
            self.block(),
            N::Inputs::numbers(x, &mut bytemuck::zeroed()).as_ref(),
            &mut [maps.as_mut_slice()],
            state,
            arena,
            Context::predicting(1),
        );
        maps
    }

    /// Saves the [`feature_maps`](Self::feature_maps) as a PNG, with a tile for each channel. Each tile runs from
    /// black at its least value to white at its greatest.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save_feature_maps<const LAYERS: usize>(
        &self,
        x: &Tensors<N::Inputs, T>,
        path: impl AsRef<Path>,
    ) -> Result<(), Error>
    where
        N: Prefix<LAYERS, Shape: TensorShape>,
    {
        let dims = N::Shape::DIMS;
        let mut values: Vec<f64> =
            self.feature_maps::<LAYERS>(x).as_slice().iter().map(|value| value.as_f64()).collect();
        let compared = if dims.positions() == 1 { dims.len() } else { dims.positions() };
        for map in values.chunks_exact_mut(compared) {
            let (low, high) = map.iter().fold((f64::MAX, f64::MIN), |(low, high), &y| (low.min(y), high.max(y)));
            map.iter_mut().for_each(|value| *value = (*value - low) / (high - low).max(f64::MIN_POSITIVE));
        }
        Sheet { values, tile: [1, dims.height(), dims.width()], columns: None }.save(path.as_ref())
    }

    /// Saves the filters of a named convolution as a PNG. Zero is mid-grey, and the largest weight black or white.
    ///
    /// Filters over one or three channels are a grey or a colour tile each. Others are a row each, with a tile for each
    /// input channel.
    ///
    /// ```no_run
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Net: Shape3<3, 32, 32> -> Shape1<8> { conv: Conv<3, 8, 5, 5>, Relu, GlobalAvgPool } }
    /// let model = Model::<Net>::load("net.safetensors")?;
    /// model.save_filters(Net::conv, "filters.png")?;
    /// model.save_feature_maps::<2>(&open_image("mystery.jpg")?, "maps.png")?;
    /// # Ok::<(), shapewise::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the layer is not a convolution, or the file cannot be written.
    pub fn save_filters<L: Layer<In>, In: Shape>(
        &self,
        layer: Named<N, L, In>,
        path: impl AsRef<Path>,
    ) -> Result<(), Error> {
        let weight = L::PARAMETERS.iter().find(|tensor| tensor.name == "weight" && tensor.dims.rank() > 2);
        let dims = weight.ok_or(Error::Invalid("only a convolution has filters to draw"))?.dims;
        let weights: Vec<f64> = self.layer(layer).tensor("weight").into_iter().flatten().map(T::as_f64).collect();
        let largest = weights.iter().fold(f64::MIN_POSITIVE, |largest, weight| largest.max(weight.abs()));
        let values = weights.iter().map(|weight| 0.5 + 0.5 * weight / largest).collect();
        let (inputs, height) = (dims.size(1), if dims.rank() == 4 { dims.height() } else { 1 });
        let (channels, columns) = if matches!(inputs, 1 | 3) { (inputs, None) } else { (1, Some(inputs)) };
        Sheet { values, tile: [channels, height, dims.width()], columns }.save(path.as_ref())
    }
}
