//! The sizes of a matrix product.

use crate::kernel::layout::walk::Walk;
use crate::kernel::reduce::sum::{LONGEST_CHAIN, Stages};

/// How many numbers of `B` are gathered at a time. They stay in the first-level cache.
pub const PACKED: usize = 4096;
/// The terms of such a block with the widest panels, and with the narrowest.
const FEWEST_TERMS: usize = PACKED / 64;
pub const MOST_TERMS: usize = PACKED / 16;

/// Where the three matrices of a product lie.
#[derive(Clone, Copy, Debug)]
pub struct Gemm {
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

impl Gemm {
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
