//! Work on a batch that is seen as rows of equal width, such as the channels of each pixel.

use super::sum::add_compensated;
use crate::kernel::elementwise::{TINY, add_elements};
use crate::kernel::{Constant, HAS_SIMD, Plan, Span, Varying, Vector, kernel, spans};
use crate::{Real, Shape};
use core::marker::PhantomData;

/// Rows that hold the channels of one position of the shape `S`.
pub struct Channels<S>(PhantomData<S>);

impl<S: Shape> Constant<usize> for Channels<S> {
    const VALUE: usize = S::DIMS.channels();
    const SMALL: bool = Self::VALUE <= 32;
    const WIDE: bool = Self::VALUE.is_multiple_of(16) && S::DIMS.positions() > 1;
}

/// Whether rows of this width run faster in code of their own, which has narrower vectors. Short rows do, and so do
/// those that end in a part of the widest vector, which is slow where its length is not a constant.
pub const fn is_worth_specialising(width: usize) -> bool {
    width <= 16 || width <= 256 && !width.is_multiple_of(16)
}

kernel! {
    large
    /// Adds every row to `sums`.
    pub fn add_rows(plan: usize, rows: &[T], sums: &mut [T]) = column_sums; tiny if rows.len() <= TINY
}

#[inline(always)]
fn column_sums<V: Vector>(zero: V, plan: impl Plan<usize>, rows: &[V::Real], sums: &mut [V::Real]) {
    let width = plan.get();
    if rows.len() == width {
        return add_elements(zero, Varying(()), rows, &mut sums[..width]);
    }
    sum_columns(
        zero,
        [rows.len() / width, width],
        [sums],
        #[inline(always)]
        |row, span| [zero.read(rows, span.shifted(row))],
    );
}

/// Adds up `N` kinds of term for each column. `terms` is given the offset of a row and some columns.
#[inline(always)]
pub fn sum_columns<V: Vector, const N: usize>(
    zero: V,
    [rows, width]: [usize; 2],
    totals: [&mut [V::Real]; N],
    terms: impl Fn(usize, Span) -> [V; N],
) {
    const CHAINS: usize = 4;
    /// How many columns of a long sum are taken at a time. The stack holds what rounding has added to each.
    const GROUP: usize = if HAS_SIMD { 512 } else { 8 };
    // A band stays in the cache while its columns are visited, and is one block of each sum.
    let band = (4096 / width).clamp(8, 256) / CHAINS * CHAINS;
    let is_long = rows > 64 * band;
    let band = if is_long { band.min(64) } else { band };
    let group = if is_long && width > GROUP { GROUP } else { width };
    for left in (0..width).step_by(group) {
        let columns = if width > GROUP { group.min(width - left) } else { width };
        let mut excesses = if is_long { Some([[V::Real::ZERO; GROUP]; N]) } else { None };
        for first in (0..rows).step_by(band) {
            let end = rows.min(first + band);
            spans!(V, columns, |in_group| {
                let (mut sums, mut row, span) = ([[zero; N]; CHAINS], first, in_group.shifted(left));
                while row + CHAINS <= end {
                    for chain in 0..CHAINS {
                        add_terms(&mut sums[chain], terms((row + chain) * width, span));
                    }
                    row += CHAINS;
                }
                for row in row..end {
                    add_terms(&mut sums[0], terms(row * width, span));
                }
                for kind in 0..N {
                    let block = (sums[0][kind] + sums[1][kind]) + (sums[2][kind] + sums[3][kind]);
                    let total = zero.read(totals[kind], span);
                    let total = if let Some(excesses) = &mut excesses {
                        let stored = &mut excesses[kind][in_group.start..][..V::LANES];
                        let mut excess = zero.load(stored);
                        let total = add_compensated(total, &mut excess, block);
                        excess.store(stored);
                        total
                    } else {
                        total + block
                    };
                    total.write(totals[kind], span);
                }
            });
        }
    }
}

#[inline(always)]
fn add_terms<V: Vector, const N: usize>(sums: &mut [V; N], terms: [V; N]) {
    for kind in 0..N {
        sums[kind] = sums[kind] + terms[kind];
    }
}

/// The sum of a term along one row of `width` numbers.
macro_rules! sum_row {
    ($zero:ident, $width:expr, |$span:ident| $term:expr) => {{
        let mut sum = $crate::kernel::reduce::sum::Sum::new($zero, $width / V::LANES);
        $crate::kernel::spans!(V, $width, |$span| sum.add($term.padded_with($span, $zero)));
        sum.total().sum()
    }};
}
pub(crate) use sum_row;
