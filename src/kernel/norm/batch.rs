//! Batch norm's passes over a large batch, cut into pieces that threads share.
//!
//! The pieces depend on the batch alone and their sums are added in order, so the bits do not depend on the threads.

use super::columns::{sum_distances, sum_squared_distances};
use crate::kernel::reduce::rows::{Channels, add_rows};
use crate::kernel::{Fixed, Varying, aligned, elementwise::add};
use crate::{Real, Shape};
use core::marker::PhantomData;
use core::ops::Range;

/// The numbers that repay handing a piece to a thread.
const PIECE: usize = 32 << 10;

/// The pieces of a batch of the shape `S`.
pub struct Pieces<S> {
    /// The length of each but the last, and of all.
    piece: usize,
    len: usize,
    shape: PhantomData<S>,
}

impl<S: Shape> Pieces<S> {
    /// Few positions would need as much memory for their sums as they have numbers.
    const CAN_CUT: bool = cfg!(feature = "alloc") && S::DIMS.positions() >= 16;
    /// The scratch for each sample: two rows of sums.
    pub const SCRATCH: usize = if Self::CAN_CUT { 2 * aligned(S::DIMS.channels()) } else { 0 };

    /// A batch of so many numbers. It is one piece unless it `is_parallel`.
    #[inline(always)]
    pub fn new(len: usize, is_parallel: bool) -> Self {
        let is_cut = Self::CAN_CUT && is_parallel && len >= 4 * PIECE;
        Self { piece: if is_cut { PIECE.next_multiple_of(S::LEN) } else { len }, len, shape: PhantomData }
    }

    /// Runs `work` on each piece's range, with the next part of `outputs`, which has so many numbers for each.
    #[inline(always)]
    fn share<T: Real>(&self, outputs: &mut [T], each: usize, work: impl Fn(Range<usize>, &mut [T]) + Sync) {
        #[cfg(feature = "alloc")]
        if const { Self::CAN_CUT } && self.piece < self.len {
            type Work<'a, T> = &'a (dyn Fn(Range<usize>, &mut [T]) + Sync);
            let (piece, len, work): (_, _, Work<T>) = (self.piece, self.len, &work);
            let pieces = (0..len).step_by(piece).zip(outputs.chunks_mut(each));
            return crate::threads::each(pieces, |(start, output)| work(start..len.min(start + piece), output));
        }
        work(0..self.len, &mut outputs[..each]);
    }

    /// Writes each piece of `y`.
    #[inline(always)]
    pub fn write<T: Real>(&self, y: &mut [T], work: impl Fn(Range<usize>, &mut [T]) + Sync) {
        self.share(y, self.piece, work);
    }

    /// Writes the totals of the sums that `work` writes for each piece.
    #[inline(always)]
    pub fn sum<T: Real>(&self, totals: &mut [T], scratch: &mut [T], work: impl Fn(Range<usize>, &mut [T]) + Sync) {
        let (width, is_cut) = (totals.len(), Self::CAN_CUT && self.piece < self.len);
        let sums = if is_cut { &mut scratch[..self.len.div_ceil(self.piece) * width] } else { &mut *totals };
        self.share(sums, width, work);
        if is_cut {
            bytemuck::fill_zeroes(totals);
            add_rows(Varying(width), &scratch[..self.len.div_ceil(self.piece) * width], totals);
        }
    }

    /// Writes the mean and the variance of each channel, as [`measure`](super::columns::measure) does.
    #[inline(always)]
    pub fn measure<T: Real>(&self, x: &[T], [mean, variance]: [&mut [T]; 2], scratch: &mut [T]) {
        let (first, share) = (&x[..mean.len()], T::ONE / T::count(x.len() / mean.len()));
        self.sum(mean, scratch, |piece, sums| sum_distances(Fixed::<Channels<S>>::PLAN, &x[piece], first, share, sums));
        add(Varying(()), first, mean);
        self.sum(variance, scratch, |piece, sums| {
            sum_squared_distances(Fixed::<Channels<S>>::PLAN, &x[piece], mean, share, sums);
        });
    }
}
