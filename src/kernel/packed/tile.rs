//! The inside of a packed product: a tile of sums from its first step to its place in `y`.
//!
//! The sums are a flat array, row after row. It is as long as any tile needs, and the compiler drops the rest.

use super::packing::{Depth, PANEL, Packing};
use super::sizes::{MOST_ROWS, MOST_SUMS, MOST_VECTORS, Packed, TILES, Tile};
use crate::kernel::gemm::Operands;
use crate::kernel::layout::walk::Cursor;
use crate::kernel::reduce::sum::add_compensated;
use crate::kernel::simd::math::larger;
use crate::kernel::{Element, Span, Vector, unrolled};
use core::ops::Range;

type Sums<V> = [V; MOST_SUMS];
type Rows<'a, T> = [&'a [T]; MOST_ROWS];

/// A tile as a type.
pub trait Shape {
    const TILE: Tile;
    /// Whether its sums may be [long](Packed::is_long).
    const MAY_BE_LONG: bool;
    /// Whether it is compiled for one layer's sizes.
    const IS_FIXED: bool;
}

/// Some columns of one group. Its slices start at the first of them.
pub struct Strip<'a, T> {
    pub columns: usize,
    pub x: &'a [T],
    pub weights: &'a [T],
    pub operands: Operands<'a, T>,
    pub y: &'a mut [T],
}

/// Some runs of a sum, and so many steps of each from the first on. That count is a constant wherever sizes are.
struct Block {
    runs: Range<usize>,
    first: usize,
    steps: usize,
    /// Whether it also has the short step that may end each run.
    has_ends: bool,
}

/// Writes up to [`TILES`] tiles of a strip that is as wide as the tile, or ends within its last vector.
#[inline(always)]
pub fn multiply<S: Shape, V: Vector>(zero: V, it: &Packed, rows: Range<usize>, strip: Strip<V::Real>) {
    let (tile, Strip { columns, x, weights, operands, y }) = (S::TILE, strip);
    let mut affine = [it.epilogue.affine(zero, &operands, Span { start: 0, len: 0 }); MOST_VECTORS];
    for vector in 0..tile.vectors {
        let start = vector * tile.pitch;
        let span = Span { start, len: V::LANES.min(columns * tile.interleave - start) };
        affine[vector] = it.epilogue.affine(zero, &operands, span);
    }
    let Depth { runs, run } = it.packing.depth;
    let mut last = Block { runs: 0..runs, first: 0, steps: run / tile.interleave, has_ends: true };
    let mut totals = None;
    if const { S::MAY_BE_LONG } && it.is_long() {
        last = add_blocks::<S, V>(it, rows.clone(), x, weights, totals.insert([[zero.empty_sum(); MOST_SUMS]; TILES]));
    }

    let mut cursor = it.windows.from(rows.start);
    for number in 0..rows.len().div_ceil(tile.rows) {
        let first = rows.start + number * tile.rows;
        let (windows, wanted) = next_windows::<S, _>(it, &mut cursor, rows.end - first, x);
        let (mut results, mut offsets) = ([zero.constant(f64::NEG_INFINITY); MOST_SUMS], it.pool_offsets.from(0));
        // The count is hidden so that this stays a loop.
        for _ in 0..if it.pooled == 1 { 1 } else { core::hint::black_box(it.pooled) } {
            let mut sums = [zero.empty_sum(); MOST_SUMS];
            each_sum::<S>(
                #[inline(always)]
                |sum, vector| sums[sum] = affine[vector].start(),
            );
            let ahead = look_ahead::<S, _>(it, &last, number, weights, None);
            let mut sums = products::<S, V>(it, &last, windows, offsets.advance(1), [weights, ahead], sums);
            if let Some(totals) = &totals {
                each_sum::<S>(
                    #[inline(always)]
                    |sum, _| sums[sum] = sums[sum] + totals[number][sum],
                );
            }
            each_sum::<S>(
                #[inline(always)]
                |sum, vector| sums[sum] = affine[vector].end(sums[sum]),
            );
            let sums = add_lanes::<S, V>(sums);
            for sum in 0..(tile.rows * tile.columns).div_ceil(V::LANES) {
                results[sum] = if it.pooled == 1 { sums[sum] } else { larger(results[sum], sums[sum]) };
            }
        }
        let start = first * it.y_stride;
        write::<S, V>(it, results, [wanted, columns], &operands.from(start, 0), &mut y[start..]);
    }
}

