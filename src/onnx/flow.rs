//! A value of the graph that depends on its input.
//!
//! A network works on one sample, with the channels first. A graph works on a batch, and moves its axes about freely.
//! So a flow keeps the layers that compute its numbers apart from the places where the graph has put them. A transpose
//! or reshape only moves the places, and a layer is added for it only if the next operator cannot do without.

use super::array::{Array, count};
use super::layer::{Chain, Layer};
use super::refusal::{Result, ensure};
use alloc::{rc::Rc, vec, vec::Vec};
use core::ops::Range;

/// The place of a zero that `Pad` added.
pub const PADDING: f64 = -1.0;

pub const MIXES_SAMPLES: &str = "it mixes the samples of a batch, or the time steps of a sequence";
const SHUFFLES: &str = "the axes are in an order that `ChannelsFirst` and `ChannelsLast` cannot make";

#[derive(Clone)]
pub struct Flow {
    pub layers: Chain,
    /// The shape of one sample after those layers.
    pub dims: Vec<usize>,
    /// An array of the graph's shape. Each entry is `sample * len + offset`: which sample's number stands there, and
    /// where that number is in the layers' output.
    pub places: Array,
    /// Whether another node reads the last layer's output too, so that the layer must stay as it is.
    pub is_shared: bool,
}

impl Flow {
    /// How many numbers a sample has.
    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    /// The shape that the graph sees.
    pub fn shape(&self) -> &[usize] {
        &self.places.shape
    }

    pub fn with_places(self, places: Array) -> Self {
        Self { places, ..self }
    }

    /// The sample and the offset of each of the graph's numbers.
    pub fn sources(&self) -> impl Iterator<Item = (usize, usize)> {
        let len = self.len();
        self.places.values.iter().map(move |&place| (place as usize / len, place as usize % len))
    }

    /// How many samples lie between neighbours along an axis. It is 0 for an axis within a sample.
    pub fn sample_step(&self, axis: usize) -> usize {
        let sample = |index: usize| self.places.values[index] as usize / self.len();
        if self.shape()[axis] > 1 { sample(self.places.stride(axis)).abs_diff(sample(0)) } else { 0 }
    }

    /// Whether it is the output of these very layers.
    pub fn has_layers(&self, layers: &Chain) -> bool {
        self.layers.iter().map(Rc::as_ptr).eq(layers.iter().map(Rc::as_ptr))
    }

    /// Adds a layer that leaves each number in its place.
    pub fn then(mut self, layer: Layer) -> Result<Self> {
        for (name, tensor) in &layer.tensors {
            let is_finite = tensor.values.iter().all(|&value| (value as f32).is_finite());
            ensure!(is_finite, "the {name} of its `{}` layer would not be finite", layer.kind);
        }
        self.layers.push(Rc::new(layer));
        Ok(Self { is_shared: false, ..self })
    }

    /// Adds a layer that turns each row of `width` numbers into one with the shape `row`.
    ///
    /// A row is a whole sample, or all channels of one position. `dims` is the layer's output, and `outer` are the
    /// graph's axes before the row.
    pub fn then_rows(self, layer: Layer, dims: &[usize], outer: &[usize], row: &[usize]) -> Result<Self> {
        let (shape, len) = ([outer, row].concat(), count(dims)?);
        ensure!(count(&shape)? > 0, "its output is empty");
        let (width, outputs) = (self.places.len() / count(outer)?, count(row)?);
        let positions = len / outputs;
        let places = self.sources().step_by(width).flat_map(|(sample, offset)| {
            (0..outputs).map(move |output| (sample * len + output * positions + offset % positions) as f64)
        });
        Self { places: Array::new(&shape, places), dims: dims.into(), ..self }.then(layer)
    }

    /// Takes off the last layer to change it, if nothing else reads its output and it is `wanted`.
    pub fn reopen(&mut self, wanted: impl Fn(&Layer) -> bool) -> Option<Layer> {
        self.layers.pop_if(|layer| !self.is_shared && wanted(layer)).map(Rc::unwrap_or_clone)
    }

    /// Adds a layer that only moves numbers, and gives `dims`.
    fn then_move(mut self, layer: Layer, dims: &[usize]) -> Result<Self> {
        // A scaling of a whole picture reads better once the true channels are first.
        let is_uniform = |layer: &Layer| layer.tensors.iter().all(|(_, tensor)| tensor.is_all(tensor.values[0]));
        let has_fewer_channels = dims[0] < self.dims[0];
        let scaling = self.reopen(|layer| has_fewer_channels && layer.kind == "Standardize" && is_uniform(layer));
        let moved = Self { dims: dims.into(), ..self }.then(layer)?;
        let Some(scaling) = scaling else { return Ok(moved) };
        let shorten = |(name, tensor): (_, Array)| (name, Array::vector(tensor.values[..dims[0]].into()));
        let tensors = scaling.tensors.into_iter().map(shorten).collect();
        moved.then(Layer { tensors, ..Layer::new("Standardize", &dims[..1]) })
    }

