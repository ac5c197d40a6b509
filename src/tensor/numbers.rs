//! Arithmetic on sizes, as types.
//!
//! Stable Rust cannot write `Shape1<{ A + B }>` for generic `A` and `B`. `typenum` turns each size into a type and does
//! the arithmetic, and a table turns the result back. Both end at 1,024.

use crate::{Shape1, Shape2, Shape3, Shape4};
use core::ops::{Add, Div, Mul, Sub};
use typenum::{B0, B1, Const, Diff, NonZero, Prod, Quot, Sum, ToUInt, U, U0, U1, U1024, UInt};

/// A size as a type.
pub struct Size<const N: usize>;

/// Whatever stands for a number of `typenum`, given that its sizes are small enough.
pub trait Formula {
    type Value;
}

impl<const N: usize> Formula for Size<N>
where
    Const<N>: ToUInt,
{
    type Value = U<N>;
}

/// A number of `typenum` that is in the table.
pub trait Listed {
    /// It, as a [`Size`].
    type Size;
}

pub type Value<F> = <F as Formula>::Value;

/// Lists a number, and those that are written with up to one more binary digit for each `*`.
macro_rules! table {
    ($number:ty = $size:expr;) => {
        impl Listed for $number {
            type Size = Size<{ $size }>;
        }
    };
    ($number:ty = $size:expr; * $($digits:tt)*) => {
        table!($number = $size;);
        table!(UInt<$number, B0> = 2 * $size; $($digits)*);
        table!(UInt<$number, B1> = 2 * $size + 1; $($digits)*);
    };
}
table!(U0 = 0;);
table!(U1 = 1; * * * * * * * * *);
table!(U1024 = 1024;);

/// Defines a formula that applies one of `typenum`'s operators to two others.
macro_rules! formulas {
    ($($name:ident: $operator:ident -> $value:ident;)*) => {$(
        pub struct $name<A, B>(A, B);

        impl<A: Formula<Value: $operator<B::Value>>, B: Formula> Formula for $name<A, B> {
            type Value = $value<A::Value, B::Value>;
        }
    )*};
}
formulas! {
    Plus: Add -> Sum;
    Minus: Sub -> Diff;
    Times: Mul -> Prod;
    Over: Div -> Quot;
}

/// A size that must not be zero.
pub struct Positive<const N: usize>;

impl<const N: usize> Formula for Positive<N>
where
    Size<N>: Formula<Value: NonZero>,
{
    type Value = Value<Size<N>>;
}

/// How many places a window takes along an axis. It has no value if the window does not fit.
pub type Places<const INPUT: usize, const TAPS: usize, const STRIDE: usize, const PAD: usize> =
    Plus<Over<Minus<Plus<Size<INPUT>, Times<Size<2>, Size<PAD>>>, Positive<TAPS>>, Positive<STRIDE>>, Size<1>>;

/// The value of a shape is how many numbers it holds.
macro_rules! counts {
    ($($shape:ident<$($size:ident),+> = $count:ty;)*) => {$(
        impl<$(const $size: usize),+> Formula for $shape<$($size),+>
        where
            $count: Formula,
        {
            type Value = Value<$count>;
        }
    )*};
}
counts! {
    Shape1<N> = Size<N>;
    Shape2<R, C> = Times<Size<R>, Size<C>>;
    Shape3<C, H, W> = Times<Shape2<C, H>, Size<W>>;
    Shape4<N, C, H, W> = Times<Shape3<N, C, H>, Size<W>>;
}

/// A formula whose value is in the table.
pub trait Solved {
    /// The value, as a [`Size`].
    type Size;
}

impl<F: Formula<Value: Listed>> Solved for F {
    type Size = <F::Value as Listed>::Size;
}
