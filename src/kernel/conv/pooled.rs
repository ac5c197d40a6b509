//! A convolution and the max pool behind it as one pass, which never stores the convolution's output.
//!
//! A tile is a few of the pool's outputs. For each place in the pool's window it takes the convolution's sums there,
//! and keeps the largest. The bias is the same at every place, so it is added last.

use super::method::Method;
use super::padding::pad;
use super::sizes::{Convolution, Geometry};
use super::{direct, winograd};
use crate::Real;
use crate::kernel::gemm::tile::{cut, equally_long};
use crate::kernel::gemm::{Start, read_row, write_sum};
use crate::kernel::layout::walk::Walk;
use crate::kernel::pool::Pool;
use crate::kernel::reduce::sum::LONGEST_CHAIN;
use crate::kernel::simd::math::larger;
use crate::kernel::{Constant, Fixed, HAS_SIMD, Plan, Scratch, Span, Vector, kernel, min, unrolled};
use crate::shape::Slide;
use core::marker::PhantomData;
use core::ops::Range;

/// A convolution, and the max pool of its output.
#[derive(Clone, Copy, Debug)]
pub struct Pooled {
    pub convolution: Convolution,
    pub pool: Pool,
}

/// Where the sizes of both come from.
pub trait PooledGeometry: Geometry {
    const POOL: Pool;
}

/// The lanes of the widest vector.
const MOST_LANES: usize = 16;
/// The rows of the highest tile.
const MOST_ROWS: usize = 8;

impl Pooled {
    /// Whether [`forward`] takes these sizes, and is then faster than the two passes.
    pub const fn pays(&self) -> bool {
        /// Windows that overlap would have their sums taken twice.
        const fn is_plain(axis: &Slide) -> bool {
            axis.padded() == axis.input
                && axis.stride >= axis.taps
                && axis.output() * axis.stride + axis.taps <= axis.input + axis.stride
        }
        let Self { convolution: it, pool: Pool { rows, columns, .. } } = self;
        let pixels = rows.input * columns.input;
        let idles_little = 4 * self.pixels().next_multiple_of(MOST_ROWS) * rows.taps * columns.taps <= 5 * pixels;
        let saves_memory = self.packed_len() + self.pixels() * it.outputs <= pixels * it.outputs;
        let is_short = direct::is_small(it) && it.fan_in() <= LONGEST_CHAIN;
        let suits_method = match it.method() {
            Method::Direct => it.groups == 1 && is_short && idles_little && saves_memory,
            Method::Winograd => matches!([rows.taps, rows.stride, columns.taps, columns.stride], [2, 2, 2, 2]),
            Method::Depthwise => false,
        };
        is_plain(rows) && is_plain(columns) && suits_method
    }

    pub const fn scratch(&self) -> Scratch {
        let scratch = self.convolution.forward_scratch();
        if let Method::Direct = self.convolution.method() {
            Scratch { shared: self.packed_len(), ..scratch }
        } else {
            scratch
        }
    }

    /// How many pixels a sample's output has.
    #[inline(always)]
    const fn pixels(&self) -> usize {
        self.pool.rows.output() * self.pool.columns.output()
    }

    /// The start of each pool window's first convolution window, in the padded input.
    #[inline(always)]
    const fn corners(&self) -> Walk {
        let (Pool { rows, columns, .. }, [across, down]) = (self.pool, self.convolution.window_steps());
        let steps = [columns.stride * across, rows.stride * down, self.convolution.padded()[1]];
        Walk::nested([columns.output(), rows.output()], steps)
    }

    /// If the places of the pool's window go in twos: the start of each first one, and the distance to the second.
    #[inline(always)]
    const fn halved(&self) -> Option<(Walk, usize)> {
        let (Pool { rows, columns, .. }, [across, down]) = (self.pool, self.convolution.window_steps());
        match (rows.taps % 2, columns.taps % 2) {
            (0, _) => Some((Walk::nested([columns.taps, 0], [across, 2 * down, 0]), down)),
            (_, 0) => Some((Walk::nested([columns.taps / 2, 0], [2 * across, down, 0]), across)),
            _ => None,
        }
    }

    /// The scratch for weights whose rows are shorter than a vector, once they are [packed](pack).
    const fn packed_len(&self) -> usize {
        let (it, run) = (&self.convolution, direct::runs(&self.convolution).0);
        match it.outputs {
            _ if !HAS_SIMD || run == 0 => 0,
            outputs if 2 * outputs <= MOST_LANES => it.fan_in() / run * run.div_ceil(2) * MOST_LANES,
            outputs if outputs < MOST_LANES => it.fan_in() * MOST_LANES,
            _ => 0,
        }
    }
}

struct Both<G>(PhantomData<G>);

