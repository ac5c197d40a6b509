//! The gradient that a max pool hands to a convolution, without its zeros.
//!
//! Of each pool window only one output has a gradient. A *pick* is that gradient and the place of that output. In
//! place of its gradient, each sample holds the pool's `dy`, followed by as many places. For each pick, the convolution
//! adds one window of inputs to one filter's gradient, and one filter to one window of the input's gradient.

use super::direct::runs;
use super::sizes::Convolution;
use super::winograd;
use crate::Real;
use crate::kernel::pool::row_and_column;
use crate::kernel::reduce::sum::Stages;
use crate::kernel::{HAS_SIMD, Plan, Span, Vector, kernel, max, spans, transpose};
use core::ops::Range;

/// Whether loading a window for each pick beats multiplying by the zeros.
#[inline(always)]
pub const fn suits(it: &Convolution) -> bool {
    let cost = (pieces(it, 8) + 2) * it.outputs * if winograd::suits(it) { 4 } else { 2 };
    let has_places = it.rows.output() < 1 << 14 && it.columns.output() < 1 << 16;
    HAS_SIMD && it.groups == 1 && has_places && cost <= it.fan_in() * it.outputs.next_multiple_of(8)
}

/// How many vectors cover a window.
#[inline(always)]
const fn pieces(it: &Convolution, lanes: usize) -> usize {
    let run = runs(it).0;
    it.fan_in() / max(run, 1) * run.div_ceil(lanes)
}

/// The scratch that either gradient needs, with vectors of any width.
pub const fn scratch(it: &Convolution) -> usize {
    let wide = widened(it, 16);
    max(
        it.outputs * pieces(it, 16) * 16,
        it.outputs * wide.fan_in() + if sums_in_place(it) { 0 } else { wide.padded()[1] },
    )
}

/// The fewest input channels that are worth padding to whole vectors.
const FEWEST_WIDENED: usize = 4;

/// Whether the sums of the input's gradient need no padding of any kind, and so can lie in it.
#[inline(always)]
const fn sums_in_place(it: &Convolution) -> bool {
    widened(it, 16).padded()[1] == it.rows.input * it.columns.input * it.inputs
}

/// The convolution with its input channels padded to whole vectors.
#[inline(always)]
const fn widened(it: &Convolution, lanes: usize) -> Convolution {
    Convolution {
        inputs: if it.inputs < FEWEST_WIDENED { it.inputs } else { it.inputs.next_multiple_of(lanes) },
        ..*it
    }
}

kernel! {
    large
    /// Writes the gradient of the input.
    pub fn input_gradient(plan: Convolution, picks: Picks<T>, weights: &[T], dx: &mut [T], scratch: &mut [T]) = picked_filters
}

kernel! {
    large
    /// Adds the gradient of the weights. `x` is padded as the convolution's method pads it.
    pub fn add_weight_gradient(plan: Convolution, x: &[T], picks: Picks<T>, gradient: &mut [T], scratch: &mut [T]) = picked_windows
}

/// The picks of a batch.
#[derive(Clone, Copy)]
pub struct Picks<'a, T> {
    pub batch: &'a [T],
    /// The length of a sample, and how many picks it has.
    pub len: usize,
    pub count: usize,
}

impl<'a, T> Picks<'a, T> {
    /// The gradients and the places of each sample.
    #[inline(always)]
    pub fn by_sample(self) -> impl Iterator<Item = (&'a [T], &'a [T])> {
        (0..self.batch.len() / self.len).map(move |sample| self.of_sample(sample))
    }

    #[inline(always)]
    fn of_sample(&self, sample: usize) -> (&'a [T], &'a [T]) {
        self.batch[sample * self.len..][..2 * self.count].split_at(self.count)
    }
}

/// The sums have whole vectors of channels. Windows that overlap then meet in whole vectors, which a load can take
/// from an earlier store without waiting for it.
#[inline(always)]
fn picked_filters<V: Vector>(
    zero: V,
    plan: impl Plan<Convolution>,
    picks: Picks<V::Real>,
    weights: &[V::Real],
    dx: &mut [V::Real],
    scratch: &mut [V::Real],
) {
    let (layer, it) = (plan.get(), widened(&plan.get(), V::LANES));
    let (filters, padded) = scratch.split_at_mut(it.outputs * it.fan_in());
    let ([line, len], (run, starts)) = (it.padded(), runs(&it));
    if it.inputs > layer.inputs {
        filters.fill(V::Real::ZERO);
    }
    for (tap, weights) in weights.chunks_exact(layer.inputs * it.outputs).enumerate() {
        transpose(weights, [layer.inputs, it.outputs], &mut filters[tap * it.inputs..], [it.outputs, it.fan_in()]);
    }

    let dx_line = it.columns.input * layer.inputs;
    for ((gradients, places), dx) in picks.by_sample().zip(dx.chunks_exact_mut(it.rows.input * dx_line)) {
        let sums = if sums_in_place(&layer) { &mut *dx } else { &mut padded[..len] };
        sums.fill(V::Real::ZERO);
        for (output, filter) in filters.chunks_exact(it.fan_in()).enumerate() {
            for (gradients, places) in gradients.chunks_exact(it.outputs).zip(places.chunks_exact(it.outputs)) {
                let ((row, column), gradient) = (row_and_column(places[output]), zero.splat(gradients[output]));
                let start = row * it.rows.stride * line + column * it.columns.stride * it.inputs;
                let (window, mut starts) = (&mut sums[start..start + it.extent()], starts.from(0));
                for weights in filter.chunks_exact(run) {
                    let sums = &mut window[starts.advance(1)..][..run];
                    spans!(V, run, |span| gradient
                        .mul_add(zero.read(weights, span), zero.read(sums, span))
                        .write(sums, span));
                }
            }
        }
        if sums_in_place(&layer) {
            continue;
        }
        for (row, dx) in dx.chunks_exact_mut(dx_line).enumerate() {
            let sums = &padded[(it.rows.before + row) * line + it.columns.before * it.inputs..];
            for (dx, sums) in dx.chunks_exact_mut(layer.inputs).zip(sums.chunks_exact(it.inputs)) {
                spans!(V, layer.inputs, |span| zero.read(sums, span).write(dx, span));
            }
        }
    }
}

