//! Arithmetic between two batches, and the copies and sums that make their shapes meet.

use super::rows::{TINY, add_rows, sum_row};
use super::vector::copy_row;
use super::{Plan, Varying, Vector, kernel, spans};
use crate::Real;

/// What is done with each pair of numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "it is public only as a part of `Kind`")]
pub enum Operation {
    Add,
    Sub,
    Mul,
    Div,
}

kernel! {
    /// `y = a ∘ b`. Without `a`, it is `y` itself.
    pub fn combine(plan: (), operation: Operation, a: Option<&[T]>, b: &[T], y: &mut [T]) = combined; tiny if y.len() <= TINY
}

#[inline(always)]
fn combined<V: Vector>(
    zero: V,
    _: impl Plan<()>,
    operation: Operation,
    a: Option<&[V::Real]>,
    b: &[V::Real],
    y: &mut [V::Real],
) {
    let (a, b) = (a.map(|a| &a[..y.len()]), &b[..y.len()]);
    macro_rules! each {
        ($operator:tt) => {
            spans!(V, y.len(), |span| (zero.read(a.unwrap_or(y), span) $operator zero.read(b, span)).write(y, span))
        };
    }
    match operation {
        Operation::Add => each!(+),
        Operation::Sub => each!(-),
        Operation::Mul => each!(*),
        Operation::Div => each!(/),
    }
}

/// An axis of a batch that is seen as `[outer][size][inner]`.
#[derive(Clone, Copy)]
pub struct Axis {
    pub size: usize,
    pub inner: usize,
}

kernel! {
    /// Repeats `[outer][inner]` along the axis.
    pub fn repeat(plan: Axis, from: &[T], to: &mut [T]) = repeated
}

#[inline(always)]
fn repeated<V: Vector>(zero: V, plan: impl Plan<Axis>, from: &[V::Real], to: &mut [V::Real]) {
    let Axis { size, inner } = plan.get();
    for (from, to) in from.chunks_exact(inner).zip(to.chunks_exact_mut(size * inner)) {
        if inner == 1 {
            spans!(V, size, |span| zero.splat(from[0]).write(to, span));
        } else {
            for to in to.chunks_exact_mut(inner) {
                spans!(V, inner, |span| zero.read(from, span).write(to, span));
            }
        }
    }
}

/// Sums along the axis, which leaves `[outer][inner]`.
pub fn sum_along<T: Real>(Axis { size, inner }: Axis, from: &[T], to: &mut [T]) {
    if inner == 1 {
        return sum_each_row(Varying(size), from, to);
    }
    bytemuck::fill_zeroes(to);
    for (from, to) in from.chunks_exact(size * inner).zip(to.chunks_exact_mut(inner)) {
        add_rows(Varying(inner), from, to);
    }
}

kernel!(fn sum_each_row(plan: usize, rows: &[T], sums: &mut [T]) = row_sums);

#[inline(always)]
fn row_sums<V: Vector>(zero: V, plan: impl Plan<usize>, rows: &[V::Real], sums: &mut [V::Real]) {
    for (row, sum) in rows.chunks_exact(plan.get()).zip(sums) {
        *sum = sum_row!(zero, row.len(), |span| zero.read(row, span));
    }
}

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
