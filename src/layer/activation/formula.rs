//! What makes a layer of a value and a slope.

use super::Function;
use crate::layer::options::ratio;
use crate::layer::text::Text;
use crate::layer::{Backward, Fault, Forward, Name};
use crate::{Real, Shape, fault};

/// An activation as a value, so that the planner can move it.
#[derive(Clone, Copy, Debug)]
pub struct Activation {
    pub(crate) function: Function,
    pub(crate) coefficients: [f64; 2],
    /// Whether it may be moved behind a max pool: it never turns a larger number into a smaller one or into NaN, and
    /// where two numbers give one value, its slope is 0 at both.
    pub(crate) is_increasing: bool,
}

pub(super) const fn coefficients(activation: Option<Activation>) -> [f64; 2] {
    if let Some(activation) = activation { activation.coefficients } else { [0.0; 2] }
}

/// The two passes of a [`Formula`](crate::kernel::activation::Formula) on samples of the shape `S`.
pub(super) trait Passes {
    fn forward<S: Shape, T: Real>(coefficients: [f64; 2], pass: Forward<T>);
    fn backward<S: Shape, T: Real>(coefficients: [f64; 2], pass: Backward<T>);
}

/// What the numbers in a layer's angle brackets mean to its formula.
#[derive(Clone, Copy)]
pub(super) struct Coefficients {
    pub values: [f64; 2],
    pub fault: Fault,
}

impl Coefficients {
    pub const NONE: Self = Self { values: [0.0; 2], fault: Fault::None };

    /// One coefficient, a fraction.
    pub const fn fraction(numerator: u64, denominator: u64) -> Self {
        let fault = fault!(denominator == 0 => "has a coefficient whose denominator is 0");
        Self { values: [ratio([numerator, denominator]), 0.0], fault }
    }

    /// A fraction that is not zero, and its inverse.
    pub const fn invertible(numerator: u64, denominator: u64) -> Self {
        let Self { values: [value, _], fault } = Self::fraction(numerator, denominator);
        let fault = fault.or(fault!(numerator == 0 => "divides by its coefficient, which is 0: make it larger"));
        Self { values: [value, ratio([denominator, numerator])], fault }
    }

    /// Two bounds over one denominator. The ends of `i64` stand for no bound.
    pub const fn bounds(low: i64, high: i64, denominator: u64) -> Self {
        let fault = fault!(denominator == 0 => "has bounds whose denominator is 0")
            .or(fault!(low > high => "has its lower bound above its upper bound: swap them"))
            .or(fault!(low == i64::MIN && high == i64::MAX => "has no bounds: give them, as in `Clamp<-1, 1>`"));
        let low = if low == i64::MIN { f64::NEG_INFINITY } else { low as f64 / denominator as f64 };
        let high = if high == i64::MAX { f64::INFINITY } else { high as f64 / denominator as f64 };
        Self { values: [low, high], fault }
    }
}

/// `layer<numbers>`, where a number may be negative. The ends of `i64` go by their names.
pub(super) const fn name(layer: &str, mut numbers: &[i128]) -> Name {
    let mut name = Name::new(layer, &[]);
    while let [number, rest @ ..] = numbers {
        let text = match *number {
            number if number == i64::MIN as i128 => Text::<21>::EMPTY.push("i64::MIN"),
            number if number == i64::MAX as i128 => Text::EMPTY.push("i64::MAX"),
            number => Text::EMPTY.push(if number < 0 { "-" } else { "" }).number(number.unsigned_abs() as u64),
        };
        name = name.option(true, Name::new(text.as_str(), &[]));
        numbers = rest;
    }
    name
}

/// Implements the formula, and its [`Passes`] with a kernel for each.
macro_rules! formula {
    (
        $layer:ident, $reads:ident,
        |$x:ident $(, $coefficients:pat_param)?| $value:expr,
        |$slope_x:pat_param, $y:pat_param $(, $slope_coefficients:pat_param)?| $slope:expr
    ) => {
        impl Formula for $layer {
            #[inline(always)]
            fn value<V: Vector>($x: V, _coefficients: [V; 2]) -> V {
                $(let $coefficients = _coefficients;)?
                $value
            }

            #[inline(always)]
            fn slope<V: Vector>($slope_x: V, $y: V, _coefficients: [V; 2]) -> V {
                $(let $slope_coefficients = _coefficients;)?
                $slope
            }
        }

        impl Passes for $layer {
            #[inline(always)]
            fn forward<S: Shape, T: Real>([a, b]: [f64; 2], pass: Forward<T>) {
                activation_kernel!(apply = values of $layer);
                apply(Fixed::<Elements<S>>::PLAN, [T::of(a), T::of(b)], pass.input(), pass.y);
            }

            #[inline(always)]
            fn backward<S: Shape, T: Real>([a, b]: [f64; 2], Backward { x, y, dy, dx, .. }: Backward<T>) {
                activation_kernel!(derive = slopes of $layer);
                // What the slope does not use is not kept.
                let [x, y] = match Reads::$reads {
                    Reads::Input => [x, x],
                    Reads::Output => [y, y],
                    _ => [x, y],
                };
                if let Some(dx) = dx {
                    derive(Fixed::<Elements<S>>::PLAN, [T::of(a), T::of(b)], [x, y, dy], dx);
                }
            }
        }
    };
}

