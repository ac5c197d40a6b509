//! Groups of nodes that exporters write for one layer.
//!
//! Each is recognised at its last node. Its other nodes are then not needed, so their layers fall away, and it does not
//! matter if they are refused.

mod formula;
mod norm;
mod tokens;
mod unrolled;

pub use formula::Formulas;
pub use unrolled::has_unrolled_steps;

use super::node::Node;
use super::operator;
use crate::import::kind::Kind;
use crate::import::layer::Layer;
use crate::import::operand::Operand;
use crate::import::operation::arithmetic::binary;
use crate::import::prelude::*;
use crate::import::value::{Element, Value};

/// A group's result, and the tensors that it was computed from.
pub struct Match<'a> {
    pub inputs: Vec<&'a str>,
    pub value: Result<Operand>,
}

impl<'a> Match<'a> {
    /// What `layers` make of the data that has this name.
    fn of(node: Node<'a, '_>, input: &'a str, layers: impl FnOnce(&Value) -> Result<Value>) -> Option<Self> {
        let value = match node.scope.get(input) {
            Ok(Operand::Constant(_)) => return None,
            Ok(Operand::Data(value)) => layers(value).map(Operand::Data),
            Err(why) => Err(why),
        };
        Some(Self { inputs: vec![input], value })
    }
}

pub fn recognize<'a>(node: Node<'a, '_>, formulas: &mut Formulas<'a>) -> Option<Match<'a>> {
    (formulas.activation(node))
        .or_else(|| mish(node))
        .or_else(|| norm::layer_norm(node))
        .or_else(|| norm::as_batch_norm(node))
        .or_else(|| norm::rms_norm(node))
        .or_else(|| norm::group_norm(node))
        .or_else(|| stretched(node))
        .or_else(|| tokens::looked_up(node))
        .or_else(|| tokens::one_hot_product(node))
        .or_else(|| unrolled::last_step(node))
        .or_else(|| unrolled::sequence(node))
}

/// `x tanh(softplus(x))`
fn mish<'a>(node: Node<'a, '_>) -> Option<Match<'a>> {
    let (tanh, x) = node.being("Mul")?.either("Tanh")?;
    tanh.source(0, "Softplus").filter(|softplus| softplus.name(0) == node.name(x))?;
    Match::of(node, node.name(x), |value| value.then(Layer::new(Kind::Mish, &[])))
}

/// Arithmetic with data that an `Expand` has repeated, as the layer would do by itself.
fn stretched<'a>(node: Node<'a, '_>) -> Option<Match<'a>> {
    let kind = operator::arithmetic_kind(node.operator()).filter(|_| node.proto.inputs.len() == 2)?;
    let (expand, other) = node.either("Expand")?;
    let (small, whole) = (expand.data(0).ok()?, node.data(other).ok()?);
    let is_same = node.operand(1 - other).ok()?.shape() == whole.shape;
    (is_same && small.element == Element::Float).then_some(())?;
    let (small, whole) = (small.clone().into(), whole.clone().into());
    let value = if other == 0 { binary(kind, &whole, &small, None) } else { binary(kind, &small, &whole, None) };
    Some(Match { inputs: vec![node.name(other), expand.name(0), expand.name(1)], value })
}

impl Node<'_, '_> {
    fn being(self, operator: &str) -> Option<Self> {
        (self.operator() == operator && operator::check(self.proto).is_ok()).then_some(self)
    }

    /// The node that computes an input.
    fn producer(self, index: usize) -> Option<Self> {
        Some(Self { proto: self.scope.producers.get(self.name(index))?, ..self })
    }

    /// The node that computes an input, if it has this operator.
    fn source(self, index: usize, operator: &str) -> Option<Self> {
        self.producer(index)?.being(operator)
    }

    /// [`source`](Self::source) for either input of a sum or product, with the index of the other.
    fn either(self, operator: &str) -> Option<(Self, usize)> {
        (0..2).find_map(|index| Some((self.source(index, operator)?, 1 - index)))
    }
}
