//! One tensor or a tuple of them, as a network takes and returns.

use super::Tensor;
use crate::shape::each_tuple;
use crate::{Real, Shape, TensorShape};
use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use core::fmt::Debug;

/// A shape, or a tuple of two to eight: what a network takes or returns.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a shape such as `Shape1<4>`, or a tuple of shapes")]
pub trait Shapes: Shape + Sized {
    /// A tensor of the shape, or a tuple with one of each.
    type Tensors<T: Real>: TensorsOf<Self, T>;

    /// An array with an item for each shape.
    #[doc(hidden)]
    type Each<Item>: AsRef<[Item]> + AsMut<[Item]>;

    #[doc(hidden)]
    fn each<Item>(item: impl FnMut(usize) -> Item) -> Self::Each<Item>;
    #[doc(hidden)]
    fn visit(index: usize, visitor: impl ShapeVisitor);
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

impl<S: TensorShape> Shapes for S {
    type Tensors<T: Real> = Tensor<S, T>;
    type Each<Item> = [Item; 1];

    #[inline(always)]
    fn each<Item>(mut item: impl FnMut(usize) -> Item) -> [Item; 1] {
        [item(0)]
    }

    #[inline(always)]
    fn visit(_: usize, visitor: impl ShapeVisitor) {
        visitor.shape::<S, 0>();
    }

    #[inline(always)]
    fn slices<T: Real>(tensor: &Tensor<S, T>) -> [&[T]; 1] {
        [tensor.as_slice()]
    }

    #[inline(always)]
    fn slices_mut<T: Real>(tensor: &mut Tensor<S, T>) -> [&mut [T]; 1] {
        [tensor.as_mut_slice()]
    }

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
    ($($index:tt $shape:ident $_second:ident $_third:ident)+) => {
        impl<$($shape: TensorShape,)+ T: Real> TensorsOf<($($shape,)+), T> for ($(Tensor<$shape, T>,)+) {
            #[inline(always)]
            fn of_shapes(batch: &[Self]) -> &[Self] {
                batch
            }
        }

        impl<$($shape: TensorShape),+> Shapes for ($($shape,)+) {
            type Tensors<T: Real> = ($(Tensor<$shape, T>,)+);
            type Each<Item> = [Item; [$($index),+].len()];

            #[inline(always)]
            fn each<Item>(mut item: impl FnMut(usize) -> Item) -> Self::Each<Item> {
                [$(item($index)),+]
            }

            #[inline(always)]
            fn visit(index: usize, visitor: impl ShapeVisitor) {
                match index {
                    $($index => visitor.shape::<$shape, $index>(),)+
                    _ => unreachable!("there are not so many shapes"),
                }
            }

            #[inline(always)]
            fn slices<T: Real>(tensors: &Self::Tensors<T>) -> Self::Each<&[T]> {
                [$(tensors.$index.as_slice()),+]
            }

            #[inline(always)]
            fn slices_mut<T: Real>(tensors: &mut Self::Tensors<T>) -> Self::Each<&mut [T]> {
                [$(tensors.$index.as_mut_slice()),+]
            }
        }
    };
}
each_tuple!(tensor_tuple);
