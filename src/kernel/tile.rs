//! The inside of a [`product`](super::product): a tile of the result that stays in registers.

use super::product::{Product, Start};
use super::{Plan, Span, Vector, max, min, unrolled};
use core::ops::Range;

/// A stretch of the sum over `k`: some whole runs, or a part of one.
#[derive(Clone, Copy)]
pub struct Depth {
    first_run: usize,
    runs: usize,
    /// The part of each run that is taken.
    skip: usize,
    take: usize,
}

impl Depth {
    /// The stretch that follows the first `done` of `total` terms. It has at most `most` terms.
    #[inline(always)]
    pub fn after(done: usize, total: usize, run: usize, most: usize) -> Self {
        let run = if run == 0 { total } else { run };
        let (first_run, skip) = if done == 0 { (0, 0) } else { (done / run, done % run) };
        if run <= most {
            let runs = if total == run { 1 } else { (total - done).min(most) / run };
            Self { first_run, runs, skip: 0, take: run }
        } else {
            Self { first_run, runs: 1, skip, take: (run - skip).div_ceil((run - skip).div_ceil(most)) }
        }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.runs * self.take
    }
}

/// How many vectors wide a whole panel is.
pub const fn tile_vectors<V: Vector>(fixed: Option<Product>) -> usize {
    match fixed {
        _ if V::LANES == 1 || V::REGISTERS == 32 => 4,
        Some(product) if product.columns.div_ceil(V::LANES) == 3 => 3,
        _ => 2,
    }
}

/// How many rows a tile has: enough sums to keep the multipliers busy, few enough to fit the registers.
pub const fn tile_rows<V: Vector>(fixed: Option<Product>, vectors: usize) -> usize {
    let most = if V::LANES == 1 { 4 } else { min(8, V::REGISTERS * 3 / 4 / max(vectors, 1)) };
    match fixed {
        // Where every tile lies within one line of a picture, its rows share one pointer.
        Some(Product { a_rows, .. })
            if !a_rows.is_even_in_groups_of(most) && a_rows.is_even_in_groups_of(4) && vectors > 1 =>
        {
            4
        }
        _ => most,
    }
}

/// Some rows of the result, as wide as a tile.
pub struct Panel<'a, T> {
    pub rows: Range<usize>,
    pub block: Depth,
    pub columns: usize,
    pub a: &'a [T],
    /// These two start at the panel's first column, and `b` at the block's first row.
    pub b: &'a [T],
    pub c: &'a mut [T],
    pub b_stride: usize,
    pub start: Start<'a, T>,
}

/// Whether a product may have a panel of this many vectors, and with tiles of this many rows.
const fn may_use<V: Vector>(fixed: Option<Product>, rows: usize, vectors: usize) -> bool {
    let whole = tile_vectors::<V>(fixed);
    match fixed {
        None => vectors <= whole && (rows == tile_rows::<V>(None, vectors) || rows == 4 && vectors == whole),
        Some(product) => {
            let all = product.columns.div_ceil(V::LANES);
            (vectors == whole && all >= whole || vectors == all % whole) && rows == tile_rows::<V>(fixed, vectors)
        }
    }
}

