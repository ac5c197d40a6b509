//! The windows of a causal convolution over many steps of one stream, whose earlier points lie in a ring.

use super::convolution::{Convolution, Geometry};
use super::vector::copy_row;
use super::{Constant, Plan, Vector, kernel};
use crate::shape::Slide;
use core::marker::PhantomData;

/// The plan of [`gather_windows`].
pub struct Windows<G>(PhantomData<G>);

impl<G: Geometry> Constant<Convolution> for Windows<G> {
    const VALUE: Convolution = G::CONVOLUTION;
    const SMALL: bool = true;
    const WIDE: bool = G::CONVOLUTION.inputs.is_multiple_of(16);
}

kernel! {
    /// Copies out each window of a signal that lies in three pieces: the ring's older and newer part, and the new points.
    pub fn gather_windows(plan: Convolution, pieces: [&[T]; 3], windows: &mut [T]) = gathered_windows
}

#[inline(always)]
fn gathered_windows<V: Vector>(
    zero: V,
    plan: impl Plan<Convolution>,
    pieces: [&[V::Real]; 3],
    windows: &mut [V::Real],
) {
    let Convolution { inputs: channels, columns: Slide { taps, stride, dilation, before, .. }, .. } = plan.get();
    let (window_len, step) = (taps * channels, stride * channels);
    // Without dilation, a window that lies among the new points is one run.
    let in_pieces = if dilation == 1 { before.div_ceil(stride) * window_len } else { usize::MAX };
    let (early, late) = windows.split_at_mut(in_pieces.min(windows.len()));
    for (output, window) in (before.div_ceil(stride)..).zip(late.chunks_exact_mut(window_len)) {
        copy_row(zero, &pieces[2][output * step - before * channels..][..window_len], window);
    }
    for tap in 0..taps {
        let (mut start, mut windows) = (tap * dilation * channels, early.chunks_exact_mut(window_len));
        for piece in pieces {
            while start + channels <= piece.len() {
                let Some(window) = windows.next() else { break };
                copy_row(zero, &piece[start..start + channels], &mut window[tap * channels..]);
                start += step;
            }
            start = start.saturating_sub(piece.len());
        }
    }
}
