//! Choosing the shape of a product's tiles, while compiling.

use super::sizes::Gemm;
use crate::kernel::{Vector, max, min};

/// The rows of a tile.
#[derive(Clone, Copy)]
pub struct Height {
    pub rows: usize,
    /// Whether each tile stays within one line of a picture. Its rows are then evenly spaced and quick to find.
    /// The last tile of a line reaches back over the one before.
    pub keeps_to_line: bool,
}

/// How many vectors wide a whole panel is.
#[inline(always)]
pub const fn panel_vectors<V: Vector>(fixed: Option<Gemm>) -> usize {
    match fixed {
        _ if V::LANES == 1 || V::REGISTERS == 32 => 4,
        Some(product) if product.columns.div_ceil(V::LANES) == 3 => 3,
        _ => 2,
    }
}

/// Whether the short runs of neighbouring rows overlap. The compiler unrolls such a run, holds the numbers that rows
/// share in registers, and spills the sums to make room. [`crosses_runs`] or [`hides_step`] prevents that.
const fn rows_overlap(product: &Gemm) -> bool {
    product.run <= 32 && product.a_rows.step() < product.run * product.a_step
}

/// Whether the innermost loop goes down a window, across its runs, where rows share nothing.
pub const fn crosses_runs(fixed: Option<Gemm>) -> bool {
    matches!(fixed, Some(it) if rows_overlap(&it) && it.depth > 0 && it.a_runs.line() == 0 && it.a_step == 1)
}

/// Whether the distance between rows is kept from the compiler. Each row then needs a pointer.
pub const fn hides_step(fixed: Option<Gemm>) -> bool {
    matches!(fixed, Some(it) if rows_overlap(&it)) && !crosses_runs(fixed)
}

/// The time of one term of a tile, in half cycles: it is bound by multiplications, by loads, or by their latency.
const fn cost(rows: usize, vectors: usize) -> usize {
    max(max(rows * vectors, rows + vectors), 9)
}

/// The best height for tiles that are so many vectors wide.
pub const fn height<V: Vector>(fixed: Option<Gemm>, vectors: usize) -> Height {
    // Beside the sums, the registers hold a row of B and a number of A. With none to spare the compiler spills.
    let most = if V::LANES == 1 {
        4
    } else {
        min(if vectors == 1 { 10 } else { 8 }, (V::REGISTERS * 15 / 16 - 1 - vectors) / vectors)
    };
    let mut best = Height { rows: min(most, 8), keeps_to_line: false };
    let Some(product) = fixed else { return best };
    if V::LANES == 1 {
        return best;
    }
    // Finding a row that lies anywhere costs about as much as ten multiplications.
    let (line, depth) = (product.a_rows.line(), if product.depth == 0 { 256 } else { product.depth });
    let (mut least, mut rows) = (usize::MAX, most);
    while rows >= min(most, 4) {
        let tiles = if product.rows == 0 { 2520 / rows } else { product.rows.div_ceil(rows) };
        let anywhere = tiles * (cost(rows, vectors) * min(depth, 256) + 10 * rows);
        if rows <= 9 && anywhere < least {
            (least, best) = (anywhere, Height { rows, keeps_to_line: false });
        }
        if rows <= line && (rows <= 9 || !hides_step(fixed)) {
            let tiles =
                if product.rows == 0 { 2520 } else { product.rows } as u64 * line.div_ceil(rows) as u64 / line as u64;
            let in_line = tiles as usize * (cost(rows, vectors) * min(depth, 256) + 10);
            if in_line < least {
                (least, best) = (in_line, Height { rows, keeps_to_line: true });
            }
        }
        rows -= 1;
    }
    best
}

/// Whether a product may have a panel of this many vectors, with tiles of this many rows.
pub const fn may_use<V: Vector>(fixed: Option<Gemm>, rows: usize, vectors: usize) -> bool {
    let whole = panel_vectors::<V>(fixed);
    match fixed {
        None => vectors <= whole && (rows == height::<V>(None, vectors).rows || rows == 4 && vectors == whole),
        Some(product) => {
            let all = product.columns.div_ceil(V::LANES);
            (vectors == whole && all >= whole || vectors == all % whole) && rows == height::<V>(fixed, vectors).rows
        }
    }
}
