//! Convolutions and pools, on values with the shape `[batch, channels, sides...]`.

use super::product::dense;
use crate::import::array::{Array, with_size};
use crate::import::kind::Kind;
use crate::import::layer::Layer;
use crate::import::prelude::*;
use crate::import::value::{Group, MIXES_STEPS, Part, Value};
use crate::shape::Slide;

/// A window over a value, as a layer sees it.
struct Window {
    /// The value, arranged as the layer's input.
    value: Value,
    /// For each side of the layer: its axis in the graph, and how the window moves along it.
    sides: Vec<(usize, Slide)>,
}

fn is_pointwise(slide: &Slide) -> bool {
    slide.taps == 1 && slide.stride == 1 && slide.padded() == slide.input
}

impl Window {
    fn new(value: &Value, slides: &[Slide]) -> Result<Self> {
        value.check_own(1)?;
        let mut sides: Vec<(usize, Slide)> = (2..).zip(slides.iter().copied()).collect();
        // Some exporters write a window over a signal as one over a picture of one row or column.
        let is_unit = |(axis, slide): &(usize, Slide)| is_pointwise(slide) && value.own(*axis..axis + 1).is_empty();
        let rows = value.own(0..1);
        while let Some(unit) = sides.iter().position(is_unit).filter(|_| sides.len() > 1) {
            let is_counted = value.check_own(sides[unit].0).is_ok();
            if sides.len() == 2 && value.dims().len() != 2 && is_counted && rows.is_empty() {
                break;
            }
            sides.remove(unit);
        }
        sides.iter().try_for_each(|(axis, _)| value.check_own(*axis))?;
        // Signals that the graph has stacked along its batch are the rows of a picture.
        if !rows.is_empty() {
            sides.insert(0, (0, Slide::new(crate::import::value::size_of(&rows), 1, 1)));
        }
        ensure!(
            matches!(sides.len(), 1 | 2),
            "its window moves along {} axes, and layers have one or two",
            sides.len()
        );
        let window = Self { value: value.clone(), sides };
        Ok(Self { value: value.arranged(&window.groups(&value.shape))?, ..window })
    }

    /// The layer's axes if the graph's shape is this.
    fn groups(&self, shape: &[usize]) -> Vec<Group> {
        let group = |axis: usize| {
            if axis == 0 { self.value.own(0..1) } else { Part::whole(axis, shape[axis]).into_iter().collect() }
        };
        [1].into_iter().chain(self.sides.iter().map(|(axis, _)| *axis)).map(group).collect()
    }

    fn each(&self, size: impl Fn(&Slide) -> usize) -> Vec<usize> {
        self.sides.iter().map(|(_, slide)| size(slide)).collect()
    }

    fn is_picture(&self) -> bool {
        self.sides.len() == 2
    }

    fn is_padded(&self) -> bool {
        self.sides.iter().any(|(_, slide)| slide.padded() > slide.input)
    }

    /// The window with the zeros of the layer before as its own padding, if that layer adds zeros.
    fn with_zeros(&self) -> Option<Self> {
        let (layer, mut sides) = (&self.value.layer, self.sides.clone());
        matches!(layer.kind, Kind::ZeroPad | Kind::ZeroPad1d).then_some(())?;
        for (index, (_, slide)) in sides.iter_mut().enumerate() {
            let (before, after, output) = (layer.size(index), layer.size(self.sides.len() + index), slide.output());
            *slide = Slide {
                input: slide.input - before - after,
                before: slide.before + before,
                after: slide.after + after,
                ..*slide
            };
            (slide.output() == output).then_some(())?;
        }
        Some(Self { value: Value { layer: layer.inputs[0].clone(), ..self.value.clone() }, sides })
    }

    /// Adds a layer, with the window's stride, padding and dilation. `side` gives each side of its output.
    fn apply(
        &self,
        layer: Layer,
        usual_stride: &[usize],
        channels: usize,
        side: impl Fn(usize, &Slide) -> usize,
    ) -> Result<Value> {
        let (strides, dilations) = (self.each(|slide| slide.stride), self.each(|slide| slide.dilation));
        let pads = [self.each(|slide| slide.before), self.each(|slide| slide.after)].concat();
        let layer = layer
            .option(strides != usual_stride, Kind::Stride, &strides)
            .option(self.is_padded(), Kind::Pad, &pads)
            .option(dilations.iter().any(|&dilation| dilation > 1), Kind::Dilation, &dilations);
        let mut shape = with_size(&self.value.shape, 1, channels);
        self.sides.iter().filter(|(axis, _)| *axis > 0).for_each(|(axis, slide)| shape[*axis] = side(*axis, slide));
        self.value.with_output(layer, &[&self.value.layer], &shape, &self.groups(&shape))
    }
}

/// The tensors of a convolution, in PyTorch's order.
pub struct Filters {
    pub weight: Array,
    pub bias: Option<Array>,
    pub groups: usize,
    pub label: Option<String>,
}

impl Filters {
    fn layer(self, kind: Kind, channels: [usize; 2], taps: &[usize]) -> Result<Layer> {
        Ok(Layer::new(kind, &[&channels, taps].concat())
            .option(self.groups > 1, Kind::Groups, &[self.groups])
            .tensor("weight", self.weight.reshaped(&[&self.weight.shape[..2], taps].concat())?)
            .tensor("bias", self.bias)
            .labelled(self.label))
    }
}

