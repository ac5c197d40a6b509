//! A network as one list of nodes.
//!
//! Each input and each leaf has two: its own, and one for its output in the other [`Layout`], which runs only if a
//! reader wants that. After those, each output has a node that copies it to the caller.

use super::ALL_LAYERS;
use super::output::OutputForm;
use crate::Dims;
use crate::kernel::min;
use crate::layer::fused::Fusion;
use crate::layer::{Description, Kind, Layout, Memory, Reads, aligned};
use crate::shape::MOST_SHAPES;

/// The most nodes of a graph whose steps are inlined.
pub const MOST_INLINED: usize = 64;

/// When a node's passes run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    InOrder,
    /// It is an activation, and runs right after the max pool that is now its input.
    Moved,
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
    /// How its output lies, and that output's channels and positions.
    pub(super) layout: Layout,
    pub(super) size: [usize; 2],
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
    /// What it has taken over, if it runs the fused kernel, and the node at whose turn it runs in a fused graph.
    pub fusion: Option<Fusion>,
    pub(super) turn: usize,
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
        layout: Layout::Any,
        size: [1, 1],
        inputs: [0; MOST_SHAPES],
        input_count: 0,
        schedule: Schedule::Never,
        then: None,
        applies_relu: false,
        sparse_len: 0,
        output: None,
        form: OutputForm::Plain,
        fusion: None,
        turn: 0,
        readers: 0,
        replacement: None,
    };

    #[inline(always)]
    pub const fn inputs(&self) -> &[usize] {
        self.inputs.split_at(self.input_count).0
    }

    /// A node that runs, and gives a value of these sizes.
    const fn giving(dims: &Dims, layout: Layout) -> Self {
        let size = [dims.channels(), dims.positions()];
        let layout = if size[0] == 1 || size[1] == 1 { Layout::Any } else { layout };
        Self { len: dims.len(), layout, size, schedule: Schedule::InOrder, ..Self::BLANK }
    }

    const fn taking(self, kind: Kind, input: usize) -> Self {
        Self { kind, inputs: [input; _], input_count: 1, ..self }
    }
}

#[derive(Clone, Copy)]
pub struct FlatGraph<'a> {
    pub nodes: &'a [Node],
    pub inputs: usize,
    pub outputs: usize,
}

impl FlatGraph<'_> {
    /// The node of a leaf.
    #[inline(always)]
    pub const fn leaf(self, leaf: usize) -> usize {
        2 * (self.inputs + leaf)
    }

    /// The leaf that a node belongs to. For an input it is past any leaf.
    #[inline(always)]
    pub const fn leaf_of(self, node: usize) -> usize {
        (node / 2).wrapping_sub(self.inputs)
    }

    #[inline(always)]
    pub const fn first_output(self) -> usize {
        self.nodes.len() - self.outputs
    }

    /// The length of one sequence's state.
    pub const fn state_len(self) -> usize {
        self.nodes[self.first_output()].state_start
    }

    /// How many tokens every embedding that reads an input has. It is `None` if the input is not tokens.
    pub const fn words(&self, input: usize) -> Option<usize> {
        let (mut nodes, mut fewest) = (self.nodes, None);
        while let [node, rest @ ..] = nodes {
            if let (Kind::Embedding { words }, true) = (node.kind, node.inputs[0] == 2 * input) {
                fewest = Some(if let Some(fewest) = fewest { min(fewest, words) } else { words });
            }
            nodes = rest;
        }
        fewest
    }

    /// What an output holds, or `Plain` past the last.
    pub const fn form(self, output: usize) -> OutputForm {
        if output < self.outputs { self.nodes[self.first_output() + output].form } else { OutputForm::Plain }
    }

    /// The node that runs at a turn, if one does. Each node has a turn, and then one for an activation that it moved.
    pub const fn at_turn(self, turn: usize) -> Option<usize> {
        let node = &self.nodes[turn / 2];
        match node.schedule {
            _ if turn % 2 == 1 => node.then,
            Schedule::Moved | Schedule::Never => None,
            _ => Some(turn / 2),
        }
    }
}

pub const fn node_count(inputs: usize, leaves: usize, outputs: usize) -> usize {
    2 * (inputs + leaves) + outputs
}

pub const fn nodes_of(network: &Description) -> usize {
    node_count(network.inputs.len(), network.leaves, network.outputs.len())
}

