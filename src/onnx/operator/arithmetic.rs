//! Sums and products. With a constant they join the layer before; a sum of two flows is a skip connection.

use crate::onnx::array::{Array, broadcast, count};
use crate::onnx::flow::{Flow, MIXES_SAMPLES};
use crate::onnx::layer::{Chain, Layer};
use crate::onnx::node::{Node, Value};
use crate::onnx::refusal::{Result, ensure};
use alloc::{collections::BTreeSet, rc::Rc, string::String, vec, vec::Vec};

/// How many skip connections may lie inside each other.
const DEPTH_LIMIT: usize = 8;

pub fn binary(node: Node) -> Result<Value> {
    ensure!(node.proto.inputs.len() == 2, "it does not have exactly two inputs");
    let operator = if node.operator() == "Sum" { "Add" } else { node.operator() };
    let (one, minus_one) = (Array::scalar(1.0), Array::scalar(-1.0));
    let (data, other) = match (node.value(0)?, node.value(1)?) {
        (Value::Constant(a), Value::Constant(b)) => return Ok(fold(operator, a, b)?.into()),
        (Value::Constant(_), _) => (1, 0),
        (_, Value::Constant(_)) => (0, 1),
        _ => {
            let sign = match operator {
                "Add" => one,
                "Sub" => minus_one,
                _ => return Err("both of its inputs depend on the data, and only a sum can join two paths".into()),
            };
            return Ok(sum(node.flow(0)?, scaled_and_shifted(node.flow(1)?, &sign, None, None)?)?.into());
        }
    };
    let constant = node.constant(other)?;
    let (scale, shift) = match (operator, data) {
        ("Add", _) => (one, Some(constant.clone())),
        ("Sub", 0) => (one, Some(constant.map(|value| -value))),
        ("Sub", _) => (minus_one, Some(constant.clone())),
        ("Mul", _) => (constant.clone(), None),
        (_, 0) => (constant.map(f64::recip), None),
        _ => return Err("it divides by the data".into()),
    };
    Ok(scaled_and_shifted(node.flow(data)?, &scale, shift.as_ref(), node.label(other))?.into())
}

pub fn negate(node: Node) -> Result<Value> {
    match node.value(0)? {
        Value::Constant(array) => Ok(array.map(|value| -value).into()),
        value => Ok(scaled_and_shifted(value.flow()?, &Array::scalar(-1.0), None, None)?.into()),
    }
}

fn fold(operator: &str, a: &Array, b: &Array) -> Result<Array> {
    match operator {
        "Add" => a.zip(b, |a, b| a + b),
        "Sub" => a.zip(b, |a, b| a - b),
        "Mul" => a.zip(b, |a, b| a * b),
        _ if a.is_integer => a.zip(b, |a, b| (a / b).trunc()),
        _ => a.zip(b, |a, b| a / b),
    }
}

/// Gives a flow the shape that it has beside `other`. That may add axes, but no numbers.
fn widened(flow: Flow, other: &[usize]) -> Result<Flow> {
    let shape = broadcast(flow.shape(), other)?;
    ensure!(count(&shape)? == flow.places.len(), "it repeats the data to fill a larger shape");
    let places = flow.places.reshaped(&shape)?;
    Ok(flow.with_places(places))
}

/// The constant's number for each of `groups` groups of offsets, if it has only one for each.
fn per_group(flow: &Flow, constant: &Array, groups: usize, group: impl Fn(usize) -> usize) -> Option<Vec<f64>> {
    if let [value] = constant.values[..] {
        return Some(vec![value; groups]);
    }
    let (mut found, constant) = (vec![None; groups], constant.expanded(flow.shape()).ok()?);
    let mut pairs = flow.sources().zip(constant.values.iter());
    let agree = pairs.all(|((_, offset), &value)| found[group(offset)].get_or_insert(value).total_cmp(&value).is_eq());
    found.into_iter().collect::<Option<_>>().filter(|_| agree)
}

