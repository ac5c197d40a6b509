//! Convolution as the products of a dense layer, without copying out the windows.
//!
//! With the channels last, each row of a window is a run of memory, so a [`Gemm`] reads the windows where they lie.

use super::sizes::{Convolution, Geometry, Whole};
use crate::Real;
use crate::kernel::gemm::{Gemm, gemm, gemm_from};
use crate::kernel::layout::walk::Walk;
use crate::kernel::reduce::sum::add_in_stages;
use crate::kernel::{Constant, Fixed, HAS_SIMD, Plan, Start, Vector, kernel, max, min, spans, transpose};
use bytemuck::fill_zeroes;
use core::marker::PhantomData;
use core::ops::Range;

/// The length of the unbroken runs of a window, and the start of each.
#[inline(always)]
pub const fn runs(it: &Convolution) -> (usize, Walk) {
    let ([across, down], channels) = (it.tap_steps(), it.group()[0]);
    if across == channels || it.columns.taps == 1 {
        (it.columns.taps * channels, Walk::even(down))
    } else {
        (channels, Walk::nested([it.columns.taps, 0], [across, down, 0]))
    }
}

/// `y[pixel][output] = Σ window[pixel][k] weights[k][output]`
pub const fn outputs(it: &Convolution) -> Gemm {
    let (run, a_runs) = runs(it);
    let (depth, columns, a_rows) = (Gemm::fixed_depth(it.fan_in()), it.group()[1], it.windows());
    Gemm { rows: 0, depth, columns, a_rows, a_runs, run, a_step: 1, b_stride: it.outputs, c_stride: it.outputs }
}

/// Whether the forward pass has so few outputs or terms that it deserves code of its own.
pub const fn is_small(it: &Convolution) -> bool {
    it.group()[1] <= 24 || runs(it).0 <= 32 && it.fan_in() <= 160
}

struct Outputs<G>(PhantomData<G>);

impl<G: Geometry> Constant<Gemm> for Outputs<G> {
    const VALUE: Gemm = outputs(&G::CONVOLUTION);
    const SMALL: bool = is_small(&G::CONVOLUTION);
    const WIDE: bool = G::CONVOLUTION.is_wide();
}

/// `dW[k][output] += Σ window[pixel][k] dy[pixel][output]`
pub const fn weight_gradient(it: &Convolution) -> Gemm {
    let ([across, down], [line, sample], [channels, columns]) = (it.tap_steps(), it.padded(), it.group());
    let (a_step, line_step) = (it.columns.stride * it.inputs, it.rows.stride * line);
    let is_one_run = it.columns.output() * a_step == line_step && it.rows.output() * line_step == sample;
    Gemm {
        rows: it.fan_in(),
        depth: 0,
        columns,
        a_rows: Walk::nested([channels, it.columns.taps], [1, across, down]),
        a_runs: Walk::nested([it.rows.output(), 0], [line_step, sample, 0]),
        run: if is_one_run { 0 } else { it.columns.output() },
        a_step,
        b_stride: it.outputs,
        c_stride: it.outputs,
    }
}

struct WeightGradient<G>(PhantomData<G>);

impl<G: Geometry> Constant<Gemm> for WeightGradient<G> {
    const VALUE: Gemm = weight_gradient(&G::CONVOLUTION);
    const SMALL: bool = Self::VALUE.columns <= 24 || Self::VALUE.run != 0 && Self::VALUE.run <= 8;
    const WIDE: bool = G::CONVOLUTION.is_wide();
}

/// `dwindow[pixel][k] = Σ dy[pixel][output] weights[k][output]`
struct WindowGradient<G>(PhantomData<G>);

/// A window's gradient is padded to whole vectors.
#[inline(always)]
const fn window_len(it: &Convolution) -> usize {
    if HAS_SIMD { it.fan_in().next_multiple_of(8) } else { it.fan_in() }
}

impl<G: Geometry> Constant<Gemm> for WindowGradient<G> {
    const VALUE: Gemm = {
        let (it, len) = (G::CONVOLUTION, window_len(&G::CONVOLUTION));
        Gemm { depth: it.group()[1], ..Gemm::plain([it.outputs, 1], len, len) }
    };
    const SMALL: bool = Self::VALUE.columns <= 24 || Self::VALUE.depth <= 24;
    const WIDE: bool = G::CONVOLUTION.is_wide();
}

const MOST_WINDOWS: usize = if HAS_SIMD { 192 } else { 4 };

/// How many windows' gradients are held at a time.
const fn band(it: &Convolution) -> usize {
    min(24 * max(512 / max(window_len(it), 1), 1), MOST_WINDOWS)
}

/// Scratch for one group's transposed weights and a band of windows, or for a stage of the weights' gradient.
pub const fn backward_scratch(it: &Convolution) -> usize {
    max((it.group()[1] + band(it)) * window_len(it), it.weight_count())
}

