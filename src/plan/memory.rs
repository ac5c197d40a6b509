//! Where each value and gradient lies, and for how long.
//!
//! The planner goes through the passes as they will run. A value is freed after its last reader, which is a backward
//! pass only if one runs and [reads](Reads) it. Values that wait for the backward pass stack up at the arena's front:
//! that is the tape. The others go to the end opposite their input, so a chain of layers needs room for two.

use super::allocator::{Allocator, End};
pub use super::allocator::{Gap, Slot};
use super::graph::{FlatGraph, Node};
use crate::kernel::{max, min};
use crate::layer::kind::Operation;
use crate::layer::{Kind, Reads, Scratch};
use crate::shape::MOST_SHAPES;
use core::ops::Range;

/// What a plan is for.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub is_training: bool,
    pub has_input_gradient: bool,
    /// The leaves that act as in prediction and do not learn.
    pub frozen: &'a [Range<usize>],
    /// Whether memory is used more than once. The tests compare a plan with one that has a buffer for everything.
    pub reuses: bool,
}

impl Settings<'_> {
    pub const PREDICTION: Self = Self { is_training: false, has_input_gradient: false, frozen: &[], reuses: true };
    pub const TRAINING: Self = Self { is_training: true, has_input_gradient: true, ..Self::PREDICTION };
}

/// The memory of one node's passes.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub output: Slot,
    /// Whether the output overwrites the first input.
    pub is_in_place: bool,
    pub tape: Slot,
    pub scratch: Gap,
    pub is_frozen: bool,
    pub records: bool,
    pub learns: bool,
    /// Whether it or anything before it learns. If not, it runs backward only for the gradient of the network's input.
    pub follows_parameters: bool,
    pub has_backward: bool,
    /// The whole gradient of the output.
    pub gradient: Slot,
    pub input_gradients: [Share; MOST_SHAPES],
    pub backward_scratch: Gap,

    // These count down while planning.
    /// The passes that have yet to read the output, and how many of them are backward passes.
    reads: usize,
    backward_reads: usize,
    /// The readers that have yet to hand back their share of the gradient.
    shares: usize,
    /// The sum whose gradient this node has too, and how many nodes have this node's.
    lender: Option<usize>,
    holders: usize,
}

/// One reader's share of a value's gradient.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// Where the reader writes it. It is nowhere if it is not needed, or is the reader's own gradient unchanged.
    pub slot: Slot,
    /// The sum of the earlier shares, which is then added to it.
    pub earlier: Slot,
}

impl Step {
    pub const BLANK: Self = Self {
        output: Slot::None,
        is_in_place: false,
        tape: Slot::None,
        scratch: Gap { front: 0, back: 0 },
        is_frozen: false,
        records: false,
        learns: false,
        follows_parameters: false,
        has_backward: false,
        gradient: Slot::None,
        input_gradients: [Share { slot: Slot::None, earlier: Slot::None }; MOST_SHAPES],
        backward_scratch: Gap { front: 0, back: 0 },
        reads: 0,
        backward_reads: 0,
        shares: 0,
        lender: None,
        holders: 1,
    };

    /// Whether the backward pass reads the node's inputs.
    #[inline(always)]
    pub const fn reads_inputs(&self, node: &Node) -> bool {
        matches!(node.reads, Reads::Both | Reads::Input) || matches!(node.reads, Reads::InputToLearn) && self.learns
    }

    #[inline(always)]
    pub const fn reads_output(node: &Node) -> bool {
        matches!(node.reads, Reads::Both | Reads::Output)
    }
}

/// What a whole plan needs.
#[derive(Clone, Copy, Debug)]
pub struct Totals {
    /// The most that any step needs of each kind, and of both together for one sample.
    pub arena: Scratch,
    one_sample: usize,
    /// Whether a batch must stay in one piece.
    pub mixes_samples: bool,
    /// The most that each thread of a step needs beyond that, if the batch does.
    pub thread_scratch: usize,
    /// The start and end of the part of the model that has all the layers that learn.
    pub learned: [usize; 2],
}

impl Totals {
    /// The length of the arena for so many samples.
    #[inline(always)]
    pub const fn arena_len(&self, samples: usize) -> usize {
        min(self.arena.total(samples), self.one_sample.saturating_mul(samples))
    }
}

#[derive(Clone, Copy)]
pub struct MemoryPlan<'a> {
    pub steps: &'a [Step],
    pub totals: Totals,
}

