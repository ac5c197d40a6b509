//! A network as one list of nodes: its inputs, their transpositions, its leaves, and a transposition for each output.
//!
//! Tensors have their channels first and layers have them last, which is what the transpositions are for.

use super::ALL_LAYERS;
use super::output::OutputForm;
use crate::Dims;
use crate::layer::{Description, Kind, Memory, Reads, aligned};
use crate::shape::MOST_SHAPES;

/// When a node's passes run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    InOrder,
    /// It is an activation, and runs right after the max pool that is now its input.
    Moved,
    /// It is a ReLU that the node before it applies. Only its backward pass runs.
    Fused,
    Never,
}

/// One operation. Its index also stands for its output.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub kind: Kind,
    pub reads: Reads,
    pub memory: Memory,
    pub mixes_samples: bool,
    pub learns: bool,
    /// The length of one sample's output.
    pub len: usize,
    /// The time of one sample, in multiply-adds.
    pub work: usize,
    /// Its part of the model.
    pub block_start: usize,
    pub block_len: usize,
    /// Where its part of a sequence's state starts.
    pub state_start: usize,
    pub(super) inputs: [usize; MOST_SHAPES],
    pub(super) input_count: usize,

    // The rewrites decide the rest.
    pub schedule: Schedule,
    /// The activation that was moved behind it.
    pub then: Option<usize>,
    pub applies_relu: bool,
    /// How many numbers a sample's gradient has, if this convolution or max pool passes a sparse one. Else zero.
    pub sparse_len: usize,
    /// The network's output that it writes.
    pub output: Option<usize>,
    pub form: OutputForm,
    /// How many times it is an input.
    pub(super) readers: usize,
    /// The node that later ones read in its stead.
    pub(super) replacement: Option<usize>,
}

impl Node {
    pub const BLANK: Self = Self {
        kind: Kind::Input,
        reads: Reads::Neither,
        memory: Memory::NONE,
        mixes_samples: false,
        learns: false,
        len: 0,
        work: 0,
        block_start: 0,
        block_len: 0,
        state_start: 0,
        inputs: [0; MOST_SHAPES],
        input_count: 0,
        schedule: Schedule::InOrder,
        then: None,
        applies_relu: false,
        sparse_len: 0,
        output: None,
        form: OutputForm::Plain,
        readers: 0,
        replacement: None,
    };

    #[inline(always)]
    pub const fn inputs(&self) -> &[usize] {
        self.inputs.split_at(self.input_count).0
    }

    const fn transposing(input: usize, size: [usize; 2]) -> Self {
        Self { kind: Kind::Transpose(size), len: size[0] * size[1], inputs: [input; _], input_count: 1, ..Self::BLANK }
    }
}

#[derive(Clone, Copy)]
pub struct FlatGraph<'a> {
    pub nodes: &'a [Node],
    pub inputs: usize,
    pub outputs: usize,
}

impl FlatGraph<'_> {
    #[inline(always)]
    pub const fn first_leaf(&self) -> usize {
        2 * self.inputs
    }

    #[inline(always)]
    pub const fn first_output(&self) -> usize {
        self.nodes.len() - self.outputs
    }

    /// The length of one sequence's state.
    pub const fn state_len(&self) -> usize {
        self.nodes[self.first_output()].state_start
    }

    /// What an output holds, or `Plain` past the last.
    pub const fn form(&self, output: usize) -> OutputForm {
        if output < self.outputs { self.nodes[self.first_output() + output].form } else { OutputForm::Plain }
    }

    /// The node that runs at a turn, if one does. Each node has a turn, and then one for an activation that it moved.
    pub const fn at_turn(&self, turn: usize) -> Option<usize> {
        let node = &self.nodes[turn / 2];
        match node.schedule {
            Schedule::Moved | Schedule::Never => None,
            _ if turn % 2 == 1 => node.then,
            _ => Some(turn / 2),
        }
    }
}

pub const fn node_count(network: &Description) -> usize {
    2 * network.inputs.len() + network.leaves + network.outputs.len()
}

