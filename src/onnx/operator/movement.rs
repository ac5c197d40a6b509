//! Operators that only move numbers. They treat the places of a flow as they treat the numbers of a constant.

use crate::onnx::array::{Array, count, position, sizes};
use crate::onnx::flow::PADDING;
use crate::onnx::node::{Node, Value};
use crate::onnx::refusal::{Result, ensure};
use alloc::{vec, vec::Vec};

fn moved(value: &Value, movement: impl FnOnce(&Array) -> Result<Array>) -> Result<Value> {
    Ok(match value {
        Value::Constant(array) => movement(array)?.into(),
        Value::Flow(flow) => flow.clone().with_places(movement(&flow.places)?).into(),
        Value::Unknown => Value::Unknown,
    })
}

pub fn axes(list: &[i64], rank: usize) -> Result<Vec<usize>> {
    ensure!(list.len() <= rank, "it lists {} axes of {rank}", list.len());
    let axes: Vec<usize> = list.iter().map(|&axis| position(axis, rank)).collect::<Result<_>>()?;
    ensure!((0..axes.len()).all(|index| !axes[..index].contains(&axes[index])), "it lists an axis twice");
    Ok(axes)
}

pub fn reshape(node: Node) -> Result<Value> {
    let (target, copies_zeros) = (node.shape_input(1)?, !node.flag("allowzero")?);
    moved(node.value(0)?, |array| {
        let mut wanted = target.integers();
        for (size, &own) in wanted.iter_mut().zip(&array.shape).filter(|(size, _)| **size == 0 && copies_zeros) {
            *size = own as i64;
        }
        if let Some(open) = wanted.iter().position(|&size| size == -1) {
            wanted[open] = 1;
            wanted[open] = (array.len() / count(&sizes(&wanted)?)?.max(1)) as i64;
        }
        array.reshaped(&sizes(&wanted)?)
    })
}

pub fn flatten(node: Node) -> Result<Value> {
    moved(node.value(0)?, |array| {
        let axis = node.integer("axis", 1)?;
        let axis = if axis == array.rank() as i64 { array.rank() } else { position(axis, array.rank())? };
        array.reshaped(&[count(&array.shape[..axis])?, count(&array.shape[axis..])?])
    })
}

pub fn squeeze(node: Node) -> Result<Value> {
    moved(node.value(0)?, |array| {
        let listed = node.list("axes", 1)?.map(|list| axes(&list, array.rank())).transpose()?;
        let is_dropped = |axis: &usize| listed.as_ref().map_or(array.shape[*axis] == 1, |listed| listed.contains(axis));
        let kept = (0..array.rank()).filter(|axis| !is_dropped(axis));
        array.reshaped(&kept.map(|axis| array.shape[axis]).collect::<Vec<_>>())
    })
}

pub fn unsqueeze(node: Node) -> Result<Value> {
    let list = node.list("axes", 1)?.ok_or("it lacks its axes")?;
    moved(node.value(0)?, |array| {
        let mut shape = vec![1; array.rank() + list.len()];
        count(&shape)?;
        let added = axes(&list, shape.len())?;
        (0..shape.len())
            .filter(|axis| !added.contains(axis))
            .zip(&array.shape)
            .for_each(|(axis, &size)| shape[axis] = size);
        array.reshaped(&shape)
    })
}

pub fn transpose(node: Node) -> Result<Value> {
    moved(node.value(0)?, |array| match node.integers("perm")? {
        Some(order) => array.transposed(&axes(&order, array.rank())?),
        None => array.transposed(&(0..array.rank()).rev().collect::<Vec<_>>()),
    })
}

