//! Norms that are written out as means and a root, or as another norm between two reshapes.

use super::Match;
use crate::import::array::Array;
use crate::import::kind::Kind;
use crate::import::operation::normalize::{normalized, normalized_in_groups};
use crate::import::prelude::*;
use crate::onnx::node::Node;
use crate::onnx::operator::{self, axes};

/// `centered / root`, as PyTorch writes it before opset 17, or `centered * (weight / root)`, as Keras does.
pub fn layer_norm<'a>(node: Node<'a, '_>) -> Option<Match<'a>> {
    let (centered, root, weight) = match node.operator() {
        "Div" => (node.source(0, "Sub")?, node.source(1, "Sqrt")?, None),
        "Mul" => {
            let (centered, factor) = node.either("Sub")?;
            match node.source(factor, "Mul") {
                None => (centered, node.source(factor, "Reciprocal")?.source(0, "Sqrt")?, None),
                Some(product) => {
                    let (reciprocal, weight) = product.either("Reciprocal")?;
                    (centered, reciprocal.source(0, "Sqrt")?, Some(product.constant(weight).ok()?))
                }
            }
        }
        _ => return None,
    };
    let (x, sum) = (centered.name(0), root.source(0, "Add")?);
    let list = mean_axes(centered.producer(1).filter(|mean| mean.name(0) == x)?)?;
    let epsilon = sum.scalar(1).filter(|_| is_variance(sum, centered.output(), &list) == Some(true))?;
    over_axes(node, x, Kind::LayerNorm, &list, epsilon, weight)
}

/// `x / root` or `x * (1 / root)`, with the root of the mean square of `x`.
pub fn rms_norm<'a>(node: Node<'a, '_>) -> Option<Match<'a>> {
    let (x, root) = match node.operator() {
        "Div" => (node.name(0), node.source(1, "Sqrt")?),
        "Mul" => {
            node.either("Reciprocal").and_then(|(reciprocal, x)| Some((node.name(x), reciprocal.source(0, "Sqrt")?)))?
        }
        _ => return None,
    };
    let sum = root.source(0, "Add")?;
    let mean = sum.producer(0).filter(|&mean| squared(mean, 0).is_some_and(|square| square.name(0) == x))?;
    over_axes(node, x, Kind::RmsNorm, &mean_axes(mean)?, sum.scalar(1)?, None)
}

/// Keras 2's layer norm: a plain batch norm of `[1, rows, features, 1]`, with that tensor's own mean and variance.
pub fn as_batch_norm<'a>(node: Node<'a, '_>) -> Option<Match<'a>> {
    let (x, &[1, _, features, 1]) = (node.name(0), node.being("BatchNormalization")?.operand(0).ok()?.shape()) else {
        return None;
    };
    let mean = node
        .source(3, "Squeeze")?
        .producer(0)
        .filter(|mean| mean.name(0) == x && mean_axes(*mean) == Some(vec![0, 2, 3]))?;
    let squares =
        node.source(4, "Div").filter(|it| it.scalar(1) == Some(features as f64))?.source(0, "ReduceSumSquare")?;
    let centered = squares.source(0, "Sub").filter(|_| squares.list("axes", 1) == Ok(Some(vec![0, 2, 3])))?;
    let is_plain =
        node.constant(1).ok()?.is_all(1.0) && node.constant(2).ok()?.is_all(0.0) && node.proto.outputs.len() == 1;
    (is_plain && [centered.name(0), centered.name(1)] == [x, mean.output()]).then_some(())?;
    over_axes(node, x, Kind::LayerNorm, &[2], node.float("epsilon", 1e-5).ok()?, None)
}

/// What the layer cannot do is left to the nodes' own layers.
fn over_axes<'a>(
    node: Node<'a, '_>,
    x: &'a str,
    kind: Kind,
    list: &[i64],
    epsilon: f64,
    weight: Option<&Array>,
) -> Option<Match<'a>> {
    let value = node.scope.get(x).ok()?.as_data()?;
    let axes: BTreeSet<usize> = axes(list, value.rank()).ok()?.into_iter().collect();
    let range = Some(*axes.first()?..axes.last()? + 1).filter(|range| range.len() == axes.len())?;
    let normalized = normalized(value, kind, range, epsilon, weight, None).ok()?;
    Match::of(node, x, |_| Ok(normalized))
}

/// PyTorch's group norm: a plain instance norm of `[batch, groups, -1]`. The product and sum after it become its tensors.
pub fn group_norm<'a>(node: Node<'a, '_>) -> Option<Match<'a>> {
    let norm = node.being("Reshape")?.source(0, "InstanceNormalization")?;
    let (grouping, grouped) = (norm.source(0, "Reshape")?, norm.data(0).ok()?);
    let x = grouping.data(0).ok().filter(|x| x.rank() > 1 && grouped.rank() == 3 && x.shape[0] == grouped.shape[0])?;
    let is_plain = norm.constant(1).ok()?.is_all(1.0) && norm.constant(2).ok()?.is_all(0.0);
    let is_back = operator::apply(node).ok()?.first()?.as_ref().ok()?.shape() == x.shape;
    let tensors = [Array::filled(&x.shape[1..2], 1.0).ok()?, Array::filled(&x.shape[1..2], 0.0).ok()?];
    let normalized = normalized_in_groups(x, grouped.shape[1], norm.float("epsilon", 1e-5).ok()?, tensors, None);
    let normalized = normalized.ok().filter(|_| is_plain && is_back)?;
    Match::of(node, grouping.name(0), |_| Ok(normalized))
}

/// The axes of a node that is a mean and keeps them.
fn mean_axes(mean: Node) -> Option<Vec<i64>> {
    if mean.being("GlobalAveragePool").is_some() {
        return Some((2..mean.operand(0).ok()?.rank() as i64).collect());
    }
    mean.being("ReduceMean")?
        .list("axes", 1)
        .ok()?
        .filter(|list| !list.is_empty() && mean.integer("keepdims", 1) == Ok(1))
}

/// The node that computes an input, if it squares its own first input.
fn squared<'a, 'scope>(node: Node<'a, 'scope>, index: usize) -> Option<Node<'a, 'scope>> {
    let power = node.source(index, "Pow").filter(|power| power.scalar(1) == Some(2.0));
    power.or_else(|| node.source(index, "Mul").filter(|product| product.name(0) == product.name(1)))
}

/// Whether the first input of `sum` is the mean square of `centered`.
///
/// Keras takes from that the square of the mean of `centered`, which is zero, and keeps the result above zero.
fn is_variance(sum: Node, centered: &str, list: &[i64]) -> Option<bool> {
    let is_mean = |mean: &Node| mean_axes(*mean).as_deref() == Some(list);
    let floor = sum.source(0, "Max").filter(|floor| floor.proto.inputs.len() == 2 && floor.scalar(1) == Some(0.0));
    let reader = floor.unwrap_or(sum);
    let reader = match reader.source(0, "Sub") {
        Some(difference) => {
            squared(difference, 1)?.producer(0).filter(|mean| is_mean(mean) && mean.name(0) == centered)?;
            difference
        }
        None => reader,
    };
    Some(squared(reader.producer(0).filter(is_mean)?, 0)?.name(0) == centered)
}
