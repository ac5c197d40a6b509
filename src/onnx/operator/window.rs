//! Convolutions and pools, global ones included.

use super::movement::axes;
use crate::onnx::array::{Array, sizes};
use crate::onnx::flow::{Flow, PADDING};
use crate::onnx::layer::Layer;
use crate::onnx::node::{Node, Value};
use crate::onnx::refusal::{Result, ensure};
use crate::shape::Slide;
use alloc::{vec, vec::Vec};

/// A node's window over its input.
struct Window {
    /// The input without the zeros of a `Pad`.
    flow: Flow,
    channels: usize,
    /// One for each axis of the layer. They include those zeros.
    slides: Vec<Slide>,
    /// The graph's output, after its batch and channels. It may have one more axis than the layer, of size 1.
    output: Vec<usize>,
    /// Whether padding comes from a `Pad`, and whether from the node itself.
    has_zeros: bool,
    has_own_padding: bool,
}

impl Window {
    fn of(node: Node, taps: &[usize]) -> Result<Self> {
        let rank = taps.len();
        ensure!(matches!(rank, 1 | 2), "its window has {rank} axes, and layers have one or two");
        let Value::Flow(padded) = node.value(0)? else { return Err("its input is a constant".into()) };
        let shape = padded.shape();
        ensure!(shape.len() == rank + 2, "its window has {rank} axes, and its input has the shape {shape:?}");
        let attribute = |name, len, default| {
            let list = node.integers(name)?.map_or_else(|| Ok(vec![default; len]), |list| sizes(&list))?;
            ensure!(
                list.len() == len && list.iter().all(|&size| size >= default),
                "its `{name}` do not fit its window"
            );
            Ok(list)
        };
        let (strides, dilations) = (attribute("strides", rank, 1)?, attribute("dilations", rank, 1)?);
        let (pads, (flow, zeros)) = (attribute("pads", 2 * rank, 0)?, without_zeros(padded)?);

        let (mut slides, mut output, mut has_own_padding) = (Vec::new(), Vec::new(), false);
        for axis in 0..rank {
            let plain = Slide { dilation: dilations[axis], ..Slide::new(shape[axis + 2], taps[axis], strides[axis]) };
            let own = with_padding(node, plain, [pads[axis], pads[rank + axis]])?;
            ensure!(own.output() > 0, "its window does not fit its input, which has the shape {shape:?}");
            let [before, after] = zeros[axis];
            let slide = Slide {
                input: own.input - before - after,
                before: own.before + before,
                after: own.after + after,
                ..own
            };
            ensure!(slide.output() == own.output(), "its last window lies in the padding alone");
            has_own_padding |= own.padded() > own.input;
            output.push(own.output());
            slides.push(slide);
        }
        // Some exporters write a window over a signal as one over a picture of one row or column.
        let is_unit = |slide: &Slide| slide.padded() == 1 && slide.taps == 1;
        if let Some(axis) = slides.iter().position(is_unit).filter(|_| rank == 2 && flow.dims.len() == 2) {
            slides.remove(axis);
        }
        let has_zeros = zeros.as_flattened().iter().any(|&count| count > 0);
        Ok(Self { flow, channels: shape[1], slides, output, has_zeros, has_own_padding })
    }

    fn each(&self, size: impl Fn(&Slide) -> usize) -> Vec<usize> {
        self.slides.iter().map(size).collect()
    }

    /// Gives a layer the window's stride, padding and dilation.
    fn describe(&self, layer: Layer, usual_stride: &[usize]) -> Layer {
        let (strides, dilations) = (self.each(|slide| slide.stride), self.each(|slide| slide.dilation));
        let pads = [self.each(|slide| slide.before), self.each(|slide| slide.after)].concat();
        layer
            .option(strides != usual_stride, "Stride", &strides)
            .option(self.has_zeros || self.has_own_padding, "Pad", &pads)
            .option(dilations.iter().any(|&dilation| dilation > 1), "Dilation", &dilations)
    }

