//! The operators that are read: what attributes each may have, and what it does to its inputs.

mod activation;
mod arithmetic;
mod cast;
mod classical;
mod constant;
mod movement;
mod normalize;
mod product;
mod recurrent;
mod reduce;
mod resize;
mod select;
mod table;
mod window;

pub use activation::{clip_bounds, hard_sigmoid_line};
pub use arithmetic::arithmetic_kind;
pub use movement::axes;
pub use recurrent::initial_state;

use super::node::Node;
use super::proto::{self, Attribute};
use crate::import::operand::Operand;
use crate::import::prelude::*;
use table::Function;

/// A node's outputs, or the first of them. One that is not needed may have been refused.
pub type Outputs = Vec<Result<Operand>>;

/// The node's function, if its operator and attributes are supported. This needs no knowledge of its inputs.
pub fn check(node: &proto::Node) -> Result<Function> {
    let (function, rules) = table::find(&node.domain, &node.operator)?;
    let objection = |attribute: &Attribute| {
        let mut rules = rules.split(' ').map(|rule| rule.split_once('=').unwrap_or((rule, "")));
        let Some((name, allowed)) = rules.find(|(name, _)| *name == attribute.name && !name.is_empty()) else {
            return Some(format!("its attribute {} is not supported", quoted(&attribute.name)));
        };
        let is_allowed = allowed.is_empty() || allowed.split('|').any(|allowed| allowed == written(attribute));
        (!is_allowed).then(|| {
            format!("its `{name}` is {}, not `{}`", quoted(&written(attribute)), allowed.replace('|', "` or `"))
        })
    };
    let objections: Vec<String> = node.attributes.iter().filter_map(objection).collect();
    ensure!(objections.is_empty(), "{}", objections.join("; "));
    Ok(function)
}

/// Computes the outputs of a node that holds no graph.
pub fn apply(node: Node) -> Result<Outputs> {
    let function = check(node.proto)?;
    let element = cast::element(node)?;
    let outputs = match function {
        Function::One(function) => vec![Ok(function(node)?)],
        Function::Several(function) => function(node)?,
    };
    let typed = |operand: Operand| if let Some(element) = element { operand.with_element(element) } else { operand };
    Ok(outputs.into_iter().map(|output| output.map(typed)).collect())
}

/// An attribute's value, as the rules write it.
fn written(attribute: &Attribute) -> String {
    match attribute.kind {
        Attribute::FLOAT => attribute.float.to_string(),
        Attribute::INTEGER => attribute.integer.to_string(),
        Attribute::TEXT => String::from_utf8_lossy(&attribute.text).into(),
        Attribute::INTEGERS => attribute.integers.iter().map(i64::to_string).collect::<Vec<_>>().join(","),
        _ => String::new(),
    }
}

fn is_among(operator: &str, operators: &str) -> bool {
    operators.split(' ').any(|name| name == operator)
}

/// Whether an operator's output has the shape of its first input, so that checking can go on after it is refused.
pub fn keeps_shape(operator: &str) -> bool {
    const OPERATORS: &str = "Acos Acosh Asin Asinh Atan Atanh BatchNormalization Clip Cosh CumSum Dropout Elu Hardmax \
        LayerNormalization LeakyRelu LogSoftmax Round Shrink Sinh Softmax Tan";
    is_among(operator, OPERATORS)
}

pub fn is_recurrent(operator: &str) -> bool {
    is_among(operator, "GRU LSTM Loop RNN")
}

/// Whether an operator is of the kind that a model learns with, or may hold a whole model, so that it is no mere tail.
pub fn has_weights(operator: &str) -> bool {
    is_recurrent(operator)
        || operator == "If"
        || ["Conv", "Gemm", "MatMul", "Einsum", "Attention", "Classifier", "Regressor"]
            .iter()
            .any(|part| operator.contains(part))
}
