//! Going through the layers inside a block as types, each with its number in the flattened graph.
#![allow(missing_docs, reason = "these items are public only for the macros")]

use super::{Backward, Layer};
use crate::{Dims, Real, Shape};
use core::marker::PhantomData;

/// Is called for each leaf: a layer that is not made of others.
pub trait Visitor {
    const IS_REVERSED: bool;

    fn leaf<L: Layer<In>, In: Shape, At: Position>(&mut self);
    /// The two kinds of leaf that the planner may run in another way.
    fn convolution<L: Sparse<In>, In: Shape, At: Position>(&mut self);
    fn max_pool<L: Sparse<In>, In: Shape, At: Position>(&mut self);
}

/// A convolution or a max pool. Between the two, the gradient may be sparse.
pub trait Sparse<In: Shape>: Layer<In> {
    fn backward_sparse<T: Real>(pass: Backward<T>);
}

/// How many leaves come before a layer.
pub trait Position: 'static {
    const LEAF: usize;
}

/// The position of a whole network.
pub struct Root;

impl Position for Root {
    const LEAF: usize = 0;
}

/// The position of a child of the layer `L`, which is at `At`.
pub struct ChildAt<At, L, In, const CHILD: usize>(PhantomData<(At, L, In)>);

impl<At: Position, L: Layer<In>, In: Shape, const CHILD: usize> Position for ChildAt<At, L, In, CHILD> {
    const LEAF: usize = At::LEAF + L::CHILDREN[CHILD].first_leaf;
}

/// A block that receives `In` has this child.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a block, tuple or `Residual` with a layer at position {CHILD}"
)]
pub trait HasChild<In, const CHILD: usize> {
    type Layer;
    type Input;
    type Output;
}

/// The output of a block's last child. Naming it so keeps the types of nested blocks short.
pub struct BlockOutput<L, In>(PhantomData<(L, In)>);

impl<L: Layer<In>, In: Shape> Shape for BlockOutput<L, In> {
    const DIMS: Dims = L::CHILDREN[L::CHILDREN.len() - 1].layer.output;
}

/// One of several inputs, or the last if there are too few.
pub struct Nth<In, const INPUT: usize>(PhantomData<In>);

impl<In: Shape, const INPUT: usize> Shape for Nth<In, INPUT> {
    const DIMS: Dims = In::EACH[crate::kernel::min(INPUT, In::EACH.len() - 1)];
}

/// What follows from the children of a layer that receives `$input`. It has no passes: a plan runs its leaves instead.
#[doc(hidden)]
#[macro_export]
macro_rules! __from_children {
    ($input:ty) => {
        const MULTIPLY_ADDS: usize =
            $crate::layer::Child::multiply_adds(<Self as $crate::layer::Layer<$input>>::CHILDREN);
        const MIXES_SAMPLES: bool = $crate::layer::Child::mix_samples(<Self as $crate::layer::Layer<$input>>::CHILDREN);

        fn forward<__T: $crate::Real>(_: $crate::layer::Forward<'_, __T>) {
            const { panic!("a block has no pass of its own: to put it inside a layer, declare that layer as a block") }
        }

        fn backward<__T: $crate::Real>(_: $crate::layer::Backward<'_, __T>) {
            const { panic!("a block has no pass of its own: to put it inside a layer, declare that layer as a block") }
        }
    };
}

/// Implements `Layer::visit` for a block that receives `$input`, given its children in both orders.
#[doc(hidden)]
#[macro_export]
macro_rules! __visit_children {
    ($input:ty, [$($forward:tt)*], [$($reversed:tt)*]) => {
        $crate::__from_children!($input);

        #[inline(always)]
        fn visit<__At: $crate::__private::Position, __V: $crate::__private::Visitor>(visitor: &mut __V) {
            if const { __V::IS_REVERSED } {
                $crate::__visit_children!(@visitor, $input, $($reversed)*);
            } else {
                $crate::__visit_children!(@visitor, $input, $($forward)*);
            }
        }
    };
    (@$visitor:ident, $input:ty, $(($child:tt, $layer:ty, $layer_input:ty))*) => {
        $(<$layer as $crate::layer::Layer<$layer_input>>::visit::<$crate::__private::ChildAt<__At, Self, $input, $child>, __V>($visitor);)*
    };
}
