//! A model's gradient on its way to the optimiser: its norm, whether it can be applied, and its running statistics.

use crate::Real;
use crate::kernel::factors::Factors;
use crate::kernel::{Plan, Varying, Vector, kernel, spans};
use crate::layer::{Description, Parameter, Role};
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

    #[inline]
    pub fn factors(&self, tensor: &Parameter) -> Option<Factors> {
        factors(tensor, self.factored_samples)
    }

    /// The square of the norm, or a bound on it if there are factors. It is NaN if a statistic is not finite.
    pub fn squared_norm(&mut self, network: &'static Description) -> f64 {
        let mut sum = 0.0;
        network.each_tensor(|_, tensor, range| {
            sum += match (tensor.role, self.factors(tensor)) {
                (role, _) if role == Role::Fixed || self.is_frozen(&range) => 0.0,
                (_, Some(factors)) => {
                    // `dy` is scaled by the rate before the product, so it must be modest even where `x` is tiny.
                    let [x, dy] = factors.split(self.of(&range));
                    (1.0 + sum_squares(x)) * sum_squares(dy)
                }
                (Role::Trained, None) => sum_squares(self.of(&range)),
                _ => 0.0 * sum_squares(self.of(&range)),
            };
        });
        sum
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

/// The sum of the squares. It is finite if every number is, unless one is a double beyond 1e154.
#[inline]
pub(super) fn sum_squares<T: Real>(values: &[T]) -> f64 {
    let mut sum = 0.0;
    add_squares(Varying(()), values, &mut sum);
    sum
}

kernel!(fn add_squares(plan: (), values: &[T], sum: &mut f64) = squares);

#[inline(always)]
fn squares<V: Vector>(zero: V, _: impl Plan<()>, values: &[V::Real], total: &mut f64) {
    const CHAINS: usize = 4;
    for block in values.chunks(64 * CHAINS * V::LANES) {
        let (groups, mut sums) = (block.chunks_exact(CHAINS * V::LANES), [zero; CHAINS]);
        let rest = groups.remainder();
        for group in groups {
            for (chain, sum) in sums.iter_mut().enumerate() {
                let value = zero.load(&group[chain * V::LANES..][..V::LANES]);
                *sum = value.mul_add(value, *sum);
            }
        }
        spans!(V, rest.len(), |span| sums[0] = zero.read(rest, span).mul_add(zero.read(rest, span), sums[0]));
        let sum = ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum().as_f64();
        // Gradients that need clipping may be too large to square in `f32`.
        *total += if sum.is_finite() { sum } else { block.iter().map(|value| value.as_f64() * value.as_f64()).sum() };
    }
}
