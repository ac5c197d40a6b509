//! `y = bias + x W` for many rows that fill one, or half of one, of AVX-512's vectors of `f32`.
//!
//! A [`gemm`](crate::kernel::gemm) would broadcast a number of `x` for each multiplication, and a processor can multiply
//! twice as often as it broadcasts. Here one broadcast takes four numbers, and a vector holds the four partial sums of
//! each of four outputs. They are added up at the end.

use super::sizes::Sizes;
use crate::Real;
use crate::kernel::simd::dispatch::{DETECTS, widest};
use crate::kernel::{Span, Vector};

/// The numbers in a vector, and in a quarter of one, which is what is broadcast.
const LANES: usize = 16;
const QUAD: usize = 4;
/// The vectors of sums in a tile.
const SUMS: usize = 16;
/// The most weights, which are reordered on the stack, and the rows that repay that.
const MOST_WEIGHTS: usize = 1024;
pub const FEWEST_ROWS: usize = 24;

/// Whether the method suits `W`. A debug build would compile it without optimising.
pub const fn suits<W: Sizes, T: Real>() -> bool {
    DETECTS
        && !cfg!(debug_assertions)
        && !T::IS_DOUBLE
        && matches!(W::OUTPUTS, 8 | 16)
        && W::STRIDE == W::OUTPUTS
        && W::INPUTS >= 2 * QUAD
        && W::INPUTS.is_multiple_of(QUAD)
        && W::INPUTS * W::OUTPUTS <= MOST_WEIGHTS
}

/// Multiplies at least [`FEWEST_ROWS`], if the processor has the instructions. An empty bias counts as zeros.
#[inline(never)]
pub fn try_multiply<W: Sizes, T: Real>(x: &[T], weights: &[T], bias: &[T], y: &mut [T]) -> bool {
    let Some(zero) = widest::<T>() else { return false };
    zero.outline(
        #[inline(always)]
        move |zero| multiply::<W, _>(zero, x, weights, bias, y),
    );
    true
}

#[inline(always)]
fn multiply<W: Sizes, V: Vector>(zero: V, x: &[V::Real], weights: &[V::Real], bias: &[V::Real], y: &mut [V::Real]) {
    let (across, height) = const { (W::OUTPUTS / QUAD, SUMS * QUAD / W::OUTPUTS) };
    let span = Span { start: 0, len: W::OUTPUTS };
    let start = side_by_side([if bias.is_empty() { zero } else { zero.read(bias, span) }, zero, zero, zero]);
    let mut reordered = [zero; MOST_WEIGHTS / LANES];
    let reordered = &mut reordered[..W::INPUTS / QUAD * across];
    for (to, rows) in reordered.chunks_exact_mut(across).zip(weights.chunks_exact(QUAD * W::OUTPUTS)) {
        let mut quad = [zero; QUAD];
        for row in 0..QUAD {
            quad[row] = zero.read(rows, span.shifted(row * W::OUTPUTS));
        }
        to.copy_from_slice(&side_by_side(quad)[..across]);
    }

    let rows = x.len() / W::INPUTS;
    for tile in 0..rows.div_ceil(height) {
        // The last tile reaches back over the one before it.
        let first = (tile * height).min(rows - height);
        let x = &x[first * W::INPUTS..][..height * W::INPUTS];
        let mut sums = [zero; SUMS];
        for sum in 0..SUMS {
            sums[sum] = start[sum % across];
        }
        for quad in 0..W::INPUTS / QUAD {
            let weights = &reordered[quad * across..][..across];
            for row in 0..height {
                let factors = zero.load_repeated(&x[row * W::INPUTS + quad * QUAD..][..QUAD]);
                for vector in 0..across {
                    sums[row * across + vector] = factors.mul_add(weights[vector], sums[row * across + vector]);
                }
            }
        }
        let y = &mut y[first * W::OUTPUTS..][..height * W::OUTPUTS];
        for vector in 0..SUMS / QUAD {
            let sums = &sums[vector * QUAD..];
            sums[0].add_pairs(sums[1]).add_pairs(sums[2].add_pairs(sums[3])).store(&mut y[vector * LANES..][..LANES]);
        }
    }
}

/// The first number of each row, then the second of each, and so on.
#[inline(always)]
fn side_by_side<V: Vector>([first, second, third, fourth]: [V; QUAD]) -> [V; QUAD] {
    let (even, odd) = (first.interleave(third), second.interleave(fourth));
    let (low, high) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
    [low.0, low.1, high.0, high.1]
}
