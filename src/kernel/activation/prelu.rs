//! The kernels of a ReLU with a slope for each channel. Their plan is the number of slopes.

use crate::kernel::reduce::rows::{sum_columns, sum_row};
use crate::kernel::simd::math::if_positive;
use crate::kernel::{Constant, Plan, Span, Vector, kernel, spans};

/// The plan of `C` slopes. A single one needs no code of its own, since it fills a vector.
pub struct Slopes<const C: usize>;

impl<const C: usize> Constant<usize> for Slopes<C> {
    const VALUE: usize = C;
    const SMALL: bool = 1 < C && C <= 32;
}

kernel! {
    /// Copies `from`, times its channel's weight wherever `x` is not above zero.
    pub fn scale_where_negative(plan: usize, weight: &[T], x_from: [&[T]; 2], to: &mut [T]) = scaled
}

kernel! {
    /// Adds `Σ dy min(x, 0)` to the gradient of each channel's weight.
    pub fn add_weight_gradient(plan: usize, x_dy: [&[T]; 2], gradient: &mut [T]) = weight_slopes
}

#[inline(always)]
fn scaled<V: Vector>(
    zero: V,
    plan: impl Plan<usize>,
    weight: &[V::Real],
    [x, from]: [&[V::Real]; 2],
    to: &mut [V::Real],
) {
    let (width, x, from) = (plan.get(), &x[..to.len()], &from[..to.len()]);
    if width == 1 {
        let weight = zero.splat(weight[0]);
        return spans!(V, to.len(), |span| scale_span(weight, [x, from], to, span));
    }
    for ((x, from), to) in x.chunks_exact(width).zip(from.chunks_exact(width)).zip(to.chunks_exact_mut(width)) {
        spans!(V, width, |span| scale_span(zero.read(weight, span), [x, from], to, span));
    }
}

#[inline(always)]
fn scale_span<V: Vector>(weight: V, [x, from]: [&[V::Real]; 2], to: &mut [V::Real], span: Span) {
    let from = weight.read(from, span);
    if_positive(weight.read(x, span), from, weight * from).write(to, span);
}

#[inline(always)]
fn weight_slopes<V: Vector>(zero: V, plan: impl Plan<usize>, [x, dy]: [&[V::Real]; 2], gradient: &mut [V::Real]) {
    let width = plan.get();
    if width == 1 {
        gradient[0] += sum_row!(zero, x.len(), |span| weight_slope(zero, [x, dy], span));
    } else {
        sum_columns(
            zero,
            [x.len() / width, width],
            [gradient],
            #[inline(always)]
            |row, span| [weight_slope(zero, [x, dy], span.shifted(row))],
        );
    }
}

#[inline(always)]
fn weight_slope<V: Vector>(zero: V, [x, dy]: [&[V::Real]; 2], span: Span) -> V {
    let x = zero.read(x, span);
    if_positive(x, zero, x * zero.read(dy, span))
}