/// Fills in a blank step for each node.
pub const fn plan(graph: FlatGraph, settings: Settings, steps: &mut [Step]) -> Totals {
    let totals =
        Totals { arena: Scratch::NONE, one_sample: 0, mixes_samples: false, thread_scratch: 0, learned: [0; 2] };
    let mut planner = Planner { graph, settings, steps, allocator: Allocator::EMPTY, totals };
    let (turns, mut turn) = (2 * graph.nodes.len(), 0);
    while turn < turns {
        if let Some(index) = graph.at_turn(turn) {
            planner.count_reads(index);
        }
        turn += 1;
    }
    turn = 0;
    while turn < turns {
        if let Some(index) = graph.at_turn(turn) {
            planner.forward(index);
        }
        turn += 1;
    }
    while turn > 0 && settings.is_training {
        turn -= 1;
        if let Some(index) = graph.at_turn(turn) {
            planner.backward(index);
        }
    }
    planner.totals
}

struct Planner<'a> {
    graph: FlatGraph<'a>,
    settings: Settings<'a>,
    steps: &'a mut [Step],
    allocator: Allocator,
    totals: Totals,
}

impl Planner<'_> {
    const fn is_frozen(&self, index: usize) -> bool {
        let (mut frozen, leaf) = (self.settings.frozen, self.graph.leaf_of(index));
        while let [leaves, rest @ ..] = frozen {
            if leaves.start <= leaf && leaf < leaves.end {
                return true;
            }
            frozen = rest;
        }
        false
    }

    /// Decides whether a node runs backward, and counts the reads of its passes.
    const fn count_reads(&mut self, index: usize) {
        let (node, mut step) = (&self.graph.nodes[index], Step::BLANK);
        step.is_frozen = self.is_frozen(index);
        let is_training = self.settings.is_training && !step.is_frozen;
        step.learns = is_training && node.learns;
        step.follows_parameters = step.learns;
        step.has_backward = step.learns || matches!(node.kind, Kind::Input) && self.settings.has_input_gradient;
        let mut inputs = node.inputs();
        while let [input, rest @ ..] = inputs {
            step.follows_parameters |= self.steps[*input].follows_parameters;
            step.has_backward |= self.steps[*input].has_backward;
            inputs = rest;
        }
        // A layer may count on its tape whenever it trains.
        step.records = step.has_backward || is_training && node.memory.tape > 0;

        let keeps_inputs = (step.has_backward && step.reads_inputs(node)) as usize;
        inputs = node.inputs();
        while let [input, rest @ ..] = inputs {
            let input = &mut self.steps[*input];
            input.reads += 1 + keeps_inputs;
            input.backward_reads += keeps_inputs;
            input.shares += 1;
            inputs = rest;
        }
        step.backward_reads = (step.has_backward && Step::reads_output(node)) as usize;
        step.reads = step.backward_reads;
        self.steps[index] = step;

        self.totals.mixes_samples |= is_training && node.mixes_samples;
        if step.learns {
            let [start, end] = self.totals.learned;
            self.totals.learned = [if end == 0 { node.block_start } else { start }, node.block_start + node.block_len];
        }
    }

    const fn may_overwrite_input(&self, index: usize) -> bool {
        let (node, step) = (&self.graph.nodes[index], &self.steps[index]);
        let (input, input_len) = (&self.steps[node.inputs[0]], self.graph.nodes[node.inputs[0]].len);
        let can = match node.kind {
            Kind::Activation(_) | Kind::Softmax { .. } | Kind::Arithmetic(_) => input_len == node.len,
            Kind::Dropout | Kind::BatchNorm(_) | Kind::Scale => step.is_frozen || !self.settings.is_training,
            _ => false,
        };
        can && self.settings.reuses
            && node.output.is_none()
            && input.reads == 1
            && matches!(input.output, Slot::Arena { .. })
    }

    const fn forward(&mut self, index: usize) {
        let (node, mut step) = (&self.graph.nodes[index], self.steps[index]);
        if let Kind::Input | Kind::Tokens = node.kind {
            return self.steps[index].output = Slot::Input(index / 2);
        }
        let input = self.steps[node.inputs[0]].output;
        step.is_in_place = self.may_overwrite_input(index);
        step.output = match node.output {
            _ if step.is_in_place => input,
            Some(output) => Slot::Output(output),
            None => {
                self.allocator.allocate(if step.backward_reads > 0 { End::Front } else { across_from(input) }, node.len)
            }
        };
        if let Some(output) = node.output {
            step.gradient = Slot::OutputGradient(output);
        }
        if step.records {
            step.tape = self.allocator.allocate(End::Front, node.memory.tape);
        }
        let is_training = step.records || self.settings.is_training && !step.is_frozen;
        step.scratch =
            self.scratch(node, if is_training { node.memory.scratch_to_train() } else { node.memory.scratch });
        self.steps[index] = step;

        self.read_inputs(node.inputs().split_at(step.is_in_place as usize).1);
        if !step.has_backward {
            self.free(step.tape);
        }
    }

    const fn backward(&mut self, index: usize) {
        let (node, step) = (&self.graph.nodes[index], self.steps[index]);
        if !step.has_backward || matches!(node.kind, Kind::Input) {
            return;
        }
        let (mut lenders, mut operand) = ([None; MOST_SHAPES], 0);
        while operand < node.inputs().len() {
            lenders[operand] = self.steps[node.inputs[operand]].lender;
            self.steps[index].input_gradients[operand] = self.share(index, operand);
            operand += 1;
        }
        self.steps[index].backward_scratch = self.scratch(node, node.memory.scratch_to_train());

        while operand > 0 {
            operand -= 1;
            self.free_gradient(self.steps[index].input_gradients[operand].earlier, lenders[operand]);
        }
        self.free_gradient(step.gradient, Some(index));
        self.free(step.tape);
        if step.reads_inputs(node) {
            self.read_inputs(node.inputs());
        }
        if Step::reads_output(node) {
            self.read_inputs(&[index]);
        }
    }

    /// Finds a place for a node's share of the gradient of one of its inputs.
    const fn share(&mut self, index: usize, operand: usize) -> Share {
        let (node, dy) = (&self.graph.nodes[index], self.steps[index].gradient);
        let (value, input) = (&self.graph.nodes[node.inputs[operand]], &mut self.steps[node.inputs[operand]]);
        let (earlier, is_network_input) = (input.gradient, matches!(value.kind, Kind::Input));
        let passes_on = matches!(
            (node.kind, operand),
            (Kind::Arithmetic(Operation::Add), _) | (Kind::Arithmetic(Operation::Sub), 0)
        );
        input.shares -= 1;
        if !input.has_backward {
            return Share { slot: Slot::None, earlier: Slot::None };
        } else if passes_on
            && value.len == node.len
            && matches!(earlier, Slot::None)
            && !is_network_input
            && self.settings.reuses
        {
            (input.gradient, input.lender) = (dy, Some(index));
            self.steps[index].holders += 1;
            return Share { slot: Slot::None, earlier };
        }
        let slot = match is_network_input && input.shares == 0 {
            true => Slot::InputGradient(node.inputs[operand] / 2),
            false => self.allocator.allocate(across_from(dy), value.len),
        };
        (input.gradient, input.lender) = (slot, None);
        Share { slot, earlier }
    }

    /// Lets go of a gradient, which is freed once no node has it. `owner` is the node whose gradient it is, if another may have it too.
    const fn free_gradient(&mut self, slot: Slot, mut owner: Option<usize>) {
        if let Slot::None = slot {
            return;
        }
        while let Some(index) = owner {
            self.steps[index].holders -= 1;
            if self.steps[index].holders > 0 {
                return;
            }
            owner = self.steps[index].lender;
        }
        self.free(slot);
    }

    /// Counts a read of each value, and frees those that have had their last.
    const fn read_inputs(&mut self, mut values: &[usize]) {
        while let [value, rest @ ..] = values {
            self.steps[*value].reads -= 1;
            if self.steps[*value].reads == 0 {
                self.free(self.steps[*value].output);
            }
            values = rest;
        }
    }

    const fn free(&mut self, slot: Slot) {
        if self.settings.reuses {
            self.allocator.free(slot);
        }
    }

    /// Makes sure that the gap holds a pass's scratch.
    const fn scratch(&mut self, node: &Node, scratch: Scratch) -> Gap {
        let (gap, scratch) = (self.allocator.gap(), scratch.aligned());
        let needed = Scratch::new(gap.front + gap.back + scratch.per_sample, scratch.shared);
        self.totals.arena = self.totals.arena.or(needed);
        self.totals.one_sample = max(self.totals.one_sample, needed.total(1));
        let gradient = if node.learns && self.settings.is_training { node.block_len } else { 0 };
        self.totals.thread_scratch = max(self.totals.thread_scratch, scratch.shared + gradient);
        gap
    }
}

const fn across_from(slot: Slot) -> End {
    match slot {
        Slot::Arena { end, .. } => end.opposite(),
        _ => End::Back,
    }
}
