//! The graph of prediction, where nothing is kept for a backward pass and so layers can be run as one.
//!
//! A dense layer or a convolution takes over what follows it, in this order and as far as its kernel
//! [has a method](Fused::method). It must be the only reader of each value on the way.
//!
//! | Layer | Becomes |
//! |---|---|
//! | A batch norm | A scale and a bias. Prepared weights have them folded in, and those of a `Standardize` too |
//! | An `Add` of a value that is ready | A second input |
//! | An activation of straight pieces | A step before each store |
//! | A max pool whose windows do not overlap | The largest of several sums, of which only that is stored |
//!
//! Dropout is left out. A prepared dense layer also reads its input as it lies, where that would be transposed for it.

use super::graph::{MOST_INLINED, Node, Schedule};
use super::rewrite::{follow_replacements, private_input};
use crate::kernel::HAS_SIMD;
use crate::kernel::fused::{Form, Fused, Linear};
use crate::kernel::gemm::Piecewise;
use crate::layer::activation::{Activation, Function};
use crate::layer::fused::{self, Fusion};
use crate::layer::kind::Operation;
use crate::layer::{Kind, Memory, aligned};

impl Node {
    /// The sizes of its kernel, if it is fused.
    pub const fn fused(&self) -> Option<Fused> {
        match (self.kind, &self.fusion) {
            (Kind::Linear { layer, .. }, Some(fusion)) => Some(fusion.of(layer)),
            _ => None,
        }
    }
}

/// Fuses a rewritten graph. If it `is_prepared`, its nodes then refer to a prepared block, whose length is returned.
pub const fn fuse(nodes: &mut [Node], is_prepared: bool) -> usize {
    let (mut fuser, mut index) = (Fuser { nodes, is_prepared }, 0);
    while index < fuser.nodes.len() {
        let node = &mut fuser.nodes[index];
        if let Schedule::InOrder = node.schedule {
            let then = node.then;
            fuser.visit(index, index);
            if let Some(moved) = then
                && fuser.visit(moved, index)
            {
                fuser.nodes[index].then = None;
            }
        }
        index += 1;
    }
    let mut prepared_len = 0;
    while index > 0 {
        prepared_len += fuser.settle(fuser.nodes.len() - index, prepared_len);
        index -= 1;
    }
    prepared_len
}

struct Fuser<'a> {
    nodes: &'a mut [Node],
    is_prepared: bool,
}

