//! The inside of a [`gemm`](super::gemm): a tile of the result that stays in registers.

use super::sizes::Gemm;
use super::start::{Start, read_row, write_sum};
use super::tiling::{Height, crosses_runs, height, hides_step, may_use, panel_vectors};
use crate::kernel::layout::walk::evenly;
use crate::kernel::{Plan, Span, Vector, unrolled};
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
        let (first_run, skip) = if done == 0 || run == 0 { (0, done) } else { (done / run, done % run) };
        if run != 0 && run <= most {
            let runs = if total == run { 1 } else { (total - done).min(most) / run };
            return Self { first_run, runs, skip: 0, take: run };
        }
        let left = if run == 0 { total - done } else { (total - done).min(run - skip) };
        Self { first_run, runs: 1, skip, take: if left <= most { left } else { left.div_ceil(left.div_ceil(most)) } }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.runs * self.take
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

impl<T: crate::Real> Panel<'_, T> {
    /// Picks the tile for this panel. Only the tiles that the plan may use are compiled.
    #[inline(always)]
    pub fn multiply<V: Vector<Real = T>, P: Plan<Gemm>>(mut self, zero: V, plan: P) {
        macro_rules! tiles {
            ($($rows:literal x $vectors:literal),*) => {$(
                let take_rows: fn(&mut Self, V, P) = const {
                    if may_use::<V>(P::FIXED, $rows, $vectors) { Self::take_rows::<V, P, $rows, $vectors> } else { Self::skip::<V, P> }
                };
                take_rows(&mut self, zero, plan);
            )*};
        }
        tiles!(10 x 1, 9 x 1, 8 x 1, 7 x 1, 6 x 1, 5 x 1, 4 x 1, 8 x 2, 7 x 2, 6 x 2, 5 x 2, 4 x 2);
        tiles!(8 x 3, 7 x 3, 6 x 3, 5 x 3, 4 x 3, 3 x 3, 6 x 4, 5 x 4, 4 x 4);
    }

    #[inline(always)]
    fn skip<V, P>(&mut self, _: V, _: P) {}

    /// Does the rows that suit this tile, if it has the panel's width. Lower tiles get the last ones if that wastes less.
    #[inline(always)]
    fn take_rows<V: Vector<Real = T>, P: Plan<Gemm>, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        zero: V,
        plan: P,
    ) {
        let spared = match self.rows.len() % ROWS {
            _ if const { ROWS == 4 || P::FIXED.is_some() || !may_use::<V>(None, 4, VECTORS) } => 0,
            left @ (1 | 2) if self.rows.len() > ROWS && ROWS == 6 => ROWS + left,
            left @ 1..=4 => left,
            _ => 0,
        };
        let rows = self.rows.start..self.rows.end - spared;
        if self.columns.div_ceil(V::LANES) == VECTORS && !rows.is_empty() {
            self.rows.start = rows.end;
            let panel = Panel { rows, c: &mut *self.c, ..*self };
            zero.outline(
                #[inline(always)]
                move |zero| panel.tiles::<V, P, ROWS, VECTORS>(zero, plan),
            );
        }
    }

    /// Restates what the plan fixes, so that the compiler sees constants in the tile's own function too.
    #[inline(always)]
    fn fix<V: Vector, const VECTORS: usize>(&mut self, product: Gemm) {
        let (whole, width) = (VECTORS * V::LANES, panel_vectors::<V>(Some(product)) * V::LANES);
        let last = (product.columns - 1) % width + 1;
        let is_last =
            last.div_ceil(V::LANES) == VECTORS && (whole < width || product.columns == last || self.columns < whole);
        (self.columns, self.b_stride) = (if is_last { last } else { whole }, product.b_stride);
        if product.depth > 0 {
            self.block = Depth::after(0, product.depth, product.run, usize::MAX);
        } else if (1..=64).contains(&product.run) {
            (self.block.skip, self.block.take) = (0, product.run);
        }
    }

    #[inline(always)]
    fn tiles<V: Vector<Real = T>, P: Plan<Gemm>, const ROWS: usize, const VECTORS: usize>(mut self, zero: V, plan: P) {
        let (product, Height { keeps_to_line, .. }) = (plan.get(), const { height::<V>(P::FIXED, VECTORS) });
        if const { P::FIXED.is_some() } {
            self.fix::<V, VECTORS>(product);
        }
        let Self { rows, block, columns, a, b, b_stride, c, start } = self;
        // Tiles for any sizes read a whole vector of B, even where there are fewer columns.
        let b_columns = if const { P::FIXED.is_none() && VECTORS == 1 } { V::LANES } else { columns };
        let (mut a_rows, runs) = (product.a_rows.from(rows.start), product.a_runs.from(block.first_run));
        let b = &b[..(block.len() - 1) * b_stride + b_columns];
        let (line, c_stride, mut step) = (product.a_rows.line(), product.c_stride, product.a_rows.step());
        if keeps_to_line && const { hides_step(P::FIXED) } {
            step = core::hint::black_box(step as u32) as usize;
        }
        let (mut row, mut left_in_line) = (rows.start, line);

        while row < rows.end {
            // Of the tile's rows, only the `wanted` are kept.
            let (wanted, lines);
            if const { height::<V>(P::FIXED, VECTORS).keeps_to_line } {
                let count = if line.is_multiple_of(ROWS) { ROWS } else { ROWS.min(left_in_line) };
                left_in_line = if left_in_line == count { line } else { left_in_line - count };
                let a = &a[a_rows.advance(count) - (ROWS - count) * step..];
                (wanted, lines) = (ROWS - count..ROWS, equally_long(a, evenly::<ROWS>(step)));
            } else {
                wanted = 0..ROWS.min(rows.end - row);
                lines = equally_long(a, a_rows.take(wanted.end));
            }
            // Short rows that lie apart are written as whole vectors, which put back the numbers beside them.
            let blends = const { P::FIXED.is_none() && VECTORS == 1 }
                && columns < V::LANES
                && c_stride >= V::LANES
                && c.len() >= (row + wanted.len() - 1) * c_stride + V::LANES;
            let end = if blends { c.len() } else { (rows.end - 1) * c_stride + columns };
            let c = &mut c[(row - wanted.start) * c_stride..end];
            row += wanted.len();

            let mut sums = [[zero.empty_sum(); VECTORS]; ROWS];
            if const { crosses_runs(P::FIXED) } {
                let (down, count) = (product.a_runs.step(), product.depth / product.run);
                let lines = cut(lines, 0, (count - 1) * down + product.run);
                // The count is hidden so that this stays a loop.
                for k in 0..core::hint::black_box(product.run).min(product.run) {
                    add_terms(
                        &mut sums,
                        cut(lines, k, (count - 1) * down + 1),
                        down,
                        &b[k * b_stride..],
                        [product.run * b_stride, b_columns],
                        count,
                    );
                }
            } else {
                let (mut runs, mut lines) = (runs, lines);
                if const { P::FIXED.is_some() } && product.depth > 0 {
                    // Checks between unrolled runs would make the compiler put off every multiplication to the end.
                    lines = cut(lines, 0, product.a_runs.from(block.runs - 1).advance(1) + block.take);
                }
                for run in 0..block.runs {
                    let parts = cut(
                        lines,
                        runs.advance(1) + block.skip * product.a_step,
                        (block.take - 1) * product.a_step + 1,
                    );
                    add_terms(
                        &mut sums,
                        parts,
                        product.a_step,
                        &b[run * block.take * b_stride..],
                        [b_stride, b_columns],
                        block.take,
                    );
                }
            }

            let is_short = VECTORS == 1 && columns < V::LANES;
            // Short rows that lie end to end are written as whole vectors, each mending the excess of the one before.
            let spills_over = is_short && columns == c_stride && c.len() >= (ROWS - 1) * columns + V::LANES;
            match start.bias::<V, VECTORS>(zero, columns) {
                Some(bias) if spills_over => write_tile(&sums, Some(bias), wanted, c, [c_stride, V::LANES]),
                bias if blends => blend_tile(&sums, bias, wanted, c, [c_stride, columns]),
                _ if is_short || V::LANES == 1 => {
                    // Seeing that only some lanes are kept, the compiler would sum them a second time, narrower.
                    let sums = core::hint::black_box(sums);
                    for row in wanted {
                        let c = &mut c[row * c_stride..][..columns];
                        write_sum(sums[row], start.of_row(zero, c), c);
                    }
                }
                Some(bias) => write_tile(&sums, Some(bias), wanted, c, [c_stride, b_columns]),
                None => write_tile(&sums, None, wanted, c, [c_stride, b_columns]),
            }
        }
    }
}

