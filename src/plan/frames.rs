//! Finding a layer that would take the frames of a stream for whole signals.
//!
//! Such a layer would look ahead, pad or start anew at each frame's ends, so a stream's outputs would depend on how it
//! is cut. The input and the output of a [`Streaming`](crate::Streaming) layer are frames. So is each `Shape2` that
//! leads to a frame, or comes from one, through others of that rank. A vector is one time step, and ends the chain.

use super::ALL_LAYERS;
use super::graph::{FlatGraph, Node, flatten};
use crate::__message as message;
use crate::layer::text::{Message, Text};
use crate::layer::{Description, Fault, Framing};

/// The error of a network whose graph has at most `NODES` nodes, if it has such a layer.
pub const fn frame_error<const NODES: usize>(network: &Description) -> Option<Message> {
    if !has_frames(network) {
        return None;
    }
    let mut nodes = [Node::BLANK; NODES];
    let [len, inputs, outputs] = flatten(network, ALL_LAYERS, &mut nodes);
    let graph = FlatGraph { nodes: nodes.split_at(len).0, inputs, outputs };
    // An input or a leaf has two nodes, which hold one value in either layout.
    let mut is_frame = [false; NODES];

    let mut leaf = network.leaves;
    while leaf > 0 {
        leaf -= 1;
        let layer = leaf_of(network, leaf);
        is_frame[inputs + leaf] |= matches!(layer.framing, Framing::Continues);
        let mut sources = graph.nodes[graph.leaf(leaf)].inputs();
        while let [source, rest @ ..] = sources {
            is_frame[*source / 2] |= is_frame[inputs + leaf] && rank_of(network, *source / 2) == 2;
            sources = rest;
        }
    }

    while leaf < network.leaves {
        let layer = leaf_of(network, leaf);
        let mut sources = graph.nodes[graph.leaf(leaf)].inputs();
        while let [source, rest @ ..] = sources {
            if is_frame[*source / 2] && matches!(layer.framing, Framing::Breaks(_)) {
                let Fault::Inside(path, sentence) = fault_at(network, leaf) else { unreachable!() };
                return Some(message!("in `", path.as_str(), "`, ", sentence.as_str()));
            }
            is_frame[inputs + leaf] |= is_frame[*source / 2] && layer.output.rank() == 2;
            sources = rest;
        }
        leaf += 1;
    }
    None
}

const fn has_frames(layer: &Description) -> bool {
    let mut children = layer.graph;
    while let [child, rest @ ..] = children {
        if has_frames(child.layer) {
            return true;
        }
        children = rest;
    }
    matches!(layer.framing, Framing::Continues)
}

/// The position of the child that holds a leaf.
const fn holder(block: &Description, leaf: usize) -> usize {
    let mut position = block.graph.len() - 1;
    while block.graph[position].first_leaf > leaf {
        position -= 1;
    }
    position
}

const fn leaf_of(layer: &Description, leaf: usize) -> &Description {
    if layer.graph.is_empty() {
        return layer;
    }
    let child = &layer.graph[holder(layer, leaf)];
    leaf_of(child.layer, leaf - child.first_leaf)
}

/// The rank of one of a network's inputs or, counting on from those, of a leaf's output.
const fn rank_of(network: &Description, value: usize) -> usize {
    match value.checked_sub(network.inputs.len()) {
        Some(leaf) => leaf_of(network, leaf).output.rank(),
        None => network.inputs[value].rank(),
    }
}

/// What a leaf says about taking frames, with its path.
const fn fault_at(layer: &Description, leaf: usize) -> Fault {
    if let Framing::Breaks(complaint) = layer.framing {
        let otherwise =
            ". To treat each frame alone, `Flatten` and `Reshape` it between this and the `Streaming` layers";
        return Fault::Inside(Text::EMPTY, message!(layer.name, " ", complaint, otherwise));
    }
    let position = holder(layer, leaf);
    let child = &layer.graph[position];
    fault_at(child.layer, leaf - child.first_leaf).in_child(child.name, position)
}
