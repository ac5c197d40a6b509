//! The operators of the domain `ai.onnx.ml` that scikit-learn's scalers and linear models become.

use super::Outputs;
use super::normalize::over_length;
use crate::import::array::{Array, position};
use crate::import::kind::Kind;
use crate::import::operand::Operand;
use crate::import::operation::normalize::softmax;
use crate::import::operation::product::dense;
use crate::import::prelude::*;
use crate::onnx::node::Node;

/// The first input, which must be `[samples, features]`, and how many features it has.
fn table<'scope>(node: Node<'_, 'scope>) -> Result<(&'scope Operand, usize)> {
    let x = node.operand(0)?;
    let &[_, features @ 1..=usize::MAX] = x.shape() else {
        return Err(format!("its input has the shape {:?}, not that of a table", x.shape()));
    };
    Ok((x, features))
}

pub fn scaler(node: Node) -> Result<Operand> {
    let (x, features) = table(node)?;
    let list = |name| {
        let list = node.floats(name)?.filter(|list| [1, features].contains(&list.len()));
        list.map(|list| Operand::from(Array::vector(list)))
            .ok_or_else(|| format!("its `{name}` does not fit its input"))
    };
    x.minus(&list("offset")?)?.times(&list("scale")?)
}

pub fn normalizer(node: Node) -> Result<Operand> {
    ensure!(!node.text("norm")?.is_empty(), "it divides by the largest number");
    over_length(table(node)?.0, 1, node.text("norm")? == b"L2")
}

pub fn features(node: Node) -> Result<Operand> {
    let (x, features) = table(node)?;
    let indices: Vec<usize> =
        node.constant(1)?.integers().into_iter().map(|index| position(index, features)).collect::<Result<_>>()?;
    x.selected(1, &indices)
}

pub fn linear(node: Node) -> Result<Operand> {
    let (x, features) = table(node)?;
    let weight = Array::vector(node.floats("coefficients")?.unwrap_or_default());
    let (outputs, bias) = (weight.len() / features, node.floats("intercepts")?.map(Array::vector));
    let fits = bias.as_ref().is_none_or(|bias| bias.len() == outputs)
        && node.integer("targets", outputs as i64)? == outputs as i64;
    ensure!(fits, "its coefficients, intercepts and targets do not agree");
    Ok(dense(x.data()?, &weight.reshaped(&[outputs, features])?, bias, None)?.into())
}

pub fn classifier(node: Node) -> Result<Outputs> {
    let scores = linear(node)?;
    ensure!(scores.shape()[1] > 1, "it has one row of coefficients for two classes");
    let scores = match node.text("post_transform")? {
        b"LOGISTIC" => scores.activated(Kind::Sigmoid)?,
        b"SOFTMAX" => softmax(scores.data()?, Kind::Softmax, 1..2)?.into(),
        _ => scores,
    };
    Ok(vec![Err("its first output is a label, and a network returns floats".into()), Ok(scores)])
}
