//! Operators on several inputs, number by number. A truth value is 1 or 0.

use crate::import::kind::Kind;
use crate::import::operand::Operand;
use crate::import::operation::arithmetic;
use crate::import::operation::reduce::Reduction;
use crate::import::prelude::*;
use crate::onnx::node::Node;

/// The join that has an operator's name.
pub fn arithmetic_kind(operator: &str) -> Option<Kind> {
    [Kind::Add, Kind::Sub, Kind::Mul, Kind::Div].into_iter().find(|kind| kind.name() == operator)
}

pub fn binary(node: Node) -> Result<Operand> {
    let kind = arithmetic_kind(node.operator()).filter(|_| node.proto.inputs.len() == 2);
    let kind = kind.ok_or("it does not have exactly two inputs")?;
    arithmetic::binary(kind, node.operand(0)?, node.operand(1)?, node.label(1).or(node.label(0)))
}

pub fn of_several(node: Node) -> Result<Operand> {
    let operands = node.operands()?;
    let all = operands[1..].iter().try_fold(operands[0].clone(), |all, next| match node.operator() {
        "Max" => all.extreme(next, Reduction::Max),
        "Min" => all.extreme(next, Reduction::Min),
        _ => all.plus(next),
    })?;
    if node.operator() == "Mean" { all.over(&(operands.len() as f64).into()) } else { Ok(all) }
}

pub fn compare(node: Node) -> Result<Operand> {
    let (a, b) = (node.operand(0)?, node.operand(1)?);
    match node.operator() {
        "Equal" => a.differs(b)?.complement(),
        "Greater" => a.greater(b),
        "Less" => b.greater(a),
        "GreaterOrEqual" => b.greater(a)?.complement(),
        _ => a.greater(b)?.complement(),
    }
}

/// Of all numbers, only NaN does not make `|x| + 1` positive.
pub fn is_nan(node: Node) -> Result<Operand> {
    node.operand(0)?.activated(Kind::Abs)?.plus(&1.0.into())?.activated(Kind::Heaviside)?.complement()
}

pub fn logic(node: Node) -> Result<Operand> {
    let a = node.operand(0)?;
    match node.operator() {
        "Not" => a.complement(),
        "And" => a.times(node.operand(1)?),
        "Or" => a.plus(node.operand(1)?)?.activated(Kind::Heaviside),
        _ => a.differs(node.operand(1)?),
    }
}
