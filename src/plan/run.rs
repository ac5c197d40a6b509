//! Running one step of a plan: cutting its slices out of the arena, and calling its layer.

use super::graph::{FlatGraph, Node};
use super::memory::{Slot, Step};
use crate::Real;
use crate::kernel::rows::add;
use crate::kernel::{Varying, transpose_each};
use crate::layer::{Backward, Context, Forward, Kind, Parameters, Trainable, mix};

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

const DISJOINT: &str = "a plan's buffers do not overlap";

impl<T: Real> ForwardRun<'_, '_, T> {
    /// Runs a layer's forward pass, once for each of its inputs.
    #[inline(always)]
    pub fn step(&mut self, graph: FlatGraph, index: usize, layer: fn(Forward<T>)) {
        let (node, step) = (&graph.nodes[index], &self.steps[index]);
        let (context, arena_len) = (enter(self.context, graph, index, step), self.arena.len());
        let range = |slot: Slot| slot.range(context.samples, arena_len);
        let mut output =
            if let Slot::Output(output) = step.output { core::mem::take(&mut self.outputs[output]) } else { &mut [] };
        let first = if step.is_in_place { Slot::None } else { self.steps[node.inputs()[0]].output };

        for (operand, &input) in node.inputs().iter().enumerate() {
            let x = if operand == 0 { first } else { self.steps[input].output };
            let other = if operand == 1 { first } else { Slot::None };
            let is_twice = operand == 1 && input == node.inputs()[0];
            let other_range = if is_twice { 0..0 } else { range(other) };
            let ranges = [
                range(x),
                other_range,
                range(step.output),
                range(step.tape),
                step.scratch.range(context.samples, arena_len),
            ];
            let [x_part, other_part, y_part, tape, scratch] = self.arena.get_disjoint_mut(ranges).expect(DISJOINT);
            let read = |slot: Slot, part| match slot {
                Slot::Input(input) => self.inputs[input],
                Slot::Output(output) => &*self.outputs[output],
                _ => part,
            };
            let x = read(x, x_part);
            let pass = Forward {
                parameters: Parameters { block: &self.block[node.block_start..][..node.block_len], table: &[] },
                x,
                other: if is_twice { x } else { read(other, other_part) },
                y: if let Slot::Output(_) = step.output { &mut *output } else { y_part },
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
        let (context, arena_len) = (enter(self.context, graph, index, step), self.arena.len());
        let range = |slot: Slot| slot.range(context.samples, arena_len);
        let kept = |input: usize| if step.reads_inputs(node) { self.steps[input].output } else { Slot::None };
        let y = if Step::reads_output(node) { step.output } else { Slot::None };

        for (operand, &input) in node.inputs().iter().enumerate() {
            let share = step.input_gradients[operand];
            let is_wanted = self.steps[input].follows_parameters || !self.input_gradients.is_empty();
            let dx = if is_wanted { share.slot } else { Slot::None };
            let gradient = self.gradient.as_deref_mut().filter(|_| step.learns);
            if matches!(dx, Slot::None) && gradient.is_none() {
                continue;
            }
            let (x, other) = (kept(input), other_input(node, operand).map_or(Slot::None, kept));
            let is_twice = other_input(node, operand) == Some(input);
            let other_range = if is_twice { 0..0 } else { range(other) };
            let scratch = step.backward_scratch.range(context.samples, arena_len);
            let ranges = [range(x), other_range, range(y), range(step.gradient), range(dx), range(step.tape), scratch];
            let [x_part, other_part, y_part, dy_part, dx_part, tape, scratch] =
                self.arena.get_disjoint_mut(ranges).expect(DISJOINT);
            let read = |slot: Slot, part| match slot {
                Slot::Input(input) => self.inputs[input],
                Slot::Output(output) => self.outputs[output],
                Slot::OutputGradient(output) => self.output_gradients[output],
                _ => part,
            };
            let x = read(x, x_part);
            let pass = Backward {
                parameters: Trainable {
                    values: &self.block[node.block_start..][..node.block_len],
                    gradient: gradient.map(|all| &mut all[node.block_start - self.gradient_start..][..node.block_len]),
                    table: &[],
                },
                x,
                other: if is_twice { x } else { read(other, other_part) },
                y: read(y, y_part),
                dy: read(step.gradient, dy_part),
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
                let [earlier, dx_part] =
                    self.arena.get_disjoint_mut([range(share.earlier), range(dx)]).expect(DISJOINT);
                let earlier = if let Slot::OutputGradient(output) = share.earlier {
                    self.output_gradients[output]
                } else {
                    earlier
                };
                let dx = if let Slot::InputGradient(input) = dx { &mut *self.input_gradients[input] } else { dx_part };
                add(Varying(()), earlier, dx);
            }
        }
    }

    /// [`step`](Self::step) as a call, which is compiled once.
    #[inline(never)]
    pub fn call_step(&mut self, graph: &FlatGraph, index: usize, layer: fn(Backward<T>)) {
        self.step(*graph, index, layer);
    }
}

#[inline(always)]
fn other_input(node: &Node, operand: usize) -> Option<usize> {
    if let [first, second] = *node.inputs() { Some(if operand == 0 { second } else { first }) } else { None }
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
