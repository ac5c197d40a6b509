//! The inside of a [`product`](super::product): a tile of the result that stays in registers.

use super::product::{Product, Start};
use super::{Plan, Span, Vector, max, min};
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
        let Self { rows, mut block, mut columns, a, b, mut b_stride, c, start } = self;
        let product = plan.get();
        // Restate what the plan fixes, so that the compiler sees constants in this function too.
        if const { P::FIXED.is_some() } {
            b_stride = product.b_stride;
            let (whole, last) =
                (VECTORS * V::LANES, (product.columns - 1) % (tile_vectors::<V>(P::FIXED) * V::LANES) + 1);
            columns = match (
                last.div_ceil(V::LANES) == VECTORS,
                product.columns > last && VECTORS == tile_vectors::<V>(P::FIXED),
            ) {
                (true, true) if columns == whole => whole,
                (true, _) => last,
                (false, _) => whole,
            };
            if (1..=64).contains(&product.run) {
                (block.skip, block.take) = (0, product.run);
            }
        }
        let mut spans = [Span { start: 0, len: V::LANES }; VECTORS];
        for vector in 0..VECTORS {
            spans[vector].start = vector * V::LANES;
        }
        let mut b_spans = spans;
        spans[VECTORS - 1].len = columns - (VECTORS - 1) * V::LANES;
        if const { P::FIXED.is_some() } {
            b_spans = spans;
        }
        let mut first = [zero; VECTORS];
        if let Start::Bias(bias @ [_, ..]) = start {
            for vector in 0..VECTORS {
                first[vector] = zero.read(bias, spans[vector]);
            }
        }

        let (mut a_rows, mut c_rows) = (product.a_rows.from(rows.start), product.c_rows.from(rows.start));
        let runs = product.a_runs.from(block.first_run);
        let run_span = (block.take - 1) * product.a_step + 1;
        let b_width = b_spans[VECTORS - 1].start + b_spans[VECTORS - 1].len;
        for row in rows.clone().step_by(ROWS) {
            let wanted = ROWS.min(rows.end - row);
            // Rows of one length need one bounds check between them.
            let offsets = a_rows.take::<ROWS>(wanted);
            let mut furthest = 0;
            for row in 0..ROWS {
                furthest = furthest.max(offsets[row]);
            }
            let len = a[furthest..].len();
            let mut lines = [a; ROWS];
            for row in 0..ROWS {
                lines[row] = &a[offsets[row]..][..len];
            }

            let (mut sums, mut runs) = ([first; ROWS], runs);
            for run in 0..block.runs {
                let from = runs.advance(1) + block.skip * product.a_step;
                let mut parts = lines;
                for row in 0..ROWS {
                    parts[row] = &lines[row][from..][..run_span];
                }
                let b = &b[run * block.take * b_stride..][..(block.take - 1) * b_stride + b_width];
                for k in 0..block.take {
                    let b = &b[k * b_stride..][..b_width];
                    let mut factors = [zero; VECTORS];
                    for vector in 0..VECTORS {
                        factors[vector] = zero.read(b, b_spans[vector]);
                    }
                    for row in 0..ROWS {
                        let value = zero.splat(parts[row][k * product.a_step]);
                        for vector in 0..VECTORS {
                            sums[row][vector] = value.mul_add(factors[vector], sums[row][vector]);
                        }
                    }
                }
            }

            // Rows of C may overlap, so each is finished before the next is read.
            let offsets = c_rows.take::<ROWS>(wanted);
            for row in 0..ROWS {
                if row < wanted {
                    let c = &mut c[offsets[row]..][..columns];
                    for vector in 0..VECTORS {
                        match start {
                            Start::Existing => sums[row][vector].add_to(c, spans[vector]),
                            Start::Bias(_) => sums[row][vector].write(c, spans[vector]),
                        }
                    }
                }
            }
        }
    }
}
