//! Activations and dropout.

use super::arithmetic::scaled_and_shifted;
use crate::onnx::array::Array;
use crate::onnx::layer::{Layer, fraction};
use crate::onnx::node::{Node, Value};
use crate::onnx::refusal::{Result, ensure};
use alloc::format;

pub fn plain(node: Node) -> Result<Value> {
    let kind = match node.operator() {
        "Gelu" if node.text("approximate")? == b"tanh" => "GeluTanh",
        "Gelu" => "Gelu",
        "HardSwish" => "HardSwish",
        "Relu" => "Relu",
        "Sigmoid" => "Sigmoid",
        "Swish" => "Swish",
        _ => "Tanh",
    };
    Ok(node.flow(0)?.then(Layer::new(kind, &[]))?.into())
}

pub fn sloped(node: Node) -> Result<Value> {
    let (kind, default) = if node.operator() == "Elu" { ("Elu", 1.0) } else { ("LeakyRelu", 0.01) };
    let layer = Layer::new(kind, &[]).with_fraction(fraction(node.float("alpha", default)?)?);
    Ok(node.flow(0)?.then(layer)?.into())
}

pub fn clip_bounds(node: Node) -> Result<[f64; 2]> {
    Ok([node.number("min", 1, f32::MIN)?, node.number("max", 2, f32::MAX)?])
}

pub fn clip(node: Node) -> Result<Value> {
    let [low, high] = clip_bounds(node)?.map(|bound| bound as f32);
    let kind = match (low, high) {
        (..=f32::MIN, f32::MAX..) => return node.value(0).cloned(),
        (0.0, f32::MAX..) => "Relu",
        (0.0, 6.0) => "Relu6",
        _ => return Err(format!("it clips from {low:?} to {high:?}, and only `Relu` and `Relu6` clip")),
    };
    Ok(node.flow(0)?.then(Layer::new(kind, &[]))?.into())
}

pub fn maximum(node: Node) -> Result<Value> {
    let zero = (0..2).find(|&index| node.scalar(index) == Some(0.0)).filter(|_| node.proto.inputs.len() == 2);
    let zero = zero.ok_or("only the maximum of the data and zero, which is `Relu`, has a layer")?;
    Ok(node.flow(1 - zero)?.then(Layer::new("Relu", &[]))?.into())
}

/// The slope and the intercept of the line that a `HardSigmoid` holds between 0 and 1.
pub fn hard_sigmoid_line(node: Node) -> Result<[f64; 2]> {
    Ok([node.float("alpha", 0.2)?, node.float("beta", 0.5)?])
}

/// The layer's line is `x / 6 + 1 / 2`. Any other is that one after a scaling.
pub fn hard_sigmoid(node: Node) -> Result<Value> {
    let [slope, intercept] = hard_sigmoid_line(node)?;
    let (scale, shift) = (Array::scalar((6.0 * slope as f32).into()), Array::scalar(6.0 * intercept - 3.0));
    let flow = scaled_and_shifted(node.flow(0)?, &scale, Some(&shift).filter(|shift| !shift.is_all(0.0)), None)?;
    Ok(flow.then(Layer::new("HardSigmoid", &[]))?.into())
}

/// The layer is kept for fine-tuning, with the nearest whole percentage.
pub fn dropout(node: Node) -> Result<Value> {
    let is_training =
        node.optional(2)?.is_some_and(|mode| !mode.is_all(0.0)) || node.opset() < 7 && !node.flag("is_test")?;
    let ratio = node.number("ratio", 1, 0.5)?;
    ensure!((0.0..1.0).contains(&ratio), "its ratio, {ratio}, is not from 0 to below 1");
    ensure!(!is_training || ratio == 0.0, "it is in training mode, so its output is random");
    match (ratio * 100.0).round() as usize {
        0 => node.value(0).cloned(),
        percent => Ok(node.flow(0)?.then(Layer::new("Dropout", &[percent.min(99)]))?.into()),
    }
}
