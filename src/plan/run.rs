//! Running one step of a plan: cutting its slices out of the arena, and calling its layer.

use super::arena::Readable;
use super::graph::{FlatGraph, Node};
use super::memory::{Slot, Step};
use crate::Real;
use crate::kernel::elementwise::add;
use crate::kernel::{Varying, transpose_each};
use crate::layer::{Backward, Context, Forward, Kind, Parameters, Trainable, mix};
use core::ops::Range;

/// What a forward pass of a whole network works on. Each slice holds a batch.
pub struct ForwardRun<'a, 'y, T> {
    pub steps: &'a [Step],
    pub block: &'a [T],
    pub inputs: &'a [&'a [T]],
    pub outputs: &'a mut [&'y mut [T]],
    pub state: &'a mut [T],
    pub arena: &'a mut [T],
    pub context: Context<'a>,
}

/// What its backward pass works on. The plan, the arena and the context must be those of the forward pass.
pub struct BackwardRun<'a, 'dx, T> {
    pub steps: &'a [Step],
    pub block: &'a [T],
    /// The gradient of the parameters to add to, if it is wanted, and where in the model it starts.
    pub gradient: Option<&'a mut [T]>,
    pub gradient_start: usize,
    pub inputs: &'a [&'a [T]],
    pub outputs: &'a [&'a [T]],
    pub output_gradients: &'a [&'a [T]],
    /// It is empty if they are not wanted.
    pub input_gradients: &'a mut [&'dx mut [T]],
    pub arena: &'a mut [T],
    pub context: Context<'a>,
}

/// The context of one node.
#[inline(always)]
fn enter<'a>(context: Context<'a>, graph: FlatGraph, index: usize, step: &Step) -> Context<'a> {
    let node = &graph.nodes[index];
    Context {
        recording: step.records,
        training: context.training && !step.is_frozen,
        seed: mix(mix(context.seed, 1), graph.leaf_of(index) as u64),
        applies_relu: node.applies_relu,
        sparse_len: node.sparse_len,
        ..context
    }
}

/// Finds the slices of a pass.
#[derive(Clone, Copy)]
struct Slots<'a, T> {
    inputs: &'a [&'a [T]],
    output_gradients: &'a [&'a [T]],
    samples: usize,
    arena_len: usize,
}

impl<'a, T> Slots<'a, T> {
    #[inline(always)]
    fn range(self, slot: Slot) -> Range<usize> {
        slot.range(self.samples, self.arena_len)
    }

    #[inline(always)]
    fn read(self, slot: Slot, arena: &'a Readable<T>, outputs: &'a [impl AsRef<[T]>]) -> &'a [T] {
        match slot {
            Slot::Input(input) => self.inputs[input],
            Slot::Output(output) => outputs[output].as_ref(),
            Slot::OutputGradient(output) => self.output_gradients[output],
            Slot::Arena { .. } => arena.get(self.range(slot)),
            Slot::None | Slot::InputGradient(_) => &[],
        }
    }
}

impl<T: Real> ForwardRun<'_, '_, T> {
    /// Runs a layer's forward pass, once for each of its inputs.
    #[inline(always)]
    pub fn step(&mut self, graph: FlatGraph, index: usize, layer: fn(Forward<T>)) {
        let (node, step) = (&graph.nodes[index], &self.steps[index]);
        let context = enter(self.context, graph, index, step);
        let slots =
            Slots { inputs: self.inputs, output_gradients: &[], samples: context.samples, arena_len: self.arena.len() };
        let mut output =
            if let Slot::Output(output) = step.output { core::mem::take(&mut self.outputs[output]) } else { &mut [] };
        let first =
            if step.is_in_place || node.input_count == 0 { Slot::None } else { self.steps[node.inputs[0]].output };

        // Arithmetic has nothing to do with its first input alone, unless it stretches that. Nor has a layer with a skip.
        let waits = match node.kind {
            Kind::Arithmetic(_) => graph.nodes[node.inputs[0]].len == node.len,
            kind => matches!(kind, Kind::Linear { .. }) && node.input_count == 2,
        };

        for operand in usize::from(waits)..node.input_count.max(1) {
            let x = if operand == 0 { first } else { self.steps[node.inputs[operand]].output };
            let other = if operand == 1 { first } else { Slot::None };
            let scratch = step.scratch.range(slots.samples, slots.arena_len);
            let mut rest = Readable::whole(self.arena);
            let [y, tape, scratch] = rest.split([slots.range(step.output), slots.range(step.tape), scratch]);
            let pass = Forward {
                parameters: Parameters { block: &self.block[node.block_start..][..node.block_len], table: &[] },
                x: slots.read(x, &rest, self.outputs),
                other: slots.read(other, &rest, self.outputs),
                y: if let Slot::Output(_) = step.output { &mut *output } else { y },
                tape,
                state: &mut self.state[node.state_start * context.sequences..][..node.memory.state * context.sequences],
                scratch,
                context: Context { operand, ..context },
            };
            #[cfg(feature = "alloc")]
            if super::parallel::pays(node, &context) {
                super::parallel::forward(node, pass, layer);
                continue;
            }
            layer(pass);
        }
        if let Slot::Output(index) = step.output {
            self.outputs[index] = core::mem::take(&mut output);
        }
    }

