//! Activations and dropout.

use crate::import::kind::Kind;
use crate::import::layer::Layer;
use crate::import::operand::Operand;
use crate::import::operation::arithmetic::prelu;
use crate::import::prelude::*;
use crate::onnx::node::Node;

/// The `alpha` and `gamma` of the `Selu` layer, which are ONNX's defaults.
const SELU: [f32; 2] = [1.673_263_2, 1.050_701];

pub fn gelu(node: Node) -> Result<Operand> {
    node.operand(0)?.activated(if node.text("approximate")? == b"tanh" { Kind::GeluTanh } else { Kind::Gelu })
}

/// ONNX Runtime's forms, which may add a bias first.
pub fn biased_gelu(node: Node) -> Result<Operand> {
    let x = if node.has(1) { node.operand(0)?.plus(node.operand(1)?)? } else { node.operand(0)?.clone() };
    x.activated(if node.operator() == "FastGelu" { Kind::GeluTanh } else { Kind::Gelu })
}

pub fn with_coefficient(node: Node) -> Result<Operand> {
    let (x, alpha) = (node.operand(0)?, |default| node.float("alpha", default));
    match node.operator() {
        "Celu" => x.over(&alpha(1.0)?.into())?.sloped(Kind::Elu, 1.0)?.times(&alpha(1.0)?.into()),
        "Elu" => x.sloped(Kind::Elu, alpha(1.0)?),
        "LeakyRelu" => x.sloped(Kind::LeakyRelu, alpha(0.01)?),
        "Selu" => match [alpha(SELU[0])?, node.float("gamma", SELU[1])?] {
            own if own == SELU.map(f64::from) => x.activated(Kind::Selu),
            [alpha, gamma] => x.sloped(Kind::Elu, alpha)?.times(&gamma.into()),
        },
        "ThresholdedRelu" => x.greater(&alpha(1.0)?.into())?.times(x),
        swish => match alpha(if swish == "QuickGelu" { 1.702 } else { 1.0 })? {
            1.0 => x.activated(Kind::Swish),
            slope => x.times(&x.shared().times(&slope.into())?.activated(Kind::Sigmoid)?),
        },
    }
}

/// The activation that ONNX Runtime has made part of a node, with its coefficients.
pub fn fused(node: Node, x: &Operand, coefficients: &[f64]) -> Result<Operand> {
    match (node.text("activation")?, coefficients) {
        (b"", _) => Ok(x.clone()),
        (b"Relu", _) => x.activated(Kind::Relu),
        (b"Sigmoid", _) => x.activated(Kind::Sigmoid),
        (b"Tanh", _) => x.activated(Kind::Tanh),
        (b"LeakyRelu", &[slope, ..]) => x.sloped(Kind::LeakyRelu, slope),
        (b"Clip", &[low, high]) => x.clamped([low, high]),
        (b"HardSigmoid", &[slope, intercept]) => x.hard_sigmoid([slope, intercept]),
        (other, _) => Err(format!("its activation {} is not supported", quoted(&String::from_utf8_lossy(other)))),
    }
}

pub fn parametric(node: Node) -> Result<Operand> {
    let (x, mut slope) = (node.data(0)?, node.constant(1)?.clone());
    // Before opset 7, a vector of slopes was for the channels.
    if node.opset() < 7 && slope.rank() == 1 && x.rank() > 2 {
        slope = slope.reshaped(&[&slope.shape[..], &vec![1; x.rank() - 2]].concat())?;
    }
    if let Some(value) = prelu(x, &slope, node.label(1))? {
        return Ok(value.into());
    }
    let x = node.operand(0)?.shared();
    x.activated(Kind::Relu)?.plus(&x.clamped([f64::NEG_INFINITY, 0.0])?.times(&slope.into())?)
}

pub fn softsign(node: Node) -> Result<Operand> {
    let x = node.operand(0)?;
    x.over(&x.activated(Kind::Abs)?.plus(&1.0.into())?)
}

/// The functions that are flat between their jumps.
pub fn stepped(node: Node) -> Result<Operand> {
    let x = node.operand(0)?;
    match (node.operator(), x) {
        ("Sign", _) => x.greater(&0.0.into())?.with_element(x.element()).minus(&Operand::from(0.0).greater(x)?),
        ("Floor", _) => x.floored(),
        ("Ceil", _) => x.shared().negated()?.floored()?.negated(),
        (_, Operand::Constant(array)) => Ok(array.map(f64::round_ties_even).into()),
        _ => Err("no layer rounds to the nearest integer".into()),
    }
}

pub fn clip_bounds(node: Node) -> Result<[f64; 2]> {
    Ok([node.number("min", 1, f32::MIN)?, node.number("max", 2, f32::MAX)?])
}

/// The slope and the intercept of the line that a `HardSigmoid` holds between 0 and 1.
pub fn hard_sigmoid_line(node: Node) -> Result<[f64; 2]> {
    Ok([node.float("alpha", 0.2)?, node.float("beta", 0.5)?])
}

/// The layer is kept for fine-tuning, with the nearest whole percentage.
pub fn dropout(node: Node) -> Result<Operand> {
    let is_training =
        node.optional(2)?.is_some_and(|mode| !mode.is_all(0.0)) || node.opset() < 7 && !node.flag("is_test")?;
    let ratio = node.number("ratio", 1, 0.5)?;
    ensure!((0.0..1.0).contains(&ratio), "its ratio, {ratio}, is not from 0 to below 1");
    ensure!(!is_training || ratio == 0.0, "it is in training mode, so its output is random");
    match ((ratio * 100.0).round() as usize, node.operand(0)?) {
        (percent @ 1.., Operand::Data(value)) => Ok(value.then(Layer::new(Kind::Dropout, &[percent.min(99)]))?.into()),
        (_, same) => Ok(same.clone()),
    }
}
