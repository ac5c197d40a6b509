//! The sums of a small recurrent cell, for one sequence whose steps follow each other within one kernel.
//!
//! Each step waits for the one before, so what counts is how soon a result is ready. A short vector would pass through
//! memory in pieces, and a load of it would wait for them. So the hidden units are *spread* over whole vectors: the
//! last vector reaches back over the one before it, and the units that are in both are worked out twice.

use super::{Span, Vector, max, min};

/// The most hidden units that can be spread.
pub const MOST_UNITS: usize = 64;
/// The most vectors that are summed at once.
const MOST_SUMS: usize = 12;

/// Declares a kernel that runs one pass of a cell on its slices. Its plan is the number of hidden units.
macro_rules! cell_kernel {
    ($name:ident = $pass:ident($slices:ident)) => {
        $crate::kernel::kernel!(fn $name(plan: usize, slices: $slices<T>) = $pass);
    };
}
pub(crate) use cell_kernel;

/// Runs some work on a cell of so many units as a function of its own, on the `$usual` vector of `T` or on a wider one.
macro_rules! on_vectors {
    ($units:expr, $usual:ident, |$zero:ident| $work:expr) => {
        // The widest vectors, of 64 bytes, take longer to divide and to load across cache lines. Several whole ones repay that.
        if const { $units * size_of::<T>() > 64 && ($units * size_of::<T>()).is_multiple_of(64) }
            && let Some(widest) = $crate::kernel::simd::dispatch::widest::<T>()
        {
            widest.outline(#[inline(always)] move |$zero| $work);
        } else {
            $usual.outline(#[inline(always)] move |$zero| $work);
        }
    };
}
pub(crate) use on_vectors;

/// The sizes of a cell.
pub trait Units {
    const UNITS: usize;
    /// A row of sums has a part for each gate, and each part has a number for each unit.
    const PARTS: usize;
}

/// Room for so many spread parts.
#[repr(align(64))]
pub struct Spread<T, const PARTS: usize>(pub [[T; MOST_UNITS]; PARTS]);

/// How many vectors hold one part.
pub const fn vectors<U: Units, V: Vector>() -> usize {
    U::UNITS.div_ceil(V::LANES)
}

/// What one of the vectors of a spread row holds of the plain row.
#[inline(always)]
fn span<U: Units, V: Vector>(vector: usize) -> Span {
    let (per_part, len) = const { (vectors::<U, V>(), min(U::UNITS, V::LANES)) };
    Span { start: vector / per_part * U::UNITS + min(vector % per_part * V::LANES, U::UNITS - len), len }
}

/// Spreads a row of whole parts.
#[inline(always)]
pub fn spread<U: Units, V: Vector>(zero: V, plain: &[V::Real], spread: &mut [V::Real]) {
    for (vector, to) in spread.chunks_exact_mut(V::LANES).enumerate() {
        zero.read(plain, span::<U, V>(vector)).store(to);
    }
}

/// The reverse of [`spread`].
#[inline(always)]
pub fn collect<U: Units, V: Vector>(zero: V, spread: &[V::Real], plain: &mut [V::Real]) {
    for (vector, from) in spread.chunks_exact(V::LANES).enumerate() {
        zero.load(from).write(plain, span::<U, V>(vector));
    }
}

/// `y = bias + x W`, of which only `y` is spread. An empty bias counts as zeros.
#[inline(always)]
pub fn multiply_spread<U: Units, V: Vector>(
    zero: V,
    x: &[V::Real],
    [weights, bias]: [&[V::Real]; 2],
    y: &mut [V::Real],
) {
    let all = const { U::PARTS * vectors::<U, V>() };
    // Strips are equally wide, so the last may reach back. Narrow ones keep several chains of sums, which end sooner.
    let (width, chains) = const {
        let all = U::PARTS * vectors::<U, V>();
        let width = all.div_ceil(max(all.div_ceil(MOST_SUMS), 1));
        (width, min(MOST_SUMS / width, 4))
    };
    let stride = U::PARTS * U::UNITS;
    let weights = &weights[..x.len() * stride];
    for strip in 0..all.div_ceil(width) {
        let first = min(strip * width, all - width);
        let mut sums = [[zero.empty_sum(); MOST_SUMS]; 4];
        if !bias.is_empty() {
            for vector in 0..width {
                sums[0][vector] = zero.read(bias, span::<U, V>(first + vector));
            }
        }
        macro_rules! add_row {
            ($chain:expr, $x:expr, $row:expr) => {
                for vector in 0..width {
                    let weight = zero.read($row, span::<U, V>(first + vector));
                    sums[$chain][vector] = zero.splat($x).mul_add(weight, sums[$chain][vector]);
                }
            };
        }
        for (x, rows) in x.chunks_exact(chains).zip(weights.chunks_exact(chains * stride)) {
            for chain in 0..chains {
                add_row!(chain, x[chain], &rows[chain * stride..][..stride]);
            }
        }
        for index in x.len() / chains * chains..x.len() {
            add_row!(0, x[index], &weights[index * stride..][..stride]);
        }
        for vector in 0..width {
            // The compiler drops the chains that are empty.
            let sum = (sums[0][vector] + sums[1][vector]) + (sums[2][vector] + sums[3][vector]);
            sum.store(&mut y[(first + vector) * V::LANES..][..V::LANES]);
        }
    }
}