/// Visits each sum of a tile, with the number of its vector within the row.
#[inline(always)]
fn each_sum<S: Shape>(mut visit: impl FnMut(usize, usize)) {
    for row in 0..S::TILE.rows {
        for vector in 0..S::TILE.vectors {
            visit(row * S::TILE.vectors + vector, vector);
        }
    }
}

/// Adds the whole blocks of a long sum to the totals of each tile. Returns the rest.
#[inline(always)]
fn add_blocks<S: Shape, V: Vector>(
    it: &Packed,
    rows: Range<usize>,
    x: &[V::Real],
    weights: &[V::Real],
    totals: &mut [Sums<V>; TILES],
) -> Block {
    let (Packing { depth: Depth { runs, run }, step_stride, .. }, nothing) = (it.packing, totals[0][0]);
    let ([block_runs, steps], whole_steps) = (it.block(), run / S::TILE.interleave);
    // Either a run has several blocks, or a block has several runs.
    let (has_ends, in_run) = (steps == whole_steps, whole_steps / steps);
    let count = runs / block_runs * in_run;
    let mut excesses = [[nothing; MOST_SUMS]; TILES];
    for index in 0..count {
        let [(run, first), next] = [(index / in_run, index % in_run), ((index + 1) / in_run, (index + 1) % in_run)];
        let block = Block { runs: run * block_runs..(run + 1) * block_runs, first: first * steps, steps, has_ends };
        let next = (next.0 * block_runs * it.packing.steps() + next.1 * steps) * step_stride;
        let mut cursor = it.windows.from(rows.start);
        for number in 0..rows.len().div_ceil(S::TILE.rows) {
            let (windows, _) = next_windows::<S, _>(it, &mut cursor, rows.len() - number * S::TILE.rows, x);
            let ahead = look_ahead::<S, _>(it, &block, number, weights, (index + 1 < count).then_some(next));
            let sums = products::<S, V>(it, &block, windows, 0, [weights, ahead], [nothing; MOST_SUMS]);
            each_sum::<S>(
                #[inline(always)]
                |sum, _| {
                    totals[number][sum] = add_compensated(totals[number][sum], &mut excesses[number][sum], sums[sum])
                },
            );
        }
    }
    match has_ends {
        true => Block { runs: runs - runs % block_runs..runs, first: 0, steps, has_ends },
        false => Block { runs: 0..runs, first: in_run * steps, steps: whole_steps % steps, has_ends: true },
    }
}

/// The rows of the next tile, and how many of them are among those `left`. The last stands in for any that are missing.
#[inline(always)]
fn next_windows<'a, S: Shape, T>(it: &Packed, cursor: &mut Cursor, left: usize, x: &'a [T]) -> (Rows<'a, T>, usize) {
    let height = S::TILE.rows;
    let wanted = if it.rows.is_multiple_of(height) { height } else { height.min(left) };
    let is_in_line = it.windows.line().is_multiple_of(height);
    let (mut windows, mut start, first) = ([x; MOST_ROWS], 0, if is_in_line { cursor.advance(wanted) } else { 0 });
    for row in 0..height {
        if row < wanted {
            start = if is_in_line { first + row * it.windows.step() } else { cursor.advance(1) };
        }
        windows[row] = &x[start..start + it.extent];
    }
    (windows, wanted)
}

/// How far apart the numbers are that a tile loads ahead: half a panel's step, so that two tiles share a panel.
const AHEAD: usize = PANEL / 2;

/// The weights that one of a block's tiles loads ahead: its share of the `next` block, or else of the next strip.
///
/// Without that, the first tile of each block would wait for memory, and the others would leave it idle. A tile with no
/// share gets weights that are in the cache.
#[inline(always)]
fn look_ahead<'a, S: Shape, T>(
    it: &Packed,
    block: &Block,
    tile: usize,
    weights: &'a [T],
    next: Option<usize>,
) -> &'a [T] {
    let (len, width) = (block.runs.len() * block.steps * AHEAD, S::TILE.vectors * S::TILE.pitch);
    let start = next.unwrap_or(it.packing.offset(width)) + tile / 2 * it.packing.panel_stride + tile % 2 * len;
    let has_share = tile / 2 * PANEL < width && start + len <= weights.len();
    let own = (block.runs.start * it.packing.steps() + block.first) * PANEL;
    if it.looks_ahead() { &weights[if has_share { start } else { own }..] } else { &[] }
}

