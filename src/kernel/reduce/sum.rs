//! Keeping long sums accurate.
//!
//! A running total rounds each term to its own last digit, so a million like terms in `f32` end up about 1% off. A
//! long sum is therefore taken in blocks, and a short one is left as it is.
//!
//! | Sum | Its blocks are added | Error in `f32` at a million terms |
//! |---|---|---|
//! | Of numbers: means, variances, losses, biases | with compensation, by [`Sum`] and [`add_compensated`] | 3e-7 |
//! | Of products: a total for each weight or output | to partial totals, by [`add_in_stages`] | 1e-5 |

use crate::Real;
use crate::kernel::elementwise::add;
use crate::kernel::{Varying, Vector, max};
use bytemuck::fill_zeroes;
use core::ops::Range;

/// Kahan's addition. `excess` is how much rounding has added to `total`, and it is taken off the next term.
#[inline(always)]
pub fn add_compensated<V: Vector>(total: V, excess: &mut V, term: V) -> V {
    let term = term - *excess;
    let sum = total + term;
    let rounding = (sum - total) - term;
    // An infinite total must stay so, and not turn into NaN.
    *excess = V::select(rounding.abs().less(sum.constant(f64::INFINITY)), rounding, sum.constant(0.0));
    sum
}

/// A sum in each lane. Where the number of terms is a small constant, it compiles to a plain running total.
#[derive(Clone, Copy)]
pub struct Sum<V> {
    is_long: bool,
    /// The latest terms, and how many they are.
    block: V,
    block_len: usize,
    /// The blocks before.
    total: V,
    excess: V,
}

impl<V: Vector> Sum<V> {
    /// The most terms of a running total, and the terms of a block in a longer sum.
    const SHORT: usize = 128;
    const BLOCK: usize = 16;

    /// Starts a sum of so many terms.
    #[inline(always)]
    pub fn new(zero: V, terms: usize) -> Self {
        Self { is_long: terms > Self::SHORT, block: zero.empty_sum(), block_len: 0, total: zero, excess: zero }
    }

    #[inline(always)]
    pub fn add(&mut self, term: V) {
        self.block = self.block + term;
        if self.is_long {
            self.block_len += 1;
            if self.block_len == Self::BLOCK {
                self.total = add_compensated(self.total, &mut self.excess, self.block);
                (self.block, self.block_len) = (term.empty_sum(), 0);
            }
        }
    }

    #[inline(always)]
    pub fn total(self) -> V {
        if self.is_long { self.total + (self.block - self.excess) } else { self.block }
    }
}

/// The most products that a register sums without a break.
pub const LONGEST_CHAIN: usize = 4096;

/// How many of so many products a register sums before they are added to their total.
#[inline(always)]
pub const fn chain_len(terms: usize) -> usize {
    if terms <= LONGEST_CHAIN { terms } else { max(terms.isqrt(), 512) }
}

/// The terms of a long sum of products, cut into stages.
#[derive(Clone, Copy)]
pub struct Stages {
    pub terms: usize,
    /// How many terms the kernel sums by itself before it adds to a total. A stage is a multiple of that.
    pub step: usize,
}

impl Stages {
    /// The additions that a total takes without needing stages.
    const ADDITIONS: usize = 256;

    #[inline(always)]
    pub const fn are_needed(self) -> bool {
        self.terms > Self::ADDITIONS * self.step
    }

    /// The terms of each stage. Rounding is least with as many stages as each has additions.
    #[inline(always)]
    pub fn each(self) -> impl Iterator<Item = Range<usize>> {
        let len = match self.are_needed() {
            true => self.step * (self.terms / self.step).isqrt().max(Self::ADDITIONS),
            false => Self::ADDITIONS * self.step,
        };
        let stage = move |first: usize| (first < self.terms).then(|| first..self.terms.min(first + len));
        core::iter::successors(stage(0), move |last| stage(last.end))
    }
}

/// Adds a sum to each of the `totals`, given a kernel that adds some of the terms. `scratch` holds as much as they do.
#[inline(always)]
pub fn add_in_stages<T: Real, const N: usize>(
    stages: Stages,
    mut totals: [&mut [T]; N],
    scratch: &mut [T],
    mut add_terms: impl FnMut(Range<usize>, [&mut [T]; N]),
) {
    if !stages.are_needed() {
        return add_terms(0..stages.terms, totals);
    }
    let mut scratch = scratch;
    let mut partials = totals.each_ref().map(|total| scratch.split_off_mut(..total.len()).expect("there is room"));
    for terms in stages.each() {
        partials.iter_mut().for_each(|partial| fill_zeroes(partial));
        add_terms(terms, partials.each_mut().map(|partial| &mut **partial));
        partials.iter().zip(&mut totals).for_each(|(partial, total)| add(Varying(()), partial, total));
    }
}

/// How many partial totals [`add_by_tiles`] keeps on the stack.
pub const TILE: usize = 4096;

/// Some of the terms, for some rows and columns of a matrix of totals.
pub struct Tile {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub terms: Range<usize>,
}

/// [`add_in_stages`] for a caller that has no scratch. The kernel writes one tile, whose rows lie end to end.
///
/// The rows of `totals` are `stride` apart, and a tile is at most `width` wide.
#[inline(never)]
pub fn add_by_tiles<T: Real>(
    stages: Stages,
    [rows, columns]: [usize; 2],
    width: usize,
    totals: &mut [T],
    stride: usize,
    write_terms: &dyn Fn(&Tile, &mut [T]),
) {
    let (mut partial, width) = ([T::ZERO; TILE], width.min(columns));
    let height = TILE / width;
    for row in (0..rows).step_by(height) {
        for column in (0..columns).step_by(width) {
            for terms in stages.each() {
                let tile =
                    Tile { rows: row..rows.min(row + height), columns: column..columns.min(column + width), terms };
                let partial = &mut partial[..tile.rows.len() * tile.columns.len()];
                write_terms(&tile, partial);
                for (row, partial) in tile.rows.zip(partial.chunks_exact(tile.columns.len())) {
                    add(Varying(()), partial, &mut totals[row * stride + column..]);
                }
            }
        }
    }
}