    /// [`step`](Self::step) as a call, which is compiled once.
    #[inline(never)]
    pub fn call_step(&mut self, graph: &FlatGraph, index: usize, layer: fn(Forward<T>)) {
        self.step(*graph, index, layer);
    }
}

impl<T: Real> BackwardRun<'_, '_, T> {
    /// Runs a layer's backward pass, once for each input whose gradient is needed, or for its parameters alone.
    #[inline(always)]
    pub fn step(&mut self, graph: FlatGraph, index: usize, layer: fn(Backward<T>)) {
        let (node, step) = (&graph.nodes[index], &self.steps[index]);
        let context = enter(self.context, graph, index, step);
        let Self { inputs, outputs, output_gradients, .. } = *self;
        let slots = Slots { inputs, output_gradients, samples: context.samples, arena_len: self.arena.len() };
        let y = if Step::reads_output(node) { step.output } else { Slot::None };

        for operand in 0..node.input_count.max(1) {
            let (input, share) = (&self.steps[node.inputs[operand]], step.input_gradients[operand]);
            let dx = if input.follows_parameters || !self.input_gradients.is_empty() { share.slot } else { Slot::None };
            let gradient = match &mut self.gradient {
                Some(all) if step.learns => Some(&mut all[node.block_start - self.gradient_start..][..node.block_len]),
                _ if matches!(dx, Slot::None) => continue,
                _ => None,
            };
            let [x, other] = match node.input_count {
                _ if !step.reads_inputs(node) => [Slot::None; 2],
                2 => [input.output, self.steps[node.inputs[1 - operand]].output],
                _ => [input.output, Slot::None],
            };
            let scratch = step.backward_scratch.range(slots.samples, slots.arena_len);
            let mut rest = Readable::whole(self.arena);
            let [dx_part, tape, scratch] = rest.split([slots.range(dx), slots.range(step.tape), scratch]);
            let pass = Backward {
                parameters: Trainable {
                    values: &self.block[node.block_start..][..node.block_len],
                    gradient,
                    table: &[],
                },
                x: slots.read(x, &rest, outputs),
                other: slots.read(other, &rest, outputs),
                y: slots.read(y, &rest, outputs),
                dy: slots.read(step.gradient, &rest, outputs),
                dx: match dx {
                    Slot::None => None,
                    Slot::InputGradient(input) => Some(&mut *self.input_gradients[input]),
                    _ => Some(dx_part),
                },
                tape,
                scratch,
                context: Context { operand, ..context },
            };
            match () {
                #[cfg(feature = "alloc")]
                () if super::parallel::pays(node, &context) => super::parallel::backward(node, pass, layer),
                () => layer(pass),
            }

            if !matches!(dx, Slot::None) && !matches!(share.earlier, Slot::None) {
                let mut rest = Readable::whole(self.arena);
                let [dx_part, ..] = rest.split([slots.range(dx), 0..0, 0..0]);
                let dx = if let Slot::InputGradient(input) = dx { &mut *self.input_gradients[input] } else { dx_part };
                add(Varying(()), slots.read(share.earlier, &rest, outputs), dx);
            }
        }
    }

    /// [`step`](Self::step) as a call, which is compiled once.
    #[inline(never)]
    pub fn call_step(&mut self, graph: &FlatGraph, index: usize, layer: fn(Backward<T>)) {
        self.step(*graph, index, layer);
    }
}

/// The size of the matrices that a node transposes, if the planner added it. For a copy they are single numbers.
pub const fn transposed_size(node: &Node) -> [usize; 2] {
    if let Kind::Transpose(size) = node.kind { size } else { [1, 1] }
}

/// The forward pass of such a node.
#[inline(always)]
pub fn transpose<T: Real>(size: [usize; 2], pass: Forward<T>) {
    transpose_each(pass.x, size, pass.y);
}

/// Its backward pass.
#[inline(always)]
pub fn transpose_back<T: Real>([rows, columns]: [usize; 2], pass: Backward<T>) {
    if let Some(dx) = pass.dx {
        transpose_each(pass.dy, [columns, rows], dx);
    }
}