/// Writes the nodes for the output of the network's first `layers`. Gives the counts of nodes, inputs and outputs.
pub const fn flatten(network: &Description, layers: usize, nodes: &mut [Node]) -> [usize; 3] {
    let (inputs, mut transposed, mut input) = (network.inputs.len(), [0; MOST_SHAPES], 0);
    while input < inputs {
        let dims = network.inputs[input];
        nodes[input].len = dims.len();
        nodes[inputs + input] = Node::transposing(input, [dims.channels(), dims.positions()]);
        transposed[input] = inputs + input;
        input += 1;
    }
    let mut writer = Writer { nodes, next: 2 * inputs, state_start: 0 };
    let root = Block { layer: network, inputs: transposed.split_at(inputs).0, first_leaf: 2 * inputs, start: 0 };
    writer.add(root);

    let (first_output, mut position) = (writer.next, 0);
    if layers != ALL_LAYERS || network.outputs.len() == 1 {
        let layers = if layers == ALL_LAYERS { network.graph.len() } else { layers };
        let dims = if layers == 0 { network.input } else { network.graph[layers - 1].layer.output };
        writer.add_output(first_output, 0, root.node(inputs - 1 + layers), dims);
        return [first_output + 1, inputs, 1];
    }
    while position < network.graph.len() {
        let child = &network.graph[position];
        if let Some(output) = child.output {
            writer.add_output(first_output, output, root.node(inputs + position), child.layer.output);
        }
        position += 1;
    }
    [first_output + network.outputs.len(), inputs, network.outputs.len()]
}

/// A layer at its place in the graph and in the model.
#[derive(Clone, Copy)]
struct Block<'a> {
    layer: &'a Description,
    inputs: &'a [usize],
    first_leaf: usize,
    start: usize,
}

impl Block<'_> {
    /// The node of one of its inputs or, counting on from those, of its children. A child's is its last leaf.
    const fn node(&self, value: usize) -> usize {
        let Some(position) = value.checked_sub(self.inputs.len()) else { return self.inputs[value] };
        let child = &self.layer.graph[position];
        self.first_leaf + child.first_leaf + child.layer.leaves - 1
    }
}

struct Writer<'a> {
    nodes: &'a mut [Node],
    next: usize,
    state_start: usize,
}

impl Writer<'_> {
    const fn add(&mut self, block: Block) {
        let (children, mut position) = (block.layer.graph, 0);
        if children.is_empty() {
            return self.add_leaf(block);
        }
        while position < children.len() {
            let child = &children[position];
            let (mut inputs, mut operand) = ([block.node(block.inputs.len() + position - 1); MOST_SHAPES], 0);
            while operand < child.inputs.len() {
                inputs[operand] = block.node(child.inputs[operand]);
                operand += 1;
            }
            self.add(Block {
                layer: child.layer,
                inputs: inputs.split_at(child.layer.inputs.len()).0,
                first_leaf: self.next,
                start: block.start + block.layer.start_of(child),
            });
            position += 1;
        }
    }

    const fn add_leaf(&mut self, Block { layer, inputs, start, .. }: Block) {
        let node = &mut self.nodes[self.next];
        *node = Node {
            kind: layer.kind,
            reads: layer.reads,
            memory: layer.memory,
            mixes_samples: layer.mixes_samples,
            learns: layer.learns,
            len: layer.output.len(),
            work: layer.multiply_adds.saturating_add((layer.input.len() + layer.output.len()).saturating_mul(8)),
            block_start: start,
            block_len: layer.block,
            state_start: self.state_start,
            input_count: inputs.len(),
            ..Node::BLANK
        };
        node.inputs.split_at_mut(inputs.len()).0.copy_from_slice(inputs);
        self.state_start += aligned(layer.memory.state);
        self.next += 1;
    }

    const fn add_output(&mut self, first_output: usize, output: usize, source: usize, dims: Dims) {
        let node = Node::transposing(source, [dims.positions(), dims.channels()]);
        self.nodes[first_output + output] = Node { output: Some(output), state_start: self.state_start, ..node };
    }
}
