//! Norms and softmax.

use crate::import::array::{Array, sizes};
use crate::import::kind::Kind;
use crate::import::layer::{Layer, fraction};
use crate::import::operand::Operand;
use crate::import::operation::arithmetic::affine;
use crate::import::operation::normalize::{self, normalized, normalized_in_groups, with_epsilon};
use crate::import::operation::reduce::Reduction;
use crate::import::operation::window::{Pool, pooled};
use crate::import::prelude::*;
use crate::import::value::Side;
use crate::onnx::node::Node;
use crate::shape::Slide;

fn channels(node: Node) -> Result<usize> {
    node.operand(0)?.shape().get(1).copied().ok_or_else(|| "its input has no axis of channels".into())
}

pub fn batch_norm(node: Node) -> Result<Operand> {
    let is_training = node.proto.outputs.len() > 1 || node.opset() < 7 && !node.flag("is_test")?;
    ensure!(!is_training, "it is in training mode; export the model after `eval()`");
    let channels = channels(node)?;
    if (1..5).any(|index| node.data(index).is_ok()) {
        let shape = [&[channels][..], &vec![1; node.operand(0)?.rank() - 2]].concat();
        let tensor = |index| node.operand(index)?.reshaped(&shape);
        let deviation = tensor(4)?.plus(&node.float("epsilon", 1e-5)?.into())?.activated(Kind::Sqrt)?;
        return node.operand(0)?.minus(&tensor(3)?)?.over(&deviation)?.times(&tensor(1)?)?.plus(&tensor(2)?);
    }
    // ONNX's momentum is the share that is kept, and PyTorch's is the share that is replaced.
    let [kept, whole] = fraction(node.float("momentum", 0.9)?)?;
    ensure!(kept <= whole, "its momentum is above 1");
    let mut layer = with_epsilon(Layer::new(Kind::BatchNorm, &[channels]), node.float("epsilon", 1e-5)?)?
        .fraction_option(Kind::Momentum, [whole - kept, whole], Some([1, 10]))
        .tensor("num_batches_tracked", Array::scalar(0.0))
        .labelled(node.label(1));
    for (index, name) in (1..).zip(["weight", "bias", "running_mean", "running_var"]) {
        layer = layer.tensor(name, node.shaped(index, &[channels])?);
    }
    Ok(node.data(0)?.along(1, Side::First)?.value.then(layer)?.into())
}

pub fn group_norm(node: Node) -> Result<Operand> {
    let channels = channels(node)?;
    let groups = usize::try_from(node.integer("num_groups", channels as i64)?).unwrap_or(0);
    // Before opset 21, a group's channels shared their weight and bias.
    let len = if node.opset() < 21 { groups } else { channels };
    let each_channel = |index| {
        let tensor = node.shaped(index, &[len])?;
        ensure!(len > 0, "it has no groups");
        tensor.reshaped(&[len, 1])?.expanded(&[len, channels / len])?.reshaped(&[channels])
    };
    let (tensors, epsilon) = ([each_channel(1)?, each_channel(2)?], node.float("epsilon", 1e-5)?);
    Ok(normalized_in_groups(node.data(0)?, groups, epsilon, tensors, node.label(1))?.into())
}

pub fn layer_norm(node: Node) -> Result<Operand> {
    let (x, kind) =
        (node.data(0)?, if node.operator() == "RMSNormalization" { Kind::RmsNorm } else { Kind::LayerNorm });
    let epsilon = node.float("epsilon", 1e-5)?;
    let y = normalized(x, kind, node.axis(-1)?..x.rank(), epsilon, Some(node.constant(1)?), node.label(1))?;
    Ok(affine(&y, &Array::scalar(1.0), node.optional(2)?, None)?.into())
}

/// Divides by a power of the mean square of the channels nearby.
pub fn by_neighbours(node: Node) -> Result<Operand> {
    let (x, channels, size) = (node.operand(0)?, channels(node)?, sizes(&[node.integer("size", 0)?])?[0]);
    ensure!(size > 0, "its `size` is 0");
    let positions = x.shape()[2..].iter().product();
    let squares = x.times(x)?.reshaped(&[x.shape()[0], channels, positions])?.transposed(&[0, 2, 1])?;
    let window = Slide { before: (size - 1) / 2, after: size / 2, ..Slide::new(channels, size, 1) };
    let means =
        Operand::from(pooled(squares.data()?, &[window], Pool::Mean)?).transposed(&[0, 2, 1])?.reshaped(x.shape())?;
    let base = means.times(&node.float("alpha", 1e-4)?.into())?.plus(&node.float("bias", 1.0)?.into())?;
    x.over(&base.power(&Array::scalar(node.float("beta", 0.75)?))?)
}

pub fn to_unit_length(node: Node) -> Result<Operand> {
    over_length(node.operand(0)?, node.axis(-1)?, node.integer("p", 2)? == 2)
}

/// Divides by the Euclidean length along an axis, or by the sum of the magnitudes. Zeros stay zeros.
pub fn over_length(x: &Operand, axis: usize, is_euclidean: bool) -> Result<Operand> {
    let length = match is_euclidean {
        true => x.times(x)?.reduced(&[axis], Reduction::Sum)?.activated(Kind::Sqrt)?,
        false => x.activated(Kind::Abs)?.reduced(&[axis], Reduction::Sum)?,
    };
    x.over(&length.plus(&length.activated(Kind::Heaviside)?.complement()?)?)
}

pub fn softmax(node: Node) -> Result<Operand> {
    let (x, kind) = (node.data(0)?, if node.operator() == "Softmax" { Kind::Softmax } else { Kind::LogSoftmax });
    // Before opset 13, it spanned its axis and all later ones.
    let axes = if node.opset() < 13 { node.axis(1)?..x.rank() } else { node.axis(-1)?..node.axis(-1)? + 1 };
    Ok(normalize::softmax(x, kind, axes)?.into())
}
