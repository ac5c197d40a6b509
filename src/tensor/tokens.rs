//! Inputs that are whole numbers: the indices of words or characters.

use super::tuple::{OneShape, ShapeVisitor, Shapes, TensorsOf};
use crate::{Dims, Real, Shape};

/// An input of `N` tokens, whose value is a `[u32; N]`. Only an [`Embedding`](crate::Embedding) takes it.
pub struct Tokens<const N: usize>;

/// An input of one token, whose value is a `u32`. It is one time step of a stream of [`Tokens`].
pub struct Token;

/// Marks the two, which are not tensors.
pub trait TokenShape {}

macro_rules! tokens {
    ([$($generics:tt)*] $shape:ty, $value:ty, $sizes:expr, $len:expr) => {
        impl<$($generics)*> TokenShape for $shape {}

        impl<$($generics)*> Shape for $shape {
            const DIMS: Dims = Dims::of_tokens($sizes);
        }

        impl<T: Real, $($generics)*> TensorsOf<$shape, T> for $value {
            #[inline(always)]
            fn of_shapes(batch: &[Self]) -> &[Self] {
                batch
            }
        }

        impl<$($generics)*> OneShape for $shape {
            #[inline(always)]
            fn visit<const INDEX: usize>(_: impl ShapeVisitor) {}

            #[inline(always)]
            fn slice<T: Real>(_: &$value) -> &[T] {
                &[]
            }

            #[inline(always)]
            fn slice_mut<T: Real>(_: &mut $value) -> &mut [T] {
                &mut []
            }

            #[inline(always)]
            fn token_slice<T: Real>(tokens: &$value) -> &[u32] {
                bytemuck::cast_slice(core::slice::from_ref(tokens))
            }

            #[inline(always)]
            fn convert<'a, T: Real>(tokens: &'a $value, numbers: &'a mut [T; $len]) -> &'a [T] {
                let tokens = Self::token_slice::<T>(tokens);
                numbers.iter_mut().zip(tokens).for_each(|(number, &token)| *number = T::of(token.into()));
                numbers
            }
        }

        impl<$($generics)*> Shapes for $shape {
            type Tensors<T: Real> = $value;
            type Converted<T: Real> = [T; $len];
            super::tuple::one_shape!();
        }
    };
}
tokens!([const N: usize] Tokens<N>, [u32; N], &[N], N);
tokens!([] Token, u32, &[], 1);