/// `y = scale x + shift`, as part of the last layer if it can be, and as a `Standardize` if not.
pub fn scaled_and_shifted(flow: Flow, scale: &Array, shift: Option<&Array>, label: Option<String>) -> Result<Flow> {
    let (has_shift, zero) = (shift.is_some(), Array::scalar(0.0));
    let shift = shift.unwrap_or(&zero);
    let mut flow = widened(widened(flow, &scale.shape)?, &shift.shape)?;
    let is_identity = scale.is_all(1.0) && shift.is_all(0.0);
    if is_identity && !has_shift {
        return Ok(flow);
    }
    let (len, channels, width) = (flow.len(), flow.dims[0], flow.dims[flow.dims.len() - 1]);
    let grouped = |flow: &Flow, groups, stride: usize| {
        let group = |offset| offset / stride % groups;
        Some([per_group(flow, scale, groups, group)?, per_group(flow, shift, groups, group)?])
    };
    let (by_channel, by_column) = (grouped(&flow, channels, len / channels), grouped(&flow, width, 1));

    let has_channels = |layer: &Layer| matches!(layer.kind, "Dense" | "Conv" | "Conv1d" | "BatchNorm" | "Standardize");
    let reopened = (by_channel.as_ref().and_then(|line| Some((flow.reopen(has_channels)?, line))))
        .or_else(|| by_column.as_ref().and_then(|line| Some((flow.reopen(|layer| layer.kind == "LayerNorm")?, line))));
    if let Some((layer, line)) = reopened {
        return flow.then(absorb(layer.labelled(label), line, has_shift)?);
    } else if is_identity {
        return Ok(flow);
    }
    let (flow, line) = match (by_channel, by_column) {
        (Some(line), _) => (flow, line),
        (None, Some(line)) if width < len => (flow.transposed(width)?, line),
        _ => {
            let line = grouped(&flow, len, 1).ok_or("its constant differs between samples or time steps")?;
            (flow.reshaped(&[len])?, line)
        }
    };
    let channels = flow.dims[0];
    flow.then(absorb(Layer::new("Standardize", &[channels]), &line, has_shift)?)
}

/// The layer followed by a scale and a shift of each of its outputs.
fn absorb(layer: Layer, [scale, shift]: &[Vec<f64>; 2], has_shift: bool) -> Result<Layer> {
    let own = |name, default| layer.get(name).cloned().unwrap_or_else(|| Array::vector(vec![default; scale.len()]));
    let (scale_array, shift) = (Array::vector(scale.clone()), Array::vector(shift.clone()));
    if layer.kind == "Standardize" {
        let divisor = fold("Div", &own("scale", 1.0), &scale_array)?;
        ensure!(divisor.values.iter().all(|&value| (value as f32).is_normal()), "it scales by zero or by too much");
        let mean = fold("Sub", &own("mean", 0.0), &fold("Mul", &shift, &divisor)?)?;
        return Ok(layer.tensor("mean", mean).tensor("scale", divisor));
    }
    let weight = own("weight", 1.0);
    let rows = weight.values.chunks(weight.len() / scale.len()).zip(scale);
    let weight = Array::new(&weight.shape, rows.flat_map(|(row, scale)| row.iter().map(move |value| value * scale)));
    let bias = fold("Add", &fold("Mul", &own("bias", 0.0), &scale_array)?, &shift)?;
    let bias = (has_shift || layer.get("bias").is_some()).then_some(bias);
    Ok(layer.tensor("weight", weight).tensor("bias", bias))
}

/// A `Residual` of the layers that the two flows do not share.
pub fn sum(a: Flow, b: Flow) -> Result<Flow> {
    let a = widened(a, b.shape())?;
    let b = widened(b, a.shape())?;
    let (block, mut shortcut) = if a.layers.len() >= b.layers.len() { (a, b) } else { (b, a) };

    ensure!(block.len() == shortcut.len(), "{MIXES_SAMPLES}");
    let mut order = vec![None; block.len()];
    for ((sample, offset), (other_sample, wanted)) in block.sources().zip(shortcut.sources()) {
        ensure!(sample == other_sample && *order[wanted].get_or_insert(offset) == offset, "{MIXES_SAMPLES}");
    }
    let order: Vec<usize> = order.into_iter().collect::<Option<_>>().ok_or(MIXES_SAMPLES)?;
    let mut block = block.reordered(&order, &shortcut.dims)?;

    let shared = block.layers.iter().zip(&shortcut.layers).take_while(|(a, b)| Rc::ptr_eq(a, b)).count();
    let paths = vec![block.layers.split_off(shared), shortcut.layers.split_off(shared)];
    let members =
        |path: &Chain| path.iter().flat_map(|layer| layer.nested()).map(core::ptr::from_ref).collect::<BTreeSet<_>>();
    ensure!(members(&paths[0]).is_disjoint(&members(&paths[1])), "its skip connection crosses another one");
    let mut residual = Layer::new("Residual", &[]);
    residual.paths = paths;
    ensure!(residual.depth() <= DEPTH_LIMIT, "more than {DEPTH_LIMIT} skip connections lie inside each other");
    shortcut.then(residual)
}
