//! The three products of a dense layer, a sample at a time. Each streams through the weights once.

use super::sizes::Matrix;
use crate::kernel::gemm::{read_row, write_row, write_sum};
use crate::kernel::reduce::sum::{LONGEST_CHAIN, Sum, chain_len};
use crate::kernel::{Plan, Start, Vector, kernel, spans};
use core::ops::Range;

/// The most numbers that a product may touch and still be worth inlining.
pub const TINY: usize = 32;

kernel! {
    large
    /// `y = start + x W`. A plan of zero inputs takes all of `x` as one row.
    pub fn row_times_matrix(plan: Matrix, x: &[T], weights: &[T], y: &mut [T], start: Start<T>) = weighted_rows;
    tiny if x.len() * plan.get().outputs <= TINY
}

kernel! {
    large
    /// `dx = dy Wᵀ`. A plan of zero inputs fills all of `dx`.
    pub fn row_times_transpose(plan: Matrix, dy: &[T], weights: &[T], dx: &mut [T], start: Start<T>) = dot_products;
    tiny if plan.get().inputs > 0 && plan.get().inputs * plan.get().outputs <= TINY
}

kernel! {
    large
    /// `dW += xᵀ dy`. A plan of zero inputs takes all of `x`.
    pub fn add_outer_product(plan: Matrix, x: &[T], dy: &[T], gradient: &mut [T]) = outer_products;
    tiny if x.len() * plan.get().outputs <= TINY
}

/// The most vectors of `y` that are summed at once.
const WIDEST: usize = 12;

#[inline(always)]
pub fn weighted_rows<V: Vector, P: Plan<Matrix>>(
    zero: V,
    plan: P,
    x: &[V::Real],
    weights: &[V::Real],
    y: &mut [V::Real],
    start: Start<V::Real>,
) {
    let Matrix { inputs, outputs } = plan.get();
    let inputs = if inputs == 0 { x.len() } else { inputs };
    let vectors = outputs.div_ceil(V::LANES);
    // A matrix that needs several passes is taken a few rows at a time, so that memory is still read in order. With
    // very many rows that would be too many additions to each total.
    let needs_passes = vectors > WIDEST && V::LANES > 1 && inputs * outputs > 1 << 13;
    let band = if needs_passes && inputs <= 8 * LONGEST_CHAIN { 8 } else { chain_len(inputs) };
    let is_long = inputs > LONGEST_CHAIN;
    let (x, y) = (&x[..inputs], &mut y[..outputs]);
    for first in (0..inputs).step_by(band) {
        let (x, weights) = (&x[first..inputs.min(first + band)], &weights[first * outputs..]);
        let start = if first == 0 { start } else { Start::Existing };
        let mut row = Row { x, weights, y, start, is_long, done: 0 };
        macro_rules! strips {
            ($($vectors:literal x $chains:literal),*) => {$(
                if const { has_strip::<V>(P::FIXED, $vectors) } {
                    row.strips::<V, $vectors, $chains>(zero, const { P::FIXED.is_some() || $vectors == 1 });
                }
            )*};
        }
        strips!(12 x 1, 11 x 1, 10 x 1, 9 x 1, 8 x 1, 7 x 1, 6 x 2, 5 x 2, 4 x 2, 3 x 4, 2 x 4, 1 x 4);
    }
}

/// A row of `y`, of which so many vectors are `done`.
struct Row<'a, T> {
    x: &'a [T],
    weights: &'a [T],
    y: &'a mut [T],
    start: Start<'a, T>,
    /// Whether `x` is one block of a long sum, whose terms must not be added to the total one by one.
    is_long: bool,
    done: usize,
}