/// One vector of a window: its offset in the input, the first weight that it belongs to, and its lanes that count.
#[inline(always)]
fn piece<V: Vector>(it: &Convolution, number: usize) -> (usize, usize, Range<usize>) {
    let (run, starts) = runs(it);
    let (which, first) = (number / run.div_ceil(V::LANES), number % run.div_ceil(V::LANES) * V::LANES);
    // The last vector of a run reaches back, or past the run's end if that is shorter than a vector.
    let start = first.min(run.saturating_sub(V::LANES));
    (starts.from(which).advance(1) + start, which * run + start, first - start..V::LANES.min(run))
}

/// How many picks of one filter and one sample are summed in registers.
const BLOCK: usize = 256;

/// How many vectors of a window are summed in one pass over the picks.
const fn pass_size<V: Vector>(fixed: Option<Convolution>) -> usize {
    let Some(it) = fixed else { return 5 };
    let count = pieces(&it, V::LANES);
    max(count.div_ceil(count.div_ceil(10)), 2)
}

#[inline(always)]
fn picked_windows<V: Vector, P: Plan<Convolution>>(
    zero: V,
    plan: P,
    x: &[V::Real],
    picks: Picks<V::Real>,
    gradient: &mut [V::Real],
    scratch: &mut [V::Real],
) {
    let it = plan.get().extended();
    let (count, len) = (pieces(&it, V::LANES), it.padded()[1]);
    let sums = &mut scratch[..it.outputs * count * V::LANES];
    let block_len = BLOCK * it.outputs;
    let blocks = picks.count.div_ceil(block_len);
    for stage in (Stages { terms: picks.batch.len() / picks.len * blocks, step: 1 }).each() {
        sums.fill(V::Real::ZERO);
        let (mut sample, mut first) = (stage.start / blocks, stage.start % blocks * block_len);
        for _ in stage {
            let ((gradients, places), end) = (picks.of_sample(sample), picks.count.min(first + block_len));
            let block = (&gradients[first..end], &places[first..end]);
            macro_rules! passes {
                ($($size:literal)*) => {$(
                    if const { pass_size::<V>(P::FIXED) == $size } {
                        add_block::<V, $size>(zero, &it, &x[sample * len..], block, sums);
                    }
                )*};
            }
            passes!(2 3 4 5 6 7 8 9 10);
            (sample, first) = if end == picks.count { (sample + 1, 0) } else { (sample, end) };
        }
        for number in 0..count {
            let (_, first, lanes) = piece::<V>(&it, number);
            for lane in lanes {
                for (output, total) in gradient[(first + lane) * it.outputs..][..it.outputs].iter_mut().enumerate() {
                    *total += sums[(output * count + number) * V::LANES + lane];
                }
            }
        }
    }
}

#[inline(always)]
fn add_block<V: Vector, const SIZE: usize>(
    zero: V,
    it: &Convolution,
    x: &[V::Real],
    (gradients, places): (&[V::Real], &[V::Real]),
    totals: &mut [V::Real],
) {
    let (count, run) = (pieces(it, V::LANES), runs(it).0);
    let extent = it.extent() + V::LANES.saturating_sub(run);
    let (down, across) = (it.rows.stride * it.padded()[0], it.columns.stride * it.inputs);
    for pass in 0..count.div_ceil(SIZE) {
        let mut offsets = [0; SIZE];
        for index in 0..SIZE {
            offsets[index] = piece::<V>(it, (pass * SIZE + index).min(count - 1)).0.min(extent - V::LANES);
        }
        for (output, totals) in totals.chunks_exact_mut(count * V::LANES).enumerate() {
            let (mut sums, totals) = ([zero; SIZE], &mut totals[pass * SIZE * V::LANES..]);
            for (gradients, places) in gradients.chunks_exact(it.outputs).zip(places.chunks_exact(it.outputs)) {
                let ((row, column), gradient) = (row_and_column(places[output]), gradients[output]);
                let start = row * down + column * across;
                if let Some(window) = x.get(start..start + extent) {
                    for index in 0..SIZE {
                        let inputs = zero.load(&window[offsets[index]..offsets[index] + V::LANES]);
                        sums[index] = inputs.mul_add(zero.splat(gradient), sums[index]);
                    }
                } else {
                    // A whole vector would pass the end of the batch.
                    for (totals, offset) in totals.chunks_exact_mut(V::LANES).zip(offsets) {
                        totals
                            .iter_mut()
                            .zip(&x[start + offset..][..run])
                            .for_each(|(total, &x)| *total += gradient * x);
                    }
                }
            }
            for index in 0..SIZE {
                if pass * SIZE + index < count {
                    sums[index].add_to(totals, Span { start: index * V::LANES, len: V::LANES });
                }
            }
        }
    }
}
