//! Operators that only give the same numbers another shape or order. On data they add no layer by themselves.

use crate::import::array::{position, sizes, volume};
use crate::import::operand::Operand;
use crate::import::prelude::*;
use crate::onnx::node::Node;

pub fn axes(list: &[i64], rank: usize) -> Result<Vec<usize>> {
    ensure!(list.len() <= rank, "it lists {} axes of {rank}", list.len());
    let axes: Vec<usize> = list.iter().map(|&axis| position(axis, rank)).collect::<Result<_>>()?;
    ensure!((0..axes.len()).all(|index| !axes[..index].contains(&axes[index])), "it lists an axis twice");
    Ok(axes)
}

pub fn reshape(node: Node) -> Result<Operand> {
    let (x, mut wanted, copies_zeros) = (node.operand(0)?, node.constant(1)?.integers(), !node.flag("allowzero")?);
    for (size, &own) in wanted.iter_mut().zip(x.shape()).filter(|(size, _)| **size == 0 && copies_zeros) {
        *size = own as i64;
    }
    let open = wanted.iter().position(|&size| size == -1);
    open.into_iter().for_each(|open| wanted[open] = 1);
    let mut shape = sizes(&wanted)?;
    if let Some(open) = open {
        shape[open] = volume(x.shape())? / volume(&shape)?.max(1);
    }
    x.reshaped(&shape)
}

pub fn flatten(node: Node) -> Result<Operand> {
    let x = node.operand(0)?;
    let axis = if node.integer("axis", 1)? == x.rank() as i64 { x.rank() } else { node.axis(1)? };
    x.reshaped(&[volume(&x.shape()[..axis])?, volume(&x.shape()[axis..])?])
}

pub fn squeeze(node: Node) -> Result<Operand> {
    let x = node.operand(0)?;
    let listed = node.list("axes", 1)?.filter(|list| !list.is_empty()).map(|list| axes(&list, x.rank())).transpose()?;
    let is_dropped = |axis: &usize| listed.as_ref().map_or(x.shape()[*axis] == 1, |listed| listed.contains(axis));
    x.reshaped(&(0..x.rank()).filter(|axis| !is_dropped(axis)).map(|axis| x.shape()[axis]).collect::<Vec<_>>())
}

pub fn unsqueeze(node: Node) -> Result<Operand> {
    let (x, list) = (node.operand(0)?, node.list("axes", 1)?.ok_or("it lacks its axes")?);
    let mut shape = vec![1; x.rank() + list.len()];
    volume(&shape)?;
    let added = axes(&list, shape.len())?;
    (0..shape.len()).filter(|axis| !added.contains(axis)).zip(x.shape()).for_each(|(axis, &size)| shape[axis] = size);
    x.reshaped(&shape)
}

pub fn transpose(node: Node) -> Result<Operand> {
    let x = node.operand(0)?;
    match node.integers("perm")? {
        Some(order) => x.transposed(&axes(&order, x.rank())?),
        None => x.transposed(&(0..x.rank()).rev().collect::<Vec<_>>()),
    }
}

/// Trades channels for blocks of pixels, or the other way.
pub fn shuffle(node: Node) -> Result<Operand> {
    let (x, block) = (node.operand(0)?, sizes(&[node.integer("blocksize", 0)?])?[0]);
    let (&[batch, channels, rows, columns], 1..) = (x.shape(), block) else {
        return Err("it needs a batch of pictures and a block size".into());
    };
    let (area, is_block_first) = (block * block, node.text("mode")? != b"CRD");
    if node.operator() == "SpaceToDepth" {
        let blocks = x.reshaped(&[batch, channels, rows / block, block, columns / block, block])?;
        let order = if is_block_first { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] };
        return blocks.transposed(&order)?.reshaped(&[batch, channels * area, rows / block, columns / block]);
    }
    let blocks = match is_block_first {
        true => x.reshaped(&[batch, block, block, channels / area, rows, columns])?.transposed(&[0, 3, 4, 1, 5, 2])?,
        false => x.reshaped(&[batch, channels / area, block, block, rows, columns])?.transposed(&[0, 1, 4, 2, 5, 3])?,
    };
    blocks.reshaped(&[batch, channels / area, rows * block, columns * block])
}
