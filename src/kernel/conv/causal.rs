//! The windows of a causal convolution over many steps of one stream, whose earlier points lie in a ring.

use super::sizes::{Convolution, Geometry};
use crate::kernel::simd::vector::copy_row;
use crate::kernel::{Constant, Plan, Vector, kernel, spans};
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

/// So many points of each sample, which are evenly spaced in each of two batches.
#[derive(Clone, Copy)]
pub struct Points {
    pub count: usize,
    pub channels: usize,
    pub from: Strides,
    pub to: Strides,
}

#[derive(Clone, Copy)]
pub struct Strides {
    pub sample: usize,
    pub point: usize,
}

kernel!(pub fn add_points(plan: Points, samples: usize, from: &[T], to: &mut [T]) = added_points);

#[inline(always)]
fn added_points<V: Vector>(zero: V, plan: impl Plan<Points>, samples: usize, from: &[V::Real], to: &mut [V::Real]) {
    let points = plan.get();
    for sample in 0..samples {
        for point in 0..points.count {
            let from = &from[sample * points.from.sample + point * points.from.point..][..points.channels];
            let to = &mut to[sample * points.to.sample + point * points.to.point..][..points.channels];
            spans!(V, points.channels, |span| zero.read(from, span).add_to(to, span));
        }
    }
}