impl<G: PooledGeometry> Constant<Pooled> for Both<G> {
    const VALUE: Pooled = Pooled { convolution: G::CONVOLUTION, pool: G::POOL };
    const SMALL: bool = true;
    /// Fewer outputs fit half of such a vector, even in pairs.
    const WIDE: bool = 4 * G::CONVOLUTION.outputs > MOST_LANES;
}

/// `y = pool(bias + weights ⋆ x)`, for sizes where it [pays](Pooled::pays). An empty bias counts as zeros.
#[inline(always)]
pub fn forward<G: PooledGeometry, T: Real>(x: &[T], weights: &[T], bias: &[T], y: &mut [T], scratch: &mut [T]) {
    let (x, scratch) = pad::<G, T>(x, scratch);
    if const { matches!(G::CONVOLUTION.method(), Method::Winograd) } {
        winograd::forward_pooled::<G, T>(x, weights, bias, y, scratch);
    } else {
        maxima(Fixed::<Both<G>>::PLAN, x, weights, bias, y, scratch);
    }
}

kernel! {
    /// [`forward`] by the direct method, from an input that has its padding.
    pub fn maxima(plan: Pooled, x: &[T], weights: &[T], bias: &[T], y: &mut [T], scratch: &mut [T]) = panels
}

/// Whether a vector has room for each output twice. It then takes two taps at a time, in alternate lanes.
#[inline(always)]
const fn takes_pairs<V: Vector>(outputs: usize) -> bool {
    2 * outputs <= V::LANES
}

/// How many vectors wide a whole panel is.
#[inline(always)]
const fn panel_vectors<V: Vector>() -> usize {
    if V::LANES == 1 { 4 } else { 2 }
}

/// The shape of a tile.
#[derive(Clone, Copy, PartialEq)]
struct Tile {
    /// How many pixels of the output it has.
    rows: usize,
    /// How many places of the pool's window it takes at a time.
    places: usize,
    vectors: usize,
    takes_pairs: bool,
}

impl Tile {
    /// The tile for a panel that is so many vectors wide. One vector a pixel would leave the multipliers waiting.
    #[inline(always)]
    const fn of<V: Vector>(it: &Pooled, vectors: usize) -> Self {
        let places = if Self::has_room_for_two::<V>() && vectors == 1 && it.halved().is_some() { 2 } else { 1 };
        Self::new::<V>(places, vectors, takes_pairs::<V>(it.convolution.outputs))
    }

    #[inline(always)]
    const fn has_room_for_two<V: Vector>() -> bool {
        V::LANES > 1 && V::REGISTERS == 32
    }

    /// It has as many rows as the registers hold.
    #[inline(always)]
    const fn new<V: Vector>(places: usize, vectors: usize, takes_pairs: bool) -> Self {
        let rows = match vectors {
            _ if V::LANES == 1 => 4,
            2 if V::REGISTERS < 32 => 6,
            _ => MOST_ROWS,
        };
        Self { rows, places, vectors, takes_pairs }
    }

    /// Whether a plan may have a panel with this tile.
    const fn may_serve<V: Vector>(self, fixed: Option<Pooled>) -> bool {
        let whole = panel_vectors::<V>();
        let best = match fixed {
            None if self.vectors > whole || self.places == 2 && !Self::has_room_for_two::<V>() => return false,
            None => Self::new::<V>(self.places, self.vectors, self.takes_pairs),
            Some(it) => {
                let all = it.convolution.outputs.div_ceil(V::LANES);
                Self::of::<V>(&it, if self.vectors == all % whole { all % whole } else { min(all, whole) })
            }
        };
        self.rows == best.rows
            && self.places == best.places
            && self.vectors == best.vectors
            && self.takes_pairs == best.takes_pairs
    }
}

/// Whether tiles of 6 rows leave so few of a sample's pixels that one of 4 takes them.
const fn ends_lower<V: Vector>(fixed: Option<Pooled>) -> bool {
    let Some(it) = fixed else { return false };
    let has_six_rows = it.convolution.outputs > V::LANES && Tile::of::<V>(&it, 2).rows == 6;
    has_six_rows && matches!(it.pixels() % 6, 1..=4)
}

