//! The matrix product behind dense layers and convolutions, cut into blocks that fit the caches.
//!
//! `C[m][n] = start + Σ A[m][k] B[k][n]`. Vectors run along `n`, and the numbers of `A` are broadcast one at a time,
//! so `A` can be any view of memory: a transpose, or the overlapping windows of a picture.

mod epilogue;
mod sizes;
mod start;
mod tile;
mod tiling;

pub use epilogue::{Epilogue, Operands, Piecewise};
pub use sizes::Gemm;
pub use start::{Start, read_row, write_row, write_sum};

use super::reduce::sum::{add_by_tiles, chain_len};
use super::{Plan, Varying, Vector, kernel, spans};
use crate::Real;
use bytemuck::fill_zeroes;
use sizes::{MOST_TERMS, PACKED};
use tile::{Depth, Panel};
use tiling::panel_vectors;

/// Multiplies `size[0]` rows of `A`, each of `size[1]` numbers, by `B`.
#[inline(always)]
pub fn gemm<T: Real>(plan: impl Plan<Gemm>, size: [usize; 2], a: &[T], b: &[T], c: &mut [T], start: Start<T>) {
    gemm_from(plan, size, 0, a, b, c, start);
}

kernel! {
    large
    /// [`gemm`] without the terms before the `first`, which is the start of one of the plan's stages.
    pub fn gemm_from(plan: Gemm, size: [usize; 2], first: usize, a: &[T], b: &[T], c: &mut [T], start: Start<T>) = blocks
}

/// [`gemm`] for a [plain](Gemm::plain) plan whose sums may be of any length.
#[inline(always)]
pub fn long_gemm<T: Real>(plan: impl Plan<Gemm>, size: [usize; 2], a: &[T], b: &[T], c: &mut [T], start: Start<T>) {
    if plan.get().stages(size[1]).are_needed() {
        gemm_in_stages(plan.get(), size, a, b, c, start);
    } else {
        gemm(plan, size, a, b, c, start);
    }
}

#[inline(never)]
fn gemm_in_stages<T: Real>(it: Gemm, [rows, depth]: [usize; 2], a: &[T], b: &[T], c: &mut [T], start: Start<T>) {
    if let Start::Bias(bias) = start {
        for row in 0..rows {
            let row = &mut c[row * it.c_stride..][..it.columns];
            if bias.is_empty() { fill_zeroes(row) } else { row.copy_from_slice(&bias[..it.columns]) }
        }
    }
    // A square tile reads the least of A and B.
    add_by_tiles(it.stages(depth), [rows, it.columns], 64, c, it.c_stride, &|tile, partial| {
        let plan = Varying(Gemm { columns: tile.columns.len(), c_stride: tile.columns.len(), ..it });
        let a = &a[tile.rows.start * it.a_rows.step() + tile.terms.start * it.a_step..];
        let b = &b[tile.terms.start * it.b_stride + tile.columns.start..];
        gemm(plan, [tile.rows.len(), tile.terms.len()], a, b, partial, Start::ZERO);
    });
}

/// How many rows use a block of `B` before the next. It is a multiple of every tile's height.
const ROWS: usize = 240;

#[repr(align(64))]
struct Packed<T>([T; PACKED]);

#[inline(always)]
#[expect(clippy::too_many_arguments, reason = "they are those of the entry point")]
fn blocks<V: Vector, P: Plan<Gemm>>(
    zero: V,
    plan: P,
    [rows, depth]: [usize; 2],
    first: usize,
    a: &[V::Real],
    b: &[V::Real],
    c: &mut [V::Real],
    start: Start<V::Real>,
) {
    let Gemm { columns, run, b_stride, .. } = plan.get();
    let width = const { panel_vectors::<V>(P::FIXED) * V::LANES };
    let (mut most, mut band) = (MOST_TERMS.min(PACKED / width), ROWS);
    let first = if const { matches!(P::FIXED, Some(product) if product.depth > 0) } { 0 } else { first };
    let (mut streams, mut packed) = (false, None);
    if let Some(product) = P::FIXED {
        // A small product has few columns or few terms, so its B needs no care.
        most = if product.depth > 0 { usize::MAX } else { most };
        band = if columns > width && product.rows == 0 {
            ROWS.next_multiple_of(product.a_rows.line().max(1))
        } else {
            rows
        };
    } else if b_stride <= 16 && columns >= V::LANES && run == 0 && plan.get().a_step == 1 {
        // Both A and B are read in order, so they stream well from wherever they are.
        (streams, most) = (true, chain_len(depth - first));
    } else if rows <= 8 && depth * columns > 8 * PACKED {
        // With few rows, each number of B is used only a few times: read it where it lies, a few whole rows at a time.
        (streams, most) = (true, 32);
    }

    let mut first_row = 0;
    while first_row < rows {
        let (rows, mut done) = (first_row..rows.min(first_row + band), first);
        while done < depth {
            let (block, mut column) = (Depth::after(done, depth, run, most), 0);
            let start = if done == first { start } else { Start::Existing };
            // Rows of B that are far apart, or that straddle cache lines, are worth copying if many tiles read them.
            let is_scattered = b_stride > 128 || b_stride % 8 != 0 && b_stride > width && rows.len() > 48;
            while column < columns {
                // For any sizes, a panel leaves at least a vector for the last.
                let left = columns - column;
                let gives_way = const { P::FIXED.is_none() } && left > width && left < width + V::LANES;
                let columns = if gives_way { width - V::LANES } else { width.min(left) };
                let (mut b, mut b_stride) = (&b[done * b_stride + column..], b_stride);
                let overruns = (block.len() - 1) * b_stride + V::LANES > b.len();
                if const { P::FIXED.is_none() && V::LANES > 1 } && (overruns || is_scattered && !streams) {
                    #[expect(clippy::unnecessary_lazy_evaluations, reason = "it would be cleared for each panel")]
                    let packed = &mut packed.get_or_insert_with(|| Packed([V::Real::ZERO; PACKED])).0;
                    gather(zero, b, b_stride, columns, &mut packed[..block.len() * width], width);
                    (b, b_stride) = (packed, width);
                }
                let (rows, c, start) = (rows.clone(), &mut c[column..], start.skip(column));
                Panel { rows, block, columns, a, b, b_stride, c, start }.multiply(zero, plan);
                column += columns;
            }
            done = if most == usize::MAX { depth } else { done + block.len() };
        }
        first_row = rows.end;
    }
}

/// Copies the first `columns` of some rows to rows of the given `width`.
#[inline(always)]
fn gather<V: Vector>(zero: V, from: &[V::Real], stride: usize, columns: usize, to: &mut [V::Real], width: usize) {
    for (row, to) in to.chunks_exact_mut(width).enumerate() {
        let from = &from[row * stride..];
        match from.get(..width) {
            Some(from) => spans!(V, width, |span| zero.read(from, span).write(to, span)),
            None => to[..columns].copy_from_slice(&from[..columns]),
        }
    }
}
