//! The sizes of a packed product, and the shape of its tiles.

use super::packing::{Depth, PANEL, Packing};
use crate::kernel::gemm::Epilogue;
use crate::kernel::layout::walk::Walk;
use crate::kernel::{HAS_SIMD, Vector, max, min};

/// Where the rows of `x` and `y` lie, and what is done with each sum.
#[derive(Clone, Copy, Debug)]
pub struct Packed {
    pub packing: Packing,
    /// The rows of any call are a multiple of this.
    pub rows: usize,
    /// The rows that its tiles should suit.
    pub usual_rows: usize,
    /// The start of each row in `x`, and of each run within a row.
    pub windows: Walk,
    pub runs: Walk,
    /// How much of `x` a row stretches over.
    pub extent: usize,
    /// A result is the largest of the sums of so many windows. These are their offsets from the row's start.
    pub pooled: usize,
    pub pool_offsets: Walk,
    /// The distance between two rows of `y`.
    pub y_stride: usize,
    /// So many products are taken, each this much further into `x` and into `y`.
    pub groups: usize,
    pub group_steps: [usize; 2],
    pub epilogue: Epilogue,
}

impl Packed {
    /// A product of plain matrices. The `strides` are the distances between the rows of `x`, and of `y`.
    pub const fn plain(packing: Packing, rows: usize, strides: [usize; 2], epilogue: Epilogue) -> Self {
        Self {
            packing,
            rows,
            usual_rows: rows,
            windows: Walk::even(strides[0]),
            runs: Walk::even(0),
            extent: packing.depth.run,
            pooled: 1,
            pool_offsets: Walk::even(0),
            y_stride: strides[1],
            groups: 1,
            group_steps: [0; 2],
            epilogue,
        }
    }

    /// How many runs a block of a long sum has, and how many whole steps of each.
    ///
    /// A long sum is taken in blocks, so that it stays accurate and a block's weights stay in the cache for every row.
    #[inline(always)]
    pub const fn block(&self) -> [usize; 2] {
        let Packing { depth: Depth { run, .. }, interleave, .. } = self.packing;
        let (steps, most) = (run / interleave, 256);
        if steps <= most / 2 { [most / steps, steps] } else { [1, steps / steps.div_ceil(most)] }
    }

    #[inline(always)]
    pub const fn is_long(&self) -> bool {
        self.pooled == 1 && self.packing.depth.runs * (self.packing.depth.run / self.packing.interleave) > 1024
    }

    /// Whether the weights come from so far away that each tile should load some of those that follow its own.
    #[inline(always)]
    pub const fn looks_ahead(&self) -> bool {
        HAS_SIMD && self.packing.step_stride == PANEL && self.groups * self.packing.group_stride > CACHED
    }
}

/// So many weights stay in the second-level cache.
pub const CACHED: usize = 160 << 10;

/// The most rows, vectors in a row, and vectors in all that a tile has.
pub const MOST_ROWS: usize = 8;
pub const MOST_VECTORS: usize = 8;
pub const MOST_SUMS: usize = 24;
/// How many tiles use some weights before the next are read.
pub const TILES: usize = 8;
/// Up to so many rows are best taken one at a time.
pub const FEW_ROWS: usize = 2;

/// The sums that stay in registers together.
#[derive(Clone, Copy)]
pub struct Tile {
    pub interleave: usize,
    pub rows: usize,
    pub vectors: usize,
    /// How many sums each has, which take the steps in turn, so that no multiplication waits for the one before it.
    pub chains: usize,
    /// How many numbers of a step belong to one vector. If that is more than its lanes, it takes them in several turns.
    pub pitch: usize,
    /// How many outputs it has in each row.
    pub columns: usize,
}

impl Tile {
    pub const fn new<V: Vector>(interleave: usize, rows: usize, vectors: usize) -> Self {
        let (pitch, chains) =
            (max(interleave, V::LANES), if rows == 1 { min(MOST_VECTORS / max(vectors, 1), 4) } else { 1 });
        Self { interleave, rows, vectors, chains, pitch, columns: vectors * pitch / interleave }
    }

    /// The tile that takes the least time, for many rows or for a `single` one. Its columns repeat along each row.
    pub const fn best<V: Vector>(it: &Packed, single: bool) -> Self {
        let mut best = Self::new::<V>(it.packing.interleave, 1, 1);
        let all = it.packing.width().div_ceil(best.pitch);
        // Batches tend to be a multiple of eight.
        let rows = if single {
            1
        } else if it.usual_rows <= FEW_ROWS {
            32
        } else {
            it.usual_rows
        };
        let (mut least, mut vectors) = (usize::MAX, min(all, if single { MOST_VECTORS } else { 4 }));
        while vectors > 0 {
            // Each tile must find its vectors at the same distances from the first.
            let width = vectors * best.pitch;
            let is_regular = vectors == all || width.is_multiple_of(PANEL) || PANEL.is_multiple_of(width);
            // Beside the sums, the registers hold a step's weights and a number of `x`.
            let fit = if V::LANES == 1 { 4 } else { min(V::REGISTERS - 1 - vectors, MOST_SUMS) / vectors };
            let mut height = min(min(fit, MOST_ROWS), rows);
            while is_regular && height >= min(rows, 2) {
                let across = all / vectors * cost::<V>(height, vectors) + cost::<V>(height, all % vectors);
                if rows.div_ceil(height) * across < least {
                    (least, best) = (rows.div_ceil(height) * across, Self::new::<V>(best.interleave, height, vectors));
                }
                height -= 1;
            }
            vectors -= 1;
        }
        best
    }
}

/// The time of one step of a tile. It is bound by multiplications, by their latency or by loads, and each load adds a little.
const fn cost<V: Vector>(rows: usize, vectors: usize) -> usize {
    let loads = (rows + vectors) * if size_of::<V>() == 64 { 2 } else { 1 };
    if vectors == 0 { 0 } else { 4 * max(max(rows * vectors, loads), 8) + rows + 2 * vectors }
}