    fn apply(self, layer: Layer, outputs: usize) -> Result<Value> {
        let input = [vec![self.channels], self.each(|slide| slide.input)].concat();
        let (dims, rows) = ([vec![outputs], self.each(Slide::output)].concat(), self.flow.shape()[0]);
        Ok(self.flow.settled(&input)?.then_rows(layer, &dims, &[rows], &[vec![outputs], self.output].concat())?.into())
    }
}

/// Adds the node's own padding and rounding to one axis of its window.
fn with_padding(node: Node, plain: Slide, [before, after]: [usize; 2]) -> Result<Slide> {
    let (mode, same) = (node.text("auto_pad")?, plain.same());
    let slide = match mode {
        b"SAME_UPPER" => same,
        b"SAME_LOWER" => Slide { before: same.after, after: same.before, ..same },
        _ => Slide { before, after, ..plain },
    };
    let rounded = Slide { round_up: node.flag("ceil_mode")?, ..slide };
    let rounds = rounded.output() != slide.output();
    // Runtimes disagree about these cases.
    if !matches!(mode, b"" | b"NOTSET") {
        ensure!(before + after == 0 && !rounds, "it has `auto_pad` together with `pads` or `ceil_mode`");
        let unread = plain.input.saturating_sub(same.output().saturating_sub(1) * plain.stride + plain.reach());
        ensure!(mode == b"VALID" || unread < 2, "its `auto_pad` asks for a negative padding");
    }
    Ok(if rounds { rounded } else { slide })
}

/// Takes off the zeros that a `Pad` put around the axes after the channels, and counts them.
fn without_zeros(flow: &Flow) -> Result<(Flow, Vec<[usize; 2]>)> {
    let (mut places, mut zeros) = (flow.places.clone(), Vec::new());
    let is_data = |&place: &f64| place != PADDING;
    let first = places.values.iter().position(is_data).unwrap_or(0);
    let last = places.values.iter().rposition(is_data).unwrap_or(0);
    for axis in 2..places.rank() {
        let size = flow.shape()[axis];
        let [start, end] = [first, last].map(|index| index / flow.places.stride(axis) % size);
        zeros.push([start, size - 1 - end]);
        if zeros[axis - 2] != [0, 0] {
            places = places.selected(axis, &(start..=end).collect::<Vec<_>>())?;
        }
    }
    let data = flow.places.values.iter().filter(|place| is_data(place)).count();
    ensure!(
        places.len() == data && places.values.iter().all(is_data),
        "its input is padded along the batch or the channels"
    );
    Ok((flow.clone().with_places(places), zeros))
}

pub fn convolution(node: Node) -> Result<Value> {
    let weight = node.constant(1)?;
    let (&[outputs, inputs, ref taps @ ..], 1..) = (&weight.shape[..], weight.len()) else {
        return Err("its weight does not have the shape of filters".into());
    };
    let declared = node.integers("kernel_shape")?.map(|list| sizes(&list)).transpose()?;
    ensure!(declared.is_none_or(|declared| declared == taps), "its `kernel_shape` is not that of its weight");
    let (window, groups) = (Window::of(node, taps)?, sizes(&[node.integer("group", 1)?])?[0]);
    let (channels, taps) = (window.channels, window.each(|slide| slide.taps));
    let fits = inputs * groups == channels && outputs % groups == 0;
    ensure!(fits, "its weight, {:?}, does not fit {channels} channels in {groups} groups", weight.shape);

    let layer =
        Layer::new(if taps.len() == 2 { "Conv" } else { "Conv1d" }, &[&[channels, outputs], &taps[..]].concat());
    let layer = (window.describe(layer, &vec![1; taps.len()]))
        .option(groups > 1, "Groups", &[groups])
        .tensor("weight", weight.reshaped(&[&[outputs, inputs], &taps[..]].concat())?)
        .tensor("bias", node.optional_shaped(2, &[outputs])?)
        .labelled(node.label(1));
    window.apply(layer, outputs)
}

