//! Running a whole plan, by visiting the leaves of the network's type in order.
//!
//! Each kind of layer is compiled once, however often it occurs. A short network with a constant plan is inlined
//! whole, so that its offsets become constants. Otherwise a step is one call.

use super::Plan;
use super::graph::{MOST_INLINED, Node, Schedule};
use super::run::{BackwardRun, ForwardRun, transpose, transpose_back, transposed_size};
use super::stand_in;
use crate::kernel::{Constant, HAS_SIMD, min};
use crate::layer::activation::{self, Activation};
use crate::layer::visit::{Position, Root, Sparse, Visitor};
use crate::layer::{Backward, Forward, Layer};
use crate::{Real, Shape};
use core::marker::PhantomData;

/// Whether the steps of a constant plan are inlined. On a device that also keeps the plan's tables out of flash.
pub const fn is_inlined<P: Plan>() -> bool {
    !cfg!(debug_assertions) && (P::GRAPH.nodes.len() <= MOST_INLINED || !HAS_SIMD)
}

/// Runs forward to the logits, by a plan that is a constant.
#[inline(always)]
pub fn forward_inlined<P: Plan, T: Real>(run: ForwardRun<T>) {
    if const { is_inlined::<P>() } { Walk::<P, _, true>(run, PhantomData).forward() } else { forward::<P, T>(run) }
}

/// Runs forward to the logits, by any plan of the network.
#[inline(never)]
pub fn forward<P: Plan, T: Real>(run: ForwardRun<T>) {
    Walk::<P, _, false>(run, PhantomData).forward();
}

/// Runs backward from the logits, by a plan that is a constant.
#[inline(always)]
pub fn backward_inlined<P: Plan, T: Real>(run: BackwardRun<T>) {
    if const { is_inlined::<P>() } { Walk::<P, _, true>(run, PhantomData).backward() } else { backward::<P, T>(run) }
}

/// Runs backward from the logits, by any plan of the network.
#[inline(never)]
pub fn backward<P: Plan, T: Real>(run: BackwardRun<T>) {
    Walk::<P, _, false>(run, PhantomData).backward();
}

struct Walk<P, Run, const INLINED: bool>(Run, PhantomData<P>);

/// A node of the plan `P`, as a type.
trait NodeOf {
    const INDEX: usize;
    const NODE: &'static Node;
    const RUNS: bool = matches!(Self::NODE.schedule, Schedule::InOrder);
    /// The activation that was moved behind it, or else itself.
    const MOVED: usize = if let Some(moved) = Self::NODE.then { moved } else { Self::INDEX };
}

/// The leaf at a position.
struct Leaf<P, At>(PhantomData<(P, At)>);

impl<P: Plan, At: Position> NodeOf for Leaf<P, At> {
    const INDEX: usize = P::GRAPH.leaf(At::LEAF);
    const NODE: &'static Node = &P::GRAPH.nodes[Self::INDEX];
}

/// The activation that was moved behind that leaf, if one was.
impl<P: Plan, At: Position> Constant<Option<Activation>> for Leaf<P, At> {
    const VALUE: Option<Activation> = match Self::NODE.then {
        Some(index) => P::GRAPH.nodes[index].kind.activation(),
        None => None,
    };
    const SMALL: bool = true;
}

/// The transposition of a leaf's output.
struct Transposed<P, At>(PhantomData<(P, At)>);

impl<P: Plan, At: Position> NodeOf for Transposed<P, At> {
    const INDEX: usize = P::GRAPH.leaf(At::LEAF) + 1;
    const NODE: &'static Node = &P::GRAPH.nodes[Self::INDEX];
}

/// The transposition of an input, or the copy of an output. Past the last, it is the last.
struct End<P, const IS_OUTPUT: bool, const NUMBER: usize>(PhantomData<P>);

impl<P: Plan, const IS_OUTPUT: bool, const NUMBER: usize> NodeOf for End<P, IS_OUTPUT, NUMBER> {
    const INDEX: usize = match IS_OUTPUT {
        true => P::GRAPH.first_output() + min(NUMBER, P::GRAPH.outputs - 1),
        false => 2 * min(NUMBER, P::GRAPH.inputs - 1) + 1,
    };
    const NODE: &'static Node = &P::GRAPH.nodes[Self::INDEX];
}

/// Whether there is such a node, and it runs.
const fn end_runs<P: Plan>(is_output: bool, number: usize) -> bool {
    let (index, count) = if is_output {
        (P::GRAPH.first_output() + number, P::GRAPH.outputs)
    } else {
        (2 * number + 1, P::GRAPH.inputs)
    };
    number < count && matches!(P::GRAPH.nodes[index].schedule, Schedule::InOrder)
}

/// Calls `$walk.transpose` for each input or each output that needs it.
macro_rules! each_end {
    ($walk:ident, $is_output:literal: $($number:literal)*) => {$(
        if const { end_runs::<P>($is_output, $number) } {
            $walk.transpose::<End<P, $is_output, $number>>();
        }
    )*};
}

/// Whether a layer is so little work that a call would show.
const fn is_tiny<L: Layer<In>, In: Shape>() -> bool {
    L::MULTIPLY_ADDS <= 8192 && In::LEN <= 64
}

/// Defines a layer's pass with its table of tensors as a constant: once to be inlined, and once to be called.
macro_rules! passes {
    ($($inlined:ident, $called:ident: $method:ident($pass:ident);)*) => {$(
        #[inline(always)]
        fn $inlined<L: Layer<In>, In: Shape, T: Real>(mut pass: $pass<T>) {
            pass.parameters.table = L::PARAMETERS;
            L::$method(pass);
        }

        #[inline(never)]
        pub fn $called<L: Layer<In>, In: Shape, T: Real>(pass: $pass<T>) {
            $inlined::<L, In, T>(pass);
        }
    )*};
}
passes! {
    inlined_forward, called_forward: forward(Forward);
    inlined_backward, called_backward: backward(Backward);
}

