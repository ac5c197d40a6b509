//! The matrix product behind dense layers and convolutions, cut into blocks that fit the caches.
//!
//! `C[m][n] = start + Σ A[m][k] B[k][n]`. Vectors run along `n`, and the numbers of `A` are broadcast one at a time,
//! so `A` can be any view of memory: a transpose, or the overlapping windows of a picture.

use super::sum::{LONGEST_CHAIN, Stages, add_by_tiles, chain_len};
use super::tile::{Depth, Panel};
use super::tiling::panel_vectors;
use super::walk::Walk;
use super::{Plan, Span, Varying, Vector, kernel, spans};
use crate::Real;
use bytemuck::fill_zeroes;

/// Where the three matrices of a product lie.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    /// The rows of `A` and `C`, and the terms of each sum. Either is zero if it depends on the batch.
    pub rows: usize,
    pub depth: usize,
    /// The width of `B` and `C`.
    pub columns: usize,
    /// The start of each row of `A`.
    pub a_rows: Walk,
    /// A row of `A` is a series of runs. This is the start of each within the row.
    pub a_runs: Walk,
    /// How many numbers a run has. Zero means that the whole row is one run.
    pub run: usize,
    /// The distance between two numbers of a run.
    pub a_step: usize,
    /// The distance between two rows of `B`.
    pub b_stride: usize,
    /// The distance between two rows of `C`.
    pub c_stride: usize,
}

impl Product {
    /// A product of plain matrices. `a_steps` are the distances between the rows and between the columns of `A`.
    pub const fn plain(a_steps: [usize; 2], columns: usize, c_stride: usize) -> Self {
        Self {
            rows: 0,
            depth: 0,
            columns,
            a_rows: Walk::even(a_steps[0]),
            a_runs: Walk::even(0),
            run: 0,
            a_step: a_steps[1],
            b_stride: columns,
            c_stride,
        }
    }

    /// The `depth` of a plan whose sums have so many terms. Long sums leave it open, so that they are taken in blocks.
    pub const fn fixed_depth(terms: usize) -> usize {
        if terms <= LONGEST_CHAIN { terms } else { 0 }
    }

    /// The stages of sums of so many terms. They cut no run that fits in a block.
    #[inline(always)]
    pub const fn stages(&self, terms: usize) -> Stages {
        let cuts_anywhere = self.run == 0 || self.run > MOST_TERMS;
        Stages { terms, step: if cuts_anywhere { FEWEST_TERMS } else { FEWEST_TERMS.next_multiple_of(self.run) } }
    }
}

/// What a result is added to.
#[derive(Clone, Copy)]
pub enum Start<'a, T> {
    /// This row, in every row. An empty one counts as zeros.
    Bias(&'a [T]),
    /// What the destination holds.
    Existing,
}

impl<T: Real> Start<'_, T> {
    pub const ZERO: Self = Self::Bias(&[]);

    /// The same start for a matrix that begins at `column`.
    #[inline(always)]
    pub fn skip(self, column: usize) -> Self {
        match self {
            Self::Bias(bias) if !bias.is_empty() => Self::Bias(&bias[column..]),
            _ => self,
        }
    }

    /// The first `len` numbers of the bias, unless sums are added to what exists.
    #[inline(always)]
    pub fn bias<V: Vector<Real = T>, const VECTORS: usize>(self, zero: V, len: usize) -> Option<[V; VECTORS]> {
        let (Self::Bias(bias), mut vectors) = (self, [zero.empty_sum(); VECTORS]) else { return None };
        if !bias.is_empty() {
            vectors = read_row(zero, &bias[..len]);
        }
        Some(vectors)
    }

    /// What a row's sums start from.
    #[inline(always)]
    pub fn of_row<V: Vector<Real = T>, const VECTORS: usize>(self, zero: V, row: &[T]) -> [V; VECTORS] {
        match self.bias(zero, row.len()) {
            Some(bias) => bias,
            None => read_row(zero, row),
        }
    }
}

#[inline(always)]
pub fn write_sum<V: Vector, const VECTORS: usize>(mut sums: [V; VECTORS], start: [V; VECTORS], row: &mut [V::Real]) {
    for vector in 0..VECTORS {
        sums[vector] = sums[vector] + start[vector];
    }
    write_row(sums, row);
}

