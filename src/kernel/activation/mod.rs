//! A function of each number and its slope, and the activations that are more than that.

pub mod dropout;
pub mod prelu;
pub mod softmax;

use super::{Plan, Vector, spans};

/// A function of each number, a vector at a time.
pub trait Formula {
    fn value<V: Vector>(x: V, coefficients: [V; 2]) -> V;
    fn slope<V: Vector>(x: V, y: V, coefficients: [V; 2]) -> V;
}

/// Declares a kernel that runs [`values`] or [`slopes`] for one [`Formula`].
macro_rules! activation_kernel {
    ($name:ident = values of $function:ty) => {
        $crate::kernel::kernel! {
            fn $name(plan: (), coefficients: [T; 2], x: Option<&[T]>, y: &mut [T])
            = $crate::kernel::activation::values::<$function, _>; tiny if y.len() <= $crate::kernel::elementwise::TINY
        }
    };
    ($name:ident = slopes of $function:ty) => {
        $crate::kernel::kernel! {
            fn $name(plan: (), coefficients: [T; 2], x_y_dy: [&[T]; 3], dx: &mut [T])
            = $crate::kernel::activation::slopes::<$function, _>; tiny if dx.len() <= $crate::kernel::elementwise::TINY
        }
    };
}
pub(crate) use activation_kernel;

/// `y = value(x)`. Without `x`, it works in place.
#[inline(always)]
pub fn values<F: Formula, V: Vector>(
    zero: V,
    _: impl Plan<()>,
    [a, b]: [V::Real; 2],
    x: Option<&[V::Real]>,
    y: &mut [V::Real],
) {
    let (x, coefficients) = (x.map(|x| &x[..y.len()]), [zero.splat(a), zero.splat(b)]);
    spans!(V, y.len(), |span| F::value(zero.read(x.unwrap_or(y), span), coefficients).write(y, span));
}

/// `dx = dy slope(x, y)`
#[inline(always)]
pub fn slopes<F: Formula, V: Vector>(
    zero: V,
    _: impl Plan<()>,
    [a, b]: [V::Real; 2],
    [x, y, dy]: [&[V::Real]; 3],
    dx: &mut [V::Real],
) {
    let (x, y, dx) = (&x[..dy.len()], &y[..dy.len()], &mut dx[..dy.len()]);
    spans!(V, dy.len(), |span| {
        let slope = F::slope(zero.read(x, span), zero.read(y, span), [zero.splat(a), zero.splat(b)]);
        (zero.read(dy, span) * slope).write(dx, span);
    });
}
