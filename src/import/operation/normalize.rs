//! Norms and softmax.

use super::arithmetic::affine;
use crate::import::array::{Array, broadcast, with_rank};
use crate::import::kind::Kind;
use crate::import::layer::{Layer, fraction};
use crate::import::prelude::*;
use crate::import::value::{Side, Value};

/// Gives a norm its `Epsilon`. That of `RmsNorm` has no default that is a fraction.
pub fn with_epsilon(layer: Layer, epsilon: f64) -> Result<Layer> {
    let default = (layer.kind != Kind::RmsNorm).then_some([1, 100_000]);
    Ok(layer.fraction_option(Kind::Epsilon, fraction(epsilon)?, default))
}

/// A `LayerNorm` or `RmsNorm` over some axes, times `weight`. A sum after a `LayerNorm` becomes its bias.
pub fn normalized(
    value: &Value,
    kind: Kind,
    axes: Range<usize>,
    epsilon: f64,
    weight: Option<&Array>,
    label: Option<String>,
) -> Result<Value> {
    let weight_shape = weight.map_or(&[][..], |weight| &weight.shape);
    ensure!(broadcast(&value.shape, weight_shape)? == value.shape, "its weight does not fit its input");
    let normalized = value.across(axes.clone(), |merged| {
        let width = merged.shape[axes.start];
        let ones = weight.filter(|weight| weight.len() == width).map(|weight| Array::vector(vec![1.0; weight.len()]));
        let layer = with_epsilon(Layer::new(kind, &[width]), epsilon)?.tensor("weight", ones).labelled(label);
        merged.along(axes.start, Side::Last)?.value.then(layer)
    })?;
    affine(&normalized, weight.unwrap_or(&Array::scalar(1.0)), None, None)
}

/// A `GroupNorm` of a value with the shape `[batch, channels, sides...]`, or with a group for each channel an
/// `InstanceNorm`. It has a weight and a bias for each channel.
pub fn normalized_in_groups(
    value: &Value,
    groups: usize,
    epsilon: f64,
    [weight, bias]: [Array; 2],
    label: Option<String>,
) -> Result<Value> {
    (1..value.rank()).try_for_each(|axis| value.check_own(axis))?;
    let channels = value.shape[1];
    ensure!(groups > 0 && channels.is_multiple_of(groups), "its {groups} groups do not divide its {channels} channels");
    if !value.own(0..1).is_empty() || value.layer.len() == groups {
        // Neither layer takes several pictures as one sample, or a group of one number.
        let grouped = value.reshaped(&[value.shape[0], groups, value.shape[1..].iter().product::<usize>() / groups])?;
        let plain = normalized(&grouped, Kind::LayerNorm, 2..3, epsilon, None, None)?.reshaped(&value.shape)?;
        let shape = [&with_rank(&[channels], 2)[..], &vec![1; value.rank() - 2]].concat();
        return affine(&plain, &weight.reshaped(&shape)?, Some(&bias.reshaped(&shape)?), label);
    }
    let layer = match groups == channels {
        true => Layer::new(Kind::InstanceNorm, &[channels]).option(true, Kind::Affine, &[]),
        false => Layer::new(Kind::GroupNorm, &[groups, channels]),
    };
    let layer = with_epsilon(layer, epsilon)?.tensor("weight", weight).tensor("bias", bias).labelled(label);
    value.along(1, Side::First)?.value.then(layer)
}

/// A `Softmax` or `LogSoftmax` over some axes together.
pub fn softmax(value: &Value, kind: Kind, axes: Range<usize>) -> Result<Value> {
    value.across(axes.clone(), |merged| {
        let along = merged.along(axes.start, Side::FirstOrLast)?;
        along.value.then(Layer::new(kind, &[]).option(along.dim > 0, Kind::Axis, &[along.dim]))
    })
}
