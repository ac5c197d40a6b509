//! One tensor or a tuple of them, as a network takes and returns.

use super::Tensor;
use crate::shape::each_tuple;
use crate::{Real, Shape, TensorShape};
use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use core::fmt::Debug;

/// A shape or [`Tokens`](crate::Tokens), or a tuple of two to eight of those: what a network takes or returns.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a shape such as `Shape1<4>`, or a tuple of shapes")]
pub trait Shapes: Shape + Sized {
    /// A tensor of the shape, or a tuple with one of each.
    type Tensors<T: Real>: TensorsOf<Self, T>;

    /// An array with an item for each shape.
    #[doc(hidden)]
    type Each<Item>: AsRef<[Item]> + AsMut<[Item]>;

    /// Room for any tokens as floats.
    #[doc(hidden)]
    type Converted<T: Real>: Zeroable;

    /// Whether a batch lies as plain numbers, so that it needs no copy.
    #[doc(hidden)]
    const IS_FLAT: bool = false;

    /// The numbers that a network reads of an input.
    #[doc(hidden)]
    fn numbers<'a, T: Real>(
        tensors: &'a Self::Tensors<T>,
        converted: &'a mut Self::Converted<T>,
    ) -> Self::Each<&'a [T]>;
    #[doc(hidden)]
    fn each<Item>(item: impl FnMut(usize) -> Item) -> Self::Each<Item>;
    #[doc(hidden)]
    fn visit(index: usize, visitor: impl ShapeVisitor);
    /// The tokens of each input. A tensor has none.
    #[doc(hidden)]
    fn tokens<T: Real>(tensors: &Self::Tensors<T>) -> Self::Each<&[u32]>;
    /// The numbers of each tensor. Tokens have none.
    #[doc(hidden)]
    fn slices<T: Real>(tensors: &Self::Tensors<T>) -> Self::Each<&[T]>;
    #[doc(hidden)]
    fn slices_mut<T: Real>(tensors: &mut Self::Tensors<T>) -> Self::Each<&mut [T]>;

    /// A batch as plain numbers, and back. A batch of tuples does not lie so.
    #[doc(hidden)]
    #[inline(always)]
    fn flat<T: Real>(_batch: &[Self::Tensors<T>]) -> Option<&[T]> {
        None
    }
    #[doc(hidden)]
    #[inline(always)]
    fn flat_mut<T: Real>(_batch: &mut [Self::Tensors<T>]) -> Option<&mut [T]> {
        None
    }
    #[doc(hidden)]
    #[inline(always)]
    fn batch<T: Real>(_numbers: &[T]) -> Option<&[Self::Tensors<T>]> {
        None
    }
    #[doc(hidden)]
    #[inline(always)]
    fn batch_mut<T: Real>(_numbers: &mut [T]) -> Option<&mut [Self::Tensors<T>]> {
        None
    }
}

/// What a tuple of [`Shapes`] needs of each member.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a shape such as `Shape1<4>`")]
pub trait OneShape: Shapes {
    fn visit<const INDEX: usize>(visitor: impl ShapeVisitor);
    fn slice<T: Real>(tensor: &Self::Tensors<T>) -> &[T];
    fn slice_mut<T: Real>(tensor: &mut Self::Tensors<T>) -> &mut [T];
    fn token_slice<T: Real>(_tensor: &Self::Tensors<T>) -> &[u32] {
        &[]
    }
    fn convert<'a, T: Real>(tensor: &'a Self::Tensors<T>, converted: &'a mut Self::Converted<T>) -> &'a [T];
}

/// The items of [`Shapes`] for a [`OneShape`].
macro_rules! one_shape {
    () => {
        type Each<Item> = [Item; 1];

        #[inline(always)]
        fn each<Item>(mut item: impl FnMut(usize) -> Item) -> [Item; 1] {
            [item(0)]
        }

        #[inline(always)]
        fn visit(_: usize, visitor: impl ShapeVisitor) {
            <Self as OneShape>::visit::<0>(visitor);
        }

        #[inline(always)]
        fn numbers<'a, T: Real>(tensor: &'a Self::Tensors<T>, converted: &'a mut Self::Converted<T>) -> [&'a [T]; 1] {
            [Self::convert::<T>(tensor, converted)]
        }

        #[inline(always)]
        fn tokens<T: Real>(tensor: &Self::Tensors<T>) -> [&[u32]; 1] {
            [Self::token_slice::<T>(tensor)]
        }

        #[inline(always)]
        fn slices<T: Real>(tensor: &Self::Tensors<T>) -> [&[T]; 1] {
            [Self::slice::<T>(tensor)]
        }

        #[inline(always)]
        fn slices_mut<T: Real>(tensor: &mut Self::Tensors<T>) -> [&mut [T]; 1] {
            [Self::slice_mut::<T>(tensor)]
        }
    };
}
pub(super) use one_shape;

/// Is shown one of several shapes as a type.
pub trait ShapeVisitor {
    fn shape<S: TensorShape, const INDEX: usize>(self);
}