#[inline(always)]
fn panels<V: Vector, P: Plan<Pooled>>(
    zero: V,
    plan: P,
    x: &[V::Real],
    weights: &[V::Real],
    bias: &[V::Real],
    y: &mut [V::Real],
    scratch: &mut [V::Real],
) {
    let Pooled { convolution: it, .. } = plan.get();
    let weights = if it.outputs < V::LANES { pack(zero, &it, weights, scratch) } else { weights };
    let (all, whole) = (it.outputs.div_ceil(V::LANES), panel_vectors::<V>());
    for done in (0..all).step_by(whole) {
        let vectors = whole.min(all - done);
        // The last panel reaches back over the one before it, so that its vectors are whole.
        let first = (done * V::LANES).min(it.outputs.saturating_sub(vectors * V::LANES));
        let first = if all <= whole { 0 } else { first };
        let (weights, bias, y) = (&weights[first..], Start::Bias(bias).skip(first), &mut y[first..]);
        let (tile, pixels) = (Tile::of::<V>(&plan.get(), vectors), y.len().div_ceil(it.outputs));
        let is_spared = const { ends_lower::<V>(P::FIXED) } && vectors == 2 && pixels % 6 <= 4;
        let spared = if is_spared { pixels % 6 } else { 0 };
        macro_rules! run {
            ($pixels:expr, $($size:literal),*) => {{
                let (y, pixels) = (&mut *y, $pixels);
                zero.outline(
                    #[inline(always)]
                    move |zero| tiles::<V, $($size),*>(zero, plan.get(), pixels, x, weights, bias, y),
                );
            }};
        }
        macro_rules! tiles {
            ($($rows:literal x $places:literal x $vectors:literal $pairs:literal),*) => {$({
                const TILE: Tile = Tile { rows: $rows, places: $places, vectors: $vectors, takes_pairs: $pairs };
                if const { TILE.may_serve::<V>(P::FIXED) } && TILE == tile {
                    run!(0..pixels - spared, $rows, $places, $vectors, $pairs);
                }
            })*};
        }
        tiles!(8 x 1 x 1 true, 8 x 2 x 1 true);
        tiles!(8 x 1 x 1 false, 8 x 2 x 1 false, 8 x 1 x 2 false, 6 x 1 x 2 false);
        tiles!(4 x 1 x 1 false, 4 x 1 x 2 false, 4 x 1 x 3 false, 4 x 1 x 4 false);
        if const { ends_lower::<V>(P::FIXED) } && spared > 0 {
            run!(pixels - spared..pixels, 4, 1, 2, false);
        }
    }
}

/// Copies short rows of weights to whole vectors: one to each, or two if it [takes pairs](takes_pairs).
///
/// The last tap of an odd run is paired with itself, at half its weight.
#[inline(always)]
fn pack<'a, V: Vector>(zero: V, it: &Convolution, weights: &[V::Real], scratch: &'a mut [V::Real]) -> &'a [V::Real] {
    let (run, row, mut end) = (direct::runs(it).0, Span { start: 0, len: it.outputs }, 0);
    for weights in weights.chunks_exact(run * it.outputs) {
        for tap in (0..run).step_by(if takes_pairs::<V>(it.outputs) { 2 } else { 1 }) {
            let mut vector = zero.read(weights, row.shifted(tap * it.outputs));
            if takes_pairs::<V>(it.outputs) && tap + 1 < run {
                vector = vector.interleave(zero.read(weights, row.shifted((tap + 1) * it.outputs))).0;
            } else if takes_pairs::<V>(it.outputs) {
                vector = vector.interleave(vector).0 * zero.constant(0.5);
            }
            vector.store(&mut scratch[end..][..V::LANES]);
            end += V::LANES;
        }
    }
    &scratch[..end]
}

/// Writes some pixels of one panel of the output. The weights, the bias and `y` start at its first channel.
#[inline(always)]
fn tiles<V: Vector, const ROWS: usize, const PLACES: usize, const VECTORS: usize, const PAIRS: bool>(
    zero: V,
    sizes: Pooled,
    pixels: Range<usize>,
    x: &[V::Real],
    weights: &[V::Real],
    bias: Start<V::Real>,
    y: &mut [V::Real],
) {
    let Pooled { convolution: it, pool } = sizes;
    let (places, apart) = match sizes.halved() {
        Some(halved) if PLACES == 2 => halved,
        _ => (Walk::nested([pool.columns.taps, 0], [it.window_steps()[0], it.window_steps()[1], 0]), 0),
    };
    let columns = it.outputs.min(VECTORS * V::LANES);
    let mut corners = sizes.corners().from(pixels.start);
    let Some(bias) = bias.bias::<V, VECTORS>(zero, columns) else { return };
    for first in pixels.clone().step_by(ROWS) {
        let wanted = ROWS.min(pixels.end - first);
        let corners = equally_long::<_, ROWS>(x, corners.take(wanted));
        let (mut best, mut places) = ([[zero.constant(f64::NEG_INFINITY); VECTORS]; ROWS], places.from(0));
        // The count is hidden so that this stays a loop.
        for _ in 0..core::hint::black_box(pool.rows.taps * pool.columns.taps / PLACES) {
            let windows = cut(corners, places.advance(1), apart + it.extent());
            let sums = sums::<V, ROWS, PLACES, VECTORS, PAIRS>(zero, &it, windows, apart, weights);
            for place in 0..PLACES {
                // The two parts of each sum are added, and two pixels then share a vector.
                for row in 0..if PAIRS { ROWS / 2 } else { 0 } {
                    let (even, odd) = sums[place][2 * row][0].deinterleave(sums[place][2 * row + 1][0]);
                    best[row][0] = larger(best[row][0], even + odd);
                }
                for row in 0..if PAIRS { 0 } else { ROWS } {
                    for vector in 0..VECTORS {
                        best[row][vector] = larger(best[row][vector], sums[place][row][vector]);
                    }
                }
            }
        }
        let y = &mut y[first * it.outputs..];
        unrolled::<ROWS>(
            #[inline(always)]
            |row| {
                if row < wanted {
                    let mut best = best[if PAIRS { row / 2 } else { row }];
                    if PAIRS {
                        let both = best[0];
                        best = read_row(zero, &both.lanes()[row % 2 * V::LANES / 2..][..V::LANES / 2]);
                    }
                    write_sum(best, bias, &mut y[row * it.outputs..][..columns]);
                }
            },
        );
    }
}