fn pool_layer(is_max: bool, taps: &[usize]) -> Layer {
    let [signal, square, oblong] =
        if is_max { ["MaxPool1d", "MaxPool", "MaxPool2d"] } else { ["AvgPool1d", "AvgPool", "AvgPool2d"] };
    match *taps {
        [rows, columns] if rows == columns => Layer::new(square, &[rows]),
        [_, _] => Layer::new(oblong, taps),
        _ => Layer::new(signal, taps),
    }
}

pub fn pool(node: Node) -> Result<Value> {
    let window = Window::of(node, &sizes(&node.integers("kernel_shape")?.ok_or("it lacks its `kernel_shape`")?)?)?;
    let is_max = node.operator() == "MaxPool";
    let is_covered = window.slides.iter().all(|slide| slide.before.max(slide.after) < slide.taps);
    ensure!(is_covered, "its padding is as wide as its window");
    let excludes_padding = !is_max && window.has_own_padding && !node.flag("count_include_pad")?;
    if window.has_zeros {
        // The layer ignores its padding. So would the graph, if no number can be below zero.
        let follows_relu = window.flow.layers.last().is_some_and(|layer| matches!(layer.kind, "Relu" | "Relu6"));
        ensure!(!is_max || follows_relu, "the zeros of the `Pad` before it could be a window's largest number");
        ensure!(!excludes_padding, "it counts the zeros of the `Pad` before it, but not its own padding");
    }
    let (taps, channels) = (window.each(|slide| slide.taps), window.channels);
    let layer = (window.describe(pool_layer(is_max, &taps), &taps))
        .option(window.slides.iter().any(|slide| slide.round_up), "CeilMode", &[])
        .option(excludes_padding, "ExcludePad", &[]);
    window.apply(layer, channels)
}

pub fn global_pool(node: Node) -> Result<Value> {
    let flow = node.flow(0)?;
    let reduced: Vec<usize> = (2..flow.shape().len()).collect();
    Ok(reduced_over(flow, &reduced, node.operator() == "GlobalMaxPool", true)?.into())
}

pub fn reduce(node: Node) -> Result<Value> {
    let flow = node.flow(0)?;
    let mut reduced = axes(&node.list("axes", 1)?.unwrap_or_default(), flow.shape().len())?;
    if reduced.is_empty() && !node.flag("noop_with_empty_axes")? {
        reduced.extend(0..flow.shape().len());
    }
    Ok(reduced_over(flow, &reduced, node.operator() == "ReduceMax", node.integer("keepdims", 1)? != 0)?.into())
}

/// The largest number or the mean along some axes, as a pool of each whole channel.
fn reduced_over(flow: Flow, reduced: &[usize], is_max: bool, keeps_axes: bool) -> Result<Flow> {
    let size = |axis| if reduced.contains(&axis) { keeps_axes.then_some(1) } else { Some(flow.shape()[axis]) };
    let (rank, shape) = (flow.shape().len(), (0..flow.shape().len()).filter_map(size).collect::<Vec<_>>());
    let mut order: Vec<usize> = (0..rank).collect();
    order.sort_by_key(|axis| reduced.contains(axis));
    let places = flow.places.transposed(&order)?;
    let (flow, width) = flow.with_places(places).rows_along(rank - reduced.len()..rank)?;
    let places = Array::new(&shape, flow.places.values.iter().step_by(width).map(|place| place / width as f64));
    if width == 1 {
        return Ok(flow.with_places(places));
    }
    let channels = flow.len() / width;
    let flow = if flow.dims[0] == channels { flow } else { flow.reshaped(&[channels, width])? };
    let (layer, dims) = match &flow.dims[1..] {
        taps if is_max => (pool_layer(true, taps), [vec![channels], vec![1; taps.len()]].concat()),
        _ => (Layer::new("GlobalAvgPool", &[]), vec![channels]),
    };
    Flow { dims, places, ..flow }.then(layer)
}