/// The tensor, or the tuple of tensors, of the [`Shapes`] `S`.
pub type Tensors<S, T = f32> = <S as Shapes>::Tensors<T>;

/// The way back from [`Tensors`] to their shapes, which lets the compiler infer those.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tensor, or a tuple of tensors, of `{T}` with the shape `{S}`"
)]
pub trait TensorsOf<S: Shapes, T: Real>: Zeroable + Copy + Debug + Send + Sync + 'static {
    /// The same batch, which the compiler then knows to be of `S`.
    #[doc(hidden)]
    fn of_shapes(batch: &[Self]) -> &[Tensors<S, T>];
}

/// `*to = *from`, without passing through the stack in a debug build.
#[inline(always)]
pub fn copy<S: Shapes, T: Real>(from: &Tensors<S, T>, to: &mut Tensors<S, T>) {
    core::slice::from_mut(to).copy_from_slice(core::slice::from_ref(from));
}

impl<S: TensorShape, T: Real> TensorsOf<S, T> for Tensor<S, T> {
    #[inline(always)]
    fn of_shapes(batch: &[Self]) -> &[Self] {
        batch
    }
}

impl<S: TensorShape> OneShape for S {
    #[inline(always)]
    fn visit<const INDEX: usize>(visitor: impl ShapeVisitor) {
        visitor.shape::<S, INDEX>();
    }

    #[inline(always)]
    fn slice<T: Real>(tensor: &Tensor<S, T>) -> &[T] {
        tensor.as_slice()
    }

    #[inline(always)]
    fn slice_mut<T: Real>(tensor: &mut Tensor<S, T>) -> &mut [T] {
        tensor.as_mut_slice()
    }

    #[inline(always)]
    fn convert<'a, T: Real>(tensor: &'a Tensor<S, T>, (): &'a mut ()) -> &'a [T] {
        tensor.as_slice()
    }
}

impl<S: TensorShape> Shapes for S {
    type Tensors<T: Real> = Tensor<S, T>;
    type Converted<T: Real> = ();
    const IS_FLAT: bool = true;
    one_shape!();

    #[inline(always)]
    fn flat<T: Real>(batch: &[Tensor<S, T>]) -> Option<&[T]> {
        Some(cast_slice(batch))
    }

    #[inline(always)]
    fn flat_mut<T: Real>(batch: &mut [Tensor<S, T>]) -> Option<&mut [T]> {
        Some(cast_slice_mut(batch))
    }

    #[inline(always)]
    fn batch<T: Real>(numbers: &[T]) -> Option<&[Tensor<S, T>]> {
        Some(cast_slice(numbers))
    }

    #[inline(always)]
    fn batch_mut<T: Real>(numbers: &mut [T]) -> Option<&mut [Tensor<S, T>]> {
        Some(cast_slice_mut(numbers))
    }
}

macro_rules! tensor_tuple {
    ($($index:tt $shape:ident $tensor:ident $_third:ident)+) => {
        impl<$($shape: OneShape<Tensors<T> = $tensor>, $tensor: TensorsOf<$shape, T>,)+ T: Real> TensorsOf<($($shape,)+), T> for ($($tensor,)+) {
            #[inline(always)]
            fn of_shapes(batch: &[Self]) -> &[Self] {
                batch
            }
        }

        impl<$($shape: OneShape),+> Shapes for ($($shape,)+) {
            type Tensors<T: Real> = ($($shape::Tensors<T>,)+);
            type Converted<T: Real> = ($($shape::Converted<T>,)+);
            type Each<Item> = [Item; [$($index),+].len()];

            #[inline(always)]
            fn each<Item>(mut item: impl FnMut(usize) -> Item) -> Self::Each<Item> {
                [$(item($index)),+]
            }

            #[inline(always)]
            fn visit(index: usize, visitor: impl ShapeVisitor) {
                match index {
                    $($index => <$shape as OneShape>::visit::<$index>(visitor),)+
                    _ => unreachable!("there are not so many shapes"),
                }
            }

            #[inline(always)]
            fn numbers<'a, T: Real>(tensors: &'a Self::Tensors<T>, converted: &'a mut Self::Converted<T>) -> Self::Each<&'a [T]> {
                [$($shape::convert::<T>(&tensors.$index, &mut converted.$index)),+]
            }

            #[inline(always)]
            fn tokens<T: Real>(tensors: &Self::Tensors<T>) -> Self::Each<&[u32]> {
                [$($shape::token_slice::<T>(&tensors.$index)),+]
            }

            #[inline(always)]
            fn slices<T: Real>(tensors: &Self::Tensors<T>) -> Self::Each<&[T]> {
                [$($shape::slice::<T>(&tensors.$index)),+]
            }

            #[inline(always)]
            fn slices_mut<T: Real>(tensors: &mut Self::Tensors<T>) -> Self::Each<&mut [T]> {
                [$($shape::slice_mut::<T>(&mut tensors.$index)),+]
            }
        }
    };
}
each_tuple!(tensor_tuple);
