//! Causal attention for one step of a stream.
//!
//! A sequence's state is a ring of slots, each with a step's key and value, followed by a count of the steps. Attention
//! does not care in which order its keys lie. Scores lie as `[slot][head]`.

use super::softmax::Scores;
use super::{Attention, Dropout, LANES, dropped};
use crate::Real;
use crate::kernel::reduce::rows::sum_row;
use crate::kernel::reduce::sum::Sum;
use crate::kernel::{Plan, Vector, kernel, spans};
use bytemuck::fill_zeroes;

impl Attention {
    #[inline(always)]
    const fn slots(&self) -> usize {
        if let Some(window) = self.window { window } else { 1 }
    }

    /// The length of one sequence's state.
    pub const fn cache_len(&self) -> usize {
        self.slots() * 2 * self.features() + 1
    }

    /// The length of one step's scores.
    pub const fn step_scores_len(&self) -> usize {
        self.slots() * self.heads.next_multiple_of(LANES)
    }
}

/// The slots that are filled.
struct Cache<'a, T> {
    sizes: Attention,
    slots: &'a [T],
    len: usize,
    newest: usize,
}

impl<'a, T: Real> Cache<'a, T> {
    /// Puts a step's key and value in the place of the oldest.
    #[inline(always)]
    fn push(sizes: Attention, state: &'a mut [T], key_and_value: &[T]) -> Self {
        let (ring, counter) = state.split_at_mut(sizes.cache_len() - 1);
        // The count goes round the ring's second lap for ever, so it never overflows.
        let count = counter[0].held() as usize;
        let (newest, len) = (count % sizes.slots(), sizes.slots().min(count + 1));
        counter[0] = T::holding(if count + 1 < 2 * sizes.slots() { count + 1 } else { sizes.slots() } as u32);
        ring[newest * 2 * sizes.features()..][..2 * sizes.features()].copy_from_slice(key_and_value);
        Self { sizes, slots: &ring[..len * 2 * sizes.features()], len, newest }
    }

    /// One head's key, or else value, in a slot.
    #[inline(always)]
    fn head(&self, slot: usize, part: Part, head: usize) -> &[T] {
        let Attention { heads, head_len, .. } = self.sizes;
        &self.slots[((2 * slot + part as usize) * heads + head) * head_len..][..head_len]
    }

    #[inline(always)]
    fn width(&self) -> usize {
        self.sizes.heads.next_multiple_of(LANES)
    }

    /// Takes room from the scratch for each head's dot product of `row` with each key, or else value.
    #[inline(always)]
    fn dot_products<'s, V: Vector<Real = T>>(
        &self,
        zero: V,
        row: &[T],
        part: Part,
        scratch: &mut &'s mut [T],
    ) -> Scores<'s, T> {
        let numbers = scratch.split_off_mut(..self.len * self.width()).expect("the layer asked for this");
        fill_zeroes(numbers);
        for (head, row) in row.chunks_exact(self.sizes.head_len).enumerate() {
            for slot in 0..self.len {
                let other = self.head(slot, part, head);
                numbers[slot * self.width() + head] =
                    sum_row!(zero, row.len(), |span| zero.read(row, span) * zero.read(other, span));
            }
        }
        Scores { numbers, width: self.width() }
    }

    /// Writes each head's weighted sum of the keys, or else values.
    #[inline(always)]
    fn mix<V: Vector<Real = T>>(&self, zero: V, weights: &[T], part: Part, to: &mut [T]) {
        for (head, to) in to.chunks_exact_mut(self.sizes.head_len).enumerate() {
            spans!(V, to.len(), |span| {
                let mut sum = Sum::new(zero, self.sizes.slots());
                for slot in 0..self.len {
                    sum.add(
                        zero.splat(weights[slot * self.width() + head]) * zero.read(self.head(slot, part, head), span),
                    );
                }
                sum.total().write(to, span);
            });
        }
    }

    /// Adds `row`, by each head's weight, to the gradient of each key, or else value, that came from this batch.
    #[inline(always)]
    fn spread<V: Vector<Real = T>>(&self, zero: V, weights: &[T], row: &[T], part: Part, origin: Origin, dx: &mut [T]) {
        let Attention { heads, head_len, .. } = self.sizes;
        for (age, sample) in origin.samples().take(self.len).enumerate() {
            let weights = &weights[(self.newest + self.len - age) % self.len * self.width()..];
            let gradient = &mut dx[(3 * sample + 1 + part as usize) * heads * head_len..];
            for head in 0..heads {
                spans!(V, head_len, |span| {
                    let span = span.shifted(head * head_len);
                    (zero.splat(weights[head]) * zero.read(row, span)).add_to(gradient, span);
                });
            }
        }
    }
}

