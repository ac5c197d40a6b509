//! Embeddings whose tokens pass through arithmetic on their way to the table.

use super::Match;
use crate::import::array::Array;
use crate::import::operand::Operand;
use crate::import::operation::product::embedded;
use crate::import::prelude::*;
use crate::onnx::node::{Node, Scope};
use crate::onnx::operator;

/// The most nodes between the tokens and the table.
const NODE_LIMIT: usize = 24;

/// Lists the nodes that compute an input from one tensor of data, number by number, and returns that tensor's name.
fn trace<'a, 'scope>(
    node: Node<'a, 'scope>,
    index: usize,
    nodes: &mut Vec<Node<'a, 'scope>>,
    depth: usize,
) -> Option<&'a str> {
    let is_elementwise = |node: &Node| {
        matches!(
            node.operator(),
            "Add" | "Cast" | "Clip" | "Identity" | "Less" | "Max" | "Min" | "Mul" | "Not" | "Where"
        )
    };
    let Some(producer) = node.producer(index).filter(is_elementwise) else { return Some(node.name(index)) };
    (nodes.len() + depth < NODE_LIMIT).then_some(())?;
    let data =
        (0..producer.proto.inputs.len()).filter(|&input| producer.has(input) && producer.scalar(input).is_none());
    let roots: BTreeSet<&str> = data.map(|input| trace(producer, input, nodes, depth + 1)).collect::<Option<_>>()?;
    nodes.push(producer);
    roots.first().copied().filter(|_| roots.len() == 1)
}

/// A lookup whose indices are computed, but are the tokens themselves for each word. Keras wraps negative ones so.
pub fn looked_up<'a>(node: Node<'a, '_>) -> Option<Match<'a>> {
    let table = node.being("Gather")?.constant(0).ok().filter(|table| table.rank() == 2 && node.axis(0) == Ok(0))?;
    let (indices, mut nodes) = (node.data(1).ok()?, Vec::new());
    let tokens = trace(node, 1, &mut nodes, 0)?;
    let given = node.scope.get(tokens).ok().filter(|tokens| tokens.shape() == indices.shape)?;

    let words = Array::vector((0..table.shape[0]).map(|word| word as f64).collect());
    let mut scope = Scope::new(node.scope.pass, Some(node.scope));
    scope.values.insert(tokens, Some(Operand::from(words.clone()).with_element(given.element())));
    for Node { proto, .. } in nodes {
        let step = Node { proto, scope: &scope };
        let (name, result) = (step.output(), operator::apply(step).ok()?.into_iter().next()?.ok()?);
        scope.values.insert(name, Some(result));
    }
    (scope.get(node.name(1)).ok()?.as_constant()?.values == words.values).then_some(())?;
    Match::of(node, tokens, |tokens| embedded(tokens, table, node.label(0)))
}

/// `(tokens[..., None] == arange(words)) @ table`, as JAX writes an embedding.
pub fn one_hot_product<'a>(node: Node<'a, '_>) -> Option<Match<'a>> {
    let table = node.being("MatMul")?.constant(1).ok().filter(|table| table.rank() == 2)?;
    let equal = node.source(0, "Cast")?.source(0, "Equal")?;
    let (tokens, words) = (equal.data(0).ok()?, equal.constant(1).ok().filter(|words| words.is_integer)?);
    let counts =
        words.shape.last() == Some(&table.shape[0]) && words.integers().into_iter().eq(0..table.shape[0] as i64);
    let (&1, shape) = tokens.shape.split_last().filter(|_| counts && words.rank() <= tokens.rank())? else {
        return None;
    };
    let rows = embedded(&tokens.reshaped(shape).ok()?, table, node.label(1)).ok()?;
    Match::of(node, equal.name(0), |_| Ok(rows))
}
