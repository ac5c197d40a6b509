//! A user's function of each number, as a layer.

use super::{Activation, Function};
use crate::layer::options::{LayerOption, Options};
use crate::layer::{Backward, Forward, Kind, Layer, Layout, Name, Reads};
use crate::{Real, Shape};

/// A function of one number, with its derivative. [`Apply`] makes it a layer.
///
/// ```
/// use shapewise::prelude::*;
///
/// /// `y = x + sin² x`
/// struct Snake;
///
/// impl Elementwise for Snake {
///     const NAME: &str = "Snake";
///
///     fn value<T: Real>(x: T) -> T {
///         x + x.sin() * x.sin()
///     }
///
///     fn derivative<T: Real>(x: T) -> T {
///         T::ONE + (x + x).sin()
///     }
/// }
///
/// network! { struct Net: Shape1<3> -> Shape1<8> { Dense<3, 8>, Apply<Snake> } }
/// shapewise::check_gradients::<Net>(1)?;
/// # Ok::<(), shapewise::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a function that `Apply` can take",
    note = "implement `Elementwise` for it, or if it is a layer already, write it without `Apply`"
)]
pub trait Elementwise: 'static {
    /// What summaries and model files call the layer.
    const NAME: &'static str;

    /// The function at `x`.
    fn value<T: Real>(x: T) -> T;

    /// Its derivative at `x`.
    fn derivative<T: Real>(x: T) -> T;
}

/// Applies an [`Elementwise`] function to each number of any shape. That trait has an example.
///
/// ```text
/// y  = value(x)
/// dx = dy derivative(x)
/// ```
///
/// As a value for [`Mlp`](crate::Mlp) it is `Apply(Snake)`, if the function is `Copy`.
#[derive(Clone, Copy, Debug)]
pub struct Apply<F>(pub F);

impl<F: Elementwise> LayerOption for Apply<F> {
    const OPTIONS: Options = Options::mistaken("Apply");
}

impl<In: Shape, F: Elementwise> Layer<In> for Apply<F> {
    type Out = In;
    const NAME: Name = Name::new(F::NAME, &[]);
    const LAYOUT: Layout = Layout::Any;
    const READS: Reads = Reads::Input;
    const KIND: Kind =
        Kind::Activation(Activation { function: Function::Custom, coefficients: [0.0; 2], is_increasing: false });

    #[inline]
    fn forward<T: Real>(pass: Forward<T>) {
        match pass.input() {
            Some(x) => pass.y.iter_mut().zip(x).for_each(|(y, &x)| *y = F::value(x)),
            None => pass.y.iter_mut().for_each(|y| *y = F::value(*y)),
        }
    }

    #[inline]
    fn backward<T: Real>(Backward { x, dy, dx, .. }: Backward<T>) {
        if let Some(dx) = dx {
            dx.iter_mut().zip(x).zip(dy).for_each(|((dx, &x), &dy)| *dx = dy * F::derivative(x));
        }
    }
}
