//! A stream in blocks: each layer takes many time steps before the next one starts.
//!
//! To the layers, a block is a batch of one sequence. Its memory is on the stack, so a [`State`] needs none for it.

use super::batches::{copied_len, with_slices};
use super::run;
use super::{Graph, State, numbers_mut};
use crate::kernel::min;
use crate::layer::{Context, TAKES_BLOCKS};
use crate::plan::{Plan, walk::is_inlined};
use crate::{Real, Tensors};
use core::marker::PhantomData;

/// The most steps and the most bytes of a block, which then stays in the first-level cache.
const MOST_STEPS: usize = 64;
const MOST_BYTES: usize = 32 << 10;

/// The blocks of the network `N`, when it predicts by the plan `P`.
pub(super) struct Blocks<N, P, T>(PhantomData<(N, P, T)>);

impl<N: Graph, P: Plan, T: Real> Blocks<N, P, T> {
    /// The steps of a whole block. Products take rows eight at a time, so it is a multiple of that, or zero.
    const BLOCK_STEPS: usize = {
        let mut steps = if TAKES_BLOCKS { MOST_STEPS } else { 0 };
        while steps > 0 && Self::block_bytes(steps) > MOST_BYTES {
            steps -= 8;
        }
        steps
    };

    /// Fewer steps than this are faster one at a time.
    const FEWEST_STEPS: usize = {
        // A long plan calls each layer, and for layers as small as this the call is most of a step.
        let is_mostly_calls = !is_inlined::<P>() && N::DESCRIPTION.multiply_adds <= 1024 * N::DESCRIPTION.leaves;
        if is_mostly_calls { 2 } else { min(Self::BLOCK_STEPS, 16) }
    };

    const fn block_bytes(steps: usize) -> usize {
        let copies = const { copied_len::<N>() };
        let arena = const { P::PREDICTION.totals }.arena_len(steps);
        arena.saturating_add(steps.saturating_mul(copies)).saturating_mul(size_of::<T>())
    }

    /// Whether so many steps are faster in blocks.
    #[inline(always)]
    pub(super) const fn suit(steps: usize) -> bool {
        Self::BLOCK_STEPS > 0 && steps >= Self::FEWEST_STEPS
    }

    /// Takes steps that [suit blocks](Self::suit), but for any last few that do not. Returns how many it took.
    #[inline(never)]
    pub(super) fn advance(
        numbers: &[T],
        state: &mut State<N, T>,
        inputs: &[Tensors<N::Inputs, T>],
        outputs: &mut [Tensors<N::Outputs, T>],
    ) -> usize {
        let size = const { Self::BLOCK_STEPS };
        let last = inputs.len() % size;
        let taken = inputs.len() - if Self::suit(last) { 0 } else { last };
        let state = &mut numbers_mut(&mut state.0.state)[..const { run::state_len::<N>() }];
        lend_stack(Self::block_bytes(size.min(taken)), &mut |memory| {
            for (inputs, outputs) in inputs[..taken].chunks(size).zip(outputs.chunks_mut(size)) {
                let context = Context::streaming(&[1; MOST_STEPS][..inputs.len()]);
                with_slices::<N, T>(inputs, outputs, bytemuck::cast_slice_mut(memory), |x, y, arena| {
                    run::predict::<P, N::Outputs, T>(numbers, x, y, state, arena, context);
                });
            }
        });
        taken
    }
}

/// Lends at least so many `bytes`, up to [`MOST_BYTES`]. They must be cleared first, so short blocks get few.
fn lend_stack(bytes: usize, work: &mut dyn FnMut(&mut [u8])) {
    #[repr(align(64))]
    struct Aligned<const BYTES: usize>([u8; BYTES]);

    #[inline(never)]
    fn lend<const BYTES: usize>(work: &mut dyn FnMut(&mut [u8])) {
        work(&mut Aligned([0; BYTES]).0);
    }

    match bytes.div_ceil(1 << 10) {
        ..=2 => lend::<{ 2 << 10 }>(work),
        3..=4 => lend::<{ 4 << 10 }>(work),
        5..=8 => lend::<{ 8 << 10 }>(work),
        9..=12 => lend::<{ 12 << 10 }>(work),
        13..=16 => lend::<{ 16 << 10 }>(work),
        17..=24 => lend::<{ 24 << 10 }>(work),
        _ => lend::<MOST_BYTES>(work),
    }
}
