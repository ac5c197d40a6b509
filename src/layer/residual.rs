//! A skip connection, as a type.

use super::reshape::Identity;
use super::text::{are_equal, starts_with};
use super::visit::HasChild;
use super::{Child, Description, Fault, Kind, Layer, Name};
use crate::{Add, Shape, fault};
use core::marker::PhantomData;

/// `y = Block(x) + Shortcut(x)`, where the shortcut is `x` itself unless one is given.
///
/// Each is a layer, a tuple of up to twelve, a block or a network. It is a short way to write a block that ends in
/// [`Add`].
///
/// In files, the block's tensors carry this layer's name (`res.0.weight`), and the shortcut's add `shortcut`
/// (`res.shortcut.weight`). Where two tensors would then have one name, as when the block is a `Residual` with a like
/// shortcut, the block's add `block`.
///
/// ```
/// use shapewise::prelude::*;
///
/// network! {
///     struct Net: Shape3<8, 16, 16> -> Shape3<16, 8, 8> {
///         Residual<(Conv<8, 8, 3, 3, Same>, Relu, Conv<8, 8, 3, 3, Same>)>,
///         Residual<Conv<8, 16, 3, 3, Same, Stride<2>>, Conv<8, 16, 1, 1, Stride<2>>>,
///     }
/// }
/// ```
pub struct Residual<Block, Shortcut = Identity>(PhantomData<(Block, Shortcut)>);

impl<In: Shape, Block: Layer<In>, Shortcut: Layer<In>> Layer<In> for Residual<Block, Shortcut> {
    type Out = Block::Out;
    const NAME: Name = Name::new("Residual", &[]);
    const KIND: Kind = Kind::Residual;
    const CHILDREN: &'static [Child] = &Child::in_order([
        Child::new(Block::DESCRIPTION).named(if collide(Block::DESCRIPTION, Shortcut::DESCRIPTION) {
            "block"
        } else {
            ""
        }),
        Child::new(Shortcut::DESCRIPTION).named("shortcut").taking(&[0], ""),
        Child::new(<Add as Layer<(Block::Out, Shortcut::Out)>>::DESCRIPTION).taking(&[1, 2], ""),
    ]);
    const FAULT: Fault = {
        let (block, shortcut) = (Block::Out::DIMS, Shortcut::Out::DIMS);
        Fault::first(<Self as Layer<In>>::CHILDREN, &[Fault::of::<Block, In>(), Fault::of::<Shortcut, In>()]).or(
            fault!(
                !block.same(&shortcut) => "adds its block's ", block, " to its shortcut's ", shortcut,
                ": keep the shape in the block, or give a shortcut that changes it too"
            ),
        )
    };
    crate::__visit_children!(
        In,
        [(0, Block, In)(1, Shortcut, In)(2, Add, (Block::Out, Shortcut::Out))],
        [(2, Add, (Block::Out, Shortcut::Out))(1, Shortcut, In)(0, Block, In)]
    );
}

impl<In: Shape, Block: Layer<In>, Shortcut> HasChild<In, 0> for Residual<Block, Shortcut> {
    type Layer = Block;
    type Input = In;
    type Output = Block::Out;
}

impl<In: Shape, Block, Shortcut: Layer<In>> HasChild<In, 1> for Residual<Block, Shortcut> {
    type Layer = Shortcut;
    type Input = In;
    type Output = Shortcut::Out;
}

/// Whether a tensor of `block` has the name that one of `shortcut` gets with `shortcut.` before it.
const fn collide(block: &Description, shortcut: &Description) -> bool {
    let mut tensors = block.tensors;
    while let [tensor, rest @ ..] = tensors {
        if starts_with(tensor.name, "shortcut.") && shortcut.block > 0 {
            return true;
        }
        tensors = rest;
    }
    child_shares_name(block, Some("shortcut"), 0, shortcut)
}

/// Whether `parent` has a child of this name, or else position, that shares a tensor's name with `other`.
const fn child_shares_name(parent: &Description, name: Option<&str>, position: usize, other: &Description) -> bool {
    let mut index = 0;
    while index < parent.children.len() {
        let child = &parent.children[index];
        let is_shared = match (child.name, name) {
            (Some(own), _) if own.is_empty() => child_shares_name(child.layer, name, position, other),
            (Some(own), Some(name)) => are_equal(own, name) && share_name(child.layer, other),
            (None, None) => index == position && share_name(child.layer, other),
            _ => false,
        };
        if is_shared {
            return true;
        }
        index += 1;
    }
    false
}

/// Whether two layers have a tensor of one name.
const fn share_name(a: &Description, b: &Description) -> bool {
    let (mut tensors, mut index) = (a.tensors, 0);
    while let [tensor, rest @ ..] = tensors {
        if tensor.is_present && has_tensor(b, tensor.name) {
            return true;
        }
        tensors = rest;
    }
    while index < a.children.len() {
        let child = &a.children[index];
        let is_unnamed = matches!(child.name, Some(name) if name.is_empty());
        if if is_unnamed { share_name(child.layer, b) } else { child_shares_name(b, child.name, index, child.layer) } {
            return true;
        }
        index += 1;
    }
    false
}

/// Whether a layer has a tensor of this name, itself or in a child that adds nothing to names.
const fn has_tensor(layer: &Description, name: &str) -> bool {
    let mut tensors = layer.tensors;
    while let [tensor, rest @ ..] = tensors {
        if tensor.is_present && are_equal(tensor.name, name) {
            return true;
        }
        tensors = rest;
    }
    matches!(layer.children, [Child { name: Some(own), layer, .. }, ..] if own.is_empty() && has_tensor(layer, name))
}