/// Adds a block of the terms to the sums, for the windows that lie so far into the rows.
#[inline(always)]
fn products<S: Shape, V: Vector>(
    it: &Packed,
    block: &Block,
    windows: Rows<V::Real>,
    offset: usize,
    [weights, ahead]: [&[V::Real]; 2],
    mut sums: Sums<V>,
) -> Sums<V> {
    let (tile, Packing { depth: Depth { runs, run }, step_stride, .. }) = (S::TILE, it.packing);
    let (steps, stretch) = (run.div_ceil(tile.interleave), step_len::<S>(it));
    let run_len = (steps - 1) * step_stride + stretch;
    let weights = &weights[..(runs - 1) * steps * step_stride + run_len];
    let (looks_ahead, mut loaded) = (tile.rows > 1 && it.looks_ahead(), 0);

    let mut starts = it.runs.from(block.runs.start);
    // A count is hidden so that its loop stays one. If a large tile's steps were unrolled, or all of a small one's, the
    // compiler would take the products one sum at a time, and hold everything that it has loaded on the stack.
    let hide = |count: usize, is_hidden: bool| if is_hidden { core::hint::black_box(count).min(count) } else { count };
    let hides_steps = tile.rows > 1 && block.steps > 1 && (tile.vectors > 1 || runs * it.pooled == 1);
    let hides_runs = tile.rows > 1 && runs > 1 && it.pooled == 1 && !hides_steps;
    let turns = hide(block.steps / tile.chains, hides_steps);
    for number in block.runs.start..block.runs.start + hide(block.runs.len(), hides_runs) {
        let (start, weights) = (offset + starts.advance(1), &weights[number * steps * step_stride..][..run_len]);
        if block.steps > 0 {
            // Each slice is cut to its length here, so that the loop checks no bounds.
            let rows = cut::<S, _>(windows, start + block.first * tile.interleave, block.steps * tile.interleave);
            let weights = &weights[block.first * step_stride..][..(block.steps - 1) * step_stride + stretch];
            let len = if looks_ahead { block.steps * AHEAD } else { 0 };
            let ahead = &ahead[(number - block.runs.start) * len..][..len];
            for turn in 0..turns {
                for chain in 0..tile.chains {
                    add_step::<S, V>(it, &mut sums, chain, rows, weights, turn * tile.chains + chain);
                }
                if looks_ahead {
                    loaded ^= ahead[turn * AHEAD].held();
                }
            }
            for step in block.steps - block.steps % tile.chains..block.steps {
                add_step::<S, V>(it, &mut sums, 0, rows, weights, step);
            }
        }
        if block.has_ends && run % tile.interleave != 0 {
            let rows = cut::<S, _>(windows, start + run - tile.interleave, tile.interleave);
            add_step::<S, V>(it, &mut sums, tile.chains - 1, rows, &weights[(steps - 1) * step_stride..], 0);
        }
    }
    if looks_ahead {
        core::hint::black_box(loaded);
    }
    for chain in 1..tile.chains {
        for vector in 0..tile.vectors {
            sums[vector] = sums[vector] + sums[chain * tile.vectors + vector];
        }
    }
    sums
}

/// The same part of each row.
#[inline(always)]
fn cut<S: Shape, T>(mut rows: Rows<T>, start: usize, len: usize) -> Rows<T> {
    for row in 0..S::TILE.rows {
        rows[row] = &rows[row][start..start + len];
    }
    rows
}

/// How much of the weights one step of the tile stretches over.
#[inline(always)]
fn step_len<S: Shape>(it: &Packed) -> usize {
    it.packing.offset(S::TILE.vectors * S::TILE.pitch - 1) + 1
}

