//! Layer normalisation that is written out as means and a root.

use super::Match;
use crate::import::kind::Kind;
use crate::import::operation::normalize::normalized;
use crate::import::prelude::*;
use crate::onnx::node::Node;
use crate::onnx::operator::axes;

/// `centered / root`, as PyTorch writes it before opset 17, or `centered * (weight / root)`, as Keras does.
pub fn recognize<'a>(node: Node<'a, '_>) -> Option<Match<'a>> {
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
    let list = mean_axes(centered.source(1, "ReduceMean").filter(|mean| mean.name(0) == x)?)?;
    let epsilon = sum.scalar(1).filter(|_| is_variance(sum, centered.output(), &list) == Some(true))?;
    // What the layer cannot do is left to the nodes' own layers.
    let value = node.scope.get(x).ok()?.as_data()?;
    let axes: BTreeSet<usize> = axes(&list, value.rank()).ok()?.into_iter().collect();
    let range = Some(*axes.first()?..axes.last()? + 1).filter(|range| range.len() == axes.len())?;
    let normalized = normalized(value, Kind::LayerNorm, range, epsilon, weight, None).ok()?;
    Match::of(node, x, |_| Ok(normalized))
}

fn mean_axes(mean: Node) -> Option<Vec<i64>> {
    mean.list("axes", 1).ok()?.filter(|list| !list.is_empty() && mean.integer("keepdims", 1) == Ok(1))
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
            squared(difference, 1)?.source(0, "ReduceMean").filter(|mean| is_mean(mean) && mean.name(0) == centered)?;
            difference
        }
        None => reader,
    };
    Some(squared(reader.source(0, "ReduceMean").filter(is_mean)?, 0)?.name(0) == centered)
}
