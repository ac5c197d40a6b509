//! Groups of nodes that exporters write for one layer.
//!
//! Each is recognised at its last node. Its other nodes are then not needed, so their layers fall away, and it does not
//! matter if they are refused.

mod formula;
mod layer_norm;
mod tokens;
mod unrolled;

pub use formula::Formulas;
pub use unrolled::has_unrolled_steps;

use super::node::Node;
use super::operator;
use crate::import::operand::Operand;
use crate::import::prelude::*;
use crate::import::value::Value;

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
        .or_else(|| layer_norm::recognize(node))
        .or_else(|| tokens::looked_up(node))
        .or_else(|| tokens::one_hot_product(node))
        .or_else(|| unrolled::last_step(node))
        .or_else(|| unrolled::sequence(node))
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
