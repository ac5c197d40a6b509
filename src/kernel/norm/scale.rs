//! Moving and scaling each column by statistics that are known.

use super::read_or;
use crate::kernel::{Plan, Vector, kernel, spans};

kernel! {
    /// `y = max((x - centre) scale + shift, floor)`, with a centre, a scale and a shift for each column.
    ///
    /// Without `x`, it works in place. An empty shift is zeros. A large centre would cancel if it were part of the shift.
    pub fn scale_columns(plan: usize, x: Option<&[T]>, centre_scale_shift: [&[T]; 3], floor: T, y: &mut [T]) = scaled
}

#[inline(always)]
fn scaled<V: Vector>(
    zero: V,
    plan: impl Plan<usize>,
    x: Option<&[V::Real]>,
    [centre, scale, shift]: [&[V::Real]; 3],
    floor: V::Real,
    y: &mut [V::Real],
) {
    let (width, floor) = (plan.get(), zero.splat(floor));
    // A few rows at a time share each scale and shift, and are still read in order.
    let band = width * (256 / width).max(4);
    for (number, y) in y.chunks_mut(band).enumerate() {
        let x = x.map(|x| &x[number * band..][..y.len()]);
        spans!(V, width, |span| {
            let (centre, scale, mut span) = (zero.read(centre, span), zero.read(scale, span), span);
            let shift = if shift.is_empty() { zero } else { zero.read(shift, span) };
            while span.start + span.len <= y.len() {
                (zero.read(x.unwrap_or(y), span) - centre).mul_add(scale, shift).at_least(floor).write(y, span);
                span = span.shifted(width);
            }
        });
    }
}

kernel!(pub fn standardize(plan: usize, tensors: [&[T]; 2], x: &[T], y: &mut [T]) = standardized);

#[inline(always)]
fn standardized<V: Vector>(
    zero: V,
    plan: impl Plan<usize>,
    [mean, scale]: [&[V::Real]; 2],
    x: &[V::Real],
    y: &mut [V::Real],
) {
    for (x, y) in x.chunks_exact(plan.get()).zip(y.chunks_exact_mut(plan.get())) {
        spans!(V, plan.get(), |span| ((zero.read(x, span) - read_or(zero, mean, span)) / zero.read(scale, span))
            .write(y, span));
    }
}
