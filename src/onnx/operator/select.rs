//! Operators that pick numbers, repeat them, or lay them side by side.

use super::Outputs;
use super::movement::axes;
use crate::import::array::{Array, grown, position, sizes, stride};
use crate::import::operand::Operand;
use crate::import::operation::pad::{Fill, padded};
use crate::import::operation::product::embedded;
use crate::import::operation::select::{concatenated, indices, scattered};
use crate::import::prelude::*;
use crate::import::value::Element;
use crate::onnx::node::Node;

/// Exporters write at least this for "to the end".
const UNBOUNDED: u64 = 1 << 29;

pub fn concat(node: Node) -> Result<Operand> {
    concatenated(&node.operands()?, node.axis(0)?)
}

pub fn split(node: Node) -> Result<Outputs> {
    let (x, axis, count) = (node.operand(0)?.shared(), node.axis(0)?, node.proto.outputs.len());
    let (size, mut start) = (x.shape()[axis], 0);
    let each = size.div_ceil(count.max(1));
    let equal = || (0..count).map(|index| each.min(size.saturating_sub(index * each))).collect();
    let lens = node.list("split", 1)?.map_or_else(|| Ok(equal()), |list| sizes(&list))?;
    ensure!(lens.len() == count && lens.iter().sum::<usize>() == size, "its parts do not add up to its input");
    let part = |len: usize| {
        start += len;
        x.sliced(axis, start - len..start)
    };
    Ok(lens.into_iter().map(part).collect())
}

pub fn expand(node: Node) -> Result<Operand> {
    node.operand(0)?.expanded(&sizes(&node.constant(1)?.integers())?)
}

pub fn tile(node: Node) -> Result<Operand> {
    let (x, repeats) = (node.operand(0)?, sizes(&node.constant(1)?.integers())?);
    ensure!(repeats.len() == x.rank(), "it has {} repeats for {} axes", repeats.len(), x.rank());
    repeats.into_iter().enumerate().filter(|&(_, times)| times != 1).try_fold(x.clone(), |x, (axis, times)| {
        let size = x.shape()[axis];
        x.selected(axis, &indices((0..size.saturating_mul(times)).map(|index| index % size))?)
    })
}

pub fn gather(node: Node) -> Result<Operand> {
    let (x, axis) = (node.operand(0)?, node.axis(0)?);
    let (before, after) = (&x.shape()[..axis], &x.shape()[axis + 1..]);
    if let (Operand::Constant(table), Operand::Data(tokens), 0) = (x, node.operand(1)?, axis) {
        let rows = embedded(tokens, &table.reshaped(&[table.shape[0], table.stride(0)])?, node.label(0))?;
        return Ok(rows.reshaped(&[&tokens.shape, after].concat())?.into());
    }
    let list = node.constant(1)?;
    let picked: Vec<usize> =
        list.integers().into_iter().map(|index| position(index, x.shape()[axis])).collect::<Result<_>>()?;
    x.selected(axis, &picked)?.reshaped(&[before, &list.shape, after].concat())
}

/// The shape of the blocks of the first input that the rows of the second point to, and the offsets of their numbers.
fn blocks(node: Node) -> Result<(Vec<usize>, Vec<usize>)> {
    let (shape, list) = (node.operand(0)?.shape(), node.constant(1)?);
    let depth = list.shape.last().copied().filter(|depth| (1..=shape.len()).contains(depth));
    let depth = depth.ok_or("its indices do not fit its input")?;
    let picked = [&list.shape[..list.rank() - 1], &shape[depth..]].concat();
    let (inner, mut offsets) = (stride(shape, depth - 1), Vec::with_capacity(grown(&picked, list.len())?));
    for index in list.integers().chunks(depth) {
        let along = |axis: usize| Ok(position(index[axis], shape[axis])? * stride(shape, axis));
        let start = (0..depth).map(along).sum::<Result<usize>>()?;
        offsets.extend(start..start + inner);
    }
    Ok((picked, offsets))
}

pub fn scatter(node: Node) -> Result<Operand> {
    let ((shape, offsets), updates) = (blocks(node)?, node.operand(2)?);
    ensure!(updates.shape() == shape, "its updates do not fit its indices");
    scattered(node.operand(0)?, &offsets, updates)
}

pub fn gather_blocks(node: Node) -> Result<Operand> {
    let (shape, offsets) = blocks(node)?;
    node.operand(0)?.at_offsets(&offsets)?.reshaped(&shape)
}