pub fn convolved(value: &Value, slides: &[Slide], filters: Filters) -> Result<Value> {
    let channels = [value.shape[1], filters.weight.shape[0]];
    if let Some(time) = value.time.map(|part| part.axis).filter(|&axis| axis >= 2)
        && value.own(0..value.rank()) == value.own(1..2)
    {
        return causal(value, time, slides, filters);
    }
    let window = Window::new(value, slides)?;
    let window = window.with_zeros().unwrap_or(window);
    let kind = if window.is_picture() { Kind::Conv } else { Kind::Conv1d };
    let layer = filters.layer(kind, channels, &window.each(|slide| slide.taps))?;
    window.apply(layer, &window.each(|_| 1), channels[1], |_, slide| slide.output())
}

/// A convolution along time, as a layer that takes one step. It gives the output whose window ends at that step.
fn causal(value: &Value, time: usize, slides: &[Slide], filters: Filters) -> Result<Value> {
    let (slide, channels) = (slides[time - 2], [value.shape[1], filters.weight.shape[0]]);
    value.check_own(1)?;
    ensure!(slide.stride == 1, "it has a stride along time, so it cannot take one step at a time");
    ensure!((2..).zip(slides).all(|(axis, slide)| axis == time || is_pointwise(slide)), "{MIXES_STEPS}");
    let first_step = value.padded_in_time(time, slide.before, 0)?.first_step + slide.reach() as i64 - 1;
    ensure!(first_step >= 0, "it pads by more than its window along time");
    let value = value.arranged(&[value.own(1..2)])?.with_steps(time, first_step, slide.output());
    if slide.taps == 1 && filters.groups == 1 {
        let mut order: Vec<usize> = (0..value.rank()).collect();
        order.swap(1, value.rank() - 1);
        let weight = filters.weight.reshaped(&filters.weight.shape[..2])?;
        return dense(&value.transposed(&order)?, &weight, filters.bias, filters.label)?.transposed(&order);
    }
    let layer = (filters.layer(Kind::Conv1d, channels, &[slide.taps])?)
        .option(true, Kind::Causal, &[slide.reach() - 1, 0])
        .option(slide.dilation > 1, Kind::Dilation, &[slide.dilation]);
    let outputs = Part::whole(1, channels[1]).into_iter().collect();
    value.with_output(layer, &[&value.layer], &with_size(&value.shape, 1, channels[1]), &[outputs])
}

/// The side that a transposed convolution paints, before it is cropped by its padding.
pub fn painted(slide: &Slide) -> usize {
    (slide.input - 1) * slide.stride + slide.reach()
}

/// A transposed convolution. Each slide's `input` is that of the value, and `extra` is added at the end of each side.
pub fn convolved_back(value: &Value, slides: &[Slide], extra: &[usize], filters: Filters) -> Result<Value> {
    let fits = slides.iter().zip(extra).all(|(slide, &extra)| extra < slide.stride + slide.after);
    ensure!(fits, "its output is padded by as much as its stride");
    let (window, channels) = (Window::new(value, slides)?, [value.shape[1], filters.weight.shape[1] * filters.groups]);
    let extra_of = |axis: usize| axis.checked_sub(2).map_or(0, |side| extra[side]);
    let ends = [0, window.sides.len() - 1].map(|side| extra_of(window.sides[side].0));
    let kind = if window.is_picture() { Kind::ConvTranspose } else { Kind::ConvTranspose1d };
    let layer =
        filters.layer(kind, channels, &window.each(|slide| slide.taps))?.option(ends != [0, 0], Kind::OutputPad, &ends);
    let side = |axis, slide: &Slide| (painted(slide) + extra_of(axis)).saturating_sub(slide.before + slide.after);
    window.apply(layer, &window.each(|_| 1), channels[1], side)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pool {
    Max,
    /// The mean of a whole window, with its padding.
    Mean,
    MeanOfInputs,
}

impl Pool {
    pub fn layer(self, taps: &[usize]) -> Layer {
        let [signal, square, oblong] = match self {
            Self::Max => [Kind::MaxPool1d, Kind::MaxPool, Kind::MaxPool2d],
            _ => [Kind::AvgPool1d, Kind::AvgPool, Kind::AvgPool2d],
        };
        match *taps {
            [rows, columns] if rows == columns => Layer::new(square, &[rows]),
            [_, _] => Layer::new(oblong, taps),
            _ => Layer::new(signal, taps),
        }
    }
}

pub fn pooled(value: &Value, slides: &[Slide], pool: Pool) -> Result<Value> {
    let is_covered = |window: &Window| window.sides.iter().all(|(_, slide)| slide.before.max(slide.after) < slide.taps);
    let window = Window::new(value, slides)?;
    ensure!(is_covered(&window), "its padding is as wide as its window");
    let excludes_padding = pool == Pool::MeanOfInputs && window.is_padded();
    // A max pool ignores its padding. So would the graph ignore zeros, if no number can be below them.
    let is_alike = |padded: &Window| match pool {
        Pool::Max => matches!(padded.value.layer.kind, Kind::Relu | Kind::Relu6),
        _ => !excludes_padding,
    };
    let window = window.with_zeros().filter(|padded| is_covered(padded) && is_alike(padded)).unwrap_or(window);
    let taps = window.each(|slide| slide.taps);
    let layer = (pool.layer(&taps))
        .option(window.sides.iter().any(|(_, slide)| slide.round_up), Kind::CeilMode, &[])
        .option(excludes_padding, Kind::ExcludePad, &[]);
    window.apply(layer, &taps, value.shape[1], |_, slide| slide.output())
}