#[inline(never)]
pub fn sparse_backward<L: Sparse<In>, In: Shape, T: Real>(mut pass: Backward<T>) {
    pass.parameters.table = L::PARAMETERS;
    L::backward_sparse(pass);
}

impl<P: Plan, T: Real, const INLINED: bool> Walk<P, ForwardRun<'_, '_, T>, INLINED> {
    #[inline(always)]
    fn forward(mut self) {
        each_end!(self, false: 0 1 2 3 4 5 6 7);
        P::Network::visit::<Root, _>(&mut self);
        each_end!(self, true: 0 1 2 3 4 5 6 7);
    }

    #[inline(always)]
    fn step(&mut self, index: usize, layer: fn(Forward<T>)) {
        if INLINED { self.0.step(P::GRAPH, index, layer) } else { self.0.call_step(&P::GRAPH, index, layer) }
    }

    #[inline(always)]
    fn transpose<N: NodeOf>(&mut self) {
        self.step(N::INDEX, |pass| transpose(const { transposed_size(N::NODE) }, pass));
    }
}

impl<P: Plan, T: Real, const INLINED: bool> Visitor for Walk<P, ForwardRun<'_, '_, T>, INLINED> {
    const IS_REVERSED: bool = false;

    #[inline(always)]
    fn leaf<L: Layer<In>, In: Shape, At: Position>(&mut self) {
        if const { Leaf::<P, At>::RUNS } {
            let layer: fn(Forward<T>) = const {
                match stand_in::of::<P, At, L, In, T>() {
                    Some(pass) => pass,
                    None if INLINED && is_tiny::<L, In>() => inlined_forward::<L, In, T>,
                    None => called_forward::<L, In, T>,
                }
            };
            self.step(Leaf::<P, At>::INDEX, layer);
        }
        if const { Transposed::<P, At>::RUNS } {
            self.transpose::<Transposed<P, At>>();
        }
    }

    #[inline(always)]
    fn convolution<L: Sparse<In>, In: Shape, At: Position>(&mut self) {
        self.leaf::<L, In, At>();
    }

    #[inline(always)]
    fn max_pool<L: Sparse<In>, In: Shape, At: Position>(&mut self) {
        if const { Leaf::<P, At>::RUNS } {
            self.step(Leaf::<P, At>::INDEX, called_forward::<L, In, T>);
        }
        if const { Leaf::<P, At>::NODE.then.is_some() } {
            self.step(Leaf::<P, At>::MOVED, activation::forward::<Leaf<P, At>, L::Out, T>);
        }
        if const { Transposed::<P, At>::RUNS } {
            self.transpose::<Transposed<P, At>>();
        }
    }
}

impl<P: Plan, T: Real, const INLINED: bool> Walk<P, BackwardRun<'_, '_, T>, INLINED> {
    #[inline(always)]
    fn backward(mut self) {
        each_end!(self, true: 7 6 5 4 3 2 1 0);
        P::Network::visit::<Root, _>(&mut self);
        each_end!(self, false: 7 6 5 4 3 2 1 0);
    }

    #[inline(always)]
    fn step(&mut self, index: usize, layer: fn(Backward<T>)) {
        if INLINED { self.0.step(P::GRAPH, index, layer) } else { self.0.call_step(&P::GRAPH, index, layer) }
    }

    #[inline(always)]
    fn transpose<N: NodeOf>(&mut self) {
        self.step(N::INDEX, |pass| transpose_back(const { transposed_size(N::NODE) }, pass));
    }
}

impl<P: Plan, T: Real, const INLINED: bool> Visitor for Walk<P, BackwardRun<'_, '_, T>, INLINED> {
    const IS_REVERSED: bool = true;

    #[inline(always)]
    fn leaf<L: Layer<In>, In: Shape, At: Position>(&mut self) {
        if const { Transposed::<P, At>::RUNS } {
            self.transpose::<Transposed<P, At>>();
        }
        if const { Leaf::<P, At>::RUNS } {
            let layer = if const { INLINED && is_tiny::<L, In>() } {
                inlined_backward::<L, In, T>
            } else {
                called_backward::<L, In, T>
            };
            self.step(Leaf::<P, At>::INDEX, layer);
        }
    }

    #[inline(always)]
    fn convolution<L: Sparse<In>, In: Shape, At: Position>(&mut self) {
        if const { Leaf::<P, At>::NODE.sparse_len > 0 } {
            self.step(Leaf::<P, At>::INDEX, sparse_backward::<L, In, T>);
        } else {
            self.leaf::<L, In, At>();
        }
    }

    #[inline(always)]
    fn max_pool<L: Sparse<In>, In: Shape, At: Position>(&mut self) {
        if const { Transposed::<P, At>::RUNS } {
            self.transpose::<Transposed<P, At>>();
        }
        if const { Leaf::<P, At>::NODE.then.is_some() } {
            self.step(Leaf::<P, At>::MOVED, activation::backward::<Leaf<P, At>, L::Out, T>);
        }
        if const { Leaf::<P, At>::NODE.sparse_len > 0 } {
            self.step(Leaf::<P, At>::INDEX, sparse_backward::<L, In, T>);
        } else if const { Leaf::<P, At>::RUNS } {
            self.step(Leaf::<P, At>::INDEX, called_backward::<L, In, T>);
        }
    }
}