#[inline(always)]
pub fn write_row<V: Vector, const VECTORS: usize>(vectors: [V; VECTORS], row: &mut [V::Real]) {
    for vector in 0..VECTORS - 1 {
        vectors[vector].store(&mut row[vector * V::LANES..][..V::LANES]);
    }
    vectors[VECTORS - 1].write(row, last_span::<V, VECTORS>(row.len()));
}

/// Loads a row that needs `VECTORS` vectors.
#[inline(always)]
pub fn read_row<V: Vector, const VECTORS: usize>(zero: V, row: &[V::Real]) -> [V; VECTORS] {
    let mut vectors = [zero.read(row, last_span::<V, VECTORS>(row.len())); VECTORS];
    for vector in 0..VECTORS - 1 {
        vectors[vector] = zero.load(&row[vector * V::LANES..][..V::LANES]);
    }
    vectors
}

/// The last vector of a row reaches back over the one before it, so that it is whole. Both then hold the same sums.
#[inline(always)]
fn last_span<V: Vector, const VECTORS: usize>(len: usize) -> Span {
    if VECTORS == 1 { Span { start: 0, len } } else { Span { start: len - V::LANES, len: V::LANES } }
}

/// Multiplies `size[0]` rows of `A`, each of `size[1]` numbers, by `B`.
#[inline(always)]
pub fn product<T: Real>(plan: impl Plan<Product>, size: [usize; 2], a: &[T], b: &[T], c: &mut [T], start: Start<T>) {
    product_from(plan, size, 0, a, b, c, start);
}

kernel! {
    large
    /// [`product`] without the terms before the `first`, which is the start of one of the plan's stages.
    pub fn product_from(plan: Product, size: [usize; 2], first: usize, a: &[T], b: &[T], c: &mut [T], start: Start<T>) = blocks
}

/// [`product`] for a [plain](Product::plain) plan whose sums may be of any length.
#[inline(always)]
pub fn long_product<T: Real>(
    plan: impl Plan<Product>,
    size: [usize; 2],
    a: &[T],
    b: &[T],
    c: &mut [T],
    start: Start<T>,
) {
    if plan.get().stages(size[1]).are_needed() {
        product_in_stages(plan.get(), size, a, b, c, start);
    } else {
        product(plan, size, a, b, c, start);
    }
}

#[inline(never)]
fn product_in_stages<T: Real>(it: Product, [rows, depth]: [usize; 2], a: &[T], b: &[T], c: &mut [T], start: Start<T>) {
    if let Start::Bias(bias) = start {
        for row in 0..rows {
            let row = &mut c[row * it.c_stride..][..it.columns];
            if bias.is_empty() { fill_zeroes(row) } else { row.copy_from_slice(&bias[..it.columns]) }
        }
    }
    // A square tile reads the least of A and B.
    add_by_tiles(it.stages(depth), [rows, it.columns], 64, c, it.c_stride, &|tile, partial| {
        let plan = Varying(Product { columns: tile.columns.len(), c_stride: tile.columns.len(), ..it });
        let a = &a[tile.rows.start * it.a_rows.step() + tile.terms.start * it.a_step..];
        let b = &b[tile.terms.start * it.b_stride + tile.columns.start..];
        product(plan, [tile.rows.len(), tile.terms.len()], a, b, partial, Start::ZERO);
    });
}

/// How many numbers of `B` are gathered at a time. They stay in the first-level cache.
const PACKED: usize = 4096;
/// The terms of such a block with the widest panels, and with the narrowest.
const FEWEST_TERMS: usize = PACKED / 64;
const MOST_TERMS: usize = PACKED / 16;
/// How many rows use a block of `B` before the next. It is a multiple of every tile's height.
const ROWS: usize = 240;

#[repr(align(64))]
struct Packed<T>([T; PACKED]);

#[inline(always)]
#[expect(clippy::too_many_arguments, reason = "they are those of the entry point")]
fn blocks<V: Vector, P: Plan<Product>>(
    zero: V,
    plan: P,
    [rows, depth]: [usize; 2],
    first: usize,
    a: &[V::Real],
    b: &[V::Real],
    c: &mut [V::Real],
    start: Start<V::Real>,
) {
    let Product { columns, run, b_stride, .. } = plan.get();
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