/// Defines a layer for each entry of a table.
///
/// | Field | Meaning |
/// |---|---|
/// | `coefficients`, `example` | For a layer with numbers in angle brackets: their [`Coefficients`], and some for its docs |
/// | `increasing` | See [`Activation::is_increasing`](super::Activation::is_increasing) |
/// | `reads` | Which of `x` and `y` the slope uses |
/// | `value` | A closure of `x`, and of the coefficients if it needs them |
/// | `slope` | A closure of `x` and `y`, and of the coefficients if it needs them |
macro_rules! activations {
    ($(
        $(#[$doc:meta])* $layer:ident $(<$($number:ident: $type:ty = $default:tt),+>)? {
            $(coefficients: $coefficients:expr, example: $example:literal,)?
            increasing: $increasing:literal,
            reads: $reads:ident,
            value: |$x:ident $(, $a:pat_param)?| $value:expr,
            slope: |$($slope_argument:pat_param),+| $slope:expr,
        }
    )*) => {
        /// The function of an [`Activation`].
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum Function {
            $($layer,)*
            /// A user's, which is never moved.
            Custom,
        }

        /// The forward pass of the activation `A`, where the planner has moved it.
        pub(crate) fn forward<A: Constant<Option<Activation>>, S: Shape, T: Real>(pass: Forward<T>) {
            $(if const { matches!(A::VALUE, Some(Activation { function: Function::$layer, .. })) } {
                <$layer as Passes>::forward::<S, T>(const { coefficients(A::VALUE) }, pass);
            } else)* {}
        }

        /// Its backward pass.
        pub(crate) fn backward<A: Constant<Option<Activation>>, S: Shape, T: Real>(pass: Backward<T>) {
            $(if const { matches!(A::VALUE, Some(Activation { function: Function::$layer, .. })) } {
                <$layer as Passes>::backward::<S, T>(const { coefficients(A::VALUE) }, pass);
            } else)* {}
        }
    $(
        $(#[$doc])*
        ///
        /// ```
        /// # use shapewise::prelude::*;
        #[doc = concat!("network! { struct Net: Shape1<3> -> Shape1<8> { Dense<3, 8>, ", stringify!($layer), $($example,)? " } }")]
        /// ```
        #[derive(Clone, Copy, Debug)]
        pub struct $layer$(<$(const $number: $type = $default),+>)? {}

        /// The layer as a value, for [`Mlp`](crate::Mlp).
        #[doc(hidden)]
        #[allow(non_upper_case_globals)]
        pub const $layer: $layer = $layer {};

        formula!($layer, $reads, |$x $(, $a)?| $value, |$($slope_argument),+| $slope);

        impl$(<$(const $number: $type),+>)? Numbered for $layer$(<$($number),+>)? {
            $(const COEFFICIENTS: Coefficients = $coefficients;)?
        }

        impl$(<$(const $number: $type),+>)? LayerOption for $layer$(<$($number),+>)? {
            const OPTIONS: Options = Options::mistaken(stringify!($layer));
        }

        impl<In: Shape $($(, const $number: $type)+)?> Layer<In> for $layer$(<$($number),+>)? {
            type Out = In;
            const NAME: Name = formula::name(stringify!($layer), &[$($($number as i128),+)?]);
            const LAYOUT: Layout = Layout::Any;
            const READS: Reads = Reads::$reads;
            const FAULT: Fault = Self::COEFFICIENTS.fault;
            const KIND: Kind = Kind::Activation(Activation {
                function: Function::$layer,
                coefficients: Self::COEFFICIENTS.values,
                is_increasing: $increasing,
            });

            #[inline(always)]
            fn forward<T: Real>(pass: Forward<T>) {
                <$layer as Passes>::forward::<In, T>(const { Self::COEFFICIENTS.values }, pass);
            }

            #[inline(always)]
            fn backward<T: Real>(pass: Backward<T>) {
                <$layer as Passes>::backward::<In, T>(const { Self::COEFFICIENTS.values }, pass);
            }
        }
    )*};
}
pub(super) use {activations, formula};

/// An activation, with the numbers in its angle brackets if it has any.
pub(super) trait Numbered {
    const COEFFICIENTS: Coefficients = Coefficients::NONE;
}
