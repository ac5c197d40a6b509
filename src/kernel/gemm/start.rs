//! What a row of sums starts from, and how it is read and written.

use crate::Real;
use crate::kernel::{Span, Vector};

/// What a result is added to.
#[derive(Clone, Copy)]
pub enum Start<'a, T> {
    /// This row, in every row. An empty one counts as zeros.
    Bias(&'a [T]),
    /// What the destination holds.
    Existing,
}

impl<T: Real> Start<'_, T> {
    pub const ZERO: Self = Self::Bias(&[]);

    /// The same start for a matrix that begins at `column`.
    #[inline(always)]
    pub fn skip(self, column: usize) -> Self {
        match self {
            Self::Bias(bias) if !bias.is_empty() => Self::Bias(&bias[column..]),
            _ => self,
        }
    }

    /// The first `len` numbers of the bias, unless sums are added to what exists.
    #[inline(always)]
    pub fn bias<V: Vector<Real = T>, const VECTORS: usize>(self, zero: V, len: usize) -> Option<[V; VECTORS]> {
        let (Self::Bias(bias), mut vectors) = (self, [zero.empty_sum(); VECTORS]) else { return None };
        if !bias.is_empty() {
            vectors = read_row(zero, &bias[..len]);
        }
        Some(vectors)
    }

    /// What a row's sums start from.
    #[inline(always)]
    pub fn of_row<V: Vector<Real = T>, const VECTORS: usize>(self, zero: V, row: &[T]) -> [V; VECTORS] {
        match self.bias(zero, row.len()) {
            Some(bias) => bias,
            None => read_row(zero, row),
        }
    }
}

#[inline(always)]
pub fn write_sum<V: Vector, const VECTORS: usize>(mut sums: [V; VECTORS], start: [V; VECTORS], row: &mut [V::Real]) {
    for vector in 0..VECTORS {
        sums[vector] = sums[vector] + start[vector];
    }
    write_row(sums, row);
}

#[inline(always)]
pub fn write_row<V: Vector, const VECTORS: usize>(vectors: [V; VECTORS], row: &mut [V::Real]) {
    for vector in 0..VECTORS - 1 {
        vectors[vector].store(&mut row[vector * V::LANES..][..V::LANES]);
    }
    vectors[VECTORS - 1].write(row, last_span::<V, VECTORS>(row.len()));
}

/// Loads a row that needs `VECTORS` vectors.
#[inline(always)]
pub fn read_row<V: Vector, const VECTORS: usize>(zero: V, row: &[V::Real]) -> [V; VECTORS] {
    let mut vectors = [zero.read(row, last_span::<V, VECTORS>(row.len())); VECTORS];
    for vector in 0..VECTORS - 1 {
        vectors[vector] = zero.load(&row[vector * V::LANES..][..V::LANES]);
    }
    vectors
}

/// The last vector of a row reaches back over the one before it, so that it is whole. Both then hold the same sums.
#[inline(always)]
fn last_span<V: Vector, const VECTORS: usize>(len: usize) -> Span {
    if VECTORS == 1 { Span { start: 0, len } } else { Span { start: len - V::LANES, len: V::LANES } }
}
