//! A model's gradient on its way to the optimiser: its norm, whether it can be applied, and its running statistics.

use crate::kernel::dense::Sizes;
use crate::kernel::dense::factors::Factors;
use crate::kernel::training::gradient::add_squares;
use crate::kernel::{Constant, Fixed, Varying, unrolled};
use crate::layer::visit::{Position, Root, Sparse, Visitor};
use crate::layer::{Description, Layer, Parameter, Role, aligned};
use crate::network::{run::PlanOf, tokens::takes_tokens};
use crate::{Graph, Real, Shape, plan};
use core::marker::PhantomData;
use core::ops::Range;

/// What the backward passes left for a step.
pub(super) struct Gradient<'a, T> {
    /// They lie as the model's numbers do. A running tensor has the sum of its measurements here.
    pub numbers: &'a mut [T],
    /// Where in the model they start. They cover every layer that learns.
    pub start: usize,
    /// The parts of the model that are frozen, in order.
    pub frozen: &'a [Range<usize>],
    /// How many samples dense layers kept [`Factors`] of, or zero if they kept none.
    pub factored_samples: usize,
    /// The parts of `numbers` that may be other than zeros, in order, if a batch touched few of an embedding's rows.
    pub parts: Option<&'a [Range<usize>]>,
}

impl<T: Real> Gradient<'_, T> {
    #[inline]
    pub fn is_frozen(&self, tensor: &Range<usize>) -> bool {
        let first_after = self.frozen.partition_point(|frozen| frozen.end <= tensor.start);
        self.frozen.get(first_after).is_some_and(|frozen| frozen.contains(&tensor.start))
    }

    /// The gradient of a tensor that learns.
    #[inline]
    pub fn of(&mut self, tensor: &Range<usize>) -> &mut [T] {
        &mut self.numbers[tensor.start - self.start..][..tensor.len()]
    }

    #[inline(always)]
    pub fn is_sparse<N: Graph>(&self) -> bool {
        (const { takes_tokens::<N>() }) && self.parts.is_some()
    }

    /// Visits what may be other than zeros of a tensor that learns: its range in the model, and its gradient.
    #[inline(always)]
    pub fn each_part<N: Graph>(&mut self, tensor: Range<usize>, mut visit: impl FnMut(Range<usize>, &mut [T])) {
        let (true, Some(parts)) = (const { takes_tokens::<N>() }, self.parts) else {
            return visit(tensor.clone(), self.of(&tensor));
        };
        let start = self.start;
        let first = parts.partition_point(|part| start + part.end <= tensor.start);
        for part in parts[first..].iter().take_while(|part| start + part.start < tensor.end) {
            let part = tensor.start.max(start + part.start)..tensor.end.min(start + part.end);
            visit(part.clone(), self.of(&part));
        }
    }

    #[inline]
    pub fn factors(&self, tensor: &Parameter) -> Option<Factors> {
        factors(tensor, self.factored_samples)
    }

    /// The square of the norm, or a bound on it if there are factors. It is NaN if a statistic is not finite.
    pub fn squared_norm<N: Graph>(&mut self) -> f64 {
        let mut sum = 0.0;
        N::DESCRIPTION.each_tensor(|_, tensor, range| {
            sum += match (tensor.role, self.factors(tensor)) {
                (role, _) if role == Role::Fixed || self.is_frozen(&range) => 0.0,
                (_, Some(factors)) => {
                    // `dy` is scaled by the rate before the product, so it must be modest even where `x` is tiny.
                    let [x, dy] = factors.split(self.of(&range));
                    (1.0 + sum_squares(x)) * sum_squares(dy)
                }
                (Role::Trained, None) => {
                    let mut sum = 0.0;
                    self.each_part::<N>(range, |_, gradient| sum += sum_squares(gradient));
                    sum
                }
                _ => 0.0 * sum_squares(self.of(&range)),
            };
        });
        sum
    }

    /// Takes a step of plain gradient descent for the weights whose gradients are factors.
    #[inline]
    pub fn descend_by_factors<N: Graph>(&mut self, values: &mut [T], rate: f64) {
        N::visit::<Root, _>(&mut Descending::<PlanOf<N>, T> { gradient: self, values, rate, plan: PhantomData });
    }

    /// Moves each running tensor toward the mean of what the backward passes measured, and clears the measurements.
    pub fn move_statistics(&mut self, network: &'static Description, values: &mut [T]) {
        network.each_layer(&mut |_, layer, start| {
            let Some((_, counter)) = layer.tensors_from(start).find(|(tensor, _)| tensor.role == Role::Counter) else {
                return;
            };
            let passes = if self.is_frozen(&counter) { T::ZERO } else { core::mem::take(&mut self.of(&counter)[0]) };
            if passes == T::ZERO {
                return;
            }
            values[counter.start] += T::ONE;
            for (tensor, range) in layer.tensors_from(start) {
                let Role::Running { momentum } = tensor.role else { continue };
                for (value, sum) in values[range.clone()].iter_mut().zip(self.of(&range)) {
                    let measured = core::mem::take(sum) / passes;
                    *value = T::of(1.0 - momentum) * *value + T::of(momentum) * measured;
                }
            }
        });
    }
}

