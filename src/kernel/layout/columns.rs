//! Copying some columns of a matrix.

use crate::kernel::simd::vector::copy_row;
use crate::kernel::{Plan, Vector, kernel};

/// Some columns of a matrix, and the width of its rows.
#[derive(Clone, Copy)]
pub struct Columns {
    pub first: usize,
    pub count: usize,
    pub width: usize,
}

kernel! {
    /// Copies the columns out of `whole`.
    pub fn take_columns(plan: Columns, whole: &[T], part: &mut [T]) = taken
}

kernel! {
    /// Copies the columns into `whole`.
    pub fn put_columns(plan: Columns, part: &[T], whole: &mut [T]) = put
}

#[inline(always)]
fn taken<V: Vector>(zero: V, plan: impl Plan<Columns>, whole: &[V::Real], part: &mut [V::Real]) {
    let Columns { first, count, width } = plan.get();
    for (whole, part) in whole.chunks_exact(width).zip(part.chunks_exact_mut(count)) {
        copy_row(zero, &whole[first..][..count], part);
    }
}

#[inline(always)]
fn put<V: Vector>(zero: V, plan: impl Plan<Columns>, part: &[V::Real], whole: &mut [V::Real]) {
    let Columns { first, count, width } = plan.get();
    for (part, whole) in part.chunks_exact(count).zip(whole.chunks_exact_mut(width)) {
        copy_row(zero, part, &mut whole[first..]);
    }
}