pub fn gather_elements(node: Node) -> Result<Operand> {
    let (x, list, along) = (node.operand(0)?, node.constant(1)?, node.axis(0)?);
    ensure!(list.rank() == x.rank(), "its indices do not fit its input");
    let offset = |at: usize| {
        let index = |axis| {
            if axis == along { list.values[at] as i64 } else { (at / list.stride(axis) % list.shape[axis]) as i64 }
        };
        (0..x.rank()).map(|axis| Ok(position(index(axis), x.shape()[axis])? * stride(x.shape(), axis))).sum()
    };
    x.at_offsets(&(0..list.len()).map(offset).collect::<Result<Vec<usize>>>()?)?.reshaped(&list.shape)
}

pub fn one_hot(node: Node) -> Result<Operand> {
    let (x, depth) = (node.operand(0)?, grown(&[node.number("depth", 1, 0.0)? as usize], 0)?);
    let &[off, on] = &node.constant(2)?.values[..] else { return Err("it does not have two values".into()) };
    ensure!(x.element() != Element::Float, "its indices are floats");
    // A negative index counts from the end.
    let wrapped =
        x.plus(&Operand::from(0.0).greater(x)?.with_element(Element::Integer).times(&(depth as f64).into())?)?;
    let classes = Array::vector((0..depth).map(|class| class as f64).collect());
    let is_other = wrapped.reshaped(&[x.shape(), &[1]].concat())?.differs(&classes.into())?;
    is_other.with_element(Element::Float).times(&(off - on).into())?.plus(&on.into())
}

pub fn reverse(node: Node) -> Result<Operand> {
    let x = node.operand(0)?;
    let axis = position(node.integer("time_axis", 0)?, x.rank())?;
    ensure!(node.constant(1)?.is_all(x.shape()[axis] as f64), "its sequences have lengths of their own");
    x.flipped(axis)
}

pub fn slice(node: Node) -> Result<Operand> {
    let mut x = node.operand(0)?.clone();
    let (Some(starts), Some(ends)) = (node.list("starts", 1)?, node.list("ends", 2)?) else {
        return Err("it lacks its starts or ends".into());
    };
    let listed = node.list("axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = node.list("steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    let is_sound = [&ends, &listed, &steps].iter().all(|list| list.len() == starts.len()) && !steps.contains(&0);
    ensure!(is_sound, "its starts, ends, axes and steps do not agree");
    for (index, axis) in axes(&listed, x.rank())?.into_iter().enumerate() {
        let (size, start, end, step) = (x.shape()[axis] as i64, starts[index], ends[index], steps[index]);
        let is_dynamic = node.scope.pass.has_dynamic_steps && x.as_data().is_some_and(|value| value.is_time(axis));
        let may_cut = |bound: i64| (size as u64 + 1..UNBOUNDED).contains(&bound.unsigned_abs());
        ensure!(!is_dynamic || !may_cut(start) && !may_cut(end), "it cuts a long sequence short");

        let bound = |at: i64, low: i64, high: i64| (if at < 0 { at + size } else { at }).max(low).min(high);
        let range = match step > 0 {
            true => bound(start, 0, size)..bound(end, 0, size),
            false => bound(end, -1, size - 1) + 1..bound(start, 0, size - 1) + 1,
        };
        let (range, stride) = (range.start as usize..range.end.max(range.start) as usize, step.unsigned_abs() as usize);
        x = match step {
            1 => x.sliced(axis, range)?,
            2.. => x.selected(axis, &indices(range.step_by(stride))?)?,
            _ => x.selected(axis, &indices(range.rev().step_by(stride))?)?,
        };
    }
    Ok(x)
}

pub fn pad(node: Node) -> Result<Operand> {
    let (mut x, amounts) = (node.operand(0)?.clone(), node.list("pads", 1)?.ok_or("it lacks its pads")?);
    let fill = match node.text("mode")? {
        b"reflect" => Fill::Reflection,
        b"edge" => Fill::Edge,
        b"wrap" => Fill::Wrap,
        _ => Fill::Number(node.number("value", 2, 0.0)?),
    };
    let listed = axes(&node.optional(3)?.map_or_else(|| (0..x.rank() as i64).collect(), Array::integers), x.rank())?;
    ensure!(amounts.len() == 2 * listed.len(), "it has {} pads for {} axes", amounts.len(), listed.len());
    for (index, &axis) in listed.iter().enumerate() {
        let [before, after] = [amounts[index], amounts[listed.len() + index]];
        let added = sizes(&[before.max(0), after.max(0)])?;
        let cropped = sizes(&[before.saturating_neg().max(0), after.saturating_neg().max(0)])?;
        ensure!(cropped[0] + cropped[1] <= x.shape()[axis], "it crops more than its input has");
        ensure!(
            before.min(after) >= 0 || before.max(after) <= 0 || matches!(fill, Fill::Number(_)),
            "it crops what it mirrors"
        );
        x = padded(&x.sliced(axis, cropped[0]..x.shape()[axis] - cropped[1])?, axis, [added[0], added[1]], fill)?;
    }
    Ok(x)
}
