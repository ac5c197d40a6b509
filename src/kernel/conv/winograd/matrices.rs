//! The small matrices of Winograd's method, each as the function that multiplies a column by it.
//!
//! They evaluate polynomials at a few points. A tile of 2 takes 0, ±1 and infinity. A tile of 4 takes 0, ±[`NEAR`],
//! ±[`FAR`] and infinity, which round less than the usual ±1 and ±2 do.

use crate::kernel::Vector;

const NEAR: f64 = 0.625;
const FAR: f64 = 1.5;

/// A column of a patch, a tile or a filter. Only as many of its numbers count as that has.
pub type Line<V> = [V; 6];

/// `G`, for a tile of this side.
pub const fn filter_matrix(side: usize) -> &'static [[f64; 3]] {
    /// The row of a point, given the product of its distances from the other points.
    const fn row(point: f64, distances: f64) -> [f64; 3] {
        [1.0 / distances, point / distances, point * point / distances]
    }
    const GAP: f64 = NEAR * NEAR - FAR * FAR;
    const LARGE: [[f64; 3]; 6] = [
        row(0.0, NEAR * NEAR * FAR * FAR),
        row(NEAR, 2.0 * NEAR * NEAR * GAP),
        row(-NEAR, 2.0 * NEAR * NEAR * GAP),
        row(FAR, -2.0 * FAR * FAR * GAP),
        row(-FAR, -2.0 * FAR * FAR * GAP),
        [0.0, 0.0, 1.0],
    ];
    if side == 2 { &[[1.0, 0.0, 0.0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0.0, 0.0, 1.0]] } else { &LARGE }
}

/// `Bᵀ`
#[inline(always)]
pub fn b_transposed<V: Vector, const SIDE: usize>([a, b, c, d, e, f]: Line<V>) -> Line<V> {
    if const { SIDE == 2 } {
        return [a - c, b + c, c - b, b - d, e, f];
    }
    let (near, far) = (a.constant(NEAR), a.constant(FAR));
    let (near_squared, far_squared) = (a.constant(-NEAR * NEAR), a.constant(-FAR * FAR));
    let (product, sum) = (a.constant(NEAR * NEAR * FAR * FAR), a.constant(-NEAR * NEAR - FAR * FAR));
    let (near_even, near_odd) = (c.mul_add(far_squared, e), b.mul_add(far_squared, d));
    let (far_even, far_odd) = (c.mul_add(near_squared, e), b.mul_add(near_squared, d));
    [
        a.mul_add(product, c.mul_add(sum, e)),
        near_odd.mul_add(near, near_even),
        (-near_odd).mul_add(near, near_even),
        far_odd.mul_add(far, far_even),
        (-far_odd).mul_add(far, far_even),
        b.mul_add(product, d.mul_add(sum, f)),
    ]
}

/// `Aᵀ`
#[inline(always)]
pub fn a_transposed<V: Vector, const SIDE: usize>([a, b, c, d, e, f]: Line<V>) -> Line<V> {
    if const { SIDE == 2 } {
        return [a + b + c, b - c - d, c, d, e, f];
    }
    let (near_even, near_odd, far_even, far_odd) = (b + c, b - c, d + e, d - e);
    [
        a + near_even + far_even,
        near_odd.mul_add(a.constant(NEAR), far_odd * a.constant(FAR)),
        near_even.mul_add(a.constant(NEAR * NEAR), far_even * a.constant(FAR * FAR)),
        near_odd.mul_add(a.constant(NEAR * NEAR * NEAR), far_odd.mul_add(a.constant(FAR * FAR * FAR), f)),
        e,
        f,
    ]
}

// The rest serve weights that change, and so only tiles of 2.

/// `G`
#[inline(always)]
pub fn g<V: Vector>([a, b, c, _, e, f]: Line<V>) -> Line<V> {
    let (half, ends) = (a.constant(0.5), (a + c) * a.constant(0.5));
    [a, b.mul_add(half, ends), b.mul_add(-half, ends), c, e, f]
}

/// `Gᵀ`
#[inline(always)]
pub fn g_transposed<V: Vector>([a, b, c, d, e, f]: Line<V>) -> Line<V> {
    let half = a.constant(0.5);
    [(b + c).mul_add(half, a), (b - c) * half, (b + c).mul_add(half, d), d, e, f]
}

/// `B`
#[inline(always)]
pub fn b<V: Vector>([a, b, c, d, e, f]: Line<V>) -> Line<V> {
    [a, b - c + d, b + c - a, -d, e, f]
}

/// `A`
#[inline(always)]
pub fn a<V: Vector>([a, b, _, _, e, f]: Line<V>) -> Line<V> {
    [a, a + b, a - b, -b, e, f]
}