impl<T: crate::Real> Panel<'_, T> {
    /// Picks the tile for this panel. Only the tiles that the plan may use are compiled.
    #[inline(always)]
    pub fn multiply<V: Vector<Real = T>, P: Plan<Product>>(mut self, zero: V, plan: P) {
        let vectors = self.columns.div_ceil(V::LANES);
        macro_rules! tiles {
            ($($rows:literal x $vectors:literal),*) => {$(
                if const { may_use::<V>(P::FIXED, $rows, $vectors) } && vectors == $vectors {
                    // Lower tiles take the last rows if that wastes fewer.
                    let left = self.rows.len() % $rows;
                    let spared = match left {
                        _ if const { $rows == 4 || !may_use::<V>(P::FIXED, 4, $vectors) } => 0,
                        1 | 2 if self.rows.len() > $rows && $rows == 6 => $rows + left,
                        1..=4 => left,
                        _ => 0,
                    };
                    let rows = self.rows.start..self.rows.end - spared;
                    self.rows.start = rows.end;
                    let panel = Panel { rows, c: &mut *self.c, ..self };
                    if !panel.rows.is_empty() {
                        zero.outline(#[inline(always)] move || panel.tiles::<V, P, $rows, $vectors>(zero, plan));
                    }
                }
            )*};
        }
        tiles!(8 x 1, 8 x 2, 8 x 3, 6 x 2, 6 x 4, 4 x 1, 4 x 2, 4 x 3, 4 x 4);
    }

    #[inline(always)]
    fn tiles<V: Vector<Real = T>, P: Plan<Product>, const ROWS: usize, const VECTORS: usize>(self, zero: V, plan: P) {
        let (Self { rows, mut block, mut columns, a, b, mut b_stride, c, start }, product) = (self, plan.get());
        let whole = VECTORS * V::LANES;
        // Restate what the plan fixes, so that the compiler sees constants in this function too.
        if const { P::FIXED.is_some() } {
            let width = const { tile_vectors::<V>(P::FIXED) * V::LANES };
            let last = (product.columns - 1) % width + 1;
            let is_last = last.div_ceil(V::LANES) == VECTORS && (whole < width || product.columns == last || columns < whole);
            (columns, b_stride) = (if is_last { last } else { whole }, product.b_stride);
            if (1..=64).contains(&product.run) {
                (block.skip, block.take) = (0, product.run);
            }
        }
        let b_columns = if const { P::FIXED.is_some() } { columns } else { whole };

        let (mut a_rows, mut c_rows) = (product.a_rows.from(rows.start), product.c_rows.from(rows.start));
        let runs = product.a_runs.from(block.first_run);
        for row in rows.clone().step_by(ROWS) {
            let wanted = ROWS.min(rows.end - row);
            let lines = equally_long(a, a_rows.take::<ROWS>(wanted));
            let (mut sums, mut runs, mut b_row) = ([[zero; VECTORS]; ROWS], runs, 0);
            for _ in 0..block.runs {
                let (from, mut parts) = (runs.advance(1) + block.skip * product.a_step, lines);
                for row in 0..ROWS {
                    parts[row] = &lines[row][from..][..(block.take - 1) * product.a_step + 1];
                }
                let b = &b[b_row..][..(block.take - 1) * b_stride + b_columns];
                for k in 0..block.take {
                    let (b, mut factors) = (&b[k * b_stride..k * b_stride + b_columns], [zero; VECTORS]);
                    for vector in 0..VECTORS {
                        factors[vector] = zero.read(b, Span::of::<V, VECTORS>(vector, b_columns));
                    }
                    for row in 0..ROWS {
                        let value = zero.splat(parts[row][k * product.a_step]);
                        for vector in 0..VECTORS {
                            sums[row][vector] = value.mul_add(factors[vector], sums[row][vector]);
                        }
                    }
                }
                b_row += block.take * b_stride;
            }

            // Rows of C may overlap, so each is finished before the next is read.
            let offsets = c_rows.take::<ROWS>(wanted);
            if wanted == ROWS && columns == b_columns {
                unrolled!(ROWS, |row| start.finish(sums[row], &mut c[offsets[row]..][..b_columns]));
            } else {
                let spilled = sums;
                for row in 0..wanted {
                    start.finish(spilled[row], &mut c[offsets[row]..][..columns]);
                }
            }
        }
    }
}

/// What follows each offset, cut to one length so that one bounds check serves them all.
#[inline(always)]
fn equally_long<T, const N: usize>(values: &[T], offsets: [usize; N]) -> [&[T]; N] {
    let mut furthest = 0;
    for offset in offsets {
        furthest = furthest.max(offset);
    }
    let (len, mut slices) = (values[furthest..].len(), [values; N]);
    for index in 0..N {
        slices[index] = &values[offsets[index]..][..len];
    }
    slices
}
