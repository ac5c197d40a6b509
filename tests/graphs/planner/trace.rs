//! Following a plan with a label in place of each number. Whatever a pass reads must still have its writer's label.

use super::execute::Planned;
use shapewise::__plan::memory::{Gap, Slot, Step};
use shapewise::layer::Scratch;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Label {
    Nothing,
    Value(usize),
    Tape(usize),
    /// The gradient that this node wrote for this input.
    Gradient([usize; 2]),
}

struct Arena {
    labels: Vec<Label>,
    samples: usize,
}

impl Arena {
    fn write(&mut self, slot: Slot, label: Label) {
        let range = slot.range(self.samples, self.labels.len());
        assert!(range.start.is_multiple_of(16), "{label:?} is not aligned");
        self.labels[range].fill(label);
    }

    fn read(&self, slot: Slot, label: Label) {
        assert_ne!(slot, Slot::None, "{label:?} lies nowhere");
        assert!(
            self.labels[slot.range(self.samples, self.labels.len())].iter().all(|&found| found == label),
            "{label:?} was overwritten"
        );
    }

    fn use_scratch(&mut self, gap: Gap, needed: Scratch) {
        let range = gap.range(self.samples, self.labels.len());
        assert!(range.len() >= needed.per_sample * self.samples + needed.shared);
        self.labels[range].fill(Label::Nothing);
    }
}

/// Each pass writes before it reads, so that an overlap within one pass shows too.
pub fn check(plan: &Planned) {
    for samples in [1, 2] {
        let mut arena = Arena { labels: vec![Label::Nothing; plan.totals.arena_len(samples)], samples };
        plan.order().into_iter().for_each(|index| forward(plan, index, &mut arena));
        let mut gradients = vec![Label::Nothing; plan.nodes.len()];
        for index in plan.order().into_iter().rev().filter(|&index| plan.steps[index].has_backward) {
            backward(plan, index, &mut arena, &mut gradients);
        }
    }
}

fn forward(Planned { nodes, steps, .. }: &Planned, index: usize, arena: &mut Arena) {
    let (node, step) = (&nodes[index], &steps[index]);
    let (overwritten, others) = node.inputs().split_at(usize::from(step.is_in_place));
    overwritten.iter().for_each(|&input| arena.read(step.output, Label::Value(input)));
    arena.write(step.output, Label::Value(index));
    arena.write(step.tape, Label::Tape(index));
    arena.use_scratch(step.scratch, node.memory.scratch);
    others.iter().for_each(|&input| arena.read(steps[input].output, Label::Value(input)));
    arena.read(step.output, Label::Value(index));
}

/// `gradients` has the label of each node's gradient so far.
fn backward(Planned { nodes, steps, .. }: &Planned, index: usize, arena: &mut Arena, gradients: &mut [Label]) {
    let (node, step) = (&nodes[index], &steps[index]);
    for (operand, &input) in node.inputs().iter().enumerate() {
        let share = step.input_gradients[operand];
        arena.write(share.slot, Label::Gradient([index, operand]));
        arena.use_scratch(step.backward_scratch, node.memory.training_scratch);
        arena.read(step.gradient, gradients[index]);
        if node.memory.tape > 0 {
            arena.read(step.tape, Label::Tape(index));
        }
        if step.reads_inputs(node) {
            node.inputs().iter().for_each(|&input| arena.read(steps[input].output, Label::Value(input)));
        }
        if Step::reads_output(node) {
            arena.read(step.output, Label::Value(index));
        }
        if share.earlier != Slot::None {
            arena.read(share.earlier, gradients[input]);
        }
        gradients[input] = if share.slot == Slot::None { gradients[index] } else { Label::Gradient([index, operand]) };
    }
}