    /// Gives a sample the shape `dims`, which holds as many numbers.
    pub fn reshaped(self, dims: &[usize]) -> Result<Self> {
        match dims {
            _ if dims == self.dims => Ok(self),
            [_] => self.then_move(Layer::new("Flatten", &[]), dims),
            _ => self.then_move(Layer::new("Reshape", dims), dims),
        }
    }

    /// Transposes each sample as a matrix with this many columns.
    pub fn transposed(self, columns: usize) -> Result<Self> {
        let (len, rows, mut dims) = (self.len(), self.len() / columns, self.dims.clone());
        if rows == 1 || columns == 1 {
            return Ok(self);
        }
        let kind = if dims.last() == Some(&columns) {
            dims.rotate_right(1);
            "ChannelsFirst"
        } else if dims[0] == rows {
            dims.rotate_left(1);
            "ChannelsLast"
        } else {
            return self.reshaped(&[rows, columns])?.transposed(columns);
        };
        let place = |(sample, offset)| (sample * len + offset % columns * rows + offset / columns) as f64;
        let places = Array::new(self.shape(), self.sources().map(place));
        self.with_places(places).then_move(Layer::new(kind, &[]), &dims)
    }

    /// The offsets of a sample's numbers in the graph's order, if the graph holds one whole sample after another.
    pub fn order(&self) -> Result<Vec<usize>> {
        let order: Vec<usize> = self.sources().take(self.len()).map(|(_, offset)| offset).collect();
        for row in self.places.values.chunks(order.len()) {
            let start = row[0] as usize / order.len() * order.len();
            ensure!(row.iter().zip(&order).all(|(&place, offset)| place as usize == start + offset), "{MIXES_SAMPLES}");
        }
        Ok(order)
    }

    /// Moves the number at the offset `order[i]` to the offset `i` of a sample with the shape `dims`.
    pub fn reordered(self, order: &[usize], dims: &[usize]) -> Result<Self> {
        let columns = order.get(1).copied().unwrap_or(1).max(1);
        let rows = order.len() / columns;
        let is_transpose = (0..order.len()).all(|index| order[index] == index % rows * columns + index / rows);
        ensure!(rows * columns == order.len() && is_transpose, "{SHUFFLES}");
        self.transposed(columns)?.reshaped(dims)
    }

    /// Makes the layers' output what the graph holds: one sample after another, each with the shape `dims`.
    pub fn settled(self, dims: &[usize]) -> Result<Self> {
        ensure!(count(dims)? == self.len(), "{MIXES_SAMPLES}");
        let order = self.order()?;
        self.reordered(&order, dims)
    }

    /// How many numbers the graph's `axes` span, and the distance between them in a sample, if there are several.
    fn lanes(&self, axes: Range<usize>) -> Result<(usize, Option<usize>)> {
        let (width, inner) = (count(&self.shape()[axes.clone()])?, count(&self.shape()[axes.end..])?);
        if width == 1 {
            return Ok((width, None));
        }
        let (place, len) = (|index: usize| self.places.values[index] as usize, self.len());
        let stride = place(inner).saturating_sub(place(0)).max(1);
        for index in 0..self.places.len() {
            let step = index / inner % width;
            let first = place(index - step * inner);
            ensure!(place(index) / len == first / len, "{MIXES_SAMPLES}");
            ensure!(place(index) == first + step * stride && first % len / stride % width == 0, "{SHUFFLES}");
        }
        ensure!(len % (width * stride) == 0, "{SHUFFLES}");
        Ok((width, Some(stride)))
    }

    /// Makes the graph's `axes` the channels.
    pub fn channels_along(self, axes: Range<usize>) -> Result<Self> {
        let ((width, stride), len) = (self.lanes(axes)?, self.len());
        let flow = self.transposed(stride.map_or(len, |stride| width * stride))?;
        let dims = if len == width { vec![width] } else { vec![width, len / width] };
        if flow.dims[0] == width { Ok(flow) } else { flow.reshaped(&dims) }
    }

    /// Makes the numbers along the graph's `axes` lie side by side, and says how many they are.
    pub fn rows_along(self, axes: Range<usize>) -> Result<(Self, usize)> {
        let (width, stride) = self.lanes(axes)?;
        Ok((self.transposed(stride.unwrap_or(1))?, width))
    }

    /// Makes the graph's `axes` the last axis of a sample.
    pub fn last_along(self, axes: Range<usize>) -> Result<Self> {
        let (flow, width) = self.rows_along(axes)?;
        let dims = if flow.len() == width { vec![width] } else { vec![flow.len() / width, width] };
        if flow.dims.last() == Some(&width) { Ok(flow) } else { flow.reshaped(&dims) }
    }
}
