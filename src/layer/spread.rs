//! Sharing one layer's batch among threads.
//!
//! A network with batch norm takes its batch in one piece, so its other layers are split one at a time. The parts
//! depend on the batch alone, each adds to a gradient of its own, and those are summed in order.

use super::{Backward, Context, Forward, Layer, Scratch, Trainable, mix};
use crate::kernel::{Varying, rows::add};
use crate::{Real, Shape, threads};

/// The most parts of a batch.
const PARTS: usize = 4;

/// The scratch that a network needs beyond its own, to be spread.
pub const fn extra_scratch<L: Layer<In>, In: Shape>() -> usize {
    PARTS * (L::MEMORY.scratch_to_train().shared + L::DESCRIPTION.block)
}

/// What splitting needs to know of a layer.
#[derive(Clone, Copy)]
pub struct Spread {
    /// The time of one sample, in multiply-adds. It is zero if the layer cannot be split.
    pub work: usize,
    scratch: Scratch,
    block: usize,
}

impl Spread {
    pub const fn of<L: Layer<In>, In: Shape>() -> Self {
        let can_split = L::CHILDREN.is_empty() && !L::MIXES_SAMPLES && L::MEMORY.state == 0;
        let work = L::MULTIPLY_ADDS + 8 * (In::LEN + L::Out::LEN);
        let work = if can_split && work >= 1 << 12 { work } else { 0 };
        Self { work, scratch: L::MEMORY.scratch_to_train(), block: L::DESCRIPTION.block }
    }

    /// Whether there is enough work to repay waking a thread. A large gradient for each part does not.
    #[inline]
    pub fn pays(self, context: &Context) -> bool {
        context.spreads && self.work.saturating_mul(context.samples) >= (2 << 20).max(256 * self.block)
    }

    pub fn forward<T: Real>(self, pass: Forward<T>, run: fn(Forward<T>)) {
        let Forward { parameters, x, mut y, mut tape, mut scratch, context, .. } = pass;
        let [x_len, y_len, tape_len] = [x.len(), y.len(), tape.len()].map(|len| len / context.samples);
        let passes = parts(context).map(|(first, context @ Context { samples, .. })| Forward {
            parameters,
            x: &x[first * x_len..][..samples * x_len],
            y: take(&mut y, samples * y_len),
            tape: take(&mut tape, samples * tape_len),
            state: &mut [],
            scratch: take(&mut scratch, self.scratch.total(samples)),
            context,
        });
        threads::each(passes, run);
    }

    pub fn backward<T: Real>(self, pass: Backward<T>, run: fn(Backward<T>)) {
        let Backward { parameters, x, y, dy, mut dx, mut tape, mut scratch, context } = pass;
        let [x_len, y_len, tape_len] = [x.len(), y.len(), tape.len()].map(|len| len / context.samples);
        let gradients = take(&mut scratch, parts(context).len() * self.block);
        let (values, mut rest) = (parameters.values, &mut *gradients);
        let passes = parts(context).map(|(first, context @ Context { samples, .. })| {
            let gradient = take(&mut rest, self.block);
            gradient.fill(T::ZERO);
            Backward {
                parameters: Trainable { values, gradient, table: parameters.table, is_frozen: parameters.is_frozen },
                x: &x[first * x_len..][..samples * x_len],
                y: &y[first * y_len..][..samples * y_len],
                dy: &dy[first * y_len..][..samples * y_len],
                dx: dx.as_mut().map(|dx| take(dx, samples * x_len)),
                tape: take(&mut tape, samples * tape_len),
                scratch: take(&mut scratch, self.scratch.total(samples)),
                context,
            }
        });
        threads::each(passes, run);
        for gradient in gradients.chunks_exact(self.block.max(1)) {
            add(Varying(()), gradient, parameters.gradient);
        }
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
