//! Groups of nodes that exporters write for one layer.
//!
//! Each is recognised at its last node. Its other nodes are then not needed, so it does not matter if they are refused.

mod formula;
mod layer_norm;
mod unrolled;

pub use formula::Formulas;
pub use unrolled::has_unrolled_steps;

use super::array::position;
use super::flow::Flow;
use super::node::{Node, UNKNOWN_INPUT, Value};
use super::operator;
use super::refusal::Result;
use alloc::{string::String, vec, vec::Vec};

/// A group's result, and the values that it was computed from.
pub struct Match<'a> {
    pub inputs: Vec<&'a str>,
    pub value: Result<Value>,
}

impl<'a> Match<'a> {
    /// What `layers` make of the flow that has this name.
    fn of(node: Node<'a, '_>, input: &'a str, layers: impl FnOnce(Flow) -> Result<Flow>) -> Option<Self> {
        let value = match node.scope.values.get(input)? {
            Value::Constant(_) => return None,
            Value::Unknown => Err(UNKNOWN_INPUT.into()),
            value => value.flow().and_then(layers).map(Value::Flow),
        };
        Some(Self { inputs: vec![input], value })
    }
}

pub fn recognize<'a>(node: Node<'a, '_>, formulas: &mut Formulas<'a>) -> Option<Match<'a>> {
    (formulas.activation(node))
        .or_else(|| layer_norm::recognize(node))
        .or_else(|| unrolled::last_step(node))
        .or_else(|| unrolled::sequence(node))
        .or_else(|| one_of_a_stack(node))
}

impl<'a> Node<'a, '_> {
    fn being(self, operator: &str) -> Option<Self> {
        (self.operator() == operator && operator::check(self.proto).is_ok()).then_some(self)
    }

    /// The node that computes an input, if it has this operator.
    fn source(self, index: usize, operator: &str) -> Option<Self> {
        Self { proto: self.scope.graph.producers.get(self.name(index))?, ..self }.being(operator)
    }

    /// [`source`](Self::source) for either input of a sum or product, with the index of the other.
    fn either(self, operator: &str) -> Option<(Self, usize)> {
        (0..2).find_map(|index| Some((self.source(index, operator)?, 1 - index)))
    }

    fn output(self) -> &'a str {
        self.proto.outputs.first().map_or("", |name| name)
    }
}

/// `h_n[-1]` of stacked recurrent layers: their states are concatenated, and one is taken out again.
fn one_of_a_stack<'a>(node: Node<'a, '_>) -> Option<Match<'a>> {
    let stack = node.being("Gather")?.source(0, "Concat")?;
    let is_single = |index| match stack.value(index) {
        Ok(value) => matches!(value, Value::Flow(flow) if flow.shape().first() == Some(&1)),
        Err(why) => why == UNKNOWN_INPUT,
    };
    let (count, index) = (stack.proto.inputs.len(), node.constant(1).ok().filter(|index| index.rank() == 0)?);
    if node.integer("axis", 0) != Ok(0) || stack.integer("axis", 0) != Ok(0) || !(0..count).all(is_single) {
        return None;
    }
    let found = Match::of(node, stack.name(position(index.integers()[0], count).ok()?), |flow| {
        let places = flow.places.reshaped(&flow.shape()[1..])?;
        Ok(flow.with_places(places))
    })?;
    // The index means this part only because each of the others has one row.
    Some(Match { inputs: stack.proto.inputs.iter().map(String::as_str).collect(), ..found })
}