/// The innermost loop: adds `count` terms to each sum.
#[inline(always)]
fn add_terms<V: Vector, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[V; VECTORS]; ROWS],
    a: [&[V::Real]; ROWS],
    a_step: usize,
    b: &[V::Real],
    [b_stride, columns]: [usize; 2],
    count: usize,
) {
    let (any, b) = (sums[0][0], &b[..(count - 1) * b_stride + columns]);
    for k in 0..count {
        let factors = read_row::<V, VECTORS>(any, &b[k * b_stride..k * b_stride + columns]);
        for row in 0..ROWS {
            let value = any.splat(a[row][k * a_step]);
            for vector in 0..VECTORS {
                sums[row][vector] = value.mul_add(factors[vector], sums[row][vector]);
            }
        }
    }
}

/// The same part of each slice.
#[inline(always)]
fn cut<T, const N: usize>(mut slices: [&[T]; N], start: usize, len: usize) -> [&[T]; N] {
    for index in 0..N {
        slices[index] = &slices[index][start..][..len];
    }
    slices
}

#[inline(always)]
fn write_tile<V: Vector, const ROWS: usize, const VECTORS: usize>(
    sums: &[[V; VECTORS]; ROWS],
    bias: Option<[V; VECTORS]>,
    wanted: Range<usize>,
    c: &mut [V::Real],
    [stride, columns]: [usize; 2],
) {
    unrolled::<ROWS>(
        #[inline(always)]
        |row| {
            if wanted.contains(&row) {
                let c = &mut c[row * stride..][..columns];
                match bias {
                    Some(bias) => write_sum(sums[row], bias, c),
                    None => write_sum(sums[row], read_row(sums[row][0], c), c),
                }
            }
        },
    );
}

/// [`write_tile`] for rows that are shorter than a vector, and have room for one.
#[inline(always)]
fn blend_tile<V: Vector, const ROWS: usize, const VECTORS: usize>(
    sums: &[[V; VECTORS]; ROWS],
    bias: Option<[V; VECTORS]>,
    wanted: Range<usize>,
    c: &mut [V::Real],
    [stride, columns]: [usize; 2],
) {
    unrolled::<ROWS>(
        #[inline(always)]
        |row| {
            if wanted.contains(&row) {
                let (sum, c) = (sums[row][0], &mut c[row * stride..][..V::LANES]);
                let existing = sum.load(c);
                let start = if let Some(bias) = bias { bias[0] } else { existing };
                (sum + start).padded_with(Span { start: 0, len: columns }, existing).store(c);
            }
        },
    );
}

/// What follows each of some rising offsets, cut to one length so that one bounds check serves them all.
#[inline(always)]
fn equally_long<T, const N: usize>(values: &[T], offsets: [usize; N]) -> [&[T]; N] {
    let (len, mut slices) = (values[offsets[N - 1]..].len(), [values; N]);
    for index in 0..N {
        slices[index] = &values[offsets[index]..][..len];
    }
    slices
}
