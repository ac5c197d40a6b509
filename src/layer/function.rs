//! Functions of each number that are too rare to have a kernel.

use super::activation::{Apply, Elementwise};
use crate::Real;

macro_rules! functions {
    ($($(#[$doc:meta])* $layer:ident: |$x:ident| $value:expr, |$slope_x:pat_param| $slope:expr;)*) => {
        /// The functions that the layers of the same names apply.
        mod of {
            $(#[derive(Clone, Copy, Debug)] pub struct $layer;)*
        }
        $(
            $(#[$doc])*
            pub type $layer = Apply<of::$layer>;

            impl Elementwise for of::$layer {
                const NAME: &str = stringify!($layer);

                fn value<T: Real>($x: T) -> T {
                    $value
                }

                fn derivative<T: Real>($slope_x: T) -> T {
                    $slope
                }
            }
        )*
    };
}

functions! {
    /// `y = sin x`, with the slope `cos x`. PyTorch's `sin`.
    Sin: |x| x.sin(), |x| x.cos();
    /// `y = cos x`, with the slope `-sin x`. PyTorch's `cos`.
    Cos: |x| x.cos(), |x| -x.sin();
    /// The error function, with the slope `2 exp(-x²) / √π`. PyTorch's `erf`.
    Erf: |x| T::of(libm::erf(x.as_f64())), |x| T::frac_2_sqrt_pi() * (-x * x).exp();
    /// `y = 1` above zero and 0 elsewhere, with the slope 0. PyTorch's `(x > 0).float()`.
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// network! { struct Greater: (a: Shape1<2>, b: Shape1<1>) -> Shape1<2> { Sub(a, b), Heaviside } }
    /// let y = Model::<Greater>::new(0).predict(&(Tensor1::from([3.0, 4.0]), Tensor1::from([3.0])));
    /// assert_eq!(y.as_slice(), [0.0, 1.0]);
    /// ```
    Heaviside: |x| if x > T::ZERO { T::ONE } else { T::ZERO }, |_| T::ZERO;
    /// Rounds toward zero, with the slope 0. PyTorch's `trunc`.
    Trunc: |x| x.trunc(), |_| T::ZERO;
}