impl<T: crate::Real> Row<'_, T> {
    /// Does as many strips of this width as fit. One that ends in a short vector is done only if `may_end`.
    #[inline(always)]
    fn strips<V: Vector<Real = T>, const VECTORS: usize, const CHAINS: usize>(&mut self, zero: V, may_end: bool) {
        let Self { x, weights, start, is_long, .. } = *self;
        let (stride, width) = (self.y.len(), VECTORS * V::LANES);
        for _ in 0..(stride / V::LANES).saturating_sub(self.done) / VECTORS {
            let column = self.done * V::LANES;
            strip::<V, VECTORS, CHAINS>(zero, x, weights, column..column + width, self.y, start, is_long);
            self.done += VECTORS;
        }
        if may_end && stride % V::LANES != 0 && stride.div_ceil(V::LANES) == self.done + VECTORS {
            let column = stride.next_multiple_of(V::LANES) - width;
            strip::<V, VECTORS, CHAINS>(zero, x, weights, column..stride, self.y, start, is_long);
            self.done += VECTORS;
        }
    }
}

/// Known sizes are cut into strips of eight vectors and one strip for the rest; others into powers of two.
const fn has_strip<V: Vector>(fixed: Option<Matrix>, width: usize) -> bool {
    match fixed {
        None => width.is_power_of_two(),
        Some(matrix) => match matrix.outputs.div_ceil(V::LANES) {
            vectors @ ..=WIDEST => width == vectors,
            vectors => width == 8 || width == vectors % 8,
        },
    }
}

/// Sums `VECTORS` columns of vectors. Narrow strips keep several `CHAINS` of sums, so that none waits for the last.
#[inline(always)]
fn strip<V: Vector, const VECTORS: usize, const CHAINS: usize>(
    zero: V,
    x: &[V::Real],
    weights: &[V::Real],
    columns: Range<usize>,
    y: &mut [V::Real],
    start: Start<V::Real>,
    is_long: bool,
) {
    let (stride, start) = (y.len(), start.skip(columns.start));
    let (y, mut sums) = (&mut y[columns.clone()], [[zero.empty_sum(); VECTORS]; CHAINS]);
    if !is_long {
        sums[0] = start.of_row(zero, y);
    }
    let (groups, rest) = x.as_chunks::<CHAINS>();
    let (grouped, ungrouped) = weights[..x.len() * stride].split_at(groups.len() * CHAINS * stride);
    for (x, rows) in groups.iter().zip(grouped.chunks_exact(CHAINS * stride)) {
        for chain in 0..CHAINS {
            add_row(zero.splat(x[chain]), &rows[chain * stride..][..stride][columns.clone()], &mut sums[chain]);
        }
    }
    for (&x, row) in rest.iter().zip(ungrouped.chunks_exact(stride)) {
        add_row(zero.splat(x), &row[columns.clone()], &mut sums[0]);
    }
    for vector in 0..VECTORS {
        for chain in 1..CHAINS {
            if !groups.is_empty() {
                sums[0][vector] = sums[0][vector] + sums[chain][vector];
            }
        }
    }
    if is_long { write_sum(sums[0], start.of_row(zero, y), y) } else { write_row(sums[0], y) }
}

#[inline(always)]
fn add_row<V: Vector, const N: usize>(factor: V, row: &[V::Real], sums: &mut [V; N]) {
    let weights = read_row::<V, N>(factor, row);
    for vector in 0..N {
        sums[vector] = factor.mul_add(weights[vector], sums[vector]);
    }
}

#[inline(always)]
fn dot_products<V: Vector>(
    zero: V,
    plan: impl Plan<Matrix>,
    dy: &[V::Real],
    weights: &[V::Real],
    dx: &mut [V::Real],
    start: Start<V::Real>,
) {
    let Matrix { inputs, outputs } = plan.get();
    let inputs = if inputs == 0 { dx.len() } else { inputs };
    // Short rows are mostly the sums of their lanes, which a vector's worth of rows can share.
    let shared = if V::LANES >= 8 && matches!(outputs, 4..=128) { inputs - inputs % V::LANES } else { 0 };
    for first in (0..shared).step_by(V::LANES) {
        let dx = &mut dx[first..][..V::LANES];
        let sums = shared_dots(zero, &dy[..outputs], &weights[first * outputs..][..V::LANES * outputs]);
        write_sum([sums], start.skip(first).of_row(zero, dx), dx);
    }
    let (inputs, weights, start) = (inputs - shared, &weights[shared * outputs..], start.skip(shared));
    let (dy, (groups, rest)) = (&dy[..outputs], dx[shared..][..inputs].as_chunks_mut::<4>());
    for (group, dx) in groups.iter_mut().enumerate() {
        dots(zero, dy, &weights[4 * group * outputs..], dx, start.skip(4 * group));
    }
    for (index, dx) in rest.iter_mut().enumerate() {
        let row = inputs - inputs % 4 + index;
        dots(zero, dy, &weights[row * outputs..], core::array::from_mut(dx), start.skip(row));
    }
}

