//! Seeing a network as a stack of layers and `Residual`s, which needs no names for its values.

use super::item::Item;
use crate::import::kind::Kind;
use crate::import::network::Network;
use crate::import::prelude::*;

/// The most layers in a tuple, and the most skip connections inside each other.
const TUPLE_LIMIT: usize = 12;
const DEPTH_LIMIT: usize = 8;

struct Stack<'a> {
    network: &'a Network,
    /// The value that each one follows: a layer's input, or where the two paths of a sum parted.
    previous: Vec<usize>,
    is_listed: Vec<bool>,
}

/// The network's items, if it has one input and one output, and joins nothing but nested skip connections.
pub fn as_stack(network: &Network) -> Option<Vec<Item>> {
    let ([input], [output]) = (&network.inputs[..], &network.outputs[..]) else { return None };
    let (mut previous, dims) =
        (vec![0], |value: usize| value.checked_sub(1).map_or(&input.dims, |line| &network.lines[line].layer.dims));
    for line in &network.lines {
        previous.push(match line.inputs[..] {
            [only] => only,
            [mut a, mut b] if line.layer.kind == Kind::Add && a != b && dims(a) == dims(b) => {
                while a != b {
                    (a, b) = (previous[a.max(b)], a.min(b));
                }
                a
            }
            _ => return None,
        });
    }
    Stack { network, is_listed: vec![false; previous.len()], previous }.path(0, output.value, 0)
}

impl Stack<'_> {
    /// The items that lead from one value to another.
    fn path(&mut self, from: usize, mut to: usize, depth: usize) -> Option<Vec<Item>> {
        let mut items = Vec::new();
        while to != from {
            let is_new = !core::mem::replace(&mut self.is_listed[to], true);
            (to > from && is_new && depth <= DEPTH_LIMIT).then_some(())?;
            let (line, start) = (&self.network.lines[to - 1], self.previous[to]);
            items.push(match line.inputs[..] {
                [a, b] => residual(self.path(start, a, depth + 1)?, self.path(start, b, depth + 1)?)?,
                _ => Item::Layer(line.layer.clone()),
            });
            to = start;
        }
        items.reverse();
        Some(items)
    }
}

/// The longer path is the block.
fn residual(a: Vec<Item>, b: Vec<Item>) -> Option<Item> {
    let paths = if a.len() >= b.len() { [a, b] } else { [b, a] };
    // The shortcuts of a `Residual` and of one that is its whole block would have the same name.
    let is_ambiguous =
        matches!(&paths, [block, shortcut] if matches!(block[..], [Item::Residual(_)]) && !shortcut.is_empty());
    let item = |mut path: Vec<Item>| if path.len() > 1 { Some(Item::Tuple(path)) } else { path.pop() };
    (!is_ambiguous && paths[0].len() <= TUPLE_LIMIT)
        .then(|| Item::Residual(paths.into_iter().filter_map(item).collect()))
}
