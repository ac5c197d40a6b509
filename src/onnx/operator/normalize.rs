//! Batch norm, layer norm and softmax.

use super::arithmetic::scaled_and_shifted;
use crate::onnx::array::{Array, position};
use crate::onnx::flow::Flow;
use crate::onnx::layer::{Layer, fraction};
use crate::onnx::node::{Node, Value};
use crate::onnx::refusal::{Result, ensure};
use alloc::string::String;
use core::ops::Range;

fn with_epsilon(layer: Layer, epsilon: f64) -> Result<Layer> {
    Ok(layer.fraction_option("Epsilon", fraction(epsilon)?, [1, 100_000]))
}

pub fn batch_norm(node: Node) -> Result<Value> {
    let is_training = node.proto.outputs.len() > 1 || node.opset() < 7 && !node.flag("is_test")?;
    ensure!(!is_training, "it is in training mode; export the model after `eval()`");
    let flow = node.flow(0)?;
    let channels = *flow.shape().get(1).ok_or("its input has no axis of channels")?;
    // ONNX's momentum is the share that is kept, and PyTorch's is the share that is replaced.
    let [kept, whole] = fraction(node.float("momentum", 0.9)?)?;
    let momentum = [whole.checked_sub(kept).ok_or("its momentum is above 1")?, whole];
    let mut layer = with_epsilon(Layer::new("BatchNorm", &[channels]), node.float("epsilon", 1e-5)?)?
        .fraction_option("Momentum", momentum, [1, 10])
        .tensor("num_batches_tracked", Array::scalar(0.0))
        .labelled(node.label(1));
    for (index, name) in (1..).zip(["weight", "bias", "running_mean", "running_var"]) {
        layer = layer.tensor(name, node.shaped(index, &[channels])?);
    }
    Ok(flow.channels_along(1..2)?.then(layer)?.into())
}

/// A layer norm over the graph's `axes`, times `weight`. A sum after it becomes its bias.
pub fn normalized(
    flow: Flow,
    axes: Range<usize>,
    epsilon: f64,
    weight: Option<&Array>,
    label: Option<String>,
) -> Result<Flow> {
    let flow = flow.last_along(axes)?;
    let width = &flow.dims[flow.dims.len() - 1..];
    let ones = weight.map(|_| Array::scalar(1.0).expanded(width)).transpose()?;
    let layer = with_epsilon(Layer::new("LayerNorm", width), epsilon)?.tensor("weight", ones).labelled(label);
    scaled_and_shifted(flow.then(layer)?, weight.unwrap_or(&Array::scalar(1.0)), None, None)
}

pub fn layer_norm(node: Node) -> Result<Value> {
    let flow = node.flow(0)?;
    let axes = position(node.integer("axis", -1)?, flow.shape().len())?..flow.shape().len();
    let flow = normalized(flow, axes, node.float("epsilon", 1e-5)?, Some(node.constant(1)?), node.label(1))?;
    Ok(scaled_and_shifted(flow, &Array::scalar(1.0), node.optional(2)?, None)?.into())
}

pub fn softmax(node: Node) -> Result<Value> {
    let (flow, kind) = (node.flow(0)?, if node.operator() == "Softmax" { "Softmax" } else { "LogSoftmax" });
    // Before opset 13, it spanned its axis and all later ones.
    let (rank, spans_the_rest) = (flow.shape().len(), node.opset() < 13);
    let axis = position(node.integer("axis", if spans_the_rest { 1 } else { -1 })?, rank)?;
    Ok(flow.channels_along(axis..if spans_the_rest { rank } else { axis + 1 })?.then(Layer::new(kind, &[]))?.into())
}