/// The innermost loop's body: adds the terms of one step to one chain of the sums.
#[inline(always)]
fn add_step<S: Shape, V: Vector>(
    it: &Packed,
    sums: &mut Sums<V>,
    chain: usize,
    rows: Rows<V::Real>,
    weights: &[V::Real],
    step: usize,
) {
    let (tile, any) = (S::TILE, sums[0]);
    let weights = &weights[step * it.packing.step_stride..][..step_len::<S>(it)];
    for turn in 0..tile.pitch / V::LANES {
        let mut factors = [any; MOST_VECTORS];
        for vector in 0..tile.vectors {
            let start = it.packing.offset(vector * tile.pitch + turn * V::LANES);
            factors[vector] = any.load(&weights[start..start + V::LANES]);
        }
        for row in 0..tile.rows {
            let terms =
                any.repeating(&rows[row][step * tile.interleave + turn * V::LANES..][..tile.interleave.min(V::LANES)]);
            for vector in 0..tile.vectors {
                let sum = (chain * tile.rows + row) * tile.vectors + vector;
                sums[sum] = terms.mul_add(factors[vector], sums[sum]);
            }
        }
    }
}

/// Adds up the neighbouring lanes that belong to one output. The outputs then lie end to end, row after row.
#[inline(always)]
fn add_lanes<S: Shape, V: Vector>(mut sums: Sums<V>) -> Sums<V> {
    let tile = S::TILE;
    unrolled::<4>(
        #[inline(always)]
        |round| {
            let count = (tile.rows * tile.vectors).div_ceil(1 << round);
            for pair in 0..if 1 << round < tile.interleave.min(V::LANES) { count.div_ceil(2) } else { 0 } {
                sums[pair] = sums[2 * pair].add_pairs(sums[(2 * pair + 1).min(count - 1)]);
            }
        },
    );
    sums
}

/// Writes so many rows and columns of the results.
#[inline(always)]
fn write<S: Shape, V: Vector>(
    it: &Packed,
    results: Sums<V>,
    [rows, columns]: [usize; 2],
    operands: &Operands<V::Real>,
    y: &mut [V::Real],
) {
    let (tile, width) = (S::TILE, S::TILE.columns);
    if const { !S::IS_FIXED } {
        // Here each store has every case of the epilogue, so unrolled rows would be slow to compile.
        for row in 0..core::hint::black_box(rows) {
            write_row::<S, V>(it, &results, [row, columns], operands, y);
        }
    } else if !width.is_multiple_of(V::LANES) && it.y_stride == width && columns == width && rows == tile.rows {
        // They lie as they do in `y`.
        let (operands, y) = it.epilogue.cut(operands, y, 0..tile.rows * width);
        for vector in 0..(tile.rows * width).div_ceil(V::LANES) {
            let span = Span { start: vector * V::LANES, len: V::LANES.min(tile.rows * width - vector * V::LANES) };
            it.epilogue.write(results[vector], &operands, y, span);
        }
    } else {
        unrolled::<MOST_ROWS>(
            #[inline(always)]
            |row| {
                if row < tile.rows && row < rows {
                    write_row::<S, V>(it, &results, [row, columns], operands, y);
                }
            },
        );
    }
}

#[inline(always)]
fn write_row<S: Shape, V: Vector>(
    it: &Packed,
    results: &Sums<V>,
    [row, columns]: [usize; 2],
    operands: &Operands<V::Real>,
    y: &mut [V::Real],
) {
    let width = S::TILE.columns;
    let (operands, y) = it.epilogue.cut(operands, y, row * it.y_stride..row * it.y_stride + columns);
    for vector in 0..width.div_ceil(V::LANES) {
        let column = vector * V::LANES;
        let value = lanes_from(results, row * width + column, V::LANES.min(width - column));
        it.epilogue.write(value, &operands, y, Span { start: column, len: V::LANES.min(columns - column) });
    }
}

/// So many of the numbers of some vectors, as the first lanes of one.
#[inline(always)]
fn lanes_from<V: Vector>(vectors: &Sums<V>, start: usize, len: usize) -> V {
    let mut vector = vectors[start / V::LANES];
    for lane in 0..if start.is_multiple_of(V::LANES) { 0 } else { len } {
        vector.lanes_mut()[lane] = vectors[(start + lane) / V::LANES].lanes()[(start + lane) % V::LANES];
    }
    vector
}