struct Descending<'a, 'g, P, T> {
    gradient: &'a mut Gradient<'g, T>,
    values: &'a mut [T],
    rate: f64,
    plan: PhantomData<P>,
}

/// The sizes of a dense layer's weights.
struct WeightOf<L, In>(PhantomData<(L, In)>);

impl<L: Layer<In>, In: Shape> WeightOf<L, In> {
    const TENSOR: Parameter = if let [weight, ..] = L::PARAMETERS { *weight } else { Parameter::new("", &[]) };
}

impl<L: Layer<In>, In: Shape> Sizes for WeightOf<L, In> {
    const INPUTS: usize = Self::TENSOR.dims.size(1);
    const OUTPUTS: usize = Self::TENSOR.dims.size(0);
    const IS_IN_PANELS: bool = Self::TENSOR.is_in_panels;
}

impl<P: plan::Plan, T: Real> Visitor for Descending<'_, '_, P, T> {
    /// The backward pass ended with the first layers, so they are the likeliest to be in the cache.
    const IS_REVERSED: bool = false;

    #[inline(always)]
    fn leaf<L: Layer<In>, In: Shape, At: Position>(&mut self) {
        if const { has_factors(L::DESCRIPTION) } {
            let (weight, start) =
                const { (WeightOf::<L, In>::TENSOR, P::GRAPH.nodes[P::GRAPH.leaf(At::LEAF)].block_start) };
            let range = start..start + weight.len();
            if let Some(factors) = self.gradient.factors(&weight).filter(|_| !self.gradient.is_frozen(&range)) {
                let gradient = self.gradient.of(&range);
                factors.add_to::<WeightOf<L, In>, T>(&mut self.values[range], T::of(-self.rate), gradient);
            }
        }
    }

    fn convolution<L: Sparse<In>, In: Shape, At: Position>(&mut self) {}
    fn max_pool<L: Sparse<In>, In: Shape, At: Position>(&mut self) {}
}

/// Whether any layer is large enough to keep its gradient as factors.
pub(super) const fn has_factors(layer: &Description) -> bool {
    let mut children = layer.children;
    while let [child, rest @ ..] = children {
        if has_factors(child.layer) {
            return true;
        }
        children = rest;
    }
    matches!(layer.tensors, [weight, ..] if factors(weight, 1).is_some())
}

const fn factors(tensor: &Parameter, samples: usize) -> Option<Factors> {
    if tensor.is_dense { Factors::of([tensor.dims.size(1), tensor.dims.size(0)], samples) } else { None }
}

/// The plan of the kernels that go through a whole model, which are inlined for one of a few numbers.
pub(super) struct Whole<N>(PhantomData<N>);

impl<N: Graph> Constant<()> for Whole<N> {
    const VALUE: () = ();
    const SMALL: bool = N::DESCRIPTION.block <= 16 * FEW_TENSORS;
}

const FEW_TENSORS: usize = 8;

impl<N: Graph> Whole<N> {
    /// Visits each tensor of a small model, most of which is padding, or else all of a model at once.
    #[inline(always)]
    pub fn each_part(mut visit: impl FnMut(Range<usize>)) {
        if const { Self::SMALL } {
            unrolled::<FEW_TENSORS>(
                #[inline(always)]
                |index| visit(Self::TENSORS[index][0]..Self::TENSORS[index][1]),
            );
        } else {
            visit(0..N::DESCRIPTION.block);
        }
    }

    #[inline(always)]
    pub fn sum_squares<T: Real>(values: &[T]) -> f64 {
        let mut sum = 0.0;
        Self::each_part(
            #[inline(always)]
            |part| add_squares(Fixed::<Self>::PLAN, &values[part], &mut sum),
        );
        sum
    }

    /// The start and end of each tensor of a small model.
    const TENSORS: [[usize; 2]; FEW_TENSORS] = {
        const fn list(layer: &Description, mut start: usize, ranges: &mut [[usize; 2]; FEW_TENSORS]) {
            let (mut tensors, mut children) = (layer.tensors, layer.children);
            while let [tensor, rest @ ..] = tensors {
                if tensor.len() > 0 {
                    ranges[start / 16] = [start, start + tensor.len()];
                }
                (start, tensors) = (start + aligned(tensor.len()), rest);
            }
            while let [child, rest @ ..] = children {
                list(child.layer, start + child.start, ranges);
                children = rest;
            }
        }
        let mut ranges = [[0; 2]; _];
        if Self::SMALL {
            list(N::DESCRIPTION, 0, &mut ranges);
        }
        ranges
    };
}

/// The sum of the squares. It is finite if every number is, unless one is a double beyond 1e154.
#[inline]
pub(super) fn sum_squares<T: Real>(values: &[T]) -> f64 {
    let mut sum = 0.0;
    add_squares(Varying(()), values, &mut sum);
    sum
}
