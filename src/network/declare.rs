//! The `network!` macro.
#![allow(missing_docs, reason = "these items are public only for the macros")]

use crate::Shape;
use crate::layer::Child;
use crate::layer::chain::Then;

/// Declares a network: a name, the shapes that it takes and returns, and its layers.
///
/// Each layer's input shape is worked out while compiling. The first layer that does not fit is the only error.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! {
///     /// Reads a digit.
///     pub struct Digits: Shape3<1, 28, 28> -> Shape1<10> {
///         conv: Conv<1, 8, 5, 5>, Relu, MaxPool<2>, Flatten,
///         head: Dense<1152, 10>, Softmax,
///     }
/// }
/// let model = Digits::init(123);
/// let odds: Tensor1<10> = model.predict(&Tensor3::zeros());
/// assert_eq!(model.layer(Digits::head).bias().len(), 10);
/// ```
///
/// A name, such as `conv`, becomes the prefix of the layer's tensors in files and a constant of the type
/// [`Named`](crate::Named). A layer without one is named by its position, from 0, as in `nn.Sequential`.
///
/// A network is itself a layer. One declaration holds up to 120 layers; nest networks for more.
#[macro_export]
macro_rules! network {
    (
        $(#[$attribute:meta])* $vis:vis struct $network:ident: $($input:ident)::+ $(<$($size:tt),*>)? -> $output:ty
        { $($layers:tt)* }
    ) => {
        $(#[$attribute])*
        $vis struct $network;

        const _: () = {
            impl $crate::__private::Prefix<0> for $network {
                type Shape = $($input)::+ $(<$($size),*>)?;
                type Chain = $crate::__private::Empty;
                const FITS: bool = true;
            }
            $crate::__network_layers!($vis, $network, $output, (0) [] $($layers)*);
        };
    };
}

/// Items in a macro are not hygienic, so their names start with `__` to stay clear of the user's.
#[doc(hidden)]
#[macro_export]
macro_rules! __network_layers {
    ($vis:vis, $network:ident, $output:ty, ($count:expr) [$($done:expr,)*] $name:ident: $layer:ty $(, $($rest:tt)*)?) => {
        $crate::__network_layer!($network, $count, $layer, Some(stringify!($name)));
        #[allow(dead_code, non_upper_case_globals, private_interfaces)]
        impl $network {
            #[doc = concat!("The layer `", stringify!($name), "`.")]
            $vis const $name: $crate::Named<Self, $layer, <Self as $crate::__private::Prefix<{ $count }>>::Shape> =
                $crate::Named::at(<Self as $crate::__private::Prefix<{ $count }>>::BLOCK);
        }
        $crate::__network_layers!($vis, $network, $output, ($count + 1) [$($done,)* $count + 1,] $($($rest)*)?);
    };
    ($vis:vis, $network:ident, $output:ty, ($count:expr) [$($done:expr,)*] $layer:ty $(, $($rest:tt)*)?) => {
        $crate::__network_layer!($network, $count, $layer, None);
        $crate::__network_layers!($vis, $network, $output, ($count + 1) [$($done,)* $count + 1,] $($($rest)*)?);
    };
    ($vis:vis, $network:ident, $output:ty, ($count:expr) [$($done:expr,)*]) => {
        use $crate::{Shape as _, __private as __p, layer as __l};
        type __In = <$network as __p::Prefix<0>>::Shape;
        type __Out = <$network as __p::Prefix<{ $count }>>::Shape;
        const __WRONG: bool = <$network as __p::Prefix<{ $count }>>::FITS && !<$output>::DIMS.same(&__Out::DIMS);
        const _: () = __p::require_output::<$output, __Out, __WRONG>();

        impl<__Given: $crate::Shape> __l::Layer<__Given> for $network {
            type Out = $output;
            const NAME: __l::Name = __l::Name::new(stringify!($network), &[]);
            const CHILDREN: &'static [__l::Child] = &[$(<$network as __p::Prefix<{ $done }>>::LAST.unwrap()),*];
            $crate::__layer_from_chain!(
                <$network as __p::Prefix<{ $count }>>::Chain,
                __l::Fault::Mismatch.when(!__Given::DIMS.same(&__In::DIMS))
            );
        }

        impl $crate::Network for $network {
            type Input = __In;
            type Output = $output;
            type Block<__T: $crate::Real> = [__T; __p::block_len::<$network, __In>()];
            type Arena<__T: $crate::Real> = [__T; __p::arena_len::<$network, __In>(1)];
            type Record<__T: $crate::Real> = [__T; __p::record_len::<$network, __In>()];
            type Recall<__T: $crate::Real> = [__T; __p::memory::<$network, __In>().state];
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __network_layer {
    ($network:ident, $count:expr, $layer:ty, $name:expr) => {
        const _: () = {
            use $crate::__private::{self as __p, NotALayer as _};
            use $crate::layer as __l;
            const __COUNT: usize = $count;
            type __In = <$network as __p::Prefix<__COUNT>>::Shape;
            type __Before = <$network as __p::Prefix<__COUNT>>::Chain;
            const __FOUND: (Option<__p::Message>, $crate::Dims, __l::Traits) = __p::Probe::<$layer, __In>::FOUND;
            const __CHECKED: bool = <$network as __p::Prefix<__COUNT>>::FITS;
            const __MESSAGE: Option<__p::Message> = if __CHECKED { __FOUND.0 } else { None };
            const __FITS: bool = __CHECKED && __MESSAGE.is_none();
            const __SWAP: bool =
                __FITS && __FOUND.2.picks_maxima && <$network as __p::Prefix<__COUNT>>::ENDS_INCREASING;
            type __Rank = __p::Rank<{ if __FITS { __FOUND.1.rank() } else { 0 } }>;
            type __Layer = <__Rank as __p::Pick>::Layer<$layer>;
            type __Out =
                <__Rank as __p::Pick>::Shape<{ __FOUND.1.size(0) }, { __FOUND.1.size(1) }, { __FOUND.1.size(2) }>;

            impl __p::Prefix<{ __COUNT + 1 }> for $network {
                type Shape = __Out;
                type Chain = <__Before as __p::Append<__In, __Layer, __Out, __SWAP>>::Chain;
                const FITS: bool = __FITS;
                const ENDS_INCREASING: bool = __FITS && __FOUND.2.is_increasing;
                const LAST: Option<__l::Child> =
                    Some(__l::Child { name: $name, layer: <__Layer as __l::Layer<__In>>::DESCRIPTION });
            }
            // Evaluating each prefix in turn keeps the compiler's recursion shallow.
            const _: usize = <$network as __p::Prefix<{ __COUNT + 1 }>>::BLOCK;
            const _: () = $crate::__require!($layer, __In, __MESSAGE);
        };
    };
}

/// The first `COUNT` layers of a network.
pub trait Prefix<const COUNT: usize> {
    /// The shape after them.
    type Shape: Shape;
    type Chain: crate::layer::chain::Chain;
    const FITS: bool;
    const ENDS_INCREASING: bool = false;
    const LAST: Option<Child> = None;
    /// The length of their part of a model.
    const BLOCK: usize = <Self::Chain as crate::layer::chain::Chain>::NEEDS.block;
}

/// Adds the layer `L`, from the shape `In` to `Out`, to a chain. If `SWAP`, it goes before the chain's last layer.
pub trait Append<In, L, Out, const SWAP: bool> {
    type Chain;
}

impl<A, In, L, Out> Append<In, L, Out, false> for A {
    type Chain = Then<A, In, L>;
}

impl<A, In, Last, L, Out> Append<In, L, Out, true> for Then<A, In, Last> {
    type Chain = Then<Then<A, In, L>, Out, Last>;
}
