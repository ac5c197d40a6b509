//! Work on each number by itself.

use super::{Constant, Plan, Vector, kernel, spans};
use crate::{Real, Shape};
use core::marker::PhantomData;
use rand::{Rng, rngs::Xoshiro256PlusPlus};

/// The most numbers that are worth inlining an element-wise kernel for.
pub const TINY: usize = 16;

/// The plan of an element-wise kernel, which needs no sizes. Only a shape of [`TINY`] numbers may inline it.
pub struct Elements<S>(PhantomData<S>);

impl<S: Shape> Constant<()> for Elements<S> {
    const VALUE: () = ();
    const SMALL: bool = S::LEN <= TINY;
}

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

kernel! {
    /// `to += from`
    pub fn add(plan: (), from: &[T], to: &mut [T]) = add_elements; tiny if from.len() <= TINY
}

#[inline(always)]
pub fn add_elements<V: Vector>(zero: V, _: impl Plan<()>, from: &[V::Real], to: &mut [V::Real]) {
    let to = &mut to[..from.len()];
    spans!(V, from.len(), |span| zero.read(from, span).add_to(to, span));
}

kernel!(pub fn fill_uniform(plan: (), generator: &mut Xoshiro256PlusPlus, bound: T, values: &mut [T]) = uniform);
kernel!(pub fn blend(plan: (), share: T, toward: &[T], values: &mut [T]) = blended);

/// Draws 24 bits for each number, so that `f32` and `f64` models of one seed agree up to rounding.
#[inline(always)]
fn uniform<V: Vector>(
    _: V,
    _: impl Plan<()>,
    generator: &mut Xoshiro256PlusPlus,
    bound: V::Real,
    values: &mut [V::Real],
) {
    for value in values {
        let draw = V::Real::count((generator.next_u64() >> 40) as usize) * V::Real::of(1.0 / f64::from(1 << 23));
        *value = (draw - V::Real::ONE) * bound;
    }
}

#[inline(always)]
fn blended<V: Vector>(zero: V, _: impl Plan<()>, share: V::Real, toward: &[V::Real], values: &mut [V::Real]) {
    let (kept, share) = (zero.splat(V::Real::ONE - share), zero.splat(share));
    spans!(V, values.len(), |span| zero
        .read(toward, span)
        .mul_add(share, zero.read(values, span) * kept)
        .write(values, span));
}

kernel!(#[cfg(feature = "std")] pub fn scale_bytes(plan: (), bytes: &[u8], scale: T, offset: T, into: &mut [T]) = scaled);

/// The compiler vectorises this loop with the instructions that dispatch selected.
#[cfg(feature = "std")]
#[inline(always)]
fn scaled<V: Vector>(_: V, _: impl Plan<()>, bytes: &[u8], scale: V::Real, offset: V::Real, into: &mut [V::Real]) {
    for (value, &byte) in into.iter_mut().zip(bytes) {
        *value = V::Real::from(byte) * scale + offset;
    }
}
