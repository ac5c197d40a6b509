//! Copying a convolution's input into its zeros, and back out.

use super::sizes::{Convolution, Geometry};
use crate::Real;
use crate::kernel::layout::walk::Walk;
use crate::kernel::{Plan, Varying, Vector, kernel};

/// The part of `scratch` for the padded copy of an input of `len` numbers, and the rest.
#[inline(always)]
pub fn split_copy<G: Geometry, T>(len: usize, scratch: &mut [T]) -> (&mut [T], &mut [T]) {
    let (samples, copy_len) = (len / const { G::CONVOLUTION.input_len() }, const { G::CONVOLUTION.copy_len() });
    let (copy, rest) = scratch.split_at_mut(samples * copy_len);
    (&mut copy[..samples * copy_len.min(const { G::CONVOLUTION.padded()[1] })], rest)
}

/// The input with its padding, and the scratch that is left.
#[inline(always)]
pub fn pad<'a, G: Geometry, T: Real>(x: &'a [T], scratch: &'a mut [T]) -> (&'a [T], &'a mut [T]) {
    if const { G::CONVOLUTION.copy_len() == 0 } {
        return (x, scratch);
    }
    let (padded, scratch) = split_copy::<G, T>(x.len(), scratch);
    surround(Varying(const { Border::of(&G::CONVOLUTION) }), x, padded);
    (padded, scratch)
}

/// Where the rows of the input lie within its padded copy.
#[derive(Clone, Copy)]
pub struct Border {
    first: usize,
    rows: Walk,
    row_len: usize,
}

impl Border {
    #[inline(always)]
    pub const fn of(it: &Convolution) -> Self {
        let [line, sample] = it.padded();
        let (first, row_len) = (it.rows.before * line + it.columns.before * it.inputs, it.columns.input * it.inputs);
        Self { first, rows: Walk::nested([it.rows.input, 0], [line, sample, 0]), row_len }
    }
}

kernel!(fn surround(plan: Border, x: &[T], padded: &mut [T]) = with_zeros);
kernel!(pub fn unpad(plan: Border, padded: &[T], x: &mut [T]) = without_zeros);

#[inline(always)]
fn with_zeros<V: Vector>(_: V, plan: impl Plan<Border>, x: &[V::Real], padded: &mut [V::Real]) {
    let Border { first, rows, row_len } = plan.get();
    let (mut rows, mut done) = (rows.from(0), 0);
    for row in x.chunks_exact(row_len) {
        let start = first + rows.advance(1);
        padded[done..start].fill(V::Real::ZERO);
        done = start + row_len;
        padded[start..done].copy_from_slice(row);
    }
    padded[done..].fill(V::Real::ZERO);
}

#[inline(always)]
fn without_zeros<V: Vector>(_: V, plan: impl Plan<Border>, padded: &[V::Real], x: &mut [V::Real]) {
    let Border { first, rows, row_len } = plan.get();
    let mut rows = rows.from(0);
    for row in x.chunks_exact_mut(row_len) {
        row.copy_from_slice(&padded[first + rows.advance(1)..][..row_len]);
    }
}
