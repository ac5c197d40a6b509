//! Convolutions and pools.

use super::activation::fused;
use crate::import::array::{count, sizes};
use crate::import::operand::Operand;
use crate::import::operation::window::{Filters, Pool, convolved, convolved_back, painted, pooled};
use crate::import::prelude::*;
use crate::onnx::node::Node;
use crate::shape::Slide;

/// An attribute with `len` sizes, none of them below their default.
fn each_side(node: Node, name: &str, len: usize, default: usize) -> Result<Vec<usize>> {
    let list = node.integers(name)?.map_or_else(|| Ok(vec![default; len]), |list| sizes(&list))?;
    ensure!(list.len() == len && list.iter().all(|&size| size >= default), "its `{name}` do not fit its window");
    Ok(list)
}

/// How a window moves along each side of the node's input, with the padding that its `pads` give.
fn declared_slides(node: Node, taps: &[usize]) -> Result<Vec<Slide>> {
    let (shape, rank) = (&node.data(0)?.shape, taps.len());
    ensure!(rank > 0 && shape.len() == rank + 2, "its window has {rank} axes, and its input has the shape {shape:?}");
    ensure!(!taps.contains(&0), "its window is empty");
    count(&[shape[2..].iter().copied().max().unwrap_or(1)])?;
    let (strides, dilations) = (each_side(node, "strides", rank, 1)?, each_side(node, "dilations", rank, 1)?);
    let pads = each_side(node, "pads", 2 * rank, 0)?;
    let slide = |side: usize| {
        let plain = Slide::new(shape[side + 2], taps[side], strides[side]);
        Slide { dilation: dilations[side], before: pads[side], after: pads[rank + side], ..plain }
    };
    Ok((0..rank).map(slide).collect())
}

/// [`declared_slides`], with the node's `auto_pad` and `ceil_mode`.
fn slides(node: Node, taps: &[usize]) -> Result<Vec<Slide>> {
    let mode = node.text("auto_pad")?;
    let complete = |declared: Slide| {
        let same = declared.same();
        let slide = match mode {
            b"SAME_UPPER" => same,
            b"SAME_LOWER" => Slide { before: same.after, after: same.before, ..same },
            _ => declared,
        };
        let rounded = Slide { round_up: node.flag("ceil_mode")?, ..slide };
        let rounds = rounded.output() != slide.output();
        // Runtimes disagree about these cases.
        if !matches!(mode, b"" | b"NOTSET") {
            ensure!(
                declared.padded() == declared.input && !rounds,
                "it has `auto_pad` together with `pads` or `ceil_mode`"
            );
            let unread = same.input.saturating_sub(same.output().saturating_sub(1) * same.stride + same.reach());
            ensure!(mode == b"VALID" || unread < 2, "its `auto_pad` asks for a negative padding");
        }
        ensure!(
            rounded.output() > 0,
            "its window does not fit its input, which has the shape {:?}",
            node.data(0)?.shape
        );
        Ok(if rounds { rounded } else { slide })
    };
    declared_slides(node, taps)?.into_iter().map(complete).collect()
}

/// The node's tensors, and the taps of its window. A transposed convolution's weight has its inputs first.
fn filters(node: Node, is_transposed: bool) -> Result<(Filters, Vec<usize>)> {
    let (weight, groups) = (node.constant(1)?, sizes(&[node.integer("group", 1)?])?[0]);
    let (&[all, in_group, ref taps @ ..], 1.., 1..) = (&weight.shape[..], weight.len(), groups) else {
        return Err("its weight does not have the shape of filters".into());
    };
    let declared = node.integers("kernel_shape")?.map(|list| sizes(&list)).transpose()?;
    ensure!(declared.is_none_or(|declared| declared == taps), "its `kernel_shape` is not that of its weight");
    let [inputs, outputs] = if is_transposed { [all, in_group * groups] } else { [in_group * groups, all] };
    let shape = &node.data(0)?.shape;
    let fits = shape.get(1) == Some(&inputs) && all.is_multiple_of(groups);
    ensure!(fits, "its weight, {:?}, does not fit the shape {shape:?} in {groups} groups", weight.shape);
    let bias = node.optional_shaped(2, &[outputs])?;
    Ok((Filters { weight: weight.clone(), bias, groups, label: node.label(1) }, taps.into()))
}

pub fn convolution(node: Node) -> Result<Operand> {
    let (filters, taps) = filters(node, false)?;
    Ok(convolved(node.data(0)?, &slides(node, &taps)?, filters)?.into())
}

/// A convolution, plus its fourth input if it has one, and then an activation.
pub fn fused_convolution(node: Node) -> Result<Operand> {
    let sum = if node.has(3) { convolution(node)?.plus(node.operand(3)?)? } else { convolution(node)? };
    fused(node, &sum, &node.floats("activation_params")?.unwrap_or_default())
}

pub fn transposed_convolution(node: Node) -> Result<Operand> {
    let (filters, taps) = filters(node, true)?;
    let (mut slides, mut extra) = (declared_slides(node, &taps)?, each_side(node, "output_padding", taps.len(), 0)?);
    let (mode, wanted) = (node.text("auto_pad")?, node.integers("output_shape")?.map(|list| sizes(&list)).transpose()?);
    let sides = wanted.as_ref().map(|list| list.len().checked_sub(taps.len()).map(|start| &list[start..]));
    ensure!(sides != Some(None), "its `output_shape` does not fit its window");
    for (side, (slide, extra)) in slides.iter_mut().zip(&mut extra).enumerate() {
        let same = mode.starts_with(b"SAME").then_some(slide.input * slide.stride);
        let Some(output) = sides.flatten().map(|sides| sides[side]).or(same) else { continue };
        let (natural, is_given) = (painted(slide) + *extra, wanted.is_some());
        ensure!(output <= natural || is_given, "its `auto_pad` asks for a negative padding");
        let cropped = natural.saturating_sub(output);
        slide.before = if mode == b"SAME_UPPER" { cropped / 2 } else { cropped - cropped / 2 };
        (slide.after, *extra) = (cropped - slide.before, *extra + output.saturating_sub(natural));
    }
    Ok(convolved_back(node.data(0)?, &slides, &extra, filters)?.into())
}

pub fn pool(node: Node) -> Result<Operand> {
    let taps = sizes(&node.integers("kernel_shape")?.ok_or("it lacks its `kernel_shape`")?)?;
    let pool = match node.operator() {
        "MaxPool" => Pool::Max,
        _ if node.flag("count_include_pad")? => Pool::Mean,
        _ => Pool::MeanOfInputs,
    };
    Ok(pooled(node.data(0)?, &slides(node, &taps)?, pool)?.into())
}
