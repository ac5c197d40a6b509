//! Sharing one layer's batch among threads.
//!
//! A network with batch norm takes its batch in one piece, so its other layers are split one at a time. The parts
//! depend on the batch alone, each adds to a gradient of its own, and those are summed in order.

use super::graph::Node;
use super::memory::Totals;
use crate::kernel::Varying;
use crate::kernel::elementwise::add;
use crate::layer::{Backward, Context, Forward, Trainable, mix};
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
    let passes = parts(context).map(|(first, context @ Context { samples, .. })| Forward {
        parameters,
        x: &x[first * x_len..][..samples * x_len],
        other: &[],
        y: take(&mut y, samples * y_len),
        tape: take(&mut tape, samples * tape_len),
        state: &mut [],
        scratch: take(&mut scratch, scratch_len(node, &context)),
        context,
    });
    threads::each(passes, layer);
}

#[inline(never)]
pub fn backward<T: Real>(node: &Node, pass: Backward<T>, layer: fn(Backward<T>)) {
    let Backward {
        parameters: Trainable { values, gradient, table },
        x,
        y,
        dy,
        mut dx,
        mut tape,
        mut scratch,
        context,
        ..
    } = pass;
    let dx_len = dx.as_ref().map_or(0, |dx| dx.len());
    let [x_len, y_len, dy_len, dx_len, tape_len] =
        [x.len(), y.len(), dy.len(), dx_len, tape.len()].map(|len| len / context.samples);
    let gradient_len = gradient.as_ref().map_or(0, |gradient| gradient.len());
    let partial_gradients = take(&mut scratch, parts(context).len() * gradient_len);
    bytemuck::fill_zeroes(partial_gradients);
    let mut rest = &mut *partial_gradients;
    let passes = parts(context).map(|(first, context @ Context { samples, .. })| Backward {
        parameters: Trainable { values, gradient: (gradient_len > 0).then(|| take(&mut rest, gradient_len)), table },
        x: &x[first * x_len..][..samples * x_len],
        other: &[],
        y: &y[first * y_len..][..samples * y_len],
        dy: &dy[first * dy_len..][..samples * dy_len],
        dx: dx.as_mut().map(|dx| take(dx, samples * dx_len)),
        tape: take(&mut tape, samples * tape_len),
        scratch: take(&mut scratch, scratch_len(node, &context)),
        context,
    });
    threads::each(passes, layer);
    if let Some(gradient) = gradient {
        partial_gradients.chunks_exact(gradient_len).for_each(|partial| add(Varying(()), partial, gradient));
    }
}

fn take<'a, T>(memory: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    memory.split_off_mut(..len).expect("there is room for every part")
}

/// The first sample of each part, and its context.
fn parts(context: Context<'_>) -> impl ExactSizeIterator<Item = (usize, Context<'_>)> + Send {
    let size = context.samples.div_ceil(PARTS);
    (0..context.samples).step_by(size).map(move |first| {
        let samples = size.min(context.samples - first);
        (first, Context { samples, sequences: samples, steps: &[], seed: mix(context.seed, first as u64), ..context })
    })
}