/// The scratch for each sample: none, unless a window is so long that the outputs are summed in stages.
pub const fn forward_scratch(it: &Convolution) -> usize {
    let output_len = it.rows.output() * it.columns.output() * it.outputs;
    if outputs(it).stages(it.fan_in()).are_needed() { output_len.next_multiple_of(16) } else { 0 }
}

#[inline(always)]
pub fn forward<G: Geometry, T: Real>(x: &[T], weights: &[T], bias: &[T], y: &mut [T], scratch: &mut [T]) {
    let it = const { &G::CONVOLUTION };
    if const { forward_scratch(&G::CONVOLUTION) == 0 } {
        return write_terms::<G, T>(0..it.fan_in(), x, weights, bias, y);
    }
    fill_zeroes(y);
    add_in_stages(Outputs::<G>::VALUE.stages(it.fan_in()), [y], scratch, |terms, [sums]| {
        let bias = if terms.start == 0 { bias } else { &[] };
        write_terms::<G, T>(terms, x, weights, bias, sums);
    });
}

/// Writes the outputs as some of the terms of each window give them.
#[inline(always)]
fn write_terms<G: Geometry, T: Real>(terms: Range<usize>, x: &[T], weights: &[T], bias: &[T], y: &mut [T]) {
    let (it, plan) = (const { &G::CONVOLUTION }, Fixed::<Outputs<G>>::PLAN);
    let ([inputs, outputs], size) = (it.group(), [y.len() / it.outputs, terms.end]);
    for group in 0..it.groups {
        let (x, first) = (&x[group * inputs..], group * outputs);
        gemm_from(plan, size, terms.start, x, &weights[first..], &mut y[first..], Start::Bias(bias).skip(first));
    }
}

#[inline(always)]
pub fn add_weight_gradient<G: Geometry, T: Real>(x: &[T], dy: &[T], gradient: &mut [T], scratch: &mut [T]) {
    let (it, plan) = (const { &G::CONVOLUTION }, Fixed::<WeightGradient<G>>::PLAN);
    let [inputs, outputs] = it.group();
    add_in_stages(plan.get().stages(dy.len() / it.outputs), [gradient], scratch, |pixels, [sums]| {
        for group in 0..it.groups {
            let (x, dy, sums) = (&x[group * inputs..], &dy[group * outputs..], &mut sums[group * outputs..]);
            gemm_from(plan, [it.fan_in(), pixels.end], pixels.start, x, dy, sums, Start::Existing);
        }
    });
}

#[inline(always)]
pub fn add_input_gradient<G: Geometry, T: Real>(dy: &[T], weights: &[T], dx: &mut [T], scratch: &mut [T]) {
    let (it, len, band) = const { (&G::CONVOLUTION, window_len(&G::CONVOLUTION), band(&G::CONVOLUTION)) };
    let [inputs, outputs] = it.group();
    let (transposed, windows) = scratch.split_at_mut(outputs * len);
    // The padding is multiplied along with the rest, and leftovers there could be subnormal and slow.
    transposed.chunks_exact_mut(len).for_each(|row| fill_zeroes(&mut row[it.fan_in()..]));
    for group in 0..it.groups {
        transpose(&weights[group * outputs..], [it.fan_in(), outputs], transposed, [it.outputs, len]);
        for (number, dy) in dy.chunks(band * it.outputs).enumerate() {
            let (pixels, dy) = (dy.len() / it.outputs, &dy[group * outputs..]);
            gemm(Fixed::<WindowGradient<G>>::PLAN, [pixels, outputs], dy, transposed, windows, Start::ZERO);
            add_windows(Fixed::<Whole<G>>::PLAN, number * band, &windows[..pixels * len], &mut dx[group * inputs..]);
        }
    }
}

kernel!(fn add_windows(plan: Convolution, first: usize, windows: &[T], dx: &mut [T]) = scatter);

#[inline(always)]
fn scatter<V: Vector>(zero: V, plan: impl Plan<Convolution>, first: usize, windows: &[V::Real], dx: &mut [V::Real]) {
    let it = plan.get();
    let ((run, runs), pixels) = (runs(&it), windows.len() / window_len(&it));
    let (mut runs, mut places, mut starts) = (runs.from(0), it.windows().from(first), [0; MOST_WINDOWS]);
    starts[..pixels].fill_with(|| places.advance(1));
    // A load that overlaps a part of a recent store must wait for it, so windows that overlap are visited far apart.
    let apart = it.columns.reach().div_ceil(it.columns.stride);
    for number in 0..it.fan_in() / run {
        let dx = &mut dx[runs.advance(1)..];
        for first in 0..apart {
            for pixel in (first..pixels).step_by(apart) {
                let (from, to) =
                    (&windows[pixel * window_len(&it) + number * run..][..run], &mut dx[starts[pixel]..][..run]);
                spans!(V, run, |span| zero.read(from, span).add_to(to, span));
            }
        }
    }
}
