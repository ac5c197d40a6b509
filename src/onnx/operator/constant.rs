//! Operators that exporters use to compute shapes, masks and weights. They run while importing.

use crate::import::array::{Array, grown, position, sizes, volume};
use crate::import::operand::Operand;
use crate::import::prelude::*;
use crate::onnx::node::Node;
use crate::onnx::proto::Attribute;
use crate::onnx::tensor;

/// The value of a node's only attribute.
fn attribute_array(node: Node) -> Result<Array> {
    let [attribute] = &node.proto.attributes[..] else { return Err("it must have one value".into()) };
    Ok(match (attribute.kind, &attribute.tensor) {
        (Attribute::TENSOR, Some(tensor)) => tensor::read(tensor, node.scope.pass.graph.folder)?,
        (Attribute::FLOAT, _) => Array::scalar(attribute.float.into()),
        (Attribute::FLOATS, _) => Array::vector(attribute.floats.iter().map(|&value| value.into()).collect()),
        (Attribute::INTEGER, _) => Array::of_integers(&[], [attribute.integer as f64]),
        (Attribute::INTEGERS, _) => {
            Array::of_integers(&[attribute.integers.len()], attribute.integers.iter().map(|&it| it as f64))
        }
        _ => return Err("its value is not made of numbers".into()),
    })
}

pub fn literal(node: Node) -> Result<Operand> {
    Ok(attribute_array(node)?.into())
}

pub fn filled(node: Node) -> Result<Operand> {
    let value = if node.proto.attributes.is_empty() { Array::scalar(0.0) } else { attribute_array(node)? };
    Ok(value.reshaped(&[])?.expanded(&sizes(&node.constant(0)?.integers())?)?.into())
}

pub fn shape(node: Node) -> Result<Operand> {
    let shape = node.operand(0)?.shape();
    if node.operator() == "Size" {
        return Ok(Array::of_integers(&[], [volume(shape)? as f64]).into());
    }
    let rank = shape.len() as i64;
    let bound = |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
    let part = shape.iter().take(bound(node.integer("end", rank)?)).skip(bound(node.integer("start", 0)?));
    Ok(Array::of_integers(&[part.len()], part.map(|&size| size as f64)).into())
}

pub fn range(node: Node) -> Result<Operand> {
    let [start, end, step] =
        [node.number("start", 0, 0.0)?, node.number("limit", 1, 0.0)?, node.number("delta", 2, 1.0)?];
    let is_integer = node.constant(0)?.is_integer;
    let steps = if is_integer { (end - start) / step } else { ((end - start) as f32 / step as f32).into() };
    let len = grown(&[steps.ceil() as usize], 0)?;
    Ok(Array { is_integer, ..Array::new(&[len], (0..len).map(|index| start + index as f64 * step)) }.into())
}

pub fn running_sum(node: Node) -> Result<Operand> {
    let x = node.constant(0)?;
    let axis = position(node.number("axis", 1, 0.0)? as i64, x.rank())?;
    let (mut sums, stride) = (x.values.to_vec(), x.stride(axis));
    (0..sums.len())
        .filter(|index| !(index / stride).is_multiple_of(x.shape[axis]))
        .for_each(|index| sums[index] += sums[index - stride]);
    Ok(Array { values: sums.into(), ..x.clone() }.into())
}

/// It has the sign of the divisor, or with `fmod` that of the dividend.
pub fn remainder(node: Node) -> Result<Operand> {
    let (a, b, truncates) = (node.constant(0)?, node.constant(1)?, node.flag("fmod")?);
    ensure!(!b.values.contains(&0.0), "it divides by zero");
    Ok(a.zip(b, |a, b| if truncates { a % b } else { a - b * (a / b).floor() })?.into())
}

/// Zeros one side of each matrix.
pub fn triangle(node: Node) -> Result<Operand> {
    let x = node.operand(0)?;
    let &[.., rows, columns] = x.shape() else { return Err("its input is not a matrix".into()) };
    let (diagonal, is_upper) = (node.number("k", 1, 0.0)?, node.integer("upper", 1)? != 0);
    let is_kept = |index: usize| {
        let offset = (index % columns) as f64 - (index / columns) as f64;
        f64::from(if is_upper { offset >= diagonal } else { offset <= diagonal })
    };
    let mask = Array::new(&[rows, columns], (0..grown(&[rows, columns], 0)?).map(is_kept));
    Operand::from(mask).choose(x, &0.0.into())
}
