//! Operators that exporters use to compute shapes and weights. They run while importing.

use crate::onnx::array::{Array, broadcast, sizes};
use crate::onnx::node::{Node, Value};
use crate::onnx::proto::{self, Attribute};
use crate::onnx::refusal::{Result, ensure};
use crate::onnx::tensor;
use alloc::{format, vec::Vec};

/// The value of a node's only attribute.
fn attribute_array(node: Node) -> Result<Array> {
    let [attribute] = &node.proto.attributes[..] else { return Err("it must have one value".into()) };
    let integer = |array| Array { is_integer: true, ..array };
    Ok(match (attribute.kind, &attribute.tensor) {
        (Attribute::TENSOR, Some(tensor)) => tensor::read(tensor, node.scope.graph.folder)?,
        (Attribute::FLOAT, _) => Array::scalar(attribute.float.into()),
        (Attribute::FLOATS, _) => Array::vector(attribute.floats.iter().map(|&value| value.into()).collect()),
        (Attribute::INTEGER, _) => integer(Array::scalar(attribute.integer as f64)),
        (Attribute::INTEGERS, _) => integer(Array::vector(attribute.integers.iter().map(|&it| it as f64).collect())),
        _ => return Err("its value is not made of numbers".into()),
    })
}

pub fn literal(node: Node) -> Result<Value> {
    Ok(attribute_array(node)?.into())
}

fn expanded(array: &Array, shape: &Array) -> Result<Value> {
    let expanded = array.expanded(&broadcast(&array.shape, &sizes(&shape.integers())?)?)?;
    Ok(Array { varies: array.varies || shape.varies, ..expanded }.into())
}

pub fn filled(node: Node) -> Result<Value> {
    let value = if node.proto.attributes.is_empty() { Array::scalar(0.0) } else { attribute_array(node)? };
    expanded(&value.reshaped(&[])?, node.shape_input(0)?)
}

pub fn expand(node: Node) -> Result<Value> {
    expanded(node.shape_input(0)?, node.shape_input(1)?)
}

pub fn shape(node: Node) -> Result<Value> {
    let (shape, varies) = match node.value(0)? {
        Value::Flow(flow) => (flow.shape(), node.scope.samples.is_dynamic),
        _ => node.shape_input(0).map(|array| (&array.shape[..], array.varies))?,
    };
    let rank = shape.len() as i64;
    let bound = |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
    let part = shape.iter().take(bound(node.integer("end", rank)?)).skip(bound(node.integer("start", 0)?));
    Ok(Array { is_integer: true, varies, ..Array::vector(part.map(|&size| size as f64).collect()) }.into())
}

pub fn cast(node: Node) -> Result<Value> {
    let to = match node.has(1).then(|| node.value(1)).transpose()? {
        Some(Value::Constant(like)) if like.is_integer => proto::INT64,
        Some(_) => proto::FLOAT,
        None => i32::try_from(node.integer("to", 0)?).unwrap_or(0),
    };
    match (node.value(0)?, to) {
        (Value::Constant(array), proto::FLOAT | proto::DOUBLE) => {
            Ok(Array { is_integer: false, ..array.clone() }.into())
        }
        (Value::Constant(array), proto::INT32 | proto::INT64) => {
            Ok(Array { is_integer: true, ..array.map(f64::trunc) }.into())
        }
        (value, proto::FLOAT) => Ok(value.clone()),
        _ => Err(format!("it casts to the element type number {to}, and networks are imported in float")),
    }
}

pub fn concat(node: Node) -> Result<Value> {
    let inputs = 0..node.proto.inputs.len();
    let has_data = inputs.clone().any(|index| matches!(node.value(index), Ok(Value::Flow(_))));
    ensure!(!has_data, "no layer lays data side by side; only a sum can join two paths");
    let parts: Vec<_> = inputs.map(|index| node.shape_input(index)).collect::<Result<_>>()?;
    Ok(Array::joined(&parts, node.integer("axis", 0)?)?.into())
}

/// It has the sign of the divisor.
pub fn remainder(node: Node) -> Result<Value> {
    let (a, b) = (node.shape_input(0)?, node.shape_input(1)?);
    ensure!(!b.values.contains(&0.0), "it divides by zero");
    Ok(a.zip(b, |a, b| a - b * (a / b).floor())?.into())
}

pub fn function(node: Node) -> Result<Value> {
    let is_constant = matches!(node.value(0)?, Value::Constant(_));
    ensure!(is_constant, "on the data, it is read only as a part of GELU or of layer normalisation");
    let array = node.shape_input(0)?;
    ensure!(!array.is_integer, "its input is made of integers");
    Ok(Value::Constant(match node.operator() {
        "Erf" => array.map(libm::erf),
        "Pow" => array.zip(node.shape_input(1)?, f64::powf)?,
        "Reciprocal" => array.map(f64::recip),
        _ => array.map(f64::sqrt),
    }))
}
