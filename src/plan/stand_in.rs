//! The pass that a leaf of a [fused](super::fuse) graph runs in the place of its layer's own.
//!
//! It is compiled for the layer's type and what that has taken over, so equal layers share it.

use super::Plan;
use super::graph::Node;
use crate::kernel::fused::{Fused, FusedGeometry};
use crate::kernel::gemm::{Epilogue, Piecewise};
use crate::layer::fused::{self, Settings};
use crate::layer::visit::Position;
use crate::layer::{Forward, Kind, Layer};
use crate::{Real, Shape};
use core::marker::PhantomData;

/// The pass of the leaf at a position, unless it runs its layer's.
pub const fn of<P: Plan, At: Position, L: Layer<In>, In: Shape, T: Real>() -> Option<fn(Forward<T>)> {
    match Leaf::<P, At>::NODE {
        Node { fusion: Some(_), .. } => Some(run::<P, At, L, In, T>),
        Node { kind: Kind::Scale, .. } => Some(fused::scale::<In, T>),
        _ => None,
    }
}

#[inline(always)]
fn run<P: Plan, At: Position, L: Layer<In>, In: Shape, T: Real>(pass: Forward<T>) {
    macro_rules! by_code {
        ($($code:literal)*) => {
            match &Leaf::<P, At>::FUSED {
                // A pool's sizes are those of another leaf.
                Fused { pool: Some(_), .. } => fused::forward::<Leaf<P, At>, T>,
                it => match code(it) {
                    $($code => fused::forward::<Coded<L, In, $code>, T>,)*
                    _ => unreachable!(),
                },
            }
        };
    }
    let forward: fn(Forward<T>, &Settings) =
        const { by_code!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23) };
    forward(pass, const { &Leaf::<P, At>::SETTINGS });
}

struct Leaf<P, At>(PhantomData<(P, At)>);

impl<P: Plan, At: Position> Leaf<P, At> {
    const NODE: &'static Node = &P::GRAPH.nodes[P::GRAPH.leaf(At::LEAF)];
    const SETTINGS: Settings = {
        let (fusion, mut norm) = (Self::NODE.fusion.expect("the leaf is fused"), None);
        if let (Some(index), false) = (fusion.norm, fusion.is_prepared)
            && let Node { kind: Kind::BatchNorm(sizes), block_start, .. } = P::GRAPH.nodes[index]
        {
            norm = Some((sizes, block_start - Self::NODE.block_start));
        }
        Settings { coefficients: fusion.coefficients, norm }
    };
}

impl<P: Plan, At: Position> FusedGeometry for Leaf<P, At> {
    const FUSED: Fused = Self::NODE.fused().expect("the leaf is fused");
}

/// The layer `L` with what a [`code`] says. A type can take that as a constant, where it cannot take a struct.
struct Coded<L, In, const CODE: usize>(PhantomData<(L, In)>);

const ACTIVATIONS: [Piecewise; 4] = [Piecewise::Identity, Piecewise::Relu, Piecewise::Clamp, Piecewise::LeakyRelu];

/// The activation counts in ones, a skip as 4, a scale as 8, and being prepared, which leaves no scale, as 16.
const fn code(Fused { epilogue, is_prepared, .. }: &Fused) -> usize {
    epilogue.activation as usize
        + 4 * epilogue.adds_skip as usize
        + 8 * epilogue.scales as usize
        + 16 * *is_prepared as usize
}

impl<L: Layer<In>, In: Shape, const CODE: usize> FusedGeometry for Coded<L, In, CODE> {
    const FUSED: Fused = {
        let Kind::Linear { layer, .. } = L::KIND else { unreachable!() };
        let epilogue = Epilogue { activation: ACTIVATIONS[CODE % 4], adds_skip: CODE & 4 != 0, scales: CODE & 8 != 0 };
        Fused { layer: *layer, epilogue, pool: None, is_prepared: CODE & 16 != 0 }
    };
}