/// The convolution's sums for some windows, and for those that lie so far `apart` from them.
///
/// Where that is a few runs, the two overlap. The second then takes its runs in turn from so many before the first's,
/// so that both multiply the same inputs at the same time.
#[inline(always)]
fn sums<V: Vector, const ROWS: usize, const PLACES: usize, const VECTORS: usize, const PAIRS: bool>(
    zero: V,
    it: &Convolution,
    windows: [&[V::Real]; ROWS],
    apart: usize,
    weights: &[V::Real],
) -> [[[V; VECTORS]; ROWS]; PLACES] {
    let ((run, runs), stride) = (direct::runs(it), it.outputs.max(V::LANES));
    let (count, terms) = (it.fan_in() / run, if PAIRS { run.div_ceil(2) } else { run });
    let run_len = (terms - 1) * stride + stride.min(VECTORS * V::LANES);
    let weights = &weights[..(count - 1) * terms * stride + run_len];
    let overlaps = PLACES == 2 && runs.line() == 0 && apart.is_multiple_of(runs.step());
    let lag = if overlaps { count.min(apart / runs.step()) } else { count };
    let (mut sums, mut starts) = ([[[zero.empty_sum(); VECTORS]; ROWS]; PLACES], runs.from(0));
    let of_run = |number: usize| &weights[number * terms * stride..][..run_len];
    for number in 0..lag {
        let start = starts.advance(1);
        let (mut parts, mut factors) = ([cut(windows, start, run); PLACES], [of_run(number); PLACES]);
        if PLACES == 2 {
            parts[PLACES - 1] = cut(windows, start + apart + (count - lag) * runs.step(), run);
            factors[PLACES - 1] = of_run(number + count - lag);
        }
        add_run::<V, ROWS, PLACES, VECTORS, PAIRS>(&mut sums, parts, factors, run, stride);
    }
    for number in lag..count {
        let mut factors = [of_run(number); PLACES];
        factors[PLACES - 1] = of_run(number - lag);
        let parts = [cut(windows, starts.advance(1), run); PLACES];
        add_run::<V, ROWS, PLACES, VECTORS, PAIRS>(&mut sums, parts, factors, run, stride);
    }
    sums
}

/// The innermost loop: adds the terms of one run to each sum. The rows of the weights are a `stride` apart.
#[inline(always)]
fn add_run<V: Vector, const ROWS: usize, const PLACES: usize, const VECTORS: usize, const PAIRS: bool>(
    sums: &mut [[[V; VECTORS]; ROWS]; PLACES],
    parts: [[&[V::Real]; ROWS]; PLACES],
    weights: [&[V::Real]; PLACES],
    run: usize,
    stride: usize,
) {
    let (any, pairs) = (sums[0][0][0], if PAIRS { run / 2 } else { 0 });
    macro_rules! add_term {
        ($term:expr, |$part:ident| $value:expr) => {
            let mut factors = [[any; VECTORS]; PLACES];
            for place in 0..PLACES {
                factors[place] = read_row(any, &weights[place][$term * stride..][..stride.min(VECTORS * V::LANES)]);
            }
            for row in 0..ROWS {
                for place in 0..PLACES {
                    let $part = parts[place][row];
                    let (value, sums) = ($value, &mut sums[place][row]);
                    for vector in 0..VECTORS {
                        sums[vector] = value.mul_add(factors[place][vector], sums[vector]);
                    }
                }
            }
        };
    }
    for pair in 0..pairs {
        add_term!(pair, |part| any.splat_pair(&part[2 * pair..][..2]));
    }
    for tap in 2 * pairs..run {
        add_term!(tap - pairs, |part| any.splat(part[tap]));
    }
}