/// Writes the nodes for the output of the network's first `layers`. Gives the counts of nodes, inputs and outputs.
pub const fn flatten(network: &Description, layers: usize, nodes: &mut [Node]) -> [usize; 3] {
    let (inputs, mut input_nodes, mut input) = (network.inputs.len(), [0; MOST_SHAPES], 0);
    while input < inputs {
        let kind = if network.inputs[input].are_tokens() { Kind::Tokens } else { Kind::Input };
        nodes[2 * input] = Node { kind, ..Node::giving(&network.inputs[input], Layout::RowMajor) };
        input_nodes[input] = 2 * input;
        input += 1;
    }
    let mut writer = Writer { nodes, next: 2 * inputs, state_start: 0 };
    let root = Block { layer: network, inputs: input_nodes.split_at(inputs).0, first_node: 2 * inputs, start: 0 };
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
    first_node: usize,
    start: usize,
}

impl Block<'_> {
    /// The node of one of its inputs or, counting on from those, of its children. A child's is its last leaf.
    const fn node(&self, value: usize) -> usize {
        let Some(position) = value.checked_sub(self.inputs.len()) else { return self.inputs[value] };
        let child = &self.layer.graph[position];
        self.first_node + 2 * (child.first_leaf + child.layer.leaves - 1)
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
                first_node: self.next,
                start: block.start + block.layer.start_of(child),
            });
            position += 1;
        }
    }

    const fn add_leaf(&mut self, Block { layer, inputs, start, .. }: Block) {
        let [wanted, given] = match layer.layouts {
            // What only passes its input on takes no side.
            [Layout::Any, _] if matches!(layer.kind, Kind::Copy) => [Layout::Any; 2],
            [Layout::Any, _] => [self.cheaper_layout(inputs); 2],
            layouts => layouts,
        };
        let mut node = Node {
            kind: layer.kind,
            reads: layer.reads,
            memory: layer.memory,
            mixes_samples: layer.mixes_samples,
            learns: layer.learns,
            work: layer.multiply_adds.saturating_add((layer.input.len() + layer.output.len()).saturating_mul(8)),
            block_start: start,
            block_len: layer.block,
            state_start: self.state_start,
            ..Node::giving(&layer.output, given)
        };
        while node.input_count < inputs.len() {
            node.inputs[node.input_count] = self.in_layout(inputs[node.input_count], wanted);
            node.input_count += 1;
        }
        if let (Layout::Any, Kind::Copy) = (layer.layouts[0], layer.kind) {
            (node.schedule, node.replacement) = (Schedule::Never, Some(node.inputs[0]));
        }
        self.nodes[self.next] = node;
        self.state_start += aligned(layer.memory.state);
        self.next += 2;
    }

    const fn add_output(&mut self, first_output: usize, output: usize, source: usize, dims: Dims) {
        let node = Node::giving(&dims, Layout::RowMajor).taking(Kind::Copy, self.in_layout(source, Layout::RowMajor));
        self.nodes[first_output + output] = Node { output: Some(output), state_start: self.state_start, ..node };
    }

    /// The node of a value, past one that only passes it on.
    const fn source(&self, value: usize) -> usize {
        if let Some(source) = self.nodes[value].replacement { source } else { value }
    }

    /// How many of some values would have to be transposed anew to lie so.
    const fn missing(&self, mut values: &[usize], layout: Layout) -> usize {
        let mut count = 0;
        while let [value, rest @ ..] = values {
            let value = self.source(*value);
            let has_both = self.nodes[value + 1].input_count > 0;
            (count, values) = (count + (!has_both && differ(self.nodes[value].layout, layout)) as usize, rest);
        }
        count
    }

    const fn cheaper_layout(&self, values: &[usize]) -> Layout {
        let is_cheaper = self.missing(values, Layout::RowMajor) < self.missing(values, Layout::ChannelsLast);
        if is_cheaper { Layout::RowMajor } else { Layout::ChannelsLast }
    }

    /// The node that has a value in a layout.
    const fn in_layout(&mut self, value: usize, layout: Layout) -> usize {
        let value = self.source(value);
        let Node { layout: own, size: [channels, positions], len, .. } = self.nodes[value];
        if !differ(own, layout) {
            return value;
        }
        let size = if let Layout::RowMajor = own { [channels, positions] } else { [positions, channels] };
        let mut copied = &self.nodes[value];
        while let Kind::Copy = copied.kind {
            copied = &self.nodes[copied.inputs[0]];
        }
        let node = Node { len, schedule: Schedule::InOrder, ..Node::BLANK };
        self.nodes[value + 1] = match copied.kind {
            // The two transpositions cancel.
            Kind::Transpose([rows, _]) if rows == size[1] => node.taking(Kind::Copy, copied.inputs[0]),
            _ => node.taking(Kind::Transpose(size), value),
        };
        value + 1
    }
}

const fn differ(a: Layout, b: Layout) -> bool {
    matches!((a, b), (Layout::RowMajor, Layout::ChannelsLast) | (Layout::ChannelsLast, Layout::RowMajor))
}