/// The dot products of `row` with as many consecutive rows as a vector has lanes.
#[inline(always)]
fn shared_dots<V: Vector>(zero: V, row: &[V::Real], rows: &[V::Real]) -> V {
    let mut quads = [zero; 4];
    for quad in 0..V::LANES / 4 {
        let [a, b, c, d] = lane_dots::<V, 4>(zero, row, &rows[4 * quad * row.len()..], row.len());
        quads[quad] = a.add_pairs(b).add_pairs(c.add_pairs(d));
    }
    let half = quads[0].add_pairs(quads[1]);
    if V::LANES == 8 { half } else { half.add_pairs(quads[2].add_pairs(quads[3])) }
}

/// The dot products of `row` with `N` consecutive rows.
#[inline(always)]
fn dots<V: Vector, const N: usize>(
    zero: V,
    row: &[V::Real],
    rows: &[V::Real],
    results: &mut [V::Real; N],
    start: Start<V::Real>,
) {
    let sums = if row.len() <= LONGEST_CHAIN {
        lane_dots::<V, N>(zero, row, rows, row.len())
    } else {
        let block_len = 32 * V::LANES;
        let (mut totals, mut sums) = ([Sum::new(zero, row.len()); N], [zero; N]);
        for (number, block) in row.chunks(block_len).enumerate() {
            let sums = lane_dots::<V, N>(zero, block, &rows[number * block_len..], row.len());
            for index in 0..N {
                totals[index].add(sums[index]);
            }
        }
        for index in 0..N {
            sums[index] = totals[index].total();
        }
        sums
    };
    for index in 0..N {
        // A short row adds up only its own lanes.
        let sum =
            if row.len() < 4 { sums[index].lanes().iter().take(row.len()).copied().sum() } else { sums[index].sum() };
        results[index] = match start {
            Start::Bias([]) => sum,
            Start::Bias(bias) => sum + bias[index],
            Start::Existing => sum + results[index],
        };
    }
}

/// The dot products of `row` with `N` rows that are `stride` apart, each still spread over the lanes.
#[inline(always)]
fn lane_dots<V: Vector, const N: usize>(zero: V, row: &[V::Real], rows: &[V::Real], stride: usize) -> [V; N] {
    let mut others = [row; N];
    for index in 0..N {
        others[index] = &rows[index * stride..][..row.len()];
    }
    let mut sums = [zero.empty_sum(); N];
    spans!(V, row.len(), |span| {
        let factor = zero.read(row, span);
        for index in 0..N {
            sums[index] = factor.mul_add(zero.read(others[index], span), sums[index]);
        }
    });
    sums
}

#[inline(always)]
fn outer_products<V: Vector>(
    zero: V,
    plan: impl Plan<Matrix>,
    x: &[V::Real],
    dy: &[V::Real],
    gradient: &mut [V::Real],
) {
    let Matrix { inputs, outputs } = plan.get();
    let inputs = if inputs == 0 { x.len() } else { inputs };
    let (dy, rows) = (&dy[..outputs], gradient[..inputs * outputs].chunks_exact_mut(outputs));
    for (&x, row) in x[..inputs].iter().zip(rows) {
        spans!(V, outputs, |span| zero.splat(x).mul_add(zero.read(dy, span), zero.read(row, span)).write(row, span));
    }
}
