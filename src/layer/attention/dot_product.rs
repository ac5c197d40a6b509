//! Attention itself, from each step's query, key and value. [`MultiheadAttention`](super::MultiheadAttention) derives it.

use crate::kernel::attention::cache::{Origin, attend_next, attend_next_backward};
use crate::kernel::attention::{Attention, Dropout, attend, attend_backward};
use crate::kernel::{Constant, Fixed, Varying, max, min};
use crate::layer::dense::WithLast;
use crate::layer::options::{LayerOption, Options};
use crate::layer::{Backward, Context, Forward, Framing, Layer, Layout, Memory, Name, Reads, Scratch, mix};
use crate::{Real, Shape, Shape1};
use core::marker::PhantomData;

/// PyTorch's `scaled_dot_product_attention`, on rows of `3 D` numbers.
pub struct DotProductAttention<const D: usize, const HEADS: usize, O>(PhantomData<O>);

/// The sizes of that layer for an input.
struct Sizes<In, const D: usize, const HEADS: usize, O>(PhantomData<(In, O)>);

impl<In: Shape, const D: usize, const HEADS: usize, O: LayerOption> Constant<Attention> for Sizes<In, D, HEADS, O> {
    const VALUE: Attention = {
        let steps = if Self::IS_STREAM { 1 } else { In::DIMS.size(0) };
        let window = if O::OPTIONS.has(Options::CACHE) { O::OPTIONS.cache } else { steps };
        let window = if O::OPTIONS.has(Options::CAUSAL) { Some(window) } else { None };
        Attention { steps, heads: HEADS, head_len: D / max(HEADS, 1), window }
    };
    const SMALL: bool = Self::VALUE.head_len <= 32;
}

impl<In: Shape, const D: usize, const HEADS: usize, O: LayerOption> Sizes<In, D, HEADS, O> {
    const IS_STREAM: bool = In::DIMS.rank() == 1;
}

impl<In: Shape, const D: usize, const HEADS: usize, O: LayerOption> Layer<In> for DotProductAttention<D, HEADS, O> {
    type Out = WithLast<In, Shape1<D>>;
    /// The cache is left out, as a sequence's length is, so that a stream loads what whole sequences trained.
    const NAME: Name =
        Name::new("DotProductAttention", &[D, HEADS]).option(O::OPTIONS.has(Options::CAUSAL), Name::new("Causal", &[]));
    const MULTIPLY_ADDS: usize = {
        let Attention { steps, window, .. } = Sizes::<In, D, HEADS, O>::VALUE;
        let pairs = match window {
            Some(window) if Sizes::<In, D, HEADS, O>::IS_STREAM => window,
            Some(window) => min(window, steps).saturating_mul(2 * steps + 1 - min(window, steps)) / 2,
            None => steps.saturating_mul(steps),
        };
        pairs.saturating_mul(2 * D)
    };
    const MEMORY: Memory = {
        let (sizes, backward_blocks) = (Sizes::<In, D, HEADS, O>::VALUE, 2 + (O::OPTIONS.dropout > 0) as usize);
        let (cache, forward, backward) = match Sizes::<In, D, HEADS, O>::IS_STREAM {
            true => (sizes.cache_len(), sizes.step_scores_len(), backward_blocks * sizes.step_scores_len()),
            false => (0, sizes.scratch_len(1), sizes.scratch_len(backward_blocks)),
        };
        Memory {
            tape: cache,
            state: cache,
            scratch: Scratch::new(0, forward),
            training_scratch: Scratch::new(0, backward),
        }
    };
    const LAYOUT: Layout = Layout::RowMajor;
    const READS: Reads = Reads::Input;
    const FRAMING: Framing = match In::DIMS.rank() {
        1 => Framing::Indifferent,
        _ => Framing::Breaks(
            "would attend within each frame of a stream: give it one step at a time, with `Causal` and a `Cache`",
        ),
    };

    fn forward<T: Real>(Forward { x, y, tape, state, scratch, context, .. }: Forward<T>) {
        let sizes = const { Sizes::<In, D, HEADS, O>::VALUE };
        with_dropout::<O, T>(context, |dropout| {
            if const { !Sizes::<In, D, HEADS, O>::IS_STREAM } {
                return attend(Varying(sizes), dropout, x, scratch, y);
            }
            // The backward pass streams again from the caches as they are now. Sequences that have ended come last.
            let kept = tape.len().min(state.len());
            tape[..kept].copy_from_slice(&state[..kept]);
            for step in context.steps() {
                for (sample, cache) in step.zip(state.chunks_exact_mut(sizes.cache_len())) {
                    attend_next(Fixed::<Sizes<In, D, HEADS, O>>::PLAN, dropout, sample, x, [cache, scratch], y);
                }
            }
        });
    }

    /// In a stream, the keys and values from before the batch's first step get no gradient.
    fn backward<T: Real>(Backward { x, dy, dx, tape, scratch, context, .. }: Backward<T>) {
        let (Some(dx), sizes) = (dx, const { Sizes::<In, D, HEADS, O>::VALUE }) else { return };
        with_dropout::<O, T>(context, |dropout| {
            if const { !Sizes::<In, D, HEADS, O>::IS_STREAM } {
                return attend_backward(Varying(sizes), dropout, [x, dy], scratch, dx);
            }
            bytemuck::fill_zeroes(dx);
            for (time, step) in context.steps().enumerate() {
                for (sample, cache) in step.zip(tape.chunks_exact_mut(sizes.cache_len())) {
                    let origin = Origin { sample, earlier: &context.steps[..time] };
                    attend_next_backward(Varying(sizes), dropout, origin, [x, dy], [cache, scratch], dx);
                }
            }
        });
    }
}

/// Runs a pass with the dropout that the options ask for, if this is training.
#[inline(always)]
fn with_dropout<O: LayerOption, T: Real>(context: Context, pass: impl FnOnce(Dropout<T>)) {
    let dropout = |part: usize, from: &[T], to: &mut [T]| {
        O::drop_out(Context { seed: mix(context.seed, part as u64), ..context }, from, to);
    };
    pass((const { O::OPTIONS.dropout > 0 } && context.training).then_some(&dropout));
}