impl Fuser<'_> {
    const fn unfused(&self) -> Fusion {
        Fusion {
            norm: None,
            adds_skip: false,
            activation: Piecewise::Identity,
            coefficients: [0.0; 2],
            pool: None,
            untransposed: None,
            is_prepared: self.is_prepared,
        }
    }

    const fn suits(&self, fusion: &Fusion, layer: &Linear) -> bool {
        // Without SIMD a layer's own kernel is as fast, so a second is worth its flash only for a pool or a folded norm.
        let gains = HAS_SIMD || fusion.pool.is_some() || self.is_prepared && fusion.norm.is_some();
        let is_inlined = layer.is_tiny() && self.nodes.len() <= MOST_INLINED;
        gains && !is_inlined && fusion.of(layer).method().is_some()
    }

    /// Visits a node that runs at the `turn` of that one. Returns whether it has been taken over.
    const fn visit(&mut self, index: usize, turn: usize) -> bool {
        (self.nodes[index].replacement, self.nodes[index].turn) = (None, turn);
        follow_replacements(self.nodes, index);
        let node = &self.nodes[index];
        match node.kind {
            Kind::Linear { layer, .. } => {
                self.start(index, layer);
                false
            }
            Kind::Dropout if node.output.is_none() => {
                let (input, readers) = (node.inputs[0], node.readers);
                self.nodes[input].readers += readers - 1;
                (self.nodes[index].schedule, self.nodes[index].replacement) = (Schedule::Never, Some(input));
                true
            }
            Kind::Arithmetic(Operation::Add) if node.input_count == 2 => self.absorb(index, 0) || self.absorb(index, 1),
            Kind::BatchNorm(_) | Kind::Standardize(_) | Kind::Activation(_) | Kind::MaxPool(_) => self.absorb(index, 0),
            _ => false,
        }
    }

    /// Gives a layer the fused kernel, if that suits it before it has taken anything over.
    const fn start(&mut self, index: usize, layer: &Linear) {
        let mut fusion = self.unfused();
        if !self.suits(&fusion, layer) {
            return;
        }
        if let (true, Form::Dense { .. }, 1) = (self.is_prepared, layer.form, layer.sizes.pixels())
            && let Some(input) = private_input(self.nodes, index)
            && let Kind::Transpose(size) = self.nodes[input].kind
        {
            fusion.untransposed = Some(size);
            (self.nodes[index].inputs[0], self.nodes[input].schedule) = (self.nodes[input].inputs[0], Schedule::Never);
        }
        self.nodes[index].fusion = Some(fusion);
    }

    /// Hands a node to the layer that makes one of its inputs, if that can take it.
    const fn absorb(&mut self, index: usize, operand: usize) -> bool {
        let node = &self.nodes[index];
        let (host, skip) = (node.inputs[operand], node.inputs[1 - operand]);
        let Node { kind: Kind::Linear { layer, .. }, readers: 1, fusion, len, turn, .. } = self.nodes[host] else {
            return false;
        };
        let mut fusion = if let Some(fusion) = fusion { fusion } else { self.unfused() };
        let is_linear = matches!(fusion.activation, Piecewise::Identity);
        let is_bare = is_linear && !fusion.adds_skip && fusion.pool.is_none();
        match node.kind {
            Kind::BatchNorm(norm) | Kind::Standardize(norm)
                if is_bare && fusion.norm.is_none() && norm.channels == layer.channels() =>
            {
                if !self.is_prepared && norm.epsilon.is_none() {
                    return false;
                }
                fusion.norm = Some(index);
                fusion.activation = if node.applies_relu { Piecewise::Relu } else { Piecewise::Identity };
            }
            Kind::Arithmetic(_)
                if is_bare && self.nodes[skip].turn < turn && self.nodes[skip].len == len && node.len == len =>
            {
                fusion.adds_skip = true;
            }
            Kind::Activation(Activation { function, coefficients, .. }) if is_linear => {
                (fusion.activation, fusion.coefficients) = match function {
                    Function::Relu => (Piecewise::Relu, coefficients),
                    Function::Relu6 => (Piecewise::Clamp, [0.0, 6.0]),
                    Function::Clamp => (Piecewise::Clamp, coefficients),
                    Function::LeakyRelu => (Piecewise::LeakyRelu, coefficients),
                    _ => return false,
                };
            }
            Kind::MaxPool(pool) if fusion.pool.is_none() => fusion.pool = Some(pool),
            _ => return false,
        }
        if !self.suits(&fusion, layer) {
            return false;
        }

        let Node { kind, len, readers, output, .. } = *node;
        (self.nodes[index].schedule, self.nodes[index].replacement) = (Schedule::Never, Some(host));
        let host = &mut self.nodes[host];
        (host.fusion, host.len, host.readers, host.output) = (Some(fusion), len, readers, output);
        if let Kind::Arithmetic(_) = kind {
            (host.inputs[1], host.input_count) = (skip, 2);
        }
        true
    }

    /// Gives a node its memory and its parameters. Returns how much of a prepared block it takes, from `start` on.
    const fn settle(&mut self, index: usize, start: usize) -> usize {
        let node = &self.nodes[index];
        if let Schedule::Never = node.schedule {
            return 0;
        }
        let (fused, mut len) = (node.fused(), node.block_len);
        match (&fused, &node.fusion, node.kind) {
            (Some(it), ..) if self.is_prepared => len = it.packed_lens()[0] + it.packed_lens()[1],
            (_, Some(Fusion { norm: Some(norm), .. }), _) => {
                len = self.nodes[*norm].block_start + self.nodes[*norm].block_len - node.block_start;
            }
            (.., Kind::BatchNorm(norm) | Kind::Standardize(norm)) if self.is_prepared => {
                (len, self.nodes[index].kind) = (3 * aligned(norm.channels), Kind::Scale);
                self.nodes[index].memory = Memory::NONE;
            }
            _ => {}
        }
        let node = &mut self.nodes[index];
        if let Some(it) = &fused {
            node.memory = Memory { state: node.memory.state, scratch: fused::scratch(it), ..Memory::NONE };
        }
        (node.block_start, node.block_len) = (if self.is_prepared { start } else { node.block_start }, len);
        len
    }
}
