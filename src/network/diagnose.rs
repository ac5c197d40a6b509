//! What `network!` needs to report one error, on the layer that caused it.
//!
//! 1. [`Probe`] asks a layer for its [`Fault`], even if it does not implement `Layer` for that input.
//! 2. [`require`] turns the answer into a trait error on a type argument, which has the user's span.
//! 3. A layer that does not fit is replaced by `Identity`, and the layers after it are not checked.
#![allow(missing_docs, reason = "these items are public only for the macros")]

use crate::layer::{Fault, Layer, Traits};
use crate::{Dims, Identity, Shape, Shape1, Shape2, Shape3};
use core::marker::PhantomData;

/// An inherent constant wins over a trait's, but only where its bounds hold.
pub struct Probe<L, In>(PhantomData<(L, In)>);

impl<L: Layer<In>, In: Shape> Probe<L, In> {
    pub const FOUND: (Fault, Dims, Traits) = (L::FAULT, L::Out::DIMS, L::TRAITS);
}

pub trait NotALayer {
    const FOUND: (Fault, Dims, Traits) = (Fault::Mismatch, Dims::new(&[0]), Traits::NONE);
}

impl<L, In> NotALayer for Probe<L, In> {}

macro_rules! messages {
    ($($fault:ident: $name:ident<$broken:ident>, $message:tt, $label:tt;)*) => {
        $(
            #[diagnostic::on_unimplemented(message = $message, label = $label)]
            pub trait $name<In, const BROKEN: bool> {}
            #[diagnostic::do_not_recommend]
            impl<L, In> $name<In, false> for L {}
        )*

        pub const fn require<L, In, $(const $broken: bool),*>()
        where
            $(L: $name<In, $broken>,)*
        {
        }

        /// Fails to compile unless `$found` is `Fault::None`.
        #[doc(hidden)]
        #[macro_export]
        macro_rules! __require {
            ($layer:ty, $input:ty, $found:expr) => {
                $crate::__private::require::<$layer, $input, $({ matches!($found, $crate::layer::Fault::$fault) }),*>()
            };
        }
    };
}
messages! {
    Mismatch: Takes<A>, "`{Self}` cannot take an input of shape `{In}`", "this layer receives `{In}`";
    NotFlat: TakesUnflattened<B>, "`{Self}` takes a vector, but its input has the shape `{In}`", "put `Flatten` before this layer";
    Window: FitsWindowIn<C>, "`{Self}` has a window larger than its input, `{In}`", "this layer receives `{In}`";
    ZeroStride: Moves<D>, "`{Self}` has a stride of 0", "a stride must be at least 1";
    ZeroSize: HasSize<E>, "`{Self}` has a size of 0", "sizes and dilations must be at least 1";
    Groups: Divides<F>, "the groups of `{Self}` do not divide its channels", "the groups must divide both channel counts";
    Padding: ReachesInput<G>, "`{Self}` has a window that holds only padding", "a pool's padding must be smaller than its window";
    Option: HasValidOptions<H>, "`{Self}` has an option that it cannot use", "one is repeated, out of range, or not for this layer";
    Paths: Joins<I>, "the two paths of `{Self}` end in different shapes", "both start from `{In}`, and their outputs are added";
}

#[diagnostic::on_unimplemented(
    message = "the network is declared to return `{Self}`, but its last layer returns `{Actual}`",
    label = "the last layer returns `{Actual}`"
)]
pub trait IsOutput<Actual, const BROKEN: bool> {}
#[diagnostic::do_not_recommend]
impl<Declared, Actual> IsOutput<Actual, false> for Declared {}

pub const fn require_output<Declared: IsOutput<Actual, BROKEN>, Actual, const BROKEN: bool>() {}

/// Maps a rank to the shape as it is written, and to the layer to use. Rank zero stands for "does not fit".
pub struct Rank<const RANK: usize>;

pub trait Pick {
    type Shape<const A: usize, const B: usize, const C: usize>: Shape;
    type Layer<L>;
}

macro_rules! ranks {
    ($($rank:literal: $shape:ty, $layer:ty;)*) => {$(
        impl Pick for Rank<$rank> {
            type Shape<const A: usize, const B: usize, const C: usize> = $shape;
            type Layer<L> = $layer;
        }
    )*};
}
ranks! { 0: Shape1<1>, Identity; 1: Shape1<A>, L; 2: Shape2<A, B>, L; 3: Shape3<A, B, C>, L; }