/// A half of a slot.
#[derive(Clone, Copy)]
enum Part {
    Key,
    Value,
}

/// Where a step lies in a batch of sequences.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub sample: usize,
    /// How many samples each earlier time step has.
    pub earlier: &'a [usize],
}

impl Origin<'_> {
    /// The samples of this sequence, from this one back.
    #[inline(always)]
    fn samples(self) -> impl Iterator<Item = usize> {
        let distances = self.earlier.iter().rev().scan(0, |distance, samples| {
            *distance += samples;
            Some(*distance)
        });
        core::iter::once(0).chain(distances).map(move |distance| self.sample - distance)
    }
}

kernel! {
    /// Adds a sample of the batch to the cache, and attends over that. It needs one step's scores, and more for dropout.
    pub fn attend_next(plan: Attention, dropout: Dropout<T>, sample: usize, x: &[T], state_scratch: [&mut [T]; 2], y: &mut [T]) = attended
}

kernel! {
    /// Repeats [`attend_next`], and adds its gradients to `dx`. It needs one more step's scores.
    pub fn attend_next_backward(
        plan: Attention, dropout: Dropout<T>, origin: Origin, x_dy: [&[T]; 2], state_scratch: [&mut [T]; 2], dx: &mut [T]
    ) = slopes
}

/// Adds a step's key and value to the cache. Gives that, and the weights of the step's query.
#[inline(always)]
fn weigh<'a, V: Vector>(
    zero: V,
    sizes: Attention,
    step: &[V::Real],
    state: &'a mut [V::Real],
    scratch: &mut &'a mut [V::Real],
) -> (Cache<'a, V::Real>, Scores<'a, V::Real>) {
    let (query, key_and_value) = step[..3 * sizes.features()].split_at(sizes.features());
    let cache = Cache::push(sizes, state, key_and_value);
    let mut weights = cache.dot_products(zero, query, Part::Key, scratch);
    weights.softmax(zero, sizes.scale(zero), None);
    (cache, weights)
}

#[inline(always)]
fn attended<V: Vector>(
    zero: V,
    plan: impl Plan<Attention>,
    dropout: Dropout<V::Real>,
    sample: usize,
    x: &[V::Real],
    [state, mut spare]: [&mut [V::Real]; 2],
    y: &mut [V::Real],
) {
    let features = plan.get().features();
    let (cache, weights) = weigh(zero, plan.get(), &x[sample * 3 * features..], state, &mut spare);
    let kept = dropped(dropout, sample, weights.numbers, spare);
    cache.mix(zero, kept, Part::Value, &mut y[sample * features..][..features]);
}

#[inline(always)]
fn slopes<V: Vector>(
    zero: V,
    plan: impl Plan<Attention>,
    dropout: Dropout<V::Real>,
    origin: Origin,
    [x, dy]: [&[V::Real]; 2],
    [state, mut spare]: [&mut [V::Real]; 2],
    dx: &mut [V::Real],
) {
    let (sample, features) = (origin.sample, plan.get().features());
    let step = &x[sample * 3 * features..];
    let (cache, mut weights) = weigh(zero, plan.get(), step, state, &mut spare);
    let dy = &dy[sample * features..][..features];
    cache.spread(zero, dropped(dropout, sample, weights.numbers, spare), dy, Part::Value, origin, dx);

    let gradient = cache.dot_products(zero, dy, Part::Value, &mut spare).numbers;
    weights.softmax_backward(zero, plan.get().scale(zero), dropped(dropout, sample, gradient, spare));
    cache.mix(zero, weights.numbers, Part::Key, &mut dx[sample * 3 * features..][..features]);
    cache.spread(zero, weights.numbers, &step[..features], Part::Key, origin, dx);
}
