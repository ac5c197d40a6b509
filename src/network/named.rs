//! Handles for the layers of a network.

use crate::Shape;
use crate::layer::visit::HasChild;
use crate::layer::{Description, Layer};
use core::marker::PhantomData;
use core::ops::Range;

/// The layer `L` of the network `N`, which takes the shape `In`.
///
/// [`network!`](crate::network) makes one for each name, as in `CatOrDog::conv1`. [`inner`](Self::inner) and
/// [`child`](Self::child) reach the layers inside it.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! { struct Skip<const N: usize>(x) { fc: Dense<N, N>, Add(fc, x) } }
/// network! { struct Net: Shape1<4> -> Shape1<4> { stage: (Skip<4>, Relu, Skip<4>) } }
/// let last_bias = *Net::init(1).layer(Net::stage.child::<2>().inner(Skip::fc)).bias();
/// ```
pub struct Named<N, L, In> {
    offsets: Offsets,
    types: PhantomData<(N, L, In)>,
}

/// How much of the model, and how many leaves, come before a layer.
#[derive(Clone, Copy)]
pub struct Offsets {
    start: usize,
    first_leaf: usize,
}

impl Offsets {
    const ZERO: Self = Self { start: 0, first_leaf: 0 };

    const fn of_child(parent: &Description, position: usize) -> Self {
        let child = &parent.children[position];
        Self { start: parent.start_of(child), first_leaf: child.first_leaf }
    }

    const fn plus(self, other: Self) -> Self {
        Self { start: self.start + other.start, first_leaf: self.first_leaf + other.first_leaf }
    }
}

/// Stands for the input in the handle of a block's layer, which is not known until the block is used.
pub struct Member<const POSITION: usize>;

/// Names the output of a block's layer. A bound on the layer itself would be ambiguous where two are alike.
pub trait Applies<L, In> {
    /// The layer's output.
    type Output;
}

impl<const POSITION: usize, L: Layer<In>, In: Shape> Applies<L, In> for Member<POSITION> {
    type Output = L::Out;
}

/// Completes the handle `Named<Parent, L, Self>`, given that the parent receives `In`.
pub trait Resolve<Parent, In, L> {
    type Layer;
    type Input;
    const OFFSETS: Offsets;
}

impl<S: Shape, Parent, In, L> Resolve<Parent, In, L> for S {
    type Layer = L;
    type Input = S;
    const OFFSETS: Offsets = Offsets::ZERO;
}

impl<const POSITION: usize, Parent: Layer<In> + HasChild<In, POSITION>, In: Shape> Resolve<Parent, In, ()>
    for Member<POSITION>
{
    type Layer = Parent::Layer;
    type Input = Parent::Input;
    const OFFSETS: Offsets = Offsets::of_child(Parent::DESCRIPTION, POSITION);
}

impl<N, L, In> Clone for Named<N, L, In> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<N, L, In> Copy for Named<N, L, In> {}

impl<N, L, In> Named<N, L, In> {
    #[doc(hidden)]
    pub const MEMBER: Self = Self::at(Offsets::ZERO);

    #[doc(hidden)]
    pub const fn child_of(network: &Description, position: usize) -> Self {
        Self::at(Offsets::of_child(network, position))
    }

    const fn at(offsets: Offsets) -> Self {
        Self { offsets, types: PhantomData }
    }

    /// A named layer of this layer, which is a block or a network: `Net::layer1.inner(BasicBlock::conv1)`.
    pub const fn inner<Inner, InnerIn: Resolve<L, In, Inner>>(
        self,
        layer: Named<L, Inner, InnerIn>,
    ) -> Named<N, InnerIn::Layer, InnerIn::Input> {
        Named::at(self.offsets.plus(layer.offsets).plus(InnerIn::OFFSETS))
    }
}

impl<N, L: Layer<In>, In: Shape> Named<N, L, In> {
    /// The layer at a position in this block or tuple, from 0. A `Residual`'s block is 0, and its shortcut 1.
    pub const fn child<const POSITION: usize>(self) -> Named<N, L::Layer, L::Input>
    where
        L: HasChild<In, POSITION>,
    {
        Named::at(self.offsets.plus(Offsets::of_child(L::DESCRIPTION, POSITION)))
    }

    /// Its part of the model.
    pub(crate) const fn range(self) -> Range<usize> {
        self.offsets.start..self.offsets.start + L::DESCRIPTION.block
    }

    #[cfg(feature = "alloc")]
    pub(crate) const fn leaves(self) -> Range<usize> {
        self.offsets.first_leaf..self.offsets.first_leaf + L::DESCRIPTION.leaves
    }
}