pub fn pad(node: Node) -> Result<Value> {
    let mut fill = node.number("value", 2, 0.0)?;
    let amounts = node.list("pads", 1)?.ok_or("it lacks its pads")?;
    ensure!(amounts.iter().all(|&amount| amount >= 0), "it crops, by a negative pad");
    let value = node.value(0)?;
    if let Value::Flow(_) = value {
        ensure!(fill == 0.0, "it pads with {}, and layers pad with zeros", fill as f32);
        fill = PADDING;
    }
    moved(value, |array| {
        let listed = node.optional(3)?.map_or_else(|| (0..array.rank() as i64).collect(), Array::integers);
        let (listed, amounts, mut pads) = (axes(&listed, array.rank())?, sizes(&amounts)?, vec![[0; 2]; array.rank()]);
        ensure!(amounts.len() == 2 * listed.len(), "it has {} pads for {} axes", amounts.len(), listed.len());
        listed
            .iter()
            .enumerate()
            .for_each(|(index, &axis)| pads[axis] = [amounts[index], amounts[listed.len() + index]]);
        array.padded(&pads, fill)
    })
}

/// Keeps some indices of an axis. Of a flow, only time steps can be left out.
///
/// `fits_any_size` says that the node means the whole axis, or its last index, however long the axis is.
fn select(node: Node, value: &Value, axis: usize, indices: &[usize], fits_any_size: bool) -> Result<Value> {
    if let Value::Flow(_) = value {
        let (flow, samples) = (value.flow()?, node.scope.samples);
        let (size, step) = (flow.shape()[axis], flow.sample_step(axis));
        let is_time = size == samples.steps && step == samples.batch;
        let is_dynamic = if is_time { samples.has_dynamic_steps } else { samples.is_dynamic && step > 0 };
        let is_kept = is_time && !indices.is_empty() || indices.iter().copied().eq(0..size);
        ensure!(
            is_kept && (fits_any_size || !is_dynamic),
            "no layer takes a part of its input, but for the last time step"
        );
    }
    moved(value, |array| array.selected(axis, indices))
}

fn shape_of(value: &Value) -> &[usize] {
    match value {
        Value::Constant(array) => &array.shape,
        Value::Flow(flow) => flow.shape(),
        Value::Unknown => &[],
    }
}

pub fn gather(node: Node) -> Result<Value> {
    let (value, indices) = (node.value(0)?, node.constant(1)?);
    let shape = shape_of(value);
    let axis = position(node.integer("axis", 0)?, shape.len())?;
    let places: Vec<usize> =
        indices.integers().into_iter().map(|index| position(index, shape[axis])).collect::<Result<_>>()?;
    let selected = select(node, value, axis, &places, indices.integers() == [-1])?;
    moved(&selected, |array| array.reshaped(&[&shape[..axis], &indices.shape, &shape[axis + 1..]].concat()))
}

pub fn slice(node: Node) -> Result<Value> {
    let mut value = node.value(0)?.clone();
    let (Some(starts), Some(ends)) = (node.list("starts", 1)?, node.list("ends", 2)?) else {
        return Err("it lacks its starts or ends".into());
    };
    let listed = node.list("axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = node.list("steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    let is_sound = [&ends, &listed, &steps].iter().all(|list| list.len() == starts.len()) && !steps.contains(&0);
    ensure!(is_sound, "its starts, ends, axes and steps do not agree");
    for (index, axis) in axes(&listed, shape_of(&value).len())?.into_iter().enumerate() {
        let (size, start, end, step) = (shape_of(&value)[axis] as i64, starts[index], ends[index], steps[index]);
        let bound = |at: i64, low: i64, high: i64| (if at < 0 { at + size } else { at }).max(low).min(high);
        let (range, stride) = match step > 0 {
            true => (bound(start, 0, size)..bound(end, 0, size), step),
            false => (bound(end, -1, size - 1) + 1..bound(start, 0, size - 1) + 1, step.saturating_neg()),
        };
        let (range, stride) = (range.map(|index| index as usize), usize::try_from(stride).unwrap_or(usize::MAX));
        let indices: Vec<usize> =
            if step > 0 { range.step_by(stride).collect() } else { range.rev().step_by(stride).collect() };
        value = select(node, &value, axis, &indices, matches!(start, 0 | -1) && end >= i32::MAX.into() && step == 1)?;
    }
    Ok(value)
}
