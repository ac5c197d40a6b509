//! Sharing one layer's batch among threads.
//!
//! A network with batch norm takes its batch in one piece, so its other layers are split one at a time. The parts
//! depend on the batch alone, each adds to a gradient of its own, and those are summed in order.

use super::graph::Node;
use super::memory::Totals;
use crate::kernel::Varying;
use crate::kernel::elementwise::add;
use crate::layer::{Backward, Context, Forward, Kind, Trainable, mix};
use crate::{Real, threads};

/// The most parts of a batch.
const PARTS: usize = 4;

impl Totals {
    /// The length of an arena with room for every part of a layer, if the batch stays in one piece.
    pub const fn parallel_arena_len(&self, samples: usize) -> usize {
        self.arena_len(samples).saturating_add(if self.mixes_samples { PARTS * self.thread_scratch } else { 0 })
    }
}

/// Whether a layer can be split, and has enough work to repay waking a thread. A large gradient for each part does not.
#[inline(always)]
pub fn pays(node: &Node, context: &Context) -> bool {
    context.is_parallel
        && node.inputs().len() == 1
        && (!node.mixes_samples || !context.training && !context.recording)
        && node.memory.state == 0
        && node.work >= 1 << 12
        && node.work.saturating_mul(context.samples) >= (2 << 20).max(256 * node.block_len)
}

fn scratch_len(node: &Node, context: &Context) -> usize {
    let is_training = context.recording || context.training;
    if is_training { node.memory.scratch_to_train() } else { node.memory.scratch }.aligned().total(context.samples)
}

#[inline(never)]
pub fn forward<T: Real>(node: &Node, pass: Forward<T>, layer: fn(Forward<T>)) {
    let Forward { parameters, x, mut y, mut tape, mut scratch, context, .. } = pass;
    let [x_len, y_len, tape_len] = [x.len(), y.len(), tape.len()].map(|len| len / context.samples);
    let parts = parts(context, context.samples.div_ceil(PARTS)).map(|(first, context @ Context { samples, .. })| {
        let written = [take(&mut y, samples * y_len), take(&mut tape, samples * tape_len)];
        (&x[first * x_len..], written, take(&mut scratch, scratch_len(node, &context)), context)
    });
    threads::each(parts, |(x, [y, tape], scratch, context)| {
        for (first, context @ Context { samples, .. }) in micro_batches(node, context, x_len) {
            let of = |len: usize| first * len..(first + samples) * len;
            let (x, y, tape) = (&x[of(x_len)], &mut y[of(y_len)], &mut tape[of(tape_len)]);
            layer(Forward { parameters, x, other: &[], y, tape, state: &mut [], scratch, context });
        }
    });
}

#[inline(never)]
pub fn backward<T: Real>(node: &Node, pass: Backward<T>, layer: fn(Backward<T>)) {
    let Backward { parameters, x, y, dy, mut dx, mut tape, mut scratch, context, .. } = pass;
    let Trainable { values, gradient, table } = parameters;
    let dx_len = dx.as_ref().map_or(0, |dx| dx.len());
    let [x_len, y_len, dy_len, dx_len, tape_len] =
        [x.len(), y.len(), dy.len(), dx_len, tape.len()].map(|len| len / context.samples);
    let (parts, gradient_len) =
        (parts(context, context.samples.div_ceil(PARTS)), gradient.as_ref().map_or(0, |it| it.len()));
    let partial_gradients = take(&mut scratch, parts.len() * gradient_len);
    let mut rest = &mut *partial_gradients;
    let parts = parts.map(|(start, context @ Context { samples, .. })| {
        let dx = dx.as_mut().map(|dx| take(dx, samples * dx_len));
        let (gradient, tape) = (take(&mut rest, gradient_len), take(&mut tape, samples * tape_len));
        (start, dx, [gradient, tape, take(&mut scratch, scratch_len(node, &context))], context)
    });
    threads::each(parts, |(start, mut dx, [gradient, tape, scratch], context)| {
        bytemuck::fill_zeroes(gradient);
        for (first, context @ Context { samples, .. }) in micro_batches(node, context, x_len.max(dx_len)) {
            let within = |len: usize| first * len..(first + samples) * len;
            let of = |len: usize| (start + first) * len..(start + first + samples) * len;
            layer(Backward {
                parameters: Trainable { values, gradient: (gradient_len > 0).then_some(&mut *gradient), table },
                x: &x[of(x_len)],
                other: &[],
                y: &y[of(y_len)],
                dy: &dy[of(dy_len)],
                dx: dx.as_mut().map(|dx| &mut dx[within(dx_len)]),
                tape: &mut tape[within(tape_len)],
                scratch,
                context,
            });
        }
    });
    if let Some(gradient) = gradient {
        partial_gradients.chunks_exact(gradient_len).for_each(|partial| add(Varying(()), partial, gradient));
    }
}

/// A convolution goes over its batch several times, so it takes as many samples as stay in the cache and repay its weights.
fn micro_batches<'a>(
    node: &Node,
    context: Context<'a>,
    input_len: usize,
) -> impl Iterator<Item = (usize, Context<'a>)> {
    const CACHED: usize = 64 << 10;
    let size = match node.kind {
        Kind::Linear { .. } => CACHED.max(8 * node.block_len).div_ceil(input_len + node.len),
        _ => context.samples,
    };
    parts(context, size).map(move |(first, part)| (first, Context { seed: context.seed, ..part }))
}

fn take<'a, T>(memory: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    memory.split_off_mut(..len).expect("there is room for every part")
}

/// The first sample of each part, and its context.
fn parts(context: Context<'_>, size: usize) -> impl ExactSizeIterator<Item = (usize, Context<'_>)> + Send {
    (0..context.samples).step_by(size).map(move |first| {
        let samples = size.min(context.samples - first);
        (first, Context { samples, sequences: samples, steps: &[], seed: mix(context.seed, first as u64), ..context })
    })
}
